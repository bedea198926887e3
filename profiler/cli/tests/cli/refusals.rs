//! What asprof refuses, and that the target is none the worse for it.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Install, LIBRARY, Running, eventually, run};

#[test]
fn bad_usage_is_refused_before_any_process_is_looked_at() {
    // No pid is this large.
    for (words, status, saying) in [
        ("", 1, "Usage: asprof"),
        ("-d 5", 1, "No target"),
        ("-d soon 99999999", 1, "whole number of seconds"),
        ("--colour 99999999", 1, "Unrecognized option: --colour"),
        ("strat 99999999", 1, "'strat' is not an action"),
        ("-o pdf 99999999", 1, "Unknown output format 'pdf'"),
        ("-i fast 99999999", 100, "interval=fast"),
        ("-f a.svg 99999999", 100, ".html"),
        ("-e cpu,alloc 99999999", 100, "Only JFR"),
        ("--ttsp --begin main 99999999", 100, "ttsp sets both"),
        ("--ebpf --target-cpu 0 99999999", 100, "--target-cpu needs the agent"),
        ("99999999", 1, "no process 99999999"),
    ] {
        run(Command::new(env!("CARGO_BIN_EXE_asprof")).args(words.split_whitespace()))
            .ends(status, saying);
    }
}

#[test]
fn a_process_that_sigquit_would_kill_is_left_alone() {
    let Some(install) = Install::new() else {
        return;
    };
    let mut cat = Running::start(&mut Command::new("cat"));
    install.asprof("status", cat.pid()).ends(1, "is not a JVM");
    assert!(cat.is_alive());

    // With -Xrs the JVM opens its socket by itself, so all is well until that is removed.
    let mut jvm = install.jvm(&["-Xrs"]);
    install.asprof("status", jvm.pid()).succeeds();
    fs::remove_file(format!("/tmp/.java_pid{}", jvm.pid())).unwrap();
    install.asprof("status", jvm.pid()).ends(1, "Restart it without -Xrs");
    assert!(jvm.is_alive());
}

#[test]
fn a_jvm_that_cannot_answer_is_named_as_such() {
    let Some(install) = Install::new() else {
        return;
    };
    for counters in ["-XX:+UsePerfData", "-XX:-UsePerfData"] {
        let jvm = install.jvm(&["-XX:+DisableAttachMechanism", counters]);
        install.asprof("status", jvm.pid()).ends(1, "runs with -XX:+DisableAttachMechanism");
    }
    let jvm = install.jvm(&["-XX:-EnableDynamicAgentLoading"]);
    install.asprof("status", jvm.pid()).ends(1, "-XX:+EnableDynamicAgentLoading");

    let tasks = fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap();
    let thread = tasks.flatten().nth(1).unwrap().file_name();
    install.asprof("status", thread.display()).ends(1, &format!("thread of process {}", jvm.pid()));

    jvm.signal(Signal::STOP);
    eventually(|| {
        fs::read_to_string(format!("/proc/{}/status", jvm.pid())).unwrap().contains("(stopped)")
    });
    install.asprof("status", jvm.pid()).ends(1, "kill -CONT");
}

#[test]
fn a_wrong_library_or_file_is_refused_before_the_jvm_is_signalled() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.jvm(&[]);
    let asprof = |words: &str| install.asprof(words, jvm.pid());
    asprof("-d 600 -f missing/out.html").ends(1, "Cannot write");
    asprof("-d 600 -f lib").ends(1, "Is a directory");
    asprof("start -f missing/out.jfr").ends(1, "cannot write");
    asprof(&format!("start --title {}", "x".repeat(1024))).ends(1, "1024 bytes");

    let library = fs::read(install.path(LIBRARY)).unwrap();
    let libc = library.windows(10).position(|name| name == b"libc.so.6\0").unwrap();
    let (other_cpu, other_name) =
        if cfg!(target_arch = "riscv64") { (62, "x64") } else { (243, "riscv64") };
    for (at, byte, saying) in [
        (18, other_cpu, &*format!("is built for {other_name} with glibc")),
        (libc + "libc.so".len(), 0, "with musl, but JVM"),
        (0, 0, "not a 64-bit Linux library"),
    ] {
        let mut patched = library.clone();
        patched[at] = byte;
        fs::write(install.path(LIBRARY), patched).unwrap();
        asprof("-d 600 -f out.html").ends(1, saying);
    }
    fs::remove_file(install.path(LIBRARY)).unwrap();
    asprof("status").ends(1, "bin and lib together");

    assert!(!install.path("out.html").exists());
    let tasks = fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap();
    let mut names = tasks.flatten().flat_map(|task| fs::read_to_string(task.path().join("comm")));
    assert!(names.all(|name| name != "Attach Listener\n"));
}
