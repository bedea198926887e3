//! Gets from a virtual thread's frames to its carrier's.
//!
//! A virtual thread runs on top of a frame of `Continuation.enterSpecial`, whose sp the carrier
//! thread keeps. While older frames of the virtual thread are still in the heap, the oldest one on
//! the stack returns to a stub instead. Most JVMs export nothing about this, so it is all read from
//! the generated code.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tierone_unwind::{Cursor, Flow, Machine, Memory, Verdict};

use crate::blob::{Blob, BlobKind};
use crate::{Offset, Vm};

const FIRST_VERSION: u32 = 19;

/// No `JavaThread` is larger.
pub(crate) const THREAD_SIZE: u64 = 4096;

/// What `enterSpecial` has shown. The JVM compiles it once and never frees it.
#[derive(Default)]
pub(crate) struct Continuations {
    code: AtomicU64,
    entry_offset: AtomicU64,
}

impl Continuations {
    /// The code of `enterSpecial`, or 0 if it is not known yet, and where a thread keeps its sp.
    pub fn known(&self) -> (u64, u64) {
        (self.code.load(Acquire), self.entry_offset.load(Relaxed))
    }
}

impl Vm {
    /// Whether the code at `pc` starts by taking its sp from the thread, as the return barrier does.
    pub(crate) fn is_return_barrier(&self, memory: &impl Memory, thread: u64, pc: u64) -> bool {
        const NO_STACK: u64 = 16;
        if self.layout.java_version < FIRST_VERSION
            || !self.is_generated(pc)
            || self.interpreter.contains(&pc)
        {
            return false;
        }
        let cursor = Cursor::at_return(pc, NO_STACK, 0);
        let mut machine = Machine::new(self.layout.cpu, memory, &cursor, NO_STACK);
        machine.set(self.layout.abi.thread_register, Some(thread));
        machine.expose(thread..thread.plus(THREAD_SIZE));
        let stack = self.thread_stack(memory, thread).unwrap_or(0..0);
        (0..4).any(|_| {
            machine.step() == Flow::Next && machine.sp().is_some_and(|sp| stack.contains(&sp))
        })
    }

    /// The frame of `enterSpecial` under the virtual thread that `thread` carries.
    #[cold]
    pub(crate) fn continuation_entry(&self, memory: &impl Memory, thread: u64) -> Option<Cursor> {
        let known = &self.continuations;
        if self.layout.java_version < FIRST_VERSION {
            return None;
        }
        if known.code.load(Acquire) == 0 {
            let code = self.find_enter_special(memory)?.part(memory, self.layout.blobs.code)?;
            known.entry_offset.store(self.find_entry_offset(memory, code)?, Relaxed);
            known.code.store(code, Release);
        }
        let sp = memory.u64(thread.plus(known.entry_offset.load(Relaxed))).filter(|&sp| sp != 0)?;
        Some(Cursor::at_return(known.code.load(Relaxed), sp, 0))
    }

    /// Like [`continuation_entry`](Self::continuation_entry), if that frame is at `sp`.
    #[cold]
    pub(crate) fn continuation_entry_at(
        &self,
        memory: &impl Memory,
        thread: u64,
        sp: u64,
    ) -> Option<Cursor> {
        if self.layout.java_version < FIRST_VERSION {
            return None;
        }
        // Without virtual threads the search for `enterSpecial` is long, and finds nothing.
        if self.continuations.code.load(Acquire) == 0 {
            let offsets = (0..THREAD_SIZE).step_by(8);
            offsets.map_while(|at| memory.u64(thread.plus(at))).find(|&word| word == sp)?;
        }
        self.continuation_entry(memory, thread).filter(|entry| entry.sp == sp)
    }

    fn find_enter_special(&self, memory: &impl Memory) -> Option<Blob> {
        let is_enter_special = |blob: &Blob| {
            blob.kind == BlobKind::Wrapper
                && memory.u64(blob.address.plus(self.layout.nmethods.method)).is_some_and(
                    |method| {
                        self.is_named(
                            memory,
                            method,
                            "jdk/internal/vm/Continuation",
                            "enterSpecial",
                        )
                    },
                )
        };
        let blocks = self.heaps.iter().flat_map(|heap| heap.blocks(&self.layout, memory));
        blocks.filter_map(|block| self.blob_in(memory, block)).find(is_enter_special)
    }

    /// Runs `enterSpecial` for a made-up thread until it stores its sp there. A store made before
    /// the frame is built serves another purpose.
    fn find_entry_offset(&self, memory: &impl Memory, code: u64) -> Option<u64> {
        const SP: u64 = 1 << 60;
        const THREAD: u64 = SP + THREAD_SIZE;
        const SMALLEST_FRAME: u64 = 48;
        let mut machine =
            Machine::new(self.layout.cpu, memory, &Cursor::at_return(code, SP, 0), SP);
        machine.set(self.layout.abi.thread_register, Some(THREAD));
        machine.explore(64, |machine, _| match machine.stores().next_back() {
            Some((address, value))
                if address >= THREAD
                    && value.is_some_and(|sp| sp <= SP - SMALLEST_FRAME)
                    && value == machine.sp() =>
            {
                Verdict::Found(address - THREAD)
            }
            _ => Verdict::Continue,
        })
    }
}
