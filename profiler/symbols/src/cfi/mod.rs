//! DWARF call frame information, read in place from a module's `.eh_frame`.
//!
//! This is not gimli, because it runs in a signal handler on memory that `dlclose` may take away:
//! every byte goes through a [`Memory`], and only three registers at a time are
//! tracked, on a small stack. The tests compare it with gimli.
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]

mod entry;
mod expression;
mod program;
mod reader;
#[cfg(test)]
mod tests;

use std::ops::Range;

use tierone_unwind::{Cpu, Cursor, Memory};

/// How to get from one instruction's frame to its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    pub cfa: Cfa,
    pub fp: Saved,
    pub ra: Saved,
}

/// The canonical frame address, which is the caller's sp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cfa {
    Offset {
        register: u8,
        offset: i64,
    },
    /// The value of the expression at this address.
    Expression(u64),
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Saved {
    Unchanged,
    Undefined,
    /// In memory at CFA + offset.
    At(i64),
    /// It is CFA + offset.
    Value(i64),
    Register(u8),
    /// In memory where the expression at this address says.
    AtExpression(u64),
    /// It is the value of the expression at this address.
    Expression(u64),
}

/// The rule for the instruction at `pc`, and the addresses around it that share the rule. `header`
/// is the address of its module's `.eh_frame_hdr`.
pub(crate) fn find_rule(
    memory: &impl Memory,
    cpu: Cpu,
    header: u64,
    pc: u64,
) -> Option<(Rule, Range<u64>)> {
    let entry = entry::find(memory, header, pc)?;
    program::run(memory, cpu, cpu.fp(), &entry, pc)
}

/// The first instruction of the function that holds `pc`.
pub(crate) fn function_start(memory: &impl Memory, header: u64, pc: u64) -> Option<u64> {
    Some(entry::find(memory, header, pc)?.code.start)
}

/// What `register` held in the caller of the frame at `cursor`, in which it holds `value`.
pub(crate) fn restore_register(
    memory: &impl Memory,
    cpu: Cpu,
    header: u64,
    cursor: &Cursor,
    (register, value): (u8, Option<u64>),
) -> Option<u64> {
    let pc = cursor.lookup_pc();
    let (rule, _) = program::run(memory, cpu, register, &entry::find(memory, header, pc)?, pc)?;
    let frame = Frame { cpu, cursor };
    let cfa = frame.cfa(memory, rule.cfa)?;
    match rule.fp {
        Saved::Unchanged => value,
        // x64 epilogues do not note that a register is popped.
        Saved::At(offset) if cfa.wrapping_add_signed(offset) < cursor.sp => value,
        saved => frame.restore(memory, saved, cfa),
    }
}

/// The registers of a frame, as far as a walk knows them.
struct Frame<'a> {
    cpu: Cpu,
    cursor: &'a Cursor,
}

impl Frame<'_> {
    #[inline(always)]
    fn register(&self, number: u8) -> Option<u64> {
        const RIP: u8 = 16;
        if number == self.cpu.sp() {
            Some(self.cursor.sp)
        } else if number == self.cpu.fp() {
            Some(self.cursor.fp)
        } else if Some(number) == self.cpu.link() {
            self.link()
        } else {
            (self.cpu == Cpu::X64 && number == RIP).then_some(self.cursor.pc)
        }
    }

    #[inline(always)]
    fn cfa(&self, memory: &impl Memory, cfa: Cfa) -> Option<u64> {
        match cfa {
            Cfa::Offset { register, offset } => {
                Some(self.register(register)?.wrapping_add_signed(offset))
            }
            Cfa::Expression(at) => expression::evaluate(memory, self, at, None),
        }
    }

    /// A frame that has made a call has overwritten its link register.
    fn link(&self) -> Option<u64> {
        (self.cursor.interrupted && self.cpu.link().is_some()).then_some(self.cursor.link)
    }

    #[inline(always)]
    fn restore(&self, memory: &impl Memory, saved: Saved, cfa: u64) -> Option<u64> {
        match saved {
            Saved::Unchanged | Saved::Undefined => None,
            Saved::At(offset) => memory.u64(cfa.wrapping_add_signed(offset)),
            Saved::Value(offset) => Some(cfa.wrapping_add_signed(offset)),
            Saved::Register(number) => self.register(number),
            Saved::AtExpression(at) => {
                memory.u64(expression::evaluate(memory, self, at, Some(cfa))?)
            }
            Saved::Expression(at) => expression::evaluate(memory, self, at, Some(cfa)),
        }
    }
}

impl Rule {
    /// The caller of the frame at `cursor`, with pc 0 if that frame is the outermost.
    #[inline(always)]
    pub fn apply(&self, memory: &impl Memory, cpu: Cpu, cursor: &Cursor) -> Option<Cursor> {
        if self.ra == Saved::Undefined {
            return Some(Cursor::at_return(0, cursor.sp, 0));
        }
        let frame = Frame { cpu, cursor };
        let cfa = frame.cfa(memory, self.cfa)?;
        // Only an interrupted frame may be empty, so a walk always makes progress.
        if cfa < cursor.sp || (cfa == cursor.sp && !cursor.interrupted) {
            return None;
        }
        let pc = match self.ra {
            Saved::Unchanged => frame.link()?,
            saved => frame.restore(memory, saved, cfa)?,
        };
        let fp = match self.fp {
            Saved::Unchanged => cursor.fp,
            Saved::Undefined => 0,
            // x64 epilogues do not note that fp is restored. Its slot is then in the red zone,
            // which the kernel spares but a copy of the stack may lack.
            saved @ Saved::At(offset) if cfa.wrapping_add_signed(offset) < cursor.sp => {
                frame.restore(memory, saved, cfa).unwrap_or(cursor.fp)
            }
            // Nor does the epilogue of a realigned frame, whose expression counts from fp itself.
            Saved::AtExpression(_) if cpu == Cpu::X64 && cfa - cursor.sp == 8 => cursor.fp,
            saved => frame.restore(memory, saved, cfa)?,
        };
        Some(Cursor::at_return(cpu.code_address(pc), cfa, fp))
    }
}
