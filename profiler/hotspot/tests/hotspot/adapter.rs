//! An adapter whose inline cache has missed has only one way left: a jump to another stub.

use tierone_hotspot::Vm;

use crate::recording::{Recording, describe, walker};

#[test]
fn an_adapter_that_gives_up_keeps_its_caller() {
    let mut patched = 0;
    for jvm in ["arm64-21", "arm64-25"] {
        let (recording, mut other_stub) = (Recording::load(jvm), None);
        recording.for_each(|sample, vm, memory| {
            let pc = sample.registers.pc;
            let Some(stub) = sample.stack.strip_prefix("Stub ") else { return };
            let Some(callers) = stub.strip_prefix("I2C/C2I adapters\n") else {
                other_stub = Some(pc);
                return;
            };
            // An interpreted caller is found by fp, however far the adapter had come.
            let Some(target) = other_stub.filter(|_| callers.starts_with("Interpreted")) else {
                return;
            };
            let branch = 0x1400_0000 | (target.wrapping_sub(pc) >> 2) as u32 & 0x03ff_ffff;
            let mut memory = memory.clone();
            memory.write(pc, &branch.to_le_bytes());

            let vm = Vm::new(vm.layout().clone(), &memory).unwrap();
            let walker = walker(recording.cpu, &vm, &memory, &sample.native);
            assert_eq!(describe(&walker, &sample.registers, sample.thread), sample.stack, "{jvm}");
            patched += 1;
        });
    }
    assert!(patched > 0, "no sample of an adapter");
}
