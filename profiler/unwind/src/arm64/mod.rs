//! A64.

mod effect;
mod execute;
mod transfer;
mod vector;

pub(crate) use effect::effect;
pub(crate) use execute::execute;

use crate::{Machine, Memory};

/// The registers that a call leaves alone: x19 to x29, and sp.
pub(crate) const PRESERVED: u32 = 0x7ff << 19 | 1 << 31;

/// In most operands, register 31 is zero rather than sp.
const ZERO: u8 = 31;

#[inline]
fn get_or_zero<M: Memory>(machine: &Machine<M>, register: u8) -> Option<u64> {
    if register == ZERO { Some(0) } else { machine.get(register) }
}

#[inline]
fn set_or_discard<M: Memory>(machine: &mut Machine<M>, register: u8, value: Option<u64>) {
    if register != ZERO {
        machine.set(register, value);
    }
}
