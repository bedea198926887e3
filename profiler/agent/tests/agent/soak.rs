//! Runs Soak.java, and judges what it leaves. The example `soak` shares this file.

use crate::rig::{Rig, count, number};

/// What Holdings.java needs. A JVM that adds threads as it sees fit would blur its counts.
pub const ACCOUNTED: [&str; 4] = [
    "-XX:NativeMemoryTracking=summary",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-XX:-UseDynamicNumberOfGCThreads",
];

/// `malloc` adds arenas, and libc keeps the stacks of ended threads.
const MAX_NEW_MAPPINGS: i64 = 48;
/// A recording learns the names of more frames, and at times the symbols of another library.
const MAX_NEW_NAMES_KIB: i64 = 2 << 10;
/// A profile keeps the Java name of each thread that has ended, up to a limit.
const BYTES_PER_ENDED_THREAD: i64 = 128;
const MAX_ENDED_THREADS: i64 = 65_536;
/// The JIT makes a lock for each method that it profiles, and its name may outlive the class.
const JVM_BYTES_PER_CLASS: i64 = 64;
/// A method that waits for the JIT holds a JNI reference to its class loader.
const MAX_QUEUED_METHODS: i64 = 128;

/// By how much a figure of Holdings.java rose from one moment to another.
fn growth(report: &str, moments: [&str; 2], of: &str) -> i64 {
    let [from, to] = moments.map(|moment| number(report, &format!("{moment}_{of}=")));
    to - from
}

#[track_caller]
fn assert_growth(report: &str, moments: [&str; 2], limits: &[(&str, i64)]) {
    for &(of, limit) in limits {
        let (grown, [from, to]) = (growth(report, moments, of), moments);
        assert!(grown <= limit, "{of} grew by {grown} > {limit} from {from} to {to}\n{report}");
    }
}

/// Once profiling has stopped, the agent must hold what it held before. `limits` are for the
/// figures that the program itself moves.
#[track_caller]
pub fn assert_nothing_is_left(report: &str, limits: &[(&str, i64)]) {
    let always = [("mapped_kib", 0), ("files", 2), ("mappings", MAX_NEW_MAPPINGS)];
    assert_growth(report, ["before", "after"], &[limits, &always].concat());
    assert_eq!(number(report, "after_timers="), 0, "{report}");
}

/// Returns the figures. A crash, a hang or growth panics.
pub fn soak(rig: &Rig, seconds: u64, cycles: u64) -> String {
    let program =
        ["-Xms64m", "-Xmx64m", "-Xss512k", "Soak", &seconds.to_string(), &cycles.to_string()];
    let run = rig.run(ACCOUNTED.iter().chain(&program)).succeeded();
    let stacks = run.read("long.collapsed");
    let report = format!("{}{}", run.stdout, run.read("long.metrics"));

    assert!(number(&report, "unloaded=") > 0, "{report}");
    for frame in ["Soak$Payload.descend", "Natives.spinInPlugin", "spin_with_frame_pointer"] {
        assert!(count(&stacks, frame) > 0, "no samples in {frame}\n{report}");
    }
    let limits = [
        // A list of libraries that a sample was reading is kept until the list next changes.
        ("heap_kib", 16),
        ("jvm_kib", 32 + number(&report, "classes=") * JVM_BYTES_PER_CLASS / 1024),
        ("references", MAX_QUEUED_METHODS),
    ];
    assert_nothing_is_left(&report, &limits);

    // Distinct stacks are the profile itself, and fill mappings that have their size from the start.
    let recording = ["middle", "end"];
    let ended = growth(&report, recording, "threads_started").min(MAX_ENDED_THREADS);
    let limits = [
        ("heap_kib", MAX_NEW_NAMES_KIB + ended * BYTES_PER_ENDED_THREAD / 1024),
        // A thread that has just ended may still have its perf event or timer.
        ("mapped_kib", 512),
        ("files", 4),
        ("timers", 4),
        ("references", MAX_QUEUED_METHODS),
        ("mappings", MAX_NEW_MAPPINGS),
    ];
    assert_growth(&report, recording, &limits);
    report
}
