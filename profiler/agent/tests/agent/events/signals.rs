//! The options `signal` and `target-cpu`.

use std::fs;
use std::process::Command;

use super::support::Built;
use crate::rig::{Rig, count, number, output_of};
use crate::support::assert_contains;

/// What `signals.c` and the agent printed, and the profile.
fn run(rig: &Rig, launcher: &[&str], options: &str) -> (String, String) {
    let (program, folder) = (Built::new("signals.c", &[]), tempfile::tempdir().unwrap());
    let mut command = Command::new("timeout");
    command.current_dir(&folder).args(["-s", "KILL", "240"]).args(launcher).arg("env");
    command.arg(format!("LD_PRELOAD={}", rig.agent.display()));
    command.arg(format!("ASPROF_COMMAND=start,file=out.collapsed,{options}"));
    let said = output_of(command.arg(program.path()));
    (said, fs::read_to_string(folder.path().join("out.collapsed")).unwrap_or_default())
}

#[test]
fn each_engine_samples_with_the_chosen_signal_which_does_not_pile_up() {
    for event in ["cpu", "ctimer", "wall"] {
        let (said, profile) = run(rig!(), &[], &format!("event={event},interval=2ms,signal=40"));
        assert_contains(&said, "handled 40\n");
        assert!(count(&profile, ";main;spin") > 0, "{event}: {profile}");
        // Unchecked, there would be fifty. One more may come while the program counts.
        assert!(number(&said, "queued") < 10, "{event}: {said}");
    }
    assert_contains(&run(rig!(), &[], "event=cpu-clock,signal=40").0, "need a signal below 32");
    assert_contains(&run(rig!(), &[], "event=cpu,signal=10").0, "handled 10\n");
    let both = "event=ctimer,wall=5ms,file=out.jfr";
    assert_contains(&run(rig!(), &[], &format!("{both},signal=10/41")).0, "handled 10 41\n");
    // The wall clock gives way when its usual signal is chosen for the CPU.
    assert_contains(&run(rig!(), &[], &format!("{both},signal=26")).0, "handled 16 26\n");
}

#[test]
fn a_signal_that_cannot_serve_is_refused_and_one_of_ours_is_taken_over() {
    let run = rig!().script(
        "agent:start,signal=11,log=fault agent:start,signal=3,log=taken \
         agent:start,event=itimer,signal=40,log=itimer \
         agent:start,event=ctimer,wall=5ms,signal=40/40,file=out.jfr,log=same \
         agent:start,event=wall,interval=5ms,signal=40 longNap:100 agent:stop,file=wall.collapsed \
         agent:start,event=ctimer,signal=40 first:100 agent:stop,file=cpu.collapsed",
    );
    assert_eq!(run.results(), [200, 200, 200, 200, 0, 0, 0, 0]);
    assert_contains(&run.read("fault"), "Signal 11 belongs to the kernel");
    assert_contains(&run.read("taken"), "Signal 3 is in use");
    assert_contains(&run.read("itimer"), "no signal but SIGPROF");
    assert_contains(&run.read("same"), "need a signal each");
    assert!(count(&run.read("wall.collapsed"), "") > 0);
    assert!(count(&run.read("cpu.collapsed"), "Script.first") > 0);
}

#[test]
fn target_cpu_samples_only_there_or_is_refused() {
    let rig = rig!();
    for event in ["itimer", "ctimer", "wall"] {
        let (said, _) = run(rig, &[], &format!("event={event},target-cpu=0"));
        assert_contains(&said, "target-cpu needs perf events");
    }
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|it| it.strip_prefix("Cpus_allowed_list:")).unwrap();
    let cpus: Vec<_> = allowed.trim().split([',', '-']).collect();
    let pinned =
        |cpu| run(rig, &["taskset", "-c", cpus[0]], &format!("cpu,log=stderr,target-cpu={cpu}"));
    let (said, profile) = pinned(cpus[0]);
    if cpus.len() < 2 || said.contains("are not allowed") || said.contains("are not offered") {
        return tierone_harness::skip(&format!("it takes two CPUs and perf events: {said}"));
    }
    assert!(count(&profile, ";main;spin") > 0, "{said}{profile}");
    let (said, profile) = pinned(cpus[1]);
    assert_contains(&said, &format!(", on CPU {}\n", cpus[1]));
    assert_eq!(profile, "");
    assert_contains(&pinned("99999").0, "cannot be opened on CPU 99999");
}
