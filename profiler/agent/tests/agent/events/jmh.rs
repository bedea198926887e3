//! The real JMH drives the library through `-prof async`. It comes from Maven Central.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tierone_harness::{program, soaks};

use super::support::Jdk;
use crate::rig::{Rig, Run, count, output_of};

const ARTIFACTS: [&str; 4] = [
    "org.openjdk.jmh:jmh-core:1.37",
    "org.openjdk.jmh:jmh-generator-annprocess:1.37",
    "net.sf.jopt-simple:jopt-simple:5.0.4",
    "org.apache.commons:commons-math3:3.6.1",
];
const RESULTS: &str = "bench.Work.run-Throughput";

/// Returns the class path of JMH and the benchmark.
fn build(maven: &Path, rig: &Rig, folder: &Path) -> String {
    for artifact in ARTIFACTS {
        let mut copy = Command::new(maven);
        copy.current_dir(folder).args(["--batch-mode", "dependency:copy", "-DoutputDirectory=."]);
        output_of(copy.arg(format!("-Dartifact={artifact}")));
    }
    let class_path = format!("{0}/*:{0}", folder.display());
    let mut javac = Command::new(rig.java.with_file_name("javac"));
    javac.args(["-proc:full", "-cp", &class_path, "-d"]).arg(folder);
    output_of(javac.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/jmh/Work.java")));
    class_path
}

/// The library as it will be at version 1.0, which JMH must not take for async-profiler 1.
fn version_one() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("version-one");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env("TIERONE_VERSION", "1.0.0").args(["build", "-p", "tierone-agent", "--target-dir"]);
    output_of(cargo.arg(&target));
    target.join("debug/libasyncProfiler.so")
}

fn benchmark(rig: &Rig, class_path: &str, options: &str) -> Run {
    let profiler = format!("async:libPath={};verbose=true;{options}", rig.agent.display());
    // Without a lock on the machine, so that another JMH cannot fail this one.
    let jvm = ["-cp", class_path, "-Djmh.ignoreLock=true", "org.openjdk.jmh.Main"];
    let plan = "-foe true -f 1 -wi 1 -w 1s -i 2 -r 2s -prof".split(' ');
    rig.run(jvm.into_iter().chain(plan).chain([profiler.as_str()])).succeeded()
}

#[test]
fn jmh_profiles_a_benchmark() {
    let Some(maven) = soaks().then(|| program("mvn")).flatten() else { return };
    let Some(jdk) = Jdk::since(21).pop() else { return };
    let folder = tempfile::tempdir().unwrap();
    let class_path = build(&maven, &jdk.rig, folder.path());
    let ours = option_env!("TIERONE_VERSION").unwrap_or(env!("CARGO_PKG_VERSION"));
    let future = Rig { agent: version_one(), ..jdk.rig.clone() };
    for (rig, version) in [(&jdk.rig, ours), (&future, "v1.0.0")] {
        let run = benchmark(rig, &class_path, "output=text,collapsed,flamegraph,tree");
        assert!(run.stdout.contains(&format!("{version}\n")), "{}", run.stdout);
        assert!(run.stdout.contains("  bench.Work.measured\n"), "{}", run.stdout);
        let stacks = run.read(&format!("{RESULTS}/collapsed-cpu.csv"));
        assert!(count(&stacks, "bench/Work.run;bench/Work.measured") > 5, "{stacks}");
        assert_eq!(count(&stacks, "Work.warmUp"), 0, "{stacks}");
        for (name, setting) in [
            ("flame-cpu-forward", r#""reverse":false"#),
            ("flame-cpu-reverse", r#""reverse":true"#),
            ("tree-cpu", r#""tree":true"#),
        ] {
            let page = run.read(&format!("{RESULTS}/{name}.html"));
            assert!(page.contains(setting) && page.contains("bench/Work.measured"), "{name}");
        }

        // JMH refuses a second event to a profiler of version 1.
        let run = benchmark(rig, &class_path, "output=jfr;event=cpu;alloc=1m");
        let recording = run.path(&format!("{RESULTS}/jfr-cpu.jfr"));
        assert!(fs::metadata(&recording).is_ok(), "{}", run.stdout);
        for event in ["ExecutionSample", "ObjectAllocationInNewTLAB"] {
            let mut jfr = Command::new(rig.java.with_file_name("jfr"));
            let printed = output_of(jfr.args(["print", "--events", event]).arg(&recording));
            assert!(printed.matches("bench.Work.measured").count() > 5, "{event}");
            assert!(!printed.contains("Work.warmUp"), "{event}");
        }
    }
}
