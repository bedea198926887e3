//! Arithmetic and control flow.

use super::{get_or_zero, set_or_discard, transfer, vector};
use crate::machine::{bits, both, signed};
use crate::{Cpu, Flow, Machine, Memory};

const LR: u8 = 30;

pub(crate) fn execute<M: Memory>(machine: &mut Machine<M>) -> Option<Flow> {
    let code = machine.memory.u32(machine.pc())?;
    let pc = machine.advance(4);
    match bits(code, 25, 4) {
        0b0000 => return None,
        0b1000 | 0b1001 => with_immediate(machine, code, pc),
        0b1010 | 0b1011 => return control(machine, code, pc),
        0b0101 | 0b1101 => with_registers(machine, code),
        group if group & 0b0101 == 0b0100 => transfer::execute(machine, code),
        0b0010 => vector::scalable(machine, code),
        0b0111 | 0b1111 => vector::fixed(machine, code),
        _ => {}
    }
    Some(Flow::Next)
}

/// A 32-bit operation clears the upper half.
fn sized(code: u32, value: Option<u64>) -> Option<u64> {
    value.map(|value| if code >> 31 == 1 { value } else { value & 0xffff_ffff })
}

fn add_or_subtract(code: u32, left: Option<u64>, right: Option<u64>) -> Option<u64> {
    let operation = if bits(code, 30, 1) == 0 { u64::wrapping_add } else { u64::wrapping_sub };
    both(left, right, operation)
}

fn with_immediate<M: Memory>(machine: &mut Machine<M>, code: u32, pc: u64) {
    let [rd, rn] = [0, 5].map(|low| bits(code, low, 5) as u8);
    let opc = bits(code, 29, 2);
    let (result, may_be_sp) = match bits(code, 23, 3) {
        0 | 1 => {
            let offset = signed(bits(code, 5, 19) << 2 | opc, 21);
            let (base, shift) = if code >> 31 == 0 { (pc, 0) } else { (pc & !0xfff, 12) };
            return set_or_discard(machine, rd, Some(base.wrapping_add_signed(offset << shift)));
        }
        2 => {
            let immediate = u64::from(bits(code, 10, 12)) << (12 * bits(code, 22, 1));
            (add_or_subtract(code, machine.get(rn), Some(immediate)), opc & 1 == 0)
        }
        4 => {
            let (left, mask) = (get_or_zero(machine, rn), wide_bitmask(code));
            let result = match opc {
                1 => both(left, mask, |left, mask| left | mask),
                2 => None,
                _ => both(left, mask, |left, mask| left & mask),
            };
            (result, opc != 3)
        }
        5 => {
            let shift = 16 * bits(code, 21, 2);
            let part = u64::from(bits(code, 5, 16)) << shift;
            let result = match opc {
                0 => Some(!part),
                2 => Some(part),
                _ => get_or_zero(machine, rd).map(|old| old & !(0xffff << shift) | part),
            };
            (result, false)
        }
        _ => (None, false),
    };
    write(machine, rd, sized(code, result), may_be_sp);
}

/// A logical immediate that is one run of ones in 64 bits, such as an alignment mask.
fn wide_bitmask(code: u32) -> Option<u64> {
    let ones = u64::MAX >> (63 - bits(code, 10, 6));
    (bits(code, 22, 1) == 1).then(|| ones.rotate_right(bits(code, 16, 6)))
}

fn with_registers<M: Memory>(machine: &mut Machine<M>, code: u32) {
    let [rd, rn, rm] = [0, 5, 16].map(|low| bits(code, low, 5) as u8);
    let (left, right) = (get_or_zero(machine, rn), get_or_zero(machine, rm));
    let shifted = right.filter(|_| bits(code, 22, 2) == 0).map(|value| value << bits(code, 10, 6));
    let (result, may_be_sp) = match (bits(code, 24, 5), bits(code, 21, 1)) {
        (0b01010, 0) if bits(code, 29, 2) == 1 => (both(left, shifted, |a, b| a | b), false),
        (0b01011, 0) => (add_or_subtract(code, left, shifted), false),
        (0b01011, _) => {
            let extended = right.and_then(|value| match bits(code, 13, 3) {
                2 => Some(value & 0xffff_ffff),
                6 => Some(value as i32 as u64),
                3 | 7 => Some(value),
                _ => None,
            });
            let scaled = extended.map(|value| value << bits(code, 10, 3));
            (add_or_subtract(code, machine.get(rn), scaled), bits(code, 29, 1) == 0)
        }
        // Signing an address, checking it and stripping it all leave it the same address.
        (0b11010, 0) if code >> 16 == 0xdac1 => return,
        // A conditional comparison, `rmif` and `setf` hold flags where others hold rd.
        (0b11010, _) if bits(code, 21, 3) == 2 => return,
        (0b11010, 0) if bits(code, 21, 3) == 0 && bits(code, 10, 6) != 0 => return,
        _ => (None, false),
    };
    write(machine, rd, sized(code, result), may_be_sp);
}

fn write<M: Memory>(machine: &mut Machine<M>, rd: u8, value: Option<u64>, may_be_sp: bool) {
    if may_be_sp { machine.set(rd, value) } else { set_or_discard(machine, rd, value) }
}

fn control<M: Memory>(machine: &mut Machine<M>, code: u32, pc: u64) -> Option<Flow> {
    let relative = |low, count| pc.wrapping_add_signed(signed(bits(code, low, count), count) << 2);
    Some(match code >> 24 {
        0x14..=0x17 => Flow::Jump(Some(relative(0, 26))),
        0x94..=0x97 => Flow::Call,
        0x34 | 0x35 | 0xb4 | 0xb5 | 0x54 => Flow::Branch(relative(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Branch(relative(5, 14)),
        // svc; the rest of its group are traps.
        0xd4 if code & 0x00e0_001f == 1 => {
            machine.set(0, None);
            Flow::Next
        }
        0xd5 => {
            let reads_system_register = bits(code, 21, 1) == 1;
            if reads_system_register {
                set_or_discard(machine, bits(code, 0, 5) as u8, None);
            }
            Flow::Next
        }
        0xd6 | 0xd7 => {
            let authenticates = bits(code, 11, 1) == 1;
            let target = |register| machine.get(register).map(|pc| Cpu::Arm64.code_address(pc));
            match bits(code, 21, 3) {
                0 => Flow::Jump(target(bits(code, 5, 5) as u8)),
                1 => Flow::Call,
                2 if authenticates => Flow::Return(target(LR)),
                2 => Flow::Return(target(bits(code, 5, 5) as u8)),
                _ => return None,
            }
        }
        _ => return None,
    })
}
