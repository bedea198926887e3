//! A virtual thread's frames in the heap.

use tierone_hotspot::Vm;

use crate::recording::{Recording, describe, walker};

pub const JVMS: [&str; 2] = ["x64-21-frozen", "x64-25-frozen"];

#[test]
fn they_are_walked_or_else_marked() {
    for jvm in JVMS {
        let (recording, mut marked) = (Recording::load(jvm), 0);
        let blind = recording.layout_without_objects();
        recording.for_each(|sample, vm, memory| {
            let stack = |vm| {
                describe(
                    &walker(recording.cpu, vm, memory, &sample.native),
                    &sample.registers,
                    sample.thread,
                )
            };
            // The second walk takes the shortcuts that the first has learnt.
            assert_eq!([stack(vm), stack(vm)], [sample.stack.as_str(); 2], "{jvm}");
            let without = stack(&Vm::new(blind.clone(), memory).unwrap());
            if let Some((mounted, carrier)) = without.split_once("Failure frozen_frames\n") {
                let frozen =
                    sample.stack.strip_prefix(mounted).and_then(|it| it.strip_suffix(carrier));
                let oldest = frozen.and_then(|it| it.lines().last()).unwrap_or_default();
                assert!(oldest.contains("Continuation.enter "), "{jvm}:\n{}", sample.stack);
                marked += 1;
            }
        });
        assert!(marked >= 10, "{jvm}: {marked}");
    }
}
