//! Loads and stores. Those of vector registers matter too, as they may move sp.

use super::{get_or_zero, set_or_discard};
use crate::machine::{bits, both, signed};
use crate::{Machine, Memory};

/// How the offset applies to the base register.
#[derive(Clone, Copy, PartialEq)]
enum Indexing {
    Offset,
    Before,
    After,
}

impl Indexing {
    fn from_bits(two: u32) -> Indexing {
        match two {
            1 => Indexing::After,
            3 => Indexing::Before,
            _ => Indexing::Offset,
        }
    }
}

pub(super) fn execute<M: Memory>(machine: &mut Machine<M>, code: u32) {
    let [rt, rn, rt2] = [0, 5, 10].map(|low| bits(code, low, 5) as u8);
    let vector = bits(code, 26, 1) == 1;
    let size = code >> 30;
    match bits(code, 28, 2) {
        0 if vector => structures(machine, code, rn),
        0 => exclusive(machine, code),
        1 if !vector => {
            let (is_literal, opc) = (bits(code, 24, 1) == 0, bits(code, 22, 2));
            let loads = if is_literal { size != 3 } else { opc != 0 };
            if loads {
                set_or_discard(machine, rt, None);
            }
        }
        2 => {
            let scale = if vector { 2 + size } else { 2 + size / 2 };
            let offset = signed(bits(code, 15, 7), 7) << scale;
            let address = index(machine, rn, offset, Indexing::from_bits(bits(code, 23, 2)));
            if !vector {
                let address = address.filter(|_| size == 2);
                let loads = bits(code, 22, 1) == 1;
                move_word(machine, rt, address, loads);
                move_word(machine, rt2, address.map(|first| first.wrapping_add(8)), loads);
            }
        }
        // Atomics, and loads through a signed pointer, which may write it back.
        3 if bits(code, 24, 1) == 0 && bits(code, 21, 1) == 1 && bits(code, 10, 2) != 2 => {
            if bits(code, 10, 2) == 3 {
                machine.set(rn, None);
            }
            set_or_discard(machine, rt, None);
        }
        3 => {
            let address = if bits(code, 24, 1) == 1 {
                machine.address(rn, i64::from(bits(code, 10, 12) << size))
            } else if bits(code, 21, 1) == 0 {
                let offset = signed(bits(code, 12, 9), 9);
                index(machine, rn, offset, Indexing::from_bits(bits(code, 10, 2)))
            } else {
                register_offset(machine, code, rn)
            };
            let opc = bits(code, 22, 2);
            let prefetches = size == 3 && opc == 2;
            if !vector && !prefetches {
                move_word(machine, rt, address.filter(|_| size == 3), opc != 0);
            }
        }
        _ => {}
    }
}

/// Exclusive and ordered accesses, and compare-and-swap.
fn exclusive<M: Memory>(machine: &mut Machine<M>, code: u32) {
    let [rt, rt2, rs] = [0, 10, 16].map(|low| bits(code, low, 5) as u8);
    let [is_pair, loads, is_ordered, is_wide] = [21, 22, 23, 31].map(|bit| code >> bit & 1 == 1);
    let written: &[u8] = match (is_ordered, is_pair, loads) {
        (false, true, _) if !is_wide => &[rs, rs + 1],
        (true, true, _) | (false, _, false) => &[rs],
        (false, true, true) => &[rt, rt2],
        (_, false, true) => &[rt],
        (true, false, false) => &[],
    };
    written.iter().for_each(|&register| set_or_discard(machine, register, None));
}

/// Gives the address of the access, and writes the base back.
fn index<M: Memory>(
    machine: &mut Machine<M>,
    base: u8,
    offset: i64,
    indexing: Indexing,
) -> Option<u64> {
    let (old, new) = (machine.get(base), machine.address(base, offset));
    if indexing != Indexing::Offset {
        machine.set(base, new);
    }
    if indexing == Indexing::After { old } else { new }
}

/// Large frames are addressed as a base plus a whole register.
fn register_offset<M: Memory>(machine: &mut Machine<M>, code: u32, base: u8) -> Option<u64> {
    let whole_register = bits(code, 10, 2) == 2 && bits(code, 13, 2) == 3;
    let offset = get_or_zero(machine, bits(code, 16, 5) as u8).filter(|_| whole_register);
    let shift = 3 * bits(code, 12, 1);
    both(machine.address(base, 0), offset, |base, offset| base.wrapping_add(offset << shift))
}

fn move_word<M: Memory>(machine: &mut Machine<M>, rt: u8, address: Option<u64>, loads: bool) {
    if loads {
        set_or_discard(machine, rt, machine.load_from(address));
    } else {
        machine.store(address, get_or_zero(machine, rt));
    }
}

/// ld1 to ld4 and st1 to st4, which may advance their base.
fn structures<M: Memory>(machine: &mut Machine<M>, code: u32, base: u8) {
    let start = machine.address(base, 0);
    if bits(code, 23, 1) == 0 {
        return;
    }
    let step = match (bits(code, 16, 5) as u8, bits(code, 24, 1)) {
        (31, 0) => {
            let registers = match bits(code, 12, 4) {
                0b0111 => 1,
                0b1000 | 0b1010 => 2,
                0b0100 | 0b0110 => 3,
                _ => 4,
            };
            Some(registers * (8 << bits(code, 30, 1)))
        }
        (31, _) => None,
        (register, _) => machine.get(register),
    };
    machine.set(base, both(start, step, u64::wrapping_add));
}
