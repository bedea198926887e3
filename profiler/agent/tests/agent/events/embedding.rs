use std::fs;
use std::process::Command;

use super::support::{Built, Jdk};
use crate::rig::{Rig, count, output_of};

#[test]
fn a_renamed_class_that_loads_the_library_gets_its_natives() {
    for jdk in Jdk::since(8) {
        assert_eq!(jdk.run(&["Shaded", jdk.agent()]).stdout, "checked\n");
    }
}

#[test]
fn the_jars_class_finds_its_natives_in_an_agent() {
    if let Some(jdk) = Jdk::since(8).pop() {
        let run = jdk.run(&[&jdk.rig.agent_path(""), "one.profiler.AsyncProfiler"]);
        assert!(run.stdout.starts_with(env!("CARGO_PKG_VERSION")), "{}", run.stdout);
    }
}

#[test]
fn c_inside_a_jvm_gets_java_frames() {
    if let Some(jdk) = Jdk::since(8).pop() {
        let library = Built::new("from_c.c", &["-shared", "-pthread", jdk.agent()]);
        let run = jdk.run(&["FromC", library.path()]);
        assert!(count(&run.read("out.collapsed"), "FromC.main;FromC.spin") > 0);
    }
}

/// Runs `embed.c`, and returns what it printed.
fn run_c(rig: &Rig, variables: &[String], steps: &str) -> String {
    let program = Built::new("embed.c", &[rig.agent.to_str().unwrap()]);
    let mut command = Command::new("timeout");
    command.args(["-s", "KILL", "240", "env"]).args(variables);
    output_of(command.arg(program.path()).args(steps.split(' ')))
}

#[test]
fn c_profiles_itself_without_a_jvm() {
    let printed = run_c(rig!(), &[], "start,event=ctimer,interval=2ms spin stop,collapsed");
    assert!(printed.starts_with("Profiling started\n"), "{printed}");
    assert!(count(&printed, ";main;spin") >= 10, "{printed}");

    let printed = run_c(rig!(), &[], "leak start,nativemem leak stop leak collapsed,total");
    assert_eq!(count(&printed, ";main;leak;malloc"), 12345, "{printed}");

    let errors = "error: Profiler is not active\nerror: The event alloc needs a running JVM\n";
    assert_eq!(run_c(rig!(), &[], "stop start,alloc"), errors);
}

#[test]
fn c_adds_its_own_events_to_a_recording() {
    let Some(jdk) = Jdk::since(21).pop() else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.jfr");
    // With an hour's interval, nothing is sampled.
    let start = |action, interval| {
        format!("{action},event=ctimer,interval={interval},file={}", file.display())
    };
    let (idle, busy) = (start("start", "3600s"), start("resume", "2ms"));
    run_c(&jdk.rig, &[], &format!("emit {idle} spin emit stop {busy} spin emit stop emit"));
    let mut jfr = Command::new(jdk.rig.java.with_file_name("jfr"));
    jfr.args(["-J-Dstdout.encoding=UTF-8", "print", "--events", "profiler.UserEvent"]);
    let printed = output_of(jfr.arg(file));
    let values = |key| Vec::from_iter(printed.lines().filter_map(|it| it.trim().strip_prefix(key)));
    assert_eq!(values("data = "), ["\"idle\"", "\"sampledé\""], "{printed}");
    assert_eq!(values("type = "), ["\"own kind\""; 2]);
}

#[test]
fn a_preloaded_library_runs_its_command_and_writes_the_file_at_exit() {
    let (rig, folder) = (rig!(), tempfile::tempdir().unwrap());
    let file = folder.path().join("out.collapsed");
    let variables = [
        format!("LD_PRELOAD={}", rig.agent.display()),
        format!("ASPROF_COMMAND=start,event=ctimer,file={}", file.display()),
    ];
    assert_eq!(run_c(rig, &variables, "spin"), "");
    assert!(count(&fs::read_to_string(file).unwrap(), ";main;spin") >= 5);
}
