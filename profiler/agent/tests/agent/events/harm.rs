//! Hard places for a profiler, in a C program that has it preloaded.

use std::fs;
use std::process::Command;

use super::support::Built;
use crate::rig::{Rig, count, output_of};
use crate::support::assert_contains;

/// What `host.c` printed, and the profile. `options` end with a file's name.
fn preloaded(rig: &Rig, launcher: &[&str], options: &str, steps: &[&str]) -> (String, String) {
    let (program, folder) =
        (Built::new("host.c", &["-pthread", "-ldl"]), tempfile::tempdir().unwrap());
    let mut command = Command::new("timeout");
    command.current_dir(&folder).args(["-s", "KILL", "240"]).args(launcher).arg("env");
    command.arg(format!("LD_PRELOAD={}", rig.agent.display()));
    command.arg(format!("ASPROF_COMMAND=start,{options}")).arg(program.path()).args(steps);
    let printed = output_of(&mut command);
    (printed, fs::read_to_string(folder.path().join("out.collapsed")).unwrap_or_default())
}

#[test]
fn a_forked_child_records_nothing_and_says_why() {
    let (printed, _) = preloaded(rig!(), &[], "nativemem,file=out.jfr", &["fork"]);
    assert!(printed.starts_with("This process was forked during a profile"), "{printed}");
}

#[test]
fn a_library_is_hooked_before_its_first_call_and_dlsym_keeps_its_caller() {
    let library = Built::new("mallocs.c", &["-shared", "-fno-omit-frame-pointer"]);
    for cstack in ["vm", "fp"] {
        let options = format!("nativemem,total,cstack={cstack},file=out.collapsed");
        let (printed, profile) = preloaded(rig!(), &[], &options, &[library.path(), "next"]);
        assert_eq!(count(&profile, "main;Java_Mallocs_round;one;malloc"), 1024, "{profile}");
        assert_eq!(printed, "found\n");
    }
}

#[test]
fn a_sample_takes_little_of_its_threads_stack() {
    let (_, profile) =
        preloaded(rig!(), &[], "event=ctimer,interval=4ms,file=out.collapsed", &["cramped"]);
    assert!(count(&profile, "cramped;spin") > 30, "{profile}");
}

#[test]
fn a_sleepers_frame_pointer_is_worked_out() {
    let (_, profile) =
        preloaded(rig!(), &[], "event=wall,interval=5ms,file=out.collapsed", &["doze"]);
    assert!(count(&profile, ";main;doze;") > 30 && !profile.contains("break_"), "{profile}");
}

#[test]
fn sampling_moves_on_when_its_signal_is_taken() {
    for event in ["cpu", "wall"] {
        let options = format!("event={event},interval=4ms,file=out.collapsed");
        let (printed, profile) = preloaded(rig!(), &[], &options, &["takeSignals", "spin"]);
        assert_contains(&printed, "is in use by another profiler or by the program: sampling with");
        assert!(count(&profile, "main;spin") > 20, "{profile}");
    }
    let (printed, _) =
        preloaded(rig!(), &[], "event=itimer,file=out.collapsed", &["takeSignals", "spin"]);
    assert_contains(&printed, "[ERROR] Sampling has ended early. Signal 27 is in use");
}

#[test]
fn threads_without_kernel_frames_are_reported() {
    let setting = |name| {
        fs::read_to_string(format!("/proc/sys/kernel/perf_event_{name}"))
            .ok()?
            .trim()
            .parse::<i64>()
            .ok()
    };
    let (Some(0..), Some(kib @ ..=1024)) = (setting("paranoid"), setting("mlock_kb")) else {
        return tierone_harness::skip("this kernel does not limit the memory of perf events");
    };
    // SAFETY: these only read numbers.
    let (user, cpus) = unsafe { (libc::geteuid(), libc::sysconf(libc::_SC_NPROCESSORS_ONLN)) };
    if user != 0 || cpus > 4 {
        return tierone_harness::skip(
            "it needs root, and a descriptor for each 8 KiB that may be locked",
        );
    }
    let launcher = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"];
    let threads = (kib * cpus / 8 + 8).to_string();
    let (printed, _) = preloaded(
        rig!(),
        &launcher,
        "event=cpu,log=stderr,file=out.collapsed",
        &[&threads, "spin"],
    );
    if !printed.contains("with kernel frames") {
        return tierone_harness::skip("perf events give no kernel frames");
    }
    assert_eq!(printed.matches("has no kernel frames").count(), 1, "{printed}");
}
