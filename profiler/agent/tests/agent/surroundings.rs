//! What recordings say of the machine, the JVM and other processes.

use std::process::Command;

use crate::jfr::{jfr, occurrences};
use crate::rig::{number, output_of};
use crate::support::{EVERY_JDK, assert_contains, jdk, rigs_of};

/// The values of a field, in what `jfr print --json` wrote.
fn values(json: &str, field: &str) -> Vec<f64> {
    let key = format!("\"{field}\": ");
    json.split(&key)
        .skip(1)
        .map(|rest| rest.split([',', '\n']).next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn a_recording_describes_the_jvm_and_its_heap() {
    const MIB: f64 = 1024.0 * 1024.0;
    let collectors = ["Parallel", "Serial", "G1", "Z", "G1"];
    for (rig, collector) in rigs_of(EVERY_JDK, rig!()).iter().zip(collectors) {
        let (agent, collector) =
            (rig.agent_path("start,file=out.jfr"), format!("-XX:+Use{collector}GC"));
        let steps = ["Script", "hold:40", "collect", "longNap:100"];
        let run = rig
            .run([&agent, &collector, "-Xmx256m", "-Dcolour=grün"].iter().chain(&steps))
            .succeeded();
        let described = jfr(&run, "print --events jdk.*Information,*Property,*Library", "out.jfr");
        for part in [
            "OpenJDK 64-Bit Server VM",
            "-Xmx256m",
            "\"Script hold:40 ",
            "key = \"colour\"",
            "uname: Linux",
            "libjvm.so",
        ] {
            assert_contains(&described, part);
        }
        assert!(number(&described, "  hwThreads = ") >= 1);
        let heap = jfr(&run, "print --json --events jdk.GCHeapSummary", "out.jfr");
        let [used, committed, reserved] = ["heapUsed", "committedSize", "reservedSize"]
            .map(|it| *values(&heap, it).last().expect(&collector) / MIB);
        assert!(
            (40.0..60.0).contains(&used) && used <= committed && reserved == 256.0,
            "{collector}: {heap}"
        );
    }
}

#[test]
fn each_chunk_has_the_description_and_jfropts_leaves_parts_out() {
    let run = rig!().script(
        "agent:start,chunktime=1s,file=all.jfr first:1100 longNap:1100 agent:stop \
         agent:start,jfropts=0x1f,file=bare.jfr collect longNap:1100 agent:stop",
    );
    let [all, bare] = ["all.jfr", "bare.jfr"].map(|file| jfr(&run, "summary", file));
    assert!(number(&all, " Chunks:") >= 2);
    assert_eq!(number(&all, " jdk.JVMInformation "), number(&all, " Chunks:"));
    for event in
        ["JVMInformation", "InitialSystemProperty", "NativeLibrary", "CPULoad", "GCHeapSummary"]
    {
        assert_eq!(number(&bare, &format!(" jdk.{event} ")), 0, "{event}");
    }
    // Each share is of a second or more, and of all CPUs.
    let load = jfr(&run, "print --json --events jdk.CPULoad", "all.jfr");
    let cpus =
        values(&jfr(&run, "print --json --events jdk.CPUInformation", "all.jfr"), "hwThreads")[0];
    let seconds =
        ["jvmUser", "jvmSystem"].iter().flat_map(|it| values(&load, it)).sum::<f64>() * cpus;
    assert!((0.5..3.0).contains(&seconds), "{seconds}: {load}");
}

#[test]
fn with_jfropts_mem_the_file_waits_for_the_stop() {
    let run = rig!().script("agent:start,jfropts=mem,file=out.jfr longNap:2300 kill");
    assert_eq!(run.read("out.jfr"), "");
}

/// It has a process namespace of its own, and so sees only what it has started.
#[test]
fn proc_records_a_busy_process_and_not_an_idle_one() {
    let (rig, flags) =
        (rig!(), ["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    if !Command::new("unshare").args(flags).arg("true").status().is_ok_and(|it| it.success()) {
        return tierone_harness::skip("this machine allows no process namespace");
    }
    let folder = tempfile::tempdir().unwrap();
    let mut java = Command::new("unshare");
    java.args(flags).args(["sh", "-c", "sleep 600 & yes busy >/dev/null & \"$@\"", "sh"]);
    java.arg(&rig.java)
        .arg("-cp")
        .arg(&rig.programs)
        .arg(rig.agent_path("start,proc=1,file=out.jfr"));
    output_of(java.args(["Script", "longNap:1500"]).current_dir(&folder));
    let mut print = Command::new(jdk().unwrap().join("bin/jfr"));
    let seen = output_of(
        print.args(["print", "--events", "ProcessSample"]).arg(folder.path().join("out.jfr")),
    );
    assert_contains(&seen, "cmdLine = \"yes busy\"");
    assert_eq!(occurrences(&seen, "name = \"sleep\""), 0, "{seen}");
}
