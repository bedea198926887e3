//! The instructions that a breakpoint can stand in for.

use super::ZERO;
use crate::Flow;
use crate::effect::{Effect, Test};
use crate::machine::{bits, signed};

const RET: u32 = 0xd65f_03c0;
const ALWAYS: u32 = 14;

pub(crate) fn effect(word: u32, pc: u64, flow: Flow) -> Option<Effect> {
    let register = |low| bits(word, low, 5) as u8;
    let set = |base, offset| Some(Effect::Set { register: register(0), base, offset });
    match flow {
        Flow::Branch(target) => test(word).map(|test| Effect::Branch(test, target)),
        // b
        Flow::Jump(target) if word >> 26 == 5 => target.map(Effect::Jump),
        _ if word == RET => Some(Effect::Return),
        // add and sub of a constant, where register 31 is sp
        _ if word & 0xbf80_0000 == 0x9100_0000 => {
            let amount = i64::from(bits(word, 10, 12)) << (12 * bits(word, 22, 1));
            set(Some(register(5)), if bits(word, 30, 1) == 1 { -amount } else { amount })
        }
        _ if register(0) == ZERO => None,
        // mov
        _ if word & 0xffe0_ffe0 == 0xaa00_03e0 => {
            set(Some(register(16)).filter(|it| *it != ZERO), 0)
        }
        // adrp
        _ if word & 0x9f00_0000 == 0x9000_0000 => {
            let pages = signed(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
            set(None, ((pc & !0xfff) as i64).wrapping_add(pages << 12))
        }
        _ => None,
    }
}

fn test(word: u32) -> Option<Test> {
    let (register, is_wide) = (bits(word, 0, 5) as u8, bits(word, 31, 1));
    let mask = match bits(word, 25, 6) {
        // b.cond
        0x2a if bits(word, 0, 4) < ALWAYS => return Some(Test::Arm64Flags(register & 15)),
        // cbz and cbnz
        0x1a => u64::MAX >> (32 - 32 * is_wide),
        // tbz and tbnz
        0x1b => 1 << (32 * is_wide + bits(word, 19, 5)),
        _ => return None,
    };
    (register != ZERO).then_some(Test::Bits { register, mask, are_zero: bits(word, 24, 1) == 0 })
}
