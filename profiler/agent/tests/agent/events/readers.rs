//! Other people's parsers read our recordings. They come from their registries.

use std::fs;
use std::path::Path;
use std::process::Command;

use tierone_harness::{lacks, program, soaks};

use super::support::Jdk;
use crate::rig::{count, number, output_of};

const READERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/readers");

/// `read` gives a line `EVENT;METHOD 1` for each event. The JDK's own `jfr` says how many there are.
fn assert_reads(read: impl Fn(&Jdk, &Path) -> String) {
    let Some(jdk) = Jdk::since(21).pop() else { return };
    let Some(jar) = tierone_api::JAR else { return lacks("JDK 17 or later, to build the jar") };
    let classes = tempfile::tempdir().unwrap();
    let path = format!("{}:{jar}:{}", classes.path().display(), jdk.rig.programs.display());
    let mut javac = Command::new(jdk.rig.java.with_file_name("javac"));
    javac.args(["-cp", &path, "-d"]).arg(classes.path());
    output_of(javac.arg(Path::new(READERS).join("Traced.java")));
    for more in ["", ",jfrsync=default"] {
        let options = format!(
            "start,quiet,event=ctimer,wall=20ms,alloc=1m,lock,nativemem=1m,chunktime=1s,file=out.jfr{more}"
        );
        let run = jdk
            .rig
            .run([&jdk.rig.agent_path(&options), "-Xint", "-cp", &path, "Traced"])
            .succeeded();
        let (file, mut jfr) =
            (run.path("out.jfr"), Command::new(jdk.rig.java.with_file_name("jfr")));
        let (listed, summary) = (read(jdk, &file), output_of(jfr.arg("summary").arg(&file)));
        for event in ["jdk.ExecutionSample", "jdk.ObjectAllocationInNewTLAB"] {
            assert_eq!(
                count(&listed, &format!("{event};")) as i64,
                number(&summary, &format!(" {event} ")),
                "{event}{more}"
            );
        }
        assert!(number(&summary, " profiler.TraceContext ") > 100, "{summary}");
        assert_eq!(number(&summary, " profiler.Span "), 1);
        assert!(count(&listed, "jdk.ObjectAllocationInNewTLAB;work") > 100, "{listed}");
    }
}

#[test]
fn pyroscope_reads_a_recording() {
    let Some(go) = soaks().then(|| program("go")).flatten() else { return };
    let folder = tempfile::tempdir().unwrap();
    fs::copy(Path::new(READERS).join("main.go"), folder.path().join("main.go")).unwrap();
    for step in ["mod init reader", "get github.com/grafana/jfr-parser/parser@v0.9.3", "build"] {
        output_of(Command::new(&go).current_dir(&folder).args(step.split(' ')));
    }
    assert_reads(|_, file| output_of(Command::new(folder.path().join("reader")).arg(file)));
}

#[test]
fn mission_control_reads_a_recording() {
    let Some(maven) = soaks().then(|| program("mvn")).flatten() else { return };
    let folder = tempfile::tempdir().unwrap();
    for artifact in [
        "org.openjdk.jmc:common:9.1.2",
        "org.openjdk.jmc:flightrecorder:9.1.2",
        "org.lz4:lz4-java:1.8.0",
        "org.owasp.encoder:encoder:1.2.3",
    ] {
        let mut copy = Command::new(&maven);
        copy.current_dir(&folder).args(["--batch-mode", "dependency:copy", "-DoutputDirectory=."]);
        output_of(copy.arg(format!("-Dartifact={artifact}")));
    }
    assert_reads(|jdk, file| {
        let mut java = Command::new(&jdk.rig.java);
        java.arg("-cp")
            .arg(folder.path().join("*"))
            .arg(Path::new(READERS).join("MissionControl.java"));
        output_of(java.arg(file))
    });
}
