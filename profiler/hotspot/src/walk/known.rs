//! Steps over frames as earlier walks did, without reading code, debug information or names.
//!
//! Nearly all of a walk happens in this one loop. Its code is cold too, so it is kept short: at
//! anything unusual it stops, and the rest of the walker takes over.

use std::ops::Range;

use tierone_unwind::{Cpu, Cursor, Memory};

use crate::abi::{METHOD_SLOT, SENDER_SP_SLOT};
use crate::epoch::Epoch;
use crate::memo::Memo;
use crate::step::live_words;
use crate::{Caller, Frame, FrameKind, Offset, Tier, Vm};

/// What a frame is doing at its pc. Each role has its own entry in the memo.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    JavaCall = 1,
    RuntimeCall,
    /// A call that the JVM does not know of, so the frame may have any shape.
    LeafCall,
    Interrupted,
}

impl Role {
    pub fn of_complete(called_java: bool) -> Role {
        if called_java { Role::JavaCall } else { Role::RuntimeCall }
    }

    pub fn of_unsettled(cursor: &Cursor) -> Role {
        if cursor.interrupted { Role::Interrupted } else { Role::LeafCall }
    }

    /// `None` if the frame at `cursor` may have any shape.
    pub fn complete(self, cursor: Cursor) -> Option<Caller> {
        match self {
            Role::JavaCall => Some(Caller::Java(cursor)),
            Role::RuntimeCall => Some(Caller::Runtime(cursor)),
            Role::LeafCall | Role::Interrupted => None,
        }
    }

    #[inline]
    pub fn key(self, pc: u64) -> u64 {
        pc ^ (self as u64) << 60
    }
}

/// How to get from a blob's frame to its caller, whose pc and fp are just under its sp unless a
/// flag says otherwise. The low half is that sp's distance from the frame's own.
#[derive(Clone, Copy)]
pub(super) struct Way(pub u64);

impl Way {
    /// The frame ends with the record that fp names, and its caller may have any shape.
    pub const BY_FP: u64 = 1 << 32;
    pub const PC_IN_LINK: u64 = 1 << 33;
    pub const FP_IS_KEPT: u64 = 1 << 34;
    pub const CALLED_RUNTIME: u64 = 1 << 35;

    #[inline(always)]
    pub fn caller(
        self,
        cpu: Cpu,
        memory: &impl Memory,
        stack_end: u64,
        here: &Cursor,
    ) -> Option<(Cursor, Role)> {
        let has = |flag| self.0 & flag != 0;
        let (sp, role) = if has(Way::BY_FP) {
            (cpu.frame_record(here.fp).plus(16), Role::LeafCall)
        } else {
            (here.sp.plus((self.0 as u32).into()), Role::of_complete(!has(Way::CALLED_RUNTIME)))
        };
        if !sp.is_multiple_of(8) || sp < here.sp || sp > stack_end {
            return None;
        }
        let pc = if has(Way::PC_IN_LINK) { here.link } else { memory.u64(sp.words(-1))? };
        let fp = if has(Way::FP_IS_KEPT) { here.fp } else { memory.u64(sp.words(-2))? };
        Some((Cursor::at_return(cpu.code_address(pc), sp, fp), role))
    }
}

/// Where a run of known frames has ended.
pub(super) struct Run {
    /// How many frames it has recorded.
    pub depth: usize,
    /// The first frame that it does not know. `None` at the bottom of the Java stack.
    pub rest: Option<(Cursor, Role)>,
}

impl Vm {
    #[inline(always)]
    pub(super) fn memo_of(&self, role: Role) -> &Memo {
        if role == Role::Interrupted { &self.passing } else { &self.memo }
    }

    /// Fills the start of `frames` from the frame at `at` on. Without `passes_entries`, it stops
    /// at a call from native code into Java.
    #[inline(never)]
    pub(super) fn follow_known(
        &self,
        memory: &impl Memory,
        (stack, epoch): (&Range<u64>, Epoch),
        (mut at, mut role): (Cursor, Role),
        passes_entries: bool,
        frames: &mut [Frame],
    ) -> Run {
        let cpu = self.layout.cpu;
        let (mut depth, mut steps) = (0, frames.len());
        while steps != 0 && stack.contains(&at.sp) {
            steps -= 1;
            let is_complete = matches!(role, Role::JavaCall | Role::RuntimeCall);
            let Some(room @ [_, ..]) = frames.get_mut(depth..) else { break };
            if self.interpreter.contains(&at.pc) {
                let known =
                    is_complete.then(|| self.known_interpreted(memory, (stack.end, epoch), &at));
                let Some((frame, caller)) = known.flatten() else { break };
                room[0] = frame;
                (at, role, depth) = (caller, Role::JavaCall, depth + 1);
            } else if at.pc == self.call_stub_return && is_complete && passes_entries {
                match self.under_entry(memory, stack, at.sp, at.fp) {
                    Some(Caller::None) => return Run { depth, rest: None },
                    Some(Caller::Runtime(older)) => (at, role) = (older, Role::RuntimeCall),
                    _ => break,
                }
            } else {
                // Only a method calls Java code. A stub may be freed at any time.
                let epoch = epoch.of_code.filter(|_| role == Role::JavaCall);
                let known = self.memo_of(role).recall_in(epoch, memory, role.key(at.pc), room);
                let Some((way, count)) = known else { break };
                let Some(next) = Way(way).caller(cpu, memory, stack.end, &at) else { break };
                ((at, role), depth) = (next, depth + count);
            }
        }
        Run { depth, rest: Some((at, role)) }
    }

    /// It is apart from the loop, which the compiler would otherwise copy for each of its cases.
    #[inline(never)]
    fn under_entry(
        &self,
        memory: &impl Memory,
        stack: &Range<u64>,
        sp: u64,
        fp: u64,
    ) -> Option<Caller> {
        let at = Cursor::at_return(self.call_stub_return, sp, fp);
        Some(self.entry(memory, fp, live_words(memory, stack, &at))?.caller)
    }

    /// The complete interpreted frame at `at`, if its method is known, and its caller.
    #[inline(always)]
    fn known_interpreted(
        &self,
        memory: &impl Memory,
        (stack_end, epoch): (u64, Epoch),
        at: &Cursor,
    ) -> Option<(Frame, Cursor)> {
        let cpu = self.layout.cpu;
        let record = cpu.frame_record(at.fp);
        let (bcp, end) = (record.words(self.layout.abi.bcp_slot), record.plus(16));
        if !record.is_multiple_of(8) || bcp < at.sp || end < bcp || end > stack_end {
            return None;
        }
        let address = memory.u64(record.words(METHOD_SLOT))?;
        let (method, bytecode) = self.known_method(memory, epoch, address)?;
        let bci = match bytecode {
            (_, 0) => None,
            (code, length) => {
                let index = u16::try_from(memory.u64(bcp)?.wrapping_sub(code)).ok();
                Some(index.filter(|&index| index < length)?)
            }
        };
        let sp = memory.u64(record.words(SENDER_SP_SLOT))?.max(end);
        let pc = cpu.code_address(memory.u64(record.words(1))?);
        let frame = Frame::new(FrameKind::Java { method, bci, tier: Tier::Interpreted });
        Some((frame, Cursor::at_return(pc, sp, memory.u64(record)?)))
    }
}
