//! The instructions that a breakpoint can stand in for.

use super::encoding::{Instruction, Map, Operand};
use super::{RSP, dwarf};
use crate::effect::{Effect, Test};
use crate::{Flow, Memory};

pub(crate) fn effect(memory: &impl Memory, pc: u64, flow: Flow) -> Option<Effect> {
    let it = Instruction::decode(memory, pc).filter(|it| !it.is_vex && !it.is_short)?;
    let set = |register, base, offset| Some(Effect::Set { register, base, offset });
    match (it.map, it.opcode, it.operand, flow) {
        (Map::Primary, 0x70..=0x7f, _, Flow::Branch(target))
        | (Map::Escape0F, 0x80..=0x8f, _, Flow::Branch(target)) => {
            Some(Effect::Branch(Test::X64Flags(it.opcode & 15), target))
        }
        (Map::Primary, 0xe9 | 0xeb, _, Flow::Jump(target)) => target.map(Effect::Jump),
        (Map::Primary, 0xc3, ..) => Some(Effect::Return),
        (Map::Primary, 0x50..=0x57, ..) => Some(Effect::Push(dwarf(it.embedded_register()))),
        _ if !it.is_wide() || it.map != Map::Primary => None,
        // mov
        (_, 0x89, Operand::Register(to), _) => set(dwarf(to), Some(dwarf(it.reg)), 0),
        // lea
        (_, 0x8d, Operand::Relative(offset), _) => {
            set(dwarf(it.reg), None, (pc as i64).wrapping_add(offset + i64::from(it.length)))
        }
        // sub rsp, whose flags nothing reads
        (_, 0x81 | 0x83, Operand::Register(4), _) if it.reg == 5 => {
            set(RSP, Some(RSP), -it.immediate)
        }
        _ => None,
    }
}
