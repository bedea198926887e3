use std::fs;
use std::process::Command;

use super::support::{Built, Jdk};
use crate::rig::{Rig, count, output_of};

/// The functions of `contend.c` that wait once in each round, and their top frames.
const WAITS: [(&str, &str); 3] = [
    ("one", "pthread_mutex_lock_hook"),
    ("reader", "pthread_rwlock_rdlock_hook"),
    ("writer", "pthread_rwlock_wrlock_hook"),
];
const LEAST_WAIT_NANOS: u64 = 20_000_000;

/// Each total lies between the time for which the lock was held back, and what its caller timed.
#[track_caller]
fn assert_waits(printed: &str, profile: &str, root: &str, rounds: u64) {
    for (function, hook) in WAITS {
        let found = count(profile, &format!("{root};contend;{function};{hook}"));
        let truth = rounds * LEAST_WAIT_NANOS..=count(printed, function);
        assert!(truth.contains(&found), "{function}: {found} is not in {truth:?}\n{profile}");
    }
    assert_eq!(count(profile, "never_waits;pthread_"), 0, "{profile}");
}

/// What a program printed, and its profile.
fn preloaded(rig: &Rig, options: &str, program: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("timeout");
    command.current_dir(&folder).args(["-s", "KILL", "240", "env"]);
    command.arg(format!("LD_PRELOAD={}", rig.agent.display()));
    command.arg(format!("ASPROF_COMMAND=start,{options},file=out.collapsed"));
    let printed = output_of(command.args(program));
    (printed, fs::read_to_string(folder.path().join("out.collapsed")).unwrap())
}

#[test]
fn waits_in_a_jni_library_are_timed_under_their_java_frames() {
    let library = Built::new("contend.c", &["-shared", "-pthread"]);
    let jdks = Jdk::since(8);
    for jdk in jdks.first().into_iter().chain(jdks.last()) {
        let (printed, profile) = jdk.totals("nativelock", &["Mallocs", library.path(), "2"]);
        assert_waits(&printed, &profile, "Mallocs.main;Mallocs.round;Java_Mallocs_round", 2);
    }
}

#[test]
fn a_program_without_a_jvm_has_its_waits_timed_and_counted() {
    let (rig, program) = (rig!(), Built::new("contend.c", &["-pthread"]));
    let (printed, profile) = preloaded(rig, "nativelock,total", &[program.path()]);
    assert_waits(&printed, &profile, "main;Java_Mallocs_round", 2);
    let (_, profile) = preloaded(rig, "event=nativelock", &[program.path()]);
    assert_eq!(WAITS.map(|(_, hook)| count(&profile, hook)), [2; 3], "{profile}");
}

#[test]
fn a_library_that_a_program_loads_later_is_hooked_before_it_runs() {
    let (rig, host) = (rig!(), Built::new("host.c", &["-pthread", "-ldl"]));
    let library = Built::new("contend.c", &["-shared", "-pthread", "-Wl,-z,now", "-fno-plt"]);
    let (printed, profile) = preloaded(rig, "nativelock,total", &[host.path(), library.path()]);
    assert_waits(&printed, &profile, "main;Java_Mallocs_round", 1);
}

#[test]
fn all_records_each_wait_for_the_jdks_reader() {
    if let Some(jdk) = Jdk::since(11).pop() {
        let library = Built::new("contend.c", &["-shared", "-pthread"]);
        let counts = jdk.recorded("all,nativemem=1m", &["Mallocs", library.path(), "3"]);
        assert_eq!(counts["profiler.NativeLock:one"], 3);
    }
}
