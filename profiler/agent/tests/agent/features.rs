//! The frames that options add, and the limits on what is kept.

use std::process::Command;

use crate::jfr::{jfr, occurrences};
use crate::rig::{count, number};
use crate::support::{EVERY_JDK, assert_contains, rigs_of};

const START: &str = "start,event=ctimer,interval=1ms";

#[test]
fn a_dispatch_stub_shows_its_receiver_and_a_compiler_its_method() {
    for rig in rigs_of(EVERY_JDK, rig!()) {
        let agent = rig.agent_path(&format!("{START},features=vtable+comptask,file=out.collapsed"));
        // The low threshold gives the compiler much to do.
        let flags = ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=20", "Dispatch"];
        let profile =
            rig.run([agent.as_str()].iter().chain(&flags)).succeeded().read("out.collapsed");
        let receivers = ["First", "Second", "Third"].map(|class| {
            count(&profile, &format!("Dispatch.call;itable stub;Dispatch${class}_[i]"))
        });
        let in_stub = count(&profile, "Dispatch.call;itable stub");
        assert!(in_stub > 0 && receivers.iter().sum::<u64>() == in_stub, "{profile}");
        assert!(receivers.iter().filter(|it| **it > 0).count() > 1, "{profile}");

        let compiling = profile.lines().filter_map(|it| it.split_once("Compiler::compile_method;"));
        let tasks: Vec<_> =
            compiling.map(|(_, above)| above.split([';', ' ']).next().unwrap()).collect();
        assert!(!tasks.is_empty(), "{profile}");
        assert!(tasks.iter().all(|task| task.contains('.') && !task.contains("::")), "{tasks:?}");
        assert!(
            profile.lines().all(|it| !it.starts_with("java/") || !it.contains("Dispatch.main"))
        );
    }
}

#[test]
fn the_cpu_and_the_policy_are_roots_and_the_address_is_the_leaf() {
    let rig = rig!();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|it| it.strip_prefix("Cpus_allowed_list:")).unwrap();
    let cpu = allowed.trim().rsplit([',', '-']).next().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let agent = rig
        .agent_path(&format!("{START},sched,record-cpu,features=pcaddr+stats,file=out.collapsed"));
    let mut java = Command::new("taskset");
    java.args(["--cpu-list", cpu, "chrt", "--batch", "0"])
        .arg(&rig.java)
        .arg("-cp")
        .arg(&rig.programs);
    let said = java.args([&agent, "Script", "first:100"]).current_dir(&folder).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&said.stderr), " stacks, avg time = ");
    let profile = std::fs::read_to_string(folder.path().join("out.collapsed")).unwrap();
    assert_contains(&profile, &format!("[CPU-{cpu}];[SCHED_BATCH];Script.main;"));
    for line in profile.lines() {
        assert!(line.starts_with(&format!("[CPU-{cpu}];[SCHED_BATCH];")), "{line}");
        assert!(line.rsplit(';').next().unwrap().starts_with("0x"), "{line}");
    }
}

#[test]
fn memlimit_bounds_the_stacks_and_loses_no_count() {
    let steps: String = (1..=8).map(|depth| format!(" deep:{}", 1900 + depth)).collect();
    let run = rig!().script(&format!(
        "agent:{START},memlimit=64k{steps} agent:stop,file=out.collapsed agent:metrics,file=metrics"
    ));
    let (profile, metrics) = (run.read("out.collapsed"), run.read("metrics"));
    assert!(count(&profile, "Script.deep") > 0 && count(&profile, "[storage_overflow]") > 0);
    assert_eq!(count(&profile, ""), number(&metrics, "samples_total ") as u64);
    assert_contains(&run.stderr, "memlimit");
}

#[test]
fn ratelimit_thins_one_category_and_counts_what_it_leaves_out() {
    let started = std::time::Instant::now();
    let run = rig!().script(&format!(
        "agent:{START},wall=5ms,ratelimit=cpu:5,file=out.jfr first:500 agent:stop agent:metrics,file=metrics"
    ));
    let most = 5 * (started.elapsed().as_secs() + 2);
    let kept = occurrences(
        &jfr(&run, "print --events jdk.ExecutionSample", "out.jfr"),
        "jdk.ExecutionSample {",
    );
    assert!((5..=most).contains(&kept), "{kept}");
    let left_out = number(&run.read("metrics"), "failures_total{cause=\"rate_limited\"} ") as u64;
    assert!(kept + left_out >= 400, "{kept} and {left_out}");
    assert_contains(&jfr(&run, "print --events profiler.WallClockSample", "out.jfr"), "Script.");
}
