//! Each engine, against work of a known length.

use crate::jfr::{jfr, occurrences};
use crate::rig::{count, number};
use crate::support::{EVERY_JDK, assert_contains, assert_near, rigs_of};

#[test]
fn every_cpu_engine_measures_cpu_time_on_every_jdk() {
    let engines = ["cpu", "ctimer", "itimer"];
    let step = |event| {
        format!(
            "agent:start,event={event},interval=5ms first:450 longNap:100 second:150 agent:stop,total,file={event}.collapsed "
        )
    };
    for rig in rigs_of(EVERY_JDK, rig!()) {
        let run = rig.script(&format!("first:100 {}", engines.map(step).concat())).succeeded();
        for event in engines {
            let stacks = run.read(&format!("{event}.collapsed"));
            let millis = |method| {
                count(&stacks, &format!("Script.main;Script.step;Script.{method}")) / 1_000_000
            };
            let context = format!("{event} on {:?}\n{stacks}", rig.java);
            // The process's one timer also charges this thread for others, such as the compilers.
            if event == "itimer" {
                assert!(millis("first") > 200 && millis("second") > 40, "{context}");
            } else {
                assert_near(millis("first") + millis("second"), 600, &context);
                assert!(millis("first") > millis("second") && millis("longNap") < 30, "{context}");
            }
        }
    }
}

#[test]
fn threads_shorter_than_the_interval_get_their_share() {
    let options = "start,event=ctimer,interval=20ms,file=out.collapsed";
    let stacks = rig!().profile(options, "briefThreads:100").succeeded().read("out.collapsed");
    assert!((15..80).contains(&count(&stacks, "Script.second")), "{stacks}");
}

/// Each is over before a dozing housekeeper would look for it.
#[test]
fn a_librarys_own_threads_are_sampled_from_their_start() {
    let options = "start,event=ctimer,interval=5ms,threads,file=out.collapsed";
    let steps = "longNap:1600 hostile:200 longNap:1200 hostile:200";
    let stacks = rig!().profile(options, steps).succeeded().read("out.collapsed");
    assert!(count(&stacks, "[hostile") > 50, "{stacks}");
}

#[test]
fn cpu_falls_back_to_ctimer_and_says_so() {
    let run = rig!().script(
        "denyPerfEvents agent:start,event=page-faults agent:start,event=cpu,interval=5ms first:300 \
         agent:stop,file=out.collapsed agent:list,file=list",
    );
    assert_eq!(run.results(), [200, 0, 0, 0]);
    assert_contains(
        &run.stderr,
        "[ERROR] Perf events unavailable: those for page-faults are not allowed",
    );
    assert_contains(&run.stderr, "[INFO] Sampling with ctimer, as perf events are not allowed");
    let stacks = run.read("out.collapsed");
    assert_near(count(&stacks, "Script.first"), 60, &stacks);
    assert!(!run.read("list").contains("Perf events"));
}

#[test]
fn perf_events_give_kernel_frames_and_count_other_things() {
    let run = rig!().script(
        "agent:start,event=cpu,interval=1ms,log=stderr readZeroes:3000 agent:stop,file=cpu.collapsed \
         agent:start,event=cpu,interval=1ms,alluser first:100 readZeroes:1000 agent:stop,file=user.collapsed \
         agent:start,event=page-faults touch:64 agent:stop,file=faults.collapsed \
         agent:start,event=context-switches shortNap:5 shortNap:5 shortNap:5 shortNap:5 longNap:300 \
         agent:stop,file=switches.collapsed",
    );
    if !run.stderr.contains("cpu-clock, with kernel frames") {
        return tierone_harness::skip(&format!(
            "perf events give no kernel frames: {}",
            run.stderr
        ));
    }
    let stacks = run.read("cpu.collapsed");
    let in_kernel = |line: &&str| line.contains("Natives.readZeroes;") && line.contains("_[k]");
    assert!(stacks.lines().any(|line| in_kernel(&line)), "{stacks}");
    let stacks = run.read("user.collapsed");
    assert!(count(&stacks, "Script.first") > 0 && count(&stacks, "_[k]") == 0, "{stacks}");
    let stacks = run.read("faults.collapsed");
    assert!(count(&stacks, "Script.step") >= 16, "{stacks}");
    let stacks = run.read("switches.collapsed");
    assert!((1..100).contains(&count(&stacks, "Nap")), "{stacks}");
}

#[test]
fn wall_measures_sleeping_and_running() {
    let naps = "longNap:300 shortNap:100 ".repeat(3);
    let run = rig!().profile(
        "start,event=wall,interval=5ms,threads,total,file=out.collapsed",
        &format!("{naps} first:200"),
    );
    let stacks = run.succeeded().read("out.collapsed");
    let millis = |part| count(&stacks, part) / 1_000_000;
    // On a busy machine everything takes longer, and a tick may land late.
    assert!(millis("Script.longNap") > 600 && millis("Script.shortNap") > 150, "{stacks}");
    assert!(millis("Script.longNap") > millis("Script.shortNap"), "{stacks}");
    assert!(millis("Script.first") > 120 && millis("[Reference Handler tid=") > 1200, "{stacks}");
}

#[test]
fn nobatch_writes_each_wall_sample_as_an_event_with_its_state() {
    let run = rig!().script(
        "agent:start,event=wall,interval=20ms,nobatch,file=out.jfr longNap:300 first:200 agent:stop \
         agent:metrics,file=metrics",
    );
    let print = "print --stack-depth 64 --events jdk.ExecutionSample,profiler.WallClockSample";
    let events = jfr(&run, print, "out.jfr");
    let samples = number(&run.read("metrics"), "samples_total") as u64;
    assert_eq!(occurrences(&events, "jdk.ExecutionSample {"), samples);
    assert!(!events.contains("WallClockSample") && !events.contains("STATE_DEFAULT"), "{events}");
    let has =
        |method, state| events.split("\n\n").any(|it| it.contains(method) && it.contains(state));
    assert!(has("Script.longNap", "STATE_SLEEPING") && has("Script.spin", "STATE_RUNNABLE"));
}

#[test]
fn an_empty_thread_filter_leaves_wall_nothing_to_sample() {
    let run = rig!().script(
        "agent:start,event=wall,interval=5ms,filter longNap:200 agent:stop,file=none.collapsed \
         agent:start,event=wall,interval=5ms,filter=1-4194304 longNap:200 agent:stop,file=all.collapsed",
    );
    assert_eq!(run.read("none.collapsed"), "");
    assert!(count(&run.read("all.collapsed"), "Script.longNap") > 0);
}

#[test]
fn names_a_library_that_came_and_went_during_the_profile() {
    let options = "start,event=ctimer,interval=5ms,lib,file=out.collapsed";
    let stacks =
        rig!().profile(options, "plugin:800 longNap:100").succeeded().read("out.collapsed");
    let stack = "Natives.spinInPlugin;libnatives.so`Java_Natives_spinInPlugin;libplugin.so`plugin_spin;libplugin.so`plugin_inner";
    assert!(count(&stacks, stack) > 50, "{stacks}");
}

#[test]
fn two_profilers_both_get_their_samples() {
    let (rig, folder) = (rig!(), tempfile::tempdir().unwrap());
    let copy = folder.path().join("copy.so");
    std::fs::copy(&rig.agent, &copy).unwrap();
    let options = |file| format!("start,event=cpu,interval=5ms,file={file}.collapsed");
    let second = format!("-agentpath:{}={}", copy.display(), options("second"));
    let run = rig
        .run([
            &rig.agent_path(&options("first")),
            &second,
            "Script",
            "longNap:800",
            "thread:late",
            "first:200",
        ])
        .succeeded();
    assert_contains(&run.stderr, "[INFO] Signal 27 is in use by another profiler");
    for stacks in ["first.collapsed", "second.collapsed"].map(|file| run.read(file)) {
        assert_near(count(&stacks, "Script.first"), 80, &stacks);
    }
}

#[test]
fn a_programs_entry_point_ends_its_stack() {
    for rig in rigs_of(&[8], rig!()) {
        let run = rig.profile("start,event=wall,interval=5ms,file=out.collapsed", "longNap:200");
        let stacks = run.succeeded().read("out.collapsed");
        assert!(
            stacks.contains("JLI_Launch") && !stacks.contains("[break_native];_start"),
            "{stacks}"
        );
    }
}
