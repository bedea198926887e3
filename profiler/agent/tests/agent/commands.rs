//! The agent's actions and options.

use std::process::Command;

use crate::rig::{count, number, output_of};
use crate::support::{assert_contains, assert_near, jdk};

const START: &str = "start,event=ctimer,interval=5ms";

#[test]
fn resume_keeps_samples_and_start_drops_them() {
    let run = rig!().script(&format!(
        "agent:{START} first:300 agent:dump,file=1.collapsed agent:stop second:300 \
         agent:dump,file=2.collapsed agent:resume,event=ctimer,interval=5ms second:300 \
         agent:stop,file=3.collapsed agent:{START} second:300 agent:stop,file=4.collapsed"
    ));
    assert_eq!(run.results(), [0; 8]);
    assert_contains(&run.stdout, "No dump options specified");
    for (file, expected) in [(1, [60, 0]), (2, [60, 0]), (3, [60, 60]), (4, [0, 60])] {
        let stacks = run.read(&format!("{file}.collapsed"));
        assert_near(count(&stacks, "Script.first"), expected[0], &stacks);
        assert_near(count(&stacks, "Script.second"), expected[1], &stacks);
    }
}

#[test]
fn answers_questions_and_refuses_commands_out_of_turn() {
    let run = rig!().script(&format!(
        "agent:status agent:stop agent:dump,collapsed agent:{START} agent:{START} \
         agent:status,file=status agent:list,file=list agent:version,file=version first:100 \
         agent:metrics,file=metrics agent:stop,flat=3"
    ));
    assert_eq!(run.results(), [0, 200, 200, 0, 200, 0, 0, 0, 0, 0]);
    for message in ["Profiler is not active", "Profiling started", "--- Execution profile ---"] {
        assert_contains(&run.stdout, message);
    }
    for message in ["is not active", "has not started", "already started"] {
        assert_contains(&run.stderr, &format!("[ERROR] Profiler {message}"));
    }
    assert_contains(&run.read("status"), "Profiling is running for ");
    assert_contains(&run.read("list"), "Basic events:\n  cpu\n");
    assert_eq!(
        run.read("version").trim_start_matches('v'),
        option_env!("TIERONE_VERSION").unwrap_or(env!("CARGO_PKG_VERSION"))
    );
    assert!(number(&run.read("metrics"), "samples_total") > 5);
}

#[test]
fn reports_bad_and_unsupported_options_in_the_log() {
    let run = rig!().script(
        "agent:start,interval=soon,log=bad agent:start,ttsp,begin=main,log=refused \
         agent:start,event=Thread/run/,log=event agent:start,event=ctimer,loop=1s,log=loop \
         agent:status,features=warp,colour=red,log=ignored agent:status,features=warp,loglevel=error,log=quiet",
    );
    assert_eq!(run.results(), [100, 100, 200, 200, 0, 0]);
    assert_contains(&run.read("bad"), "[ERROR] Invalid option 'interval=soon'");
    assert_contains(&run.read("refused"), "ttsp sets both");
    assert_contains(&run.read("event"), "has no unit 'Thread'");
    assert_contains(&run.read("loop"), "loop needs a file");
    assert_contains(&run.read("ignored"), "[WARN] Unknown feature: warp");
    assert_contains(&run.read("ignored"), "[WARN] Unknown argument: colour=red");
    assert_eq!(run.read("quiet"), "Profiler is not active\n");
}

#[test]
fn bad_options_on_the_command_line_end_the_start() {
    let run = rig!().profile("start,interval=soon", "");
    assert!(!run.status.success());
    assert_contains(&run.stderr, "Invalid option 'interval=soon'");
}

#[test]
fn an_unwritable_file_is_reported_before_profiling_starts() {
    let steps = "agent:status mkdir:folder agent:start,file=folder agent:start,file=no/out.jfr agent:status";
    let run = rig!().profile("start,file=missing/out.html", steps).succeeded();
    assert_eq!(run.results(), [0, 200, 200, 0]);
    assert_eq!(run.stdout.matches("Profiler is not active").count(), 2);
    for file in ["missing/out.html", "folder", "no/out.jfr"] {
        assert_contains(&run.stderr, &format!("Could not write output file {file}: "));
    }
}

#[test]
fn a_failed_dump_or_start_keeps_the_samples() {
    let run = rig!().script(&format!(
        "agent:{START} first:300 agent:stop,file=missing/out.html agent:dump,collapsed,file=/dev/full \
         agent:start,event=rubbish agent:dump,file=out.jfr agent:dump,file=out.collapsed"
    ));
    assert_eq!(run.results(), [0, 200, 200, 200, 200, 0]);
    assert_contains(&run.stderr, "The samples are kept");
    let stacks = run.read("out.collapsed");
    assert_near(count(&stacks, "Script.first"), 60, &stacks);
}

#[test]
fn writes_at_exit_under_a_file_pattern() {
    let mut pid = 0;
    let rig = rig!();
    let agent = rig.agent_path(&format!("{START},file=out-%p-%n.html,title=Last words"));
    let run = rig.run_beside([&agent, "Script", "first:100", "exit:3"], |id, _| pid = id);
    assert_eq!(run.status.code(), Some(3));
    assert_contains(&run.read(&format!("out-{pid}-0.html")), "Last words");
}

#[test]
fn timeout_stops_and_writes() {
    let options = format!("{START},timeout=2,file=out.collapsed");
    let run =
        rig!().profile(&options, "awaitFile:out.collapsed agent:status second:100").succeeded();
    assert_contains(&run.stdout, "Profiler is not active");
    let stacks = run.read("out.collapsed");
    assert!(count(&stacks, "") > 0 && count(&stacks, "Script.second") == 0, "{stacks}");
}

#[test]
fn loop_writes_a_file_each_time_and_carries_over_what_it_could_not_write() {
    let run = rig!().script(&format!(
        "mkdir:out agent:{START},loop=1,file=out/%n.collapsed remove:out second:200 longNap:2500 \
         mkdir:out awaitFile:out/1.collapsed"
    ));
    assert_contains(&run.stderr, "Could not write output file out/0.collapsed");
    let (carried, next) = (run.read("out/0.collapsed"), run.read("out/1.collapsed"));
    assert!(count(&carried, "Script.second") > 10, "{carried}");
    assert!(count(&next, "Script.first") > 0 && count(&next, "Script.second") == 0, "{next}");
}

#[test]
fn jstackdepth_keeps_the_innermost_frames() {
    let cases = [("20", 20), ("50/10", 10), ("500/10", 0)];
    let step = |(depth, kept)| {
        format!("agent:{START},jstackdepth={depth} deep:100 agent:stop,ann,file={kept}.collapsed ")
    };
    let run = rig!().script(&cases.map(step).concat());
    for (_, kept) in cases {
        let stacks = run.read(&format!("{kept}.collapsed"));
        let deep: Vec<_> = stacks
            .lines()
            .filter(|it| it.contains("Script.deep") && it.contains("Script.spin"))
            .collect();
        assert!(!deep.is_empty(), "{stacks}");
        for stack in deep {
            let java_frames: usize =
                ["_[0]", "_[1]", "_[j]", "_[i]"].map(|it| stack.matches(it).count()).iter().sum();
            match kept {
                0 => assert_eq!(stack.matches("Script.deep").count(), 101, "{stack}"),
                _ => assert!(stack.starts_with("[truncated];") && java_frames == kept, "{stack}"),
            }
        }
    }
}

#[test]
fn names_threads_that_have_ended() {
    let steps = "thread:a-name-of-more-than-fifteen-letters hostile:400";
    let run = rig!().profile(&format!("{START},threads,file=out.collapsed"), steps).succeeded();
    let stacks = run.read("out.collapsed");
    assert_near(count(&stacks, "[a-name-of-more-than-fifteen-letters tid="), 40, &stacks);
    assert!(count(&stacks, "[hostile tid=") > 0, "{stacks}");
}

#[test]
fn the_jdks_own_tool_attaches_it() {
    let rig = rig!();
    let steps = ["Script", "mkdir:ready", "awaitFile:attached", "second:300"];
    let run = rig.run_beside(steps, |pid, folder| {
        while !folder.join("ready").exists() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        let mut jcmd = Command::new(jdk().unwrap().join("bin/jcmd"));
        jcmd.args([&pid.to_string(), "JVMTI.agent_load"]).arg(&rig.agent);
        let reply = output_of(jcmd.arg(format!("\"{START},file=out.collapsed\"")));
        assert_contains(&reply, "return code: 0");
        std::fs::write(folder.join("attached"), "yes").unwrap();
    });
    let stacks = run.succeeded().read("out.collapsed");
    assert_near(count(&stacks, "Script.main;Script.step;Script.second"), 60, &stacks);
}
