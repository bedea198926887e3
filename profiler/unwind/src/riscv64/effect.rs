//! The instructions that a breakpoint can stand in for.

use super::SP;
use crate::effect::{Effect, Test};
use crate::machine::{bits, signed};
use crate::{Flow, Memory};

const RET: u32 = 0x8067;
const COMPRESSED_RET: u32 = 0x8082;

pub(crate) fn effect(memory: &impl Memory, pc: u64, flow: Flow) -> Option<Effect> {
    let low = u32::from(memory.u16(pc)?);
    if low & 3 != 3 {
        return compressed(low, flow);
    }
    let word = low | u32::from(memory.u16(pc.wrapping_add(2))?) << 16;
    let (register, kind) = (|low| bits(word, low, 5) as u8, bits(word, 12, 3) as u8);
    match (word & 0x7f, flow) {
        (0x63, Flow::Branch(target)) => {
            let test = Test::Compare { left: register(15), right: register(20), kind };
            Some(Effect::Branch(test, target))
        }
        (0x6f, Flow::Jump(target)) if register(7) == 0 => target.map(Effect::Jump),
        _ if word == RET => Some(Effect::Return),
        // addi
        (0x13, _) if kind == 0 => set(register(7), register(15), signed(word >> 20, 12)),
        // auipc
        (0x17, _) => set(register(7), 0, (pc as i64).wrapping_add(signed(word & !0xfff, 32))),
        _ => None,
    }
}

fn compressed(word: u32, flow: Flow) -> Option<Effect> {
    let (register, source) = (bits(word, 7, 5) as u8, bits(word, 2, 5) as u8);
    let bit = |from, to: u32| bits(word, from, 1) << to;
    let small = signed(bit(12, 5) | bits(word, 2, 5), 6);
    match (word & 3, word >> 13, flow) {
        // c.beqz and c.bnez
        (1, kind @ (6 | 7), Flow::Branch(target)) => {
            let test = Test::Compare { left: 8 + (register & 7), right: 0, kind: kind as u8 & 1 };
            Some(Effect::Branch(test, target))
        }
        (1, 5, Flow::Jump(target)) => target.map(Effect::Jump),
        _ if word == COMPRESSED_RET => Some(Effect::Return),
        // c.addi, c.li and c.addi16sp
        (1, 0, _) => set(register, register, small),
        (1, 2, _) => set(register, 0, small),
        (1, 3, _) if register == SP => {
            let amount = bit(12, 9) | bit(4, 8) | bit(3, 7) | bit(5, 6) | bit(2, 5) | bit(6, 4);
            set(SP, SP, signed(amount, 10))
        }
        // c.mv
        (2, 4, Flow::Next) if bit(12, 0) == 0 => set(register, source, 0),
        _ => None,
    }
}

/// With register 0 as the result, these are hints and landing pads, which must stay.
fn set(register: u8, base: u8, offset: i64) -> Option<Effect> {
    (register != 0).then_some(Effect::Set { register, base: (base != 0).then_some(base), offset })
}
