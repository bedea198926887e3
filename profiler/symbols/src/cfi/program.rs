//! Runs an entry's call frame instructions up to one address.

use std::ops::Range;

use tierone_unwind::{Cpu, Memory};

use super::entry::{Common, Entry};
use super::reader::Reader;
use super::{Cfa, Rule, Saved};

const ADVANCE_LOC: u8 = 0x40;
const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;
const NOP: u8 = 0x00;
const SET_LOC: u8 = 0x01;
const ADVANCE_LOC1: u8 = 0x02;
const ADVANCE_LOC2: u8 = 0x03;
const ADVANCE_LOC4: u8 = 0x04;
const OFFSET_EXTENDED: u8 = 0x05;
const RESTORE_EXTENDED: u8 = 0x06;
const UNDEFINED: u8 = 0x07;
const SAME_VALUE: u8 = 0x08;
const REGISTER: u8 = 0x09;
const REMEMBER_STATE: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_REGISTER: u8 = 0x0d;
const DEF_CFA_OFFSET: u8 = 0x0e;
const DEF_CFA_EXPRESSION: u8 = 0x0f;
const EXPRESSION: u8 = 0x10;
const OFFSET_EXTENDED_SF: u8 = 0x11;
const DEF_CFA_SF: u8 = 0x12;
const DEF_CFA_OFFSET_SF: u8 = 0x13;
const VAL_OFFSET: u8 = 0x14;
const VAL_OFFSET_SF: u8 = 0x15;
const VAL_EXPRESSION: u8 = 0x16;
const AARCH64_NEGATE_RA_STATE_WITH_PC: u8 = 0x2c;
const AARCH64_NEGATE_RA_STATE: u8 = 0x2d;
const GNU_ARGS_SIZE: u8 = 0x2e;
const GNU_NEGATIVE_OFFSET_EXTENDED: u8 = 0x2f;

/// Compilers nest remembered states one deep.
const MAX_REMEMBERED: usize = 4;

/// One row of the table that the instructions describe.
#[derive(Clone, Copy)]
struct Row {
    cfa_register: u8,
    cfa_offset: i64,
    /// It overrides the register and offset, which hand-written code counts on finding again.
    cfa_expression: Option<u64>,
    tracked: Saved,
    ra: Saved,
}

const EMPTY: Row = Row {
    cfa_register: u8::MAX,
    cfa_offset: 0,
    cfa_expression: None,
    tracked: Saved::Unchanged,
    ra: Saved::Unchanged,
};

struct Machine<'a> {
    tracked: u8,
    common: &'a Common,
    location: u64,
    /// The location before the last instruction.
    last_location: u64,
    row: Row,
    initial: Row,
    remembered: [Row; MAX_REMEMBERED],
    depth: usize,
}

/// The result's `fp` says where the register `tracked` is saved.
pub(super) fn run(
    memory: &impl Memory,
    cpu: Cpu,
    tracked: u8,
    entry: &Entry,
    pc: u64,
) -> Option<(Rule, Range<u64>)> {
    let mut machine = Machine {
        tracked,
        common: &entry.common,
        location: entry.code.start,
        last_location: entry.code.start,
        row: EMPTY,
        initial: EMPTY,
        remembered: [EMPTY; MAX_REMEMBERED],
        depth: 0,
    };
    machine.run(memory, &entry.common.program, pc)?;
    machine.initial = machine.row;
    machine.run(memory, &entry.program, pc)?;

    let row = machine.row;
    let cfa = Cfa::Offset { register: row.cfa_register, offset: row.cfa_offset };
    let column = entry.common.return_column;
    let ra = match row.ra {
        // riscv64's millicode returns through t0.
        Saved::Unchanged if cpu.link().is_some_and(|link| link != column) => {
            Saved::Register(column)
        }
        saved => saved,
    };
    let code = match machine.location {
        next if next > pc => machine.last_location..next.min(entry.code.end),
        start => start..entry.code.end,
    };
    Some((Rule { cfa: row.cfa_expression.map_or(cfa, Cfa::Expression), fp: row.tracked, ra }, code))
}

impl Machine<'_> {
    fn run(&mut self, memory: &impl Memory, program: &Range<u64>, pc: u64) -> Option<()> {
        let mut reader = Reader::new(memory, program.start);
        while reader.at < program.end && self.location <= pc {
            self.last_location = self.location;
            self.execute(&mut reader)?;
        }
        Some(())
    }

    fn execute(&mut self, reader: &mut Reader<impl Memory>) -> Option<()> {
        let factor = self.common.data_factor;
        let unsigned = |reader: &mut Reader<_>| factor.checked_mul(reader.unsigned()? as i64);
        let signed = |reader: &mut Reader<_>| factor.checked_mul(reader.signed()?);
        let byte = reader.u8()?;
        let (opcode, operand) = match byte & 0xc0 {
            0 => (byte, 0),
            high => (high, byte & 0x3f),
        };
        match opcode {
            ADVANCE_LOC => self.advance(operand.into()),
            ADVANCE_LOC1 => self.advance(reader.u8()?.into()),
            ADVANCE_LOC2 => self.advance(reader.u16()?.into()),
            ADVANCE_LOC4 => self.advance(reader.u32()?.into()),
            SET_LOC => self.location = reader.pointer(self.common.pointer_encoding)?,

            OFFSET => self.set(operand, Saved::At(unsigned(reader)?)),
            OFFSET_EXTENDED => self.set(reader.register()?, Saved::At(unsigned(reader)?)),
            OFFSET_EXTENDED_SF => self.set(reader.register()?, Saved::At(signed(reader)?)),
            GNU_NEGATIVE_OFFSET_EXTENDED => {
                let register = reader.register()?;
                self.set(register, Saved::At(unsigned(reader)?.checked_neg()?));
            }
            VAL_OFFSET => self.set(reader.register()?, Saved::Value(unsigned(reader)?)),
            VAL_OFFSET_SF => self.set(reader.register()?, Saved::Value(signed(reader)?)),
            UNDEFINED => self.set(reader.register()?, Saved::Undefined),
            SAME_VALUE => self.set(reader.register()?, Saved::Unchanged),
            REGISTER => self.set(reader.register()?, Saved::Register(reader.register()?)),
            EXPRESSION => self.set(reader.register()?, Saved::AtExpression(reader.block()?)),
            VAL_EXPRESSION => self.set(reader.register()?, Saved::Expression(reader.block()?)),
            RESTORE => self.restore(operand),
            RESTORE_EXTENDED => self.restore(reader.register()?),

            DEF_CFA => self.define_cfa(reader.register()?, reader.unsigned()? as i64),
            DEF_CFA_SF => self.define_cfa(reader.register()?, signed(reader)?),
            DEF_CFA_REGISTER => self.define_cfa(reader.register()?, self.row.cfa_offset),
            DEF_CFA_OFFSET => self.row.cfa_offset = reader.unsigned()? as i64,
            DEF_CFA_OFFSET_SF => self.row.cfa_offset = signed(reader)?,
            DEF_CFA_EXPRESSION => self.row.cfa_expression = Some(reader.block()?),

            REMEMBER_STATE => {
                *self.remembered.get_mut(self.depth)? = self.row;
                self.depth += 1;
            }
            RESTORE_STATE => {
                self.depth = self.depth.checked_sub(1)?;
                self.row = *self.remembered.get(self.depth)?;
            }
            GNU_ARGS_SIZE => {
                reader.unsigned()?;
            }
            // Return addresses lose their signature whether or not they have one.
            NOP | AARCH64_NEGATE_RA_STATE | AARCH64_NEGATE_RA_STATE_WITH_PC => {}
            _ => return None,
        }
        Some(())
    }

    fn advance(&mut self, delta: u64) {
        let bytes = delta.saturating_mul(self.common.code_factor);
        self.location = self.location.saturating_add(bytes);
    }

    fn define_cfa(&mut self, register: u8, offset: i64) {
        self.row.cfa_register = register;
        self.row.cfa_offset = offset;
        self.row.cfa_expression = None;
    }

    fn set(&mut self, register: u8, saved: Saved) {
        if register == self.tracked {
            self.row.tracked = saved;
        } else if register == self.common.return_column {
            self.row.ra = saved;
        }
    }

    fn restore(&mut self, register: u8) {
        let initial = if register == self.tracked { self.initial.tracked } else { self.initial.ra };
        self.set(register, initial);
    }
}
