//! JFR files, as the JDK's own `jfr` reads them.

use std::process::Command;

use crate::rig::{Run, number, output_of};
use crate::support::{assert_contains, assert_near, jdk, rigs_of};

const START: &str = "start,event=ctimer,interval=5ms";

pub fn jfr(run: &Run, arguments: &str, file: &str) -> String {
    let mut jfr = Command::new(jdk().unwrap().join("bin/jfr"));
    output_of(jfr.args(arguments.split(' ')).arg(run.path(file)))
}

fn cpu_samples(run: &Run, file: &str) -> String {
    jfr(run, "print --events jdk.ExecutionSample --stack-depth 20", file)
}

pub fn occurrences(text: &str, part: &str) -> u64 {
    text.matches(part).count() as u64
}

#[test]
fn records_several_events_with_threads_and_lines() {
    let options = format!("{START},wall=10ms,file=out.jfr");
    let run = rig!().profile(&options, "thread:worker longNap:300").succeeded();
    let samples = cpu_samples(&run, "out.jfr");
    let source = include_str!("../programs/Script.java");
    let line = source.lines().position(|it| it.contains("void first(")).unwrap() + 1;
    assert_near(occurrences(&samples, &format!("Script.first(long) line: {line}\n")), 40, &samples);
    assert_contains(&samples, "sampledThread = \"worker\" (javaThreadId = ");
    let wall = jfr(&run, "print --events profiler.WallClockSample --stack-depth 20", "out.jfr");
    for part in ["Script.longNap", "STATE_SLEEPING", "STATE_RUNNABLE"] {
        assert_contains(&wall, part);
    }
}

#[test]
fn a_killed_jvm_leaves_its_chunks() {
    let options = format!("{START},chunktime=1s,file=out.jfr");
    let run = rig!().profile(&options, "first:300 longNap:4000 kill");
    assert_eq!(run.status.code(), None);
    assert!(number(&jfr(&run, "summary", "out.jfr"), " Chunks:") >= 2);
    let samples = cpu_samples(&run, "out.jfr");
    assert_near(occurrences(&samples, "Script.first"), 60, &samples);
}

#[test]
fn dump_copies_a_running_recording_and_resume_extends_it() {
    let run = rig!().script(&format!(
        "agent:{START},file=out.jfr first:300 agent:dump,file=copy.jfr agent:stop \
         agent:resume,event=ctimer,interval=5ms,file=out.jfr second:300 agent:stop,file=./out.jfr"
    ));
    assert_eq!(run.results(), [0; 5]);
    for (file, second) in [("copy.jfr", 0), ("out.jfr", 60)] {
        let samples = cpu_samples(&run, file);
        assert_near(occurrences(&samples, "Script.first"), 60, &samples);
        assert_near(occurrences(&samples, "Script.second"), second, &samples);
    }
}

#[test]
fn jfrsync_adds_the_jdks_events_at_exit() {
    for rig in rigs_of(&[11, 25], rig!()) {
        let run =
            rig.profile(&format!("{START},jfrsync=profile,file=out.jfr"), "first:300").succeeded();
        let jdk_events = jfr(&run, "print --events jdk.JVMInformation", "out.jfr");
        assert_contains(&jdk_events, "jvmName");
        let samples = cpu_samples(&run, "out.jfr");
        assert_near(occurrences(&samples, "Script.first"), 60, &samples);
        assert!(!run.path("out.jfr.jdk").exists());
    }
}

#[test]
fn jfrsync_has_each_chunk_once_and_the_jdks_first() {
    for rig in rigs_of(&[25], rig!()) {
        let run = rig
            .profile(&format!("{START},jfrsync=profile,file=out.jfr"), "first:100 collect")
            .succeeded();
        let (bytes, mut chunks) = (std::fs::read(run.path("out.jfr")).unwrap(), Vec::new());
        let mut rest = bytes.as_slice();
        while let Some(size) = rest.get(8..16).map(|it| u64::from_be_bytes(it.try_into().unwrap()))
        {
            let chunk = rest.split_off(..size as usize).unwrap();
            assert!(!chunks.contains(&chunk), "chunk {} is there twice", chunks.len());
            chunks.push(chunk);
        }
        let mut own = Command::new(rig.java.with_file_name("jfr"));
        let table = output_of(own.args(["view", "--width", "160", "gc"]).arg(run.path("out.jfr")));
        assert_contains(&table, "Longest Pause");
        let samples = occurrences(&cpu_samples(&run, "out.jfr"), "jdk.ExecutionSample {");
        assert_eq!(
            number(&jfr(&run, "summary", "out.jfr"), " jdk.ExecutionSample ") as u64,
            samples
        );
    }
}

/// Pyroscope's parser refuses a recording that lacks one.
#[test]
fn every_primitive_type_is_declared() {
    let run = rig!().profile(&format!("{START},file=out.jfr"), "first:1").succeeded();
    let bytes = std::fs::read(run.path("out.jfr")).unwrap();
    for name in ["boolean", "byte", "char", "short", "int", "long", "float", "double"] {
        let text = [&[3, name.len() as u8], name.as_bytes()].concat();
        assert!(bytes.windows(text.len()).any(|it| it == text), "{name}");
    }
}

#[test]
fn jfrsync_takes_a_list_of_events_and_reports_an_unknown_profile() {
    let run = rig!().script(&format!(
        "agent:{START},jfrsync=rubbish,file=bad.jfr \
         agent:{START},jfrsync=+jdk.ThreadSleep,file=out.jfr longNap:50 agent:stop"
    ));
    assert_eq!(run.results(), [200, 0, 0]);
    assert_contains(&run.stderr, "jfrsync could not start the JDK's Flight Recorder: ");
    assert!(!run.path("bad.jfr").exists());
    assert_contains(&jfr(&run, "print --events jdk.ThreadSleep", "out.jfr"), "Script.longNap");
}
