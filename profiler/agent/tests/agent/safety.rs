//! The JVM must behave as it would without the agent.

use crate::rig::{count, number};
use crate::soak::{ACCOUNTED, assert_nothing_is_left, soak};
use crate::support::{assert_contains, rigs_of};

#[test]
fn survives_a_short_soak() {
    eprintln!("{}", soak(rig!(), 6, 60));
}

/// Without the JIT and G1, the JVM's own blocks stand still, so one lost in each round shows.
#[test]
fn starts_and_stops_leave_nothing_behind() {
    const ROUNDS: i64 = 16;
    let program = ["-Xint", "-XX:+UseSerialGC", "Rounds", &ROUNDS.to_string()];
    let report = rig!().run(ACCOUNTED.iter().chain(&program)).succeeded().stdout;
    eprintln!("{report}");
    // The heap's figure is rounded, and a thread that has just ended may still have its blocks.
    let limits = [("heap_kib", 1), ("references", 0), ("jvm_blocks", ROUNDS / 2)];
    assert_nothing_is_left(&report, &limits);
}

#[test]
fn wall_sampling_breaks_no_blocking_call() {
    for rig in rigs_of(&[8, 11, 25], rig!()) {
        let options = "start,event=wall,interval=1ms,threads,file=out.collapsed";
        let run = rig.run(["Blocking", options]).succeeded();
        let stacks = run.read("out.collapsed");
        for call in ["accept", "connect", "select", "epoll_wait", "poll", "nanosleep"] {
            assert_contains(&run.stdout, &format!("\n{call} ok\n"));
            let own = stacks.lines().filter(|line| line.starts_with(&format!("[{call} tid=")));
            let own = own.collect::<Vec<_>>().join("\n");
            assert!(count(&own, "];java/lang/Thread.run;") > 100, "{call}:\n{stacks}");
        }
        assert_contains(&run.stdout, "later connect ok");
    }
}

#[test]
fn hotspot_still_gets_its_own_faults() {
    let options = "start,event=cpu,interval=1ms,wall=1ms,file=out.jfr";
    let run = rig!().profile(options, "fault:20").succeeded();
    assert_eq!(number(&run.stdout, "caught="), 40);
}

#[test]
fn a_thread_moves_on_when_its_stack_takes_longer_than_the_interval() {
    let options = "start,event=cpu,interval=100us,wall=100us,jstackdepth=9000,file=out.jfr";
    let run = rig!().run(["-Xint", &rig!().agent_path(options), "Script", "deep:5000"]);
    run.succeeded();
}

#[test]
fn a_real_crash_still_gets_its_report() {
    let rig = rig!();
    let agent = rig.agent_path("start,event=ctimer");
    let run =
        rig.run([&agent, "-XX:ErrorFile=report", "-XX:-CreateCoredumpOnCrash", "Script", "crash"]);
    assert_contains(&run.read("report"), "Java_Natives_crash");
}

#[test]
fn a_thread_with_garbage_frames_is_sampled_and_its_failures_are_counted() {
    let run = rig!().script("agent:start,event=itimer,interval=4ms hostile:600 agent:stop,file=out.collapsed agent:metrics,file=metrics");
    let run = run.succeeded();
    assert!(count(&run.read("out.collapsed"), "spin_with_frame_pointer") > 20);
    let metrics = run.read("metrics");
    assert!(number(&metrics, "failures_total{cause=\"break_native\"}") > 0, "{metrics}");
}

#[test]
fn an_unknown_jvm_is_refused_and_runs_on() {
    let rig = rig!();
    let saboteur = format!("-agentpath:{}/libnatives.so", rig.programs.display());
    let agent = rig.agent_path("start,file=out.html");
    let run = rig.run([&saboteur, &agent, "Script", "agent:start,log=log", "fault:5"]).succeeded();
    assert_contains(&run.stderr, "[ERROR] This JVM cannot be profiled");
    assert_contains(&run.read("log"), "[ERROR] This JVM cannot be profiled");
    assert_eq!(run.results(), [200]);
    assert_eq!(number(&run.stdout, "caught="), 10);
}

#[test]
fn uses_jni_correctly_and_lets_the_jvm_exit_between_loops() {
    let rig = rig!();
    let agent =
        rig.agent_path("start,event=wall,interval=5ms,loop=1,jfrsync=+jdk.ThreadSleep,file=%n.jfr");
    let run =
        rig.run(["-Xcheck:jni", &agent, "Script", "thread:brief", "awaitFile:1.jfr"]).succeeded();
    assert!(!run.stdout.contains("WARNING"), "{}", run.stdout);
}
