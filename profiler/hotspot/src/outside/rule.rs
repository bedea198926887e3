//! Boils the code after one instruction down to where the caller's pc, sp and fp are.
//!
//! The code runs on paper as it does for a walk, but on a made-up stack in which each word holds
//! its own address. So the result says where each value came from.

use tierone_unwind::{Cursor, Flow, Machine, Memory, Verdict};

use crate::blob::{Blob, BlobKind};
use crate::settle::Exit;
use crate::{Offset, Vm, shared_numbers, shared_struct};

const SP: u64 = 1 << 60;
const FP_ABOVE_SP: u64 = 1 << 24;
const FP: u64 = SP + FP_ABOVE_SP;
const STACK_END: u64 = FP + FP_ABOVE_SP;
/// Stack words hold this plus their distance from sp, as arm64 may cut a return address to 36 bits.
const WORD: u64 = 3 << 33;
const LINK: u64 = WORD - 16;

/// A dispatch stub searches a table in a few instructions, and jumps.
const DISPATCH_BUDGET: u32 = 100;

shared_numbers! {
    pub(super) mod rule_flag: u32 {
        FROM_FP = 1,
        PC_IN_LINK = 2,
        FP_IS_KEPT = 4,
        CALLER_IS_COMPLETE = 8,
    }
}

shared_struct! {
    /// Offsets count from sp, or from fp with `FROM_FP`.
    pub struct Rule as "rule" {
        /// Of the blob for which the rule holds.
        cookie: u32,
        flags: u32,
        sp: i32,
        pc_slot: i32,
        fp_slot: i32,
    }
}

impl Rule {
    /// If not, the caller needs a rule of its own.
    pub fn caller_is_complete(&self) -> bool {
        self.flags & rule_flag::CALLER_IS_COMPLETE != 0
    }

    /// The caller of the frame at `at`.
    pub fn apply(&self, vm: &Vm, memory: &impl Memory, at: &Cursor) -> Option<Cursor> {
        let has = |flag| self.flags & flag != 0;
        let base = if has(rule_flag::FROM_FP) { at.fp } else { at.sp };
        let place = |offset: i32| base.wrapping_add_signed(offset.into());
        let pc =
            if has(rule_flag::PC_IN_LINK) { at.link } else { memory.u64(place(self.pc_slot))? };
        let fp =
            if has(rule_flag::FP_IS_KEPT) { at.fp } else { memory.u64(place(self.fp_slot))? };
        Some(Cursor::at_return(vm.layout.cpu.code_address(pc), place(self.sp), fp))
    }

    fn leading_to(caller: Cursor, is_complete: bool, cookie: u32) -> Option<Rule> {
        let from_fp = caller.sp >= FP - FP_ABOVE_SP / 2;
        let base = if from_fp { FP } else { SP };
        let offset = |address: u64| {
            let offset = i32::try_from(address.wrapping_sub(base) as i64).ok();
            offset.filter(|offset| u64::from(offset.unsigned_abs()) < FP_ABOVE_SP / 2)
        };
        let slot = |value: u64, kept: u64| match value == kept {
            true => Some(0),
            false => offset(SP.plus(value.wrapping_sub(WORD))),
        };
        let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
        Some(Rule {
            cookie,
            flags: flag(from_fp, rule_flag::FROM_FP)
                | flag(caller.pc == LINK, rule_flag::PC_IN_LINK)
                | flag(caller.fp == FP, rule_flag::FP_IS_KEPT)
                | flag(is_complete, rule_flag::CALLER_IS_COMPLETE),
            sp: offset(caller.sp)?,
            pc_slot: slot(caller.pc, LINK)?,
            fp_slot: slot(caller.fp, FP)?,
        })
    }
}

/// The JVM's memory, and the made-up stack.
struct WithStack<'a, M>(&'a M);

impl<M: Memory> Memory for WithStack<'_, M> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        if !(SP..STACK_END).contains(&address) {
            return self.0.read(address, into);
        }
        *<&mut [u8; 8]>::try_from(into).ok()? = (WORD + (address - SP)).to_le_bytes();
        Some(())
    }
}

impl Vm {
    /// The rule for a frame of a compiled method or a stub at `pc`, if its caller follows from sp,
    /// fp and the link register alone.
    ///
    /// Without the other registers some jumps are misread, so use a rule only after it has given
    /// the same caller as a walk.
    pub fn rule(&self, memory: &impl Memory, pc: u64) -> Option<Rule> {
        let blob = self.blob_at(memory, pc).filter(|_| !self.interpreter.contains(&pc))?;
        let cookie = self.blob_cookie(memory, blob.address)?;
        let (caller, is_complete) = self.made_up_caller(&WithStack(memory), &blob, pc)?;
        Rule::leading_to(caller, is_complete, cookie)
    }

    fn made_up_caller(&self, memory: &impl Memory, blob: &Blob, pc: u64) -> Option<(Cursor, bool)> {
        let start = Cursor { pc, sp: SP, fp: FP, link: LINK, interrupted: true };
        let mut machine = Machine::new(self.layout.cpu, memory, &start, STACK_END);
        let exit = match blob.kind {
            _ if self.is_deopt_handler(memory, blob, pc) => None,
            BlobKind::Compiled | BlobKind::Wrapper => {
                self.settle_method(memory, &mut machine, blob, false)
            }
            BlobKind::Dispatch => machine.explore(DISPATCH_BUDGET, |machine, flow| match flow {
                Flow::Jump(None) => Verdict::Found(machine.caller_at_entry().map(Exit::Frame)),
                _ => Verdict::Continue,
            })?,
            BlobKind::Stub => self.settle_stub(memory, &mut machine, blob, false),
            BlobKind::Adapter | BlobKind::Upcall => None,
        };
        match exit? {
            Exit::Frame(caller) => Some((caller, true)),
            Exit::Return => {
                Some((Cursor::at_return(machine.pc(), machine.sp()?, machine.fp()?), false))
            }
            Exit::Jump { .. } | Exit::StackSwitch => None,
        }
    }
}
