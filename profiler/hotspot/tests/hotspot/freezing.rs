//! A virtual thread keeps its frames while the JVM rewrites its anchor to freeze it.

use tierone_hotspot::Vm;

use crate::JVMS;
use crate::recording::{Recording, describe, walker};
use crate::torn::{Torn, anchor_of};

#[test]
fn a_half_written_anchor_changes_no_stack() {
    for jvm in JVMS.into_iter().filter(|jvm| jvm.ends_with("21") || jvm.ends_with("25")) {
        let (recording, mut torn) = (Recording::load(jvm), 0);
        recording.for_each(|sample, vm, memory| {
            let thread = (sample.thread, sample.stack.as_str());
            let Some(memory) = Torn::new(memory, vm, thread, &sample.native) else { return };
            let vm = Vm::new(vm.layout().clone(), &memory).unwrap();
            let walker = walker(recording.cpu, &vm, &memory, &sample.native);
            assert_eq!(describe(&walker, &sample.registers, sample.thread), sample.stack, "{jvm}");
            torn += 1;
        });
        assert!(torn > 0, "{jvm} has no sample of a thread being frozen");
    }
}

/// From JDK 24 on, `Object.wait` freezes a frame that has called the JVM from the interpreter.
#[test]
fn an_interpreted_frame_outlasts_its_anchor() {
    let (recording, mut wrapper, mut moved) = (Recording::load("arm64-25"), None, 0);
    recording.for_each(|sample, vm, memory| {
        if sample.stack.starts_with("Native ") {
            wrapper = Some(sample.registers.pc);
        }
        let callers = sample.native.callers.values();
        let mut interpreted = callers.filter(|caller| vm.interpreter().contains(&caller.pc));
        let (Some(wrapper), Some(caller)) = (wrapper, interpreted.next()) else { return };
        let Some(anchor) = anchor_of(memory, sample.thread, caller) else { return };

        // The anchor's sp and pc, and the frame's note of its last sp.
        let mut memory = memory.clone();
        for (at, word) in [(anchor, caller.sp + 4096), (anchor + 8, wrapper), (caller.fp - 16, 8)] {
            memory.write(at, &word.to_le_bytes());
        }
        let vm = Vm::new(vm.layout().clone(), &memory).unwrap();
        let walker = walker(recording.cpu, &vm, &memory, &sample.native);
        assert_eq!(describe(&walker, &sample.registers, sample.thread), sample.stack);
        moved += 1;
    });
    assert!(moved > 0, "no sample of a call from the interpreter");
}
