//! Vector and floating-point instructions. Those with an integer result make it unknown.

use super::set_or_discard;
use crate::machine::bits;
use crate::{Machine, Memory};

/// A mask, and the bits that an instruction has under it.
type Pattern = (u32, u32);

const FIXED_TO_INTEGER: [Pattern; 5] = [
    (0x5f26_fc00, 0x1e20_0000), // fcvtns, fcvtzu and their like
    (0x5f26_fc00, 0x1e24_0000), // fcvtas, fcvtau
    (0x5f27_fc00, 0x1e26_0000), // fmov, fjcvtzs
    (0x5f26_0000, 0x1e00_0000), // fcvtzs and fcvtzu to fixed point
    (0xbfe0_ec00, 0x0e00_2c00), // smov, umov
];

const SCALABLE_TO_INTEGER: [Pattern; 6] = [
    (0xffe0_f800, 0x04a0_5000), // rdvl
    (0xff20_e000, 0x0420_e000), // cntb, incb, sqincb and their like
    (0xff3e_e000, 0x0520_a000), // lasta, lastb
    (0xff3e_e000, 0x0530_a000), // clasta, clastb
    (0xff3f_c200, 0x2520_8000), // cntp
    (0xff38_f800, 0x2528_8800), // incp, sqincp and their like
];
const ADDVL_OR_ADDPL: Pattern = (0xffa0_f800, 0x0420_5000);

fn is_any(code: u32, patterns: &[Pattern]) -> bool {
    patterns.iter().any(|&(mask, expected)| code & mask == expected)
}

/// Advanced SIMD and floating point.
pub(super) fn fixed<M: Memory>(machine: &mut Machine<M>, code: u32) {
    if is_any(code, &FIXED_TO_INTEGER) {
        set_or_discard(machine, bits(code, 0, 5) as u8, None);
    }
}

/// SVE. The length of a vector is not known.
pub(super) fn scalable<M: Memory>(machine: &mut Machine<M>, code: u32) {
    let [rd, rn] = [0, 5].map(|low| bits(code, low, 5) as u8);
    let is_transfer = code >> 31 == 1;
    if is_any(code, &[ADDVL_OR_ADDPL]) {
        machine.set(rd, None);
    } else if is_any(code, &SCALABLE_TO_INTEGER) {
        set_or_discard(machine, rd, None);
    } else if is_transfer {
        // A run of spills is not the body of a method.
        machine.address(rn, 0);
    }
}
