//! Root opens perf events for the JVM of a user who may not.

use std::fs;
use std::process::Command;

use crate::isolation::{as_nobody, container, only_child};
use crate::support::{Install, eventually, every_java, run};

/// A JDK that `nobody` may run, on a machine where only root gets perf events with kernel frames.
fn unprivileged_java() -> Option<std::path::PathBuf> {
    let works = |java: &_| {
        let output = as_nobody(Command::new(java)).arg("-version").output();
        output.is_ok_and(|output| output.status.success())
    };
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let java = every_java().into_iter().chain(["/usr/bin/java".into()]).find(works);
    let java = java.filter(|_| paranoid.trim().parse().is_ok_and(|level: i32| level >= 2));
    if java.is_none() {
        tierone_harness::skip("it takes root, a JDK for other users, and perf_event_paranoid 2");
    }
    java
}

/// The processes that run this installation's `asprof`.
fn servers(install: &Install) -> usize {
    let runs_it = |entry: &fs::DirEntry| {
        fs::read_link(entry.path().join("exe")).is_ok_and(|it| it == install.path("bin/asprof"))
    };
    fs::read_dir("/proc").unwrap().flatten().filter(runs_it).count()
}

/// Starts a profile, or skips where even root has no perf events.
fn start(install: &Install, options: &str, pid: u32) -> Option<()> {
    let ran = install.asprof(&format!("start --fdtransfer {options}"), pid);
    if ran.errors.contains("are not allowed") || ran.errors.contains("not offered by this kernel") {
        tierone_harness::skip(&ran.errors);
        return None;
    }
    ran.ends(0, "opened by asprof");
    Some(())
}

#[test]
fn an_unprivileged_jvm_gets_named_kernel_frames_until_the_stop() {
    let (Some(install), Some(java)) = (Install::new(), unprivileged_java()) else { return };
    let jvm = install.spin(&mut as_nobody(Command::new(java)));
    let pid = jvm.pid();
    install.asprof("start -e context-switches", pid).ends(200, "--fdtransfer");

    let Some(()) = start(&install, "-e context-switches", pid) else { return };
    assert_eq!(servers(&install), 1);
    let is_named = |line: &str| line.contains("parkNanos") && line.contains("schedule_[k]");
    eventually(|| install.asprof("dump -o collapsed", pid).succeeds().lines().any(is_named));
    // A second server finds no taker.
    install.asprof("start --fdtransfer", pid).ends(200, "already started");
    eventually(|| servers(&install) == 1);
    install.asprof("stop", pid).succeeds();
    eventually(|| servers(&install) == 0);
    assert!(install.asprof("dump -o collapsed", pid).succeeds().lines().any(is_named));

    install.asprof("-d 1 --fdtransfer", pid).ends(0, "cpu-clock, with kernel frames, opened by");
    eventually(|| servers(&install) == 0);
    // The server reads the event's name too, commas and all.
    let descriptor = "-d 0 --fdtransfer -e software/config=2,config1=0/";
    install.asprof(descriptor, pid).ends(0, "software/config=2:config1=0/, with kernel frames");
    install.asprof("start --fdtransfer -e no_such_function", pid).ends(200, "Unknown event");
    install.asprof("start --fdtransfer -e wall", pid).ends(0, "is not needed");
    eventually(|| servers(&install) == 0);
}

#[test]
fn the_server_puts_a_probe_where_the_jvm_finds_its_function() {
    let (Some(install), Some(java)) = (Install::new(), unprivileged_java()) else { return };
    if !fs::exists("/sys/bus/event_source/devices/uprobe").unwrap() {
        return tierone_harness::skip("this kernel has no uprobes");
    }
    let jvm = install.spin(&mut as_nobody(Command::new(java)));
    let (event, pid) = ("-e uprobe:pthread_cond_timedwait", jvm.pid());
    install.asprof(&format!("start {event}"), pid).ends(200, "only for root");
    let Some(()) = start(&install, event, pid) else { return };
    let is_call =
        |line: &str| line.contains("parkNanos") && line.contains(";pthread_cond_timedwait");
    eventually(|| install.asprof("dump -o collapsed", pid).succeeds().lines().any(is_call));
}

#[test]
fn a_jvm_in_a_container_is_served_through_a_loop_until_it_ends() {
    let script = "exec \"$@\"";
    let (Some(install), Some(java)) = (Install::new(), unprivileged_java()) else { return };
    let (Some(mut unshare), Some(setpriv)) =
        (container(script), tierone_harness::program("setpriv"))
    else {
        return;
    };
    unshare.arg(setpriv).args(["--reuid=65534", "--regid=65534", "--clear-groups"]).arg(java);
    let container = install.spin(&mut unshare);
    run(Command::new("install").args(["-d", "-m", "777"]).arg(install.path("out"))).succeeds();
    let options = "-i 1ms --loop 1s -f out/%n.collapsed";
    let Some(()) = start(&install, options, only_child(&container)) else { return };
    let later_turns = || (1..60).map(|turn| install.read(&format!("out/{turn}.collapsed")));
    eventually(|| later_turns().any(|stacks| stacks.contains("Spin.work")));
    assert_eq!(servers(&install), 1);
    container.finish();
    eventually(|| servers(&install) == 0);
}
