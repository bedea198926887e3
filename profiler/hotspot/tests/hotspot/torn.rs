//! Memory as it is while the JVM moves a thread's anchor: sp is the carrier's, and pc not yet.

use tierone_hotspot::Vm;
use tierone_unwind::{Cursor, Memory};

use crate::recording::NativeSteps;

/// No `JavaThread` is larger.
const THREAD_SIZE: u64 = 4096;

/// Where `thread` has noted the sp of `caller`.
pub fn anchor_of(memory: &impl Memory, thread: u64, caller: &Cursor) -> Option<u64> {
    // arm64 and riscv64 push two registers after they have noted sp.
    let is_noted = |sp| sp == caller.sp || sp == caller.sp + 16;
    (thread..thread + THREAD_SIZE).step_by(8).find(|&at| memory.u64(at).is_some_and(is_noted))
}

pub struct Torn<'a, M> {
    memory: &'a M,
    anchor_sp: u64,
    moved: u64,
}

impl<'a, M: Memory> Torn<'a, M> {
    /// Gives nothing unless `stack` is that of a yield's call into the JVM, with its anchor in place.
    pub fn new(
        memory: &'a M,
        vm: &Vm,
        (thread, stack): (u64, &str),
        native: &NativeSteps,
    ) -> Option<Self> {
        stack.lines().find(|&frame| frame != "C").filter(|frame| frame.contains("doYield"))?;
        let caller = native.callers.values().find(|caller| vm.is_generated(caller.pc))?;
        let anchor_sp = anchor_of(memory, thread, caller)?;
        // The carrier's frame starts with data, so no return address lies where a yield's would.
        let is_data = |sp: &u64| !memory.u64(sp + 8).is_some_and(|pc| vm.is_generated(pc));
        let moved = (caller.sp + 4096..).step_by(16).find(is_data)?;
        Some(Torn { memory, anchor_sp, moved })
    }
}

impl<M: Memory> Memory for Torn<'_, M> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.memory.read(address, into)?;
        if address == self.anchor_sp && into.len() == 8 {
            into.copy_from_slice(&self.moved.to_le_bytes());
        }
        Some(())
    }
}
