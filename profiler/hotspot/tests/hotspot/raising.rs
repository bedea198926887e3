//! Exceptions leave return addresses in registers.

use crate::recording::{NativeSteps, Recording, describe, walker};

/// The stub that forwards an exception keeps it there while it calls C.
#[test]
fn a_return_address_in_a_preserved_register_is_found() {
    for jvm in ["arm64-21-raising", "riscv64-21-raising"] {
        let (recording, mut needing_registers) = (Recording::load(jvm), 0);
        recording.for_each(|sample, vm, memory| {
            let walk = |native: &NativeSteps| {
                let walker = walker(recording.cpu, vm, memory, native);
                describe(&walker, &sample.registers, sample.thread)
            };
            let without = walk(&NativeSteps { restored: [].into(), ..sample.native.clone() });
            // The second walk takes the shortcuts that the first has learnt.
            for _ in 0..2 {
                assert_eq!(walk(&sample.native), sample.stack, "{jvm}");
            }
            if without != sample.stack {
                assert!(without.ends_with("Failure break_stub\n"), "{jvm}: {without}");
                assert!(sample.stack.contains("Raising.run line"), "{jvm}: {}", sample.stack);
                needing_registers += 1;
            }
        });
        assert!(needing_registers > 0, "{jvm}: no sample under the stub");
    }
}

/// A method that has popped its frame may jump to a safepoint's stub, and the words above may look
/// like a second frame of it.
#[test]
fn the_pc_of_an_earlier_exception_is_not_taken_for_a_caller() {
    const EXCEPTION_PC: usize = 13;
    let (recording, mut after_exceptions) = (Recording::load("riscv64-21-raising"), 0);
    recording.for_each(|sample, vm, memory| {
        let registers = &sample.registers;
        if sample.stack.starts_with("C2 Raising.run")
            && registers.pc.abs_diff(registers.general[EXCEPTION_PC]) < 256
        {
            let walker = walker(recording.cpu, vm, memory, &sample.native);
            let stack = describe(&walker, registers, sample.thread);
            assert_eq!(stack.matches("Raising.run").count(), 1, "{stack}");
            after_exceptions += 1;
        }
    });
    assert!(after_exceptions > 0, "no sample of the method after it caught one");
}
