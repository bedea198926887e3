//! x86-64, with the VEX and EVEX encodings.

mod effect;
mod encoding;
mod execute;

pub(crate) use effect::effect;
pub(crate) use execute::execute;

const RAX: u8 = 0;
const RDX: u8 = 1;
const RCX: u8 = 2;
const RSI: u8 = 4;
const RDI: u8 = 5;
const RBP: u8 = 6;
const RSP: u8 = 7;

/// The registers that a call leaves alone: rbx, rbp, rsp, and r12 to r15.
pub(crate) const PRESERVED: u32 = 1 << 3 | 1 << RBP | 1 << RSP | 0xf << 12;

/// The DWARF number of a register as instructions number it.
#[inline]
fn dwarf(encoded: u8) -> u8 {
    const NUMBERS: [u8; 16] = [RAX, RCX, RDX, 3, RSP, RBP, RSI, RDI, 8, 9, 10, 11, 12, 13, 14, 15];
    NUMBERS[usize::from(encoded & 15)]
}
