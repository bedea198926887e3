//! Runs Soak.java, and judges what it leaves. The example `soak` shares this file.

use crate::rig::{Rig, count, number};

/// The JIT and `malloc` move memory by some megabytes on their own.
const MAX_GROWTH_KIB: i64 = 24 << 10;
/// Less than one profile reserves.
const MAX_GROWTH_OF_RESERVED_KIB: i64 = 192 << 10;
const MAX_GROWTH_OF_HANDLES: i64 = 12;

/// Returns the figures. A crash, a hang or growth panics.
pub fn soak(rig: &Rig, seconds: u64, cycles: u64) -> String {
    let fixed_heap = ["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-Xss512k", "Soak"];
    let arguments = fixed_heap.map(String::from).into_iter();
    let run = rig.run(arguments.chain([seconds, cycles].map(|it| it.to_string()))).succeeded();
    let (stacks, metrics) = (run.read("long.collapsed"), run.read("long.metrics"));
    let stored_kib = |metrics: &str| number(metrics, "mem_calltracestorage_kb");
    let new_stacks_kib = stored_kib(&metrics) - stored_kib(&run.read("middle.metrics"));
    let report = format!("{}long_new_stacks_kib={new_stacks_kib}\n{metrics}", run.stdout);
    let figure = |key: &str| number(&report, &format!("{key}="));

    assert!(figure("unloaded") > 0, "{report}");
    for frame in ["Soak$Payload.descend", "Natives.spinInPlugin", "spin_with_frame_pointer"] {
        assert!(count(&stacks, frame) > 0, "no samples in {frame}\n{report}");
    }
    // Distinct stacks are the profile itself, and have their own limit. No other memory may grow.
    for (phase, profile_kib) in [("long", new_stacks_kib), ("cycles", 0)] {
        let growth = |of: &str| {
            figure(&format!("{phase}_end_{of}")) - figure(&format!("{phase}_middle_{of}"))
        };
        assert!(growth("kib") - profile_kib < MAX_GROWTH_KIB, "memory grew\n{report}");
        assert!(
            growth("reserved_kib") < MAX_GROWTH_OF_RESERVED_KIB,
            "address space grew\n{report}"
        );
        assert!(growth("mappings") < 4 * MAX_GROWTH_OF_HANDLES, "mappings grew\n{report}");
        assert!(
            growth("files").max(growth("timers")) < MAX_GROWTH_OF_HANDLES,
            "handles leak\n{report}"
        );
    }
    assert_eq!(figure("cycles_end_timers"), 0, "{report}");
    report
}
