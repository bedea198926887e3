//! `begin`, `end`, `nostop` and `ttsp`.

use std::process::Command;

use super::support::{Built, Jdk};
use crate::jfr::jfr;
use crate::rig::{Rig, count, number, output_of};
use crate::support::assert_contains;

/// The calls that the step `each` makes.
const WINDOWS: u64 = 49 * 15;

/// Runs `windows.c`, and returns what it printed.
fn run_c(rig: &Rig, steps: &str) -> String {
    let flags = ["-O2", "-pthread", rig.agent.to_str().unwrap()];
    let program = Built::new("windows.c", &flags);
    let mut command = Command::new("timeout");
    let printed =
        output_of(command.args(["-s", "KILL", "240", program.path()]).args(steps.split(' ')));
    assert!(!printed.contains("wrong"), "{printed}");
    printed
}

#[test]
fn only_what_happens_in_a_window_is_kept() {
    for (window, expected) in [
        ("begin=opens_*,end=closes", [WINDOWS, 0]),
        ("begin=opens_*,end=closes,nostop", [WINDOWS, WINDOWS + 1]),
        ("begin=opens_differs", [WINDOWS - 1, WINDOWS - 1]),
        ("end=closes", [1, 1]),
    ] {
        let printed = run_c(rig!(), &format!("start,nativemem,{window} each stop,collapsed each"));
        let seen = ["inside;malloc", "outside;malloc"].map(|it| count(&printed, it));
        assert_eq!(seen, expected, "{window}:\n{printed}");
    }
}

#[test]
fn a_stop_ends_the_pause_and_other_threads_run_on() {
    let rounds = "start,nativemem,begin=hammered stop ".repeat(3);
    let steps = format!(
        "hammer {rounds}start,nativemem,begin=nap stop start,nativemem each stop,collapsed"
    );
    assert_eq!(count(&run_c(rig!(), &steps), "outside;malloc"), WINDOWS + 1);
}

#[test]
fn a_sleeper_is_counted_only_in_the_window() {
    let steps = "start,wall=5ms,begin=opens_always,end=closes naps stop,collapsed";
    let printed = run_c(rig!(), steps);
    let [inside, outside] = ["nap_inside", "nap_outside"].map(|it| count(&printed, it));
    assert!(inside > 0 && outside < inside, "{printed}");
}

#[test]
fn functions_that_cannot_serve_are_refused() {
    let starts = ["begin=absent", "begin=closes,end=closes", "end=clock_gettime", "begin=*"];
    let printed = run_c(rig!(), &(starts.map(|it| format!("start,{it} ")).concat() + "status"));
    for reason in [
        "No loaded library has a symbol for a function absent",
        "should not resolve to the same address",
        "signal handlers call clock_gettime",
        "functions match *, and the limit is 16",
        "Profiler is not active",
    ] {
        assert_contains(&printed, reason);
    }
}

fn safepoints(jdk: &Jdk, options: &str) -> crate::rig::Run {
    let agent = jdk.rig.agent_path(&format!("start,event=ctimer,interval=4ms,ttsp,{options}"));
    jdk.rig.run([&agent, "Safepoints"]).succeeded()
}

#[test]
fn ttsp_shows_the_thread_that_delays_safepoints() {
    for jdk in Jdk::since(8) {
        let profile = safepoints(jdk, "file=out.collapsed").read("out.collapsed");
        assert!(count(&profile, "Safepoints.delay") >= 3, "{profile}");
        assert!(count(&profile, "Safepoints.prompt") < 25, "{profile}");
    }
}

#[test]
fn nostop_records_the_windows_beside_all_samples() {
    let Some(jdk) = Jdk::since(8).pop() else { return };
    let run = safepoints(jdk, "nostop,file=out.jfr");
    assert!(number(&jfr(&run, "summary", "out.jfr"), " profiler.Window ") >= 12);
    let samples = jfr(&run, "print --events jdk.ExecutionSample --stack-depth 20", "out.jfr");
    assert!(samples.matches("Safepoints.prompt").count() > 50, "{samples}");
}
