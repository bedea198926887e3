//! RV64GC and Zba. Instructions of other extensions only make their results unknown.

mod compressed;
mod effect;
mod execute;

pub(crate) use effect::effect;
pub(crate) use execute::execute;

use crate::{Flow, Machine, Memory};

const RA: u8 = 1;
const SP: u8 = 2;

/// The registers that a call leaves alone: sp, gp, tp, and s0 to s11.
pub(crate) const PRESERVED: u32 = 0b111 << 2 | 0b11 << 8 | 0x3ff << 18;

#[inline]
fn get<M: Memory>(machine: &Machine<M>, register: u8) -> Option<u64> {
    if register == 0 { Some(0) } else { machine.get(register) }
}

#[inline]
fn sum<M: Memory>(machine: &Machine<M>, register: u8, addend: i64) -> Option<u64> {
    Some(get(machine, register)?.wrapping_add_signed(addend))
}

/// The result of a `W` instruction: the low half, sign-extended.
#[inline]
fn word(value: Option<u64>) -> Option<u64> {
    value.map(|value| value as i32 as u64)
}

/// A `jalr` to `target`, which it took from `base`, that links in `link`.
fn jump<M: Memory>(machine: &mut Machine<M>, link: u8, base: u8, target: Option<u64>) -> Flow {
    match (link, base) {
        (RA, _) => Flow::Call,
        (0, RA) => Flow::Return(target),
        _ => {
            machine.set(link, Some(machine.pc()));
            Flow::Jump(target)
        }
    }
}
