//! Splits bytecode into instructions.

use crate::bytes::Reader;
use crate::error::{Error, Result};

pub(crate) mod op {
    pub const SIPUSH: u8 = 17;
    pub const LDC2_W: u8 = 20;
    pub const ILOAD: u8 = 21;
    pub const LLOAD: u8 = 22;
    pub const LSTORE: u8 = 55;
    pub const LSUB: u8 = 101;
    pub const IINC: u8 = 132;
    pub const LCMP: u8 = 148;
    pub const IFEQ: u8 = 153;
    pub const IFLT: u8 = 155;
    pub const JSR: u8 = 168;
    pub const RET: u8 = 169;
    pub const TABLESWITCH: u8 = 170;
    pub const LOOKUPSWITCH: u8 = 171;
    pub const IRETURN: u8 = 172;
    pub const RETURN: u8 = 177;
    pub const INVOKESPECIAL: u8 = 183;
    pub const INVOKESTATIC: u8 = 184;
    pub const NEW: u8 = 187;
    pub const ATHROW: u8 = 191;
    pub const WIDE: u8 = 196;
    pub const IFNULL: u8 = 198;
    pub const IFNONNULL: u8 = 199;
    pub const GOTO_W: u8 = 200;
    pub const JSR_W: u8 = 201;
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    pub offset: usize,
    pub opcode: u8,
    /// Without a switch's padding.
    pub operands: &'a [u8],
}

impl Instruction<'_> {
    pub fn is_return(&self) -> bool {
        (op::IRETURN..=op::RETURN).contains(&self.opcode)
    }

    /// The bytes that it takes if it stands at `offset`.
    pub fn length_at(&self, offset: usize) -> usize {
        1 + padding(self.opcode, offset) + self.operands.len()
    }
}

/// A switch's operands start at a multiple of four.
pub(crate) fn padding(opcode: u8, offset: usize) -> usize {
    match opcode {
        op::TABLESWITCH | op::LOOKUPSWITCH => 3 - offset % 4,
        _ => 0,
    }
}

pub(crate) fn split(code: &[u8]) -> Result<Vec<Instruction<'_>>> {
    let (mut input, mut instructions) = (Reader(code), Vec::new());
    while !input.0.is_empty() {
        let (offset, opcode) = (code.len() - input.0.len(), input.u8()?);
        input.take(padding(opcode, offset))?;
        let operands = input.take(operand_bytes(opcode, input)?)?;
        instructions.push(Instruction { offset, opcode, operands });
    }
    Ok(instructions)
}

fn operand_bytes(opcode: u8, mut operands: Reader) -> Result<usize> {
    let count = |number: i64| usize::try_from(number).map_err(|_| Error::Malformed);
    Ok(match opcode {
        // bipush, ldc, the loads and stores of any local, newarray
        16 | 18 | 21..=25 | 54..=58 | op::RET | 188 => 1,
        op::SIPUSH | 19 | op::LDC2_W | op::IINC | op::IFEQ..=op::JSR => 2,
        // fields and calls, anewarray, checkcast, instanceof
        178..=op::INVOKESTATIC | op::NEW | 189 | 192 | 193 | op::IFNULL | op::IFNONNULL => 2,
        // multianewarray
        197 => 3,
        // invokeinterface, invokedynamic
        185 | 186 | op::GOTO_W | op::JSR_W => 4,
        op::WIDE if operands.u8()? == op::IINC => 5,
        op::WIDE => 3,
        op::TABLESWITCH => {
            let (_default, low, high) = (operands.i32()?, operands.i32()?, operands.i32()?);
            12 + 4 * count(i64::from(high) - i64::from(low) + 1)?
        }
        op::LOOKUPSWITCH => {
            let (_default, pairs) = (operands.i32()?, operands.i32()?);
            8 + 8 * count(pairs.into())?
        }
        202.. => return Err(Error::Malformed),
        _ => 0,
    })
}
