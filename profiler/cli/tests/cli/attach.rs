//! asprof's actions, on real JVMs with the real agent.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};

use rustix::process::Signal;

use crate::support::{Install, Running, eventually, every_java, run};

#[test]
fn it_collects_from_every_jdk() {
    let Some(install) = Install::new() else {
        return;
    };
    for java in every_java() {
        let jvm = install.spin(&mut Command::new(&java));
        let ran = install.asprof("-d 1 -e wall -i 2ms -t -f %p.collapsed", jvm.pid());
        assert_eq!(ran.ends(0, "Profiling for 1 seconds\nDone\n"), "");
        let profile = install.read(&format!("{}.collapsed", jvm.pid()));
        let is_workers =
            |line: &str| line.starts_with("[worker tid=") && line.contains("Spin.lambda");
        assert!(profile.lines().any(is_workers), "{java:?}:\n{profile}");
    }
}

#[test]
fn it_waits_for_a_jvm_that_is_still_starting() {
    let Some(install) = Install::new() else {
        return;
    };
    for java in every_java() {
        let mut command = Command::new(&java);
        command.current_dir(install.path("")).args(["-Xint", "-Xshare:off", "Spin"]);
        let jvm = Running::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
        let status = install.asprof("status", jvm.pid()).succeeds();
        assert_eq!(status, "Profiler is not active\n", "{java:?}");
    }
}

#[test]
fn it_starts_dumps_stops_and_resumes() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.jvm(&[]);
    let asprof = |words| install.asprof(words, jvm.pid());
    let samples = |words| -> u64 {
        let text = asprof(words).succeeds();
        let line = text.lines().find_map(|line| line.strip_prefix("Total samples       : "));
        line.expect(&text).parse().unwrap()
    };
    assert_eq!(asprof("status").succeeds(), "Profiler is not active\n");
    assert!(asprof("list").succeeds().contains("  ctimer\n"));
    assert!(asprof("--version").succeeds().contains(env!("CARGO_PKG_VERSION")));
    assert!(asprof("jcmd").succeeds().contains("VM.version"));
    assert_eq!(asprof("start -i 1ms -F warp").ends(0, "Unknown feature"), "Profiling started\n");
    asprof("start").ends(200, "Profiler already started");
    assert!(asprof("status").succeeds().starts_with("Profiling is running for "));
    install.wait_for_samples(jvm.pid());

    let stopped = samples("stop");
    assert_eq!(samples("stop"), stopped);
    asprof("resume -i 1ms").succeeds();
    eventually(|| samples("dump -o flat=1") > stopped);
    asprof("stop -f a,b.html --title x,<y>&z").succeeds();
    assert!(install.read("a,b.html").contains("<title>x,&lt;y>&amp;z</title>"));
    asprof("start -i 1000s").succeeds();
    assert!(samples("stop") < stopped);
}

#[test]
fn several_events_go_through_jfr_to_jfrconv() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.jvm(&[]);
    install.asprof("start -e cpu,alloc,lock -i 1ms --alloc 1k -f out.jfr", jvm.pid()).succeeds();
    let holds = |event, stack| {
        let mut jfrconv = Command::new(env!("CARGO_BIN_EXE_jfrconv"));
        run(jfrconv.arg(event).arg(install.path("out.jfr")).arg("-")).output.contains(stack)
    };
    eventually(|| holds("--cpu", "Spin.work") && holds("--alloc", "byte[]_[i]"));
    // What was flushed outlives the JVM.
    jvm.signal(Signal::KILL);
    jvm.finish();
    assert!(holds("--cpu", "Spin.work"));
}

#[test]
fn loop_and_timeout_return_at_once_and_write_later() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.spin(Command::new(crate::support::java()).env("SERVICE", "shop"));
    let asprof = |words| install.asprof(words, jvm.pid());
    asprof("--loop 1s").ends(1, "needs a file");
    assert_eq!(
        asprof("--loop 1s -e wall -f %{SERVICE}-%n.collapsed").succeeds(),
        "Profiling started\n"
    );
    eventually(|| install.read("shop-1.collapsed").contains("Spin.main"));
    asprof("stop").succeeds();
    asprof("--timeout 1s -e wall -f late.html").succeeds();
    eventually(|| install.read("late.html").contains("Spin.main"));
    eventually(|| asprof("status").succeeds().contains("not active"));
}

#[test]
fn ctrl_c_and_the_jvms_exit_still_write_the_profile() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.jvm(&[]);
    let asprof = install.begin("-d 600 -f first.html", jvm.pid());
    install.wait_for_samples(jvm.pid());
    asprof.signal(Signal::INT);
    asprof.finish().ends(0, "Interrupted");
    assert!(install.read("first.html").contains("Spin.work"));

    // The comma sends this one through a temporary file.
    let asprof = install.begin("-d 600 -f 2,nd.collapsed", jvm.pid());
    install.wait_for_samples(jvm.pid());
    jvm.finish().succeeds();
    asprof.finish().ends(0, "Process exited");
    assert!(install.read("2,nd.collapsed").contains("Spin.work"));
}

#[test]
fn a_failed_dump_keeps_the_samples() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.jvm(&[]);
    fs::create_dir(install.path("gone")).unwrap();
    let asprof = install.begin("-d 600 -f gone/out.html", jvm.pid());
    install.wait_for_samples(jvm.pid());
    fs::remove_dir_all(install.path("gone")).unwrap();
    asprof.signal(Signal::TERM);
    asprof.finish().ends(200, "keeps the samples: asprof dump");
    assert!(install.asprof("dump -o collapsed", jvm.pid()).succeeds().contains("Spin.work"));
}

#[test]
fn a_terminal_shows_a_countdown() {
    let Some(install) = Install::new() else {
        return;
    };
    let jvm = install.jvm(&[]);
    let (mut screen, mut terminal) = (-1, -1);
    // SAFETY: `openpty` fills both descriptors, which nothing else then owns.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    let mut command = install.command("-d 600 -f out.html", jvm.pid());
    let asprof = Running::start(command.env("TERM", "xterm").stderr(terminal));
    drop(command);
    let mut shown = String::new();
    while shown.matches(" s left").count() < 2 {
        let mut bytes = [0; 256];
        let count = screen.read(&mut bytes).expect(&shown);
        shown += &String::from_utf8_lossy(&bytes[..count]);
    }
    assert!(shown.contains("\r\x1b[K59"), "{shown:?}");
    asprof.signal(Signal::INT);
    asprof.finish().succeeds();
}
