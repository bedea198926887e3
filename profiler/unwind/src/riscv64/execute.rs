//! The 32-bit instructions.

use super::{compressed, get, jump, sum, word};
use crate::machine::{bits, both, signed};
use crate::{Flow, Machine, Memory};

const LOAD: u32 = 0x03;
const LOAD_FP: u32 = 0x07;
const FENCE: u32 = 0x0f;
const OP_IMM: u32 = 0x13;
const AUIPC: u32 = 0x17;
const OP_IMM_32: u32 = 0x1b;
const STORE: u32 = 0x23;
const STORE_FP: u32 = 0x27;
const AMO: u32 = 0x2f;
const OP: u32 = 0x33;
const LUI: u32 = 0x37;
const OP_32: u32 = 0x3b;
const OP_FP: u32 = 0x53;
const OP_VECTOR: u32 = 0x57;
const BRANCH: u32 = 0x63;
const JALR: u32 = 0x67;
const JAL: u32 = 0x6f;
const SYSTEM: u32 = 0x73;
const OP_VECTOR_CRYPTO: u32 = 0x77;

const ECALL: u32 = 0x0000_0073;
const A0: u8 = 10;

pub(crate) fn execute<M: Memory>(machine: &mut Machine<M>) -> Option<Flow> {
    // Instructions are aligned to two bytes, and a misaligned load may trap.
    let low = u32::from(machine.memory.u16(machine.pc())?);
    if low & 3 != 3 {
        return compressed::execute(machine, low);
    }
    let code = low | u32::from(machine.memory.u16(machine.pc().wrapping_add(2))?) << 16;
    let pc = machine.advance(4);
    let [rd, rs1, rs2] = [7, 15, 20].map(|low| bits(code, low, 5) as u8);
    let (funct3, funct7) = (bits(code, 12, 3), code >> 25);
    let immediate = signed(code >> 20, 12);
    let upper = signed(code & 0xffff_f000, 32);
    let (left, right) = (get(machine, rs1), get(machine, rs2));

    let result = match (code & 0x7f, funct3) {
        (LUI, _) => Some(upper as u64),
        (AUIPC, _) => Some(pc.wrapping_add_signed(upper)),
        (OP_IMM, 0) => sum(machine, rs1, immediate),
        (OP_IMM, 1) if code >> 26 == 0 => left.map(|value| value << bits(code, 20, 6)),
        (OP_IMM, 7) => left.map(|value| value & immediate as u64),
        (OP_IMM_32, 0) => word(sum(machine, rs1, immediate)),
        (OP, 0) if funct7 == 0 => both(left, right, u64::wrapping_add),
        (OP, 0) if funct7 == 0x20 => both(left, right, u64::wrapping_sub),
        // Zba scales an index, with which the interpreter and the adapters make room on the stack.
        (OP, 2 | 4 | 6) if funct7 == 0x10 => scaled_sum(left, funct3 / 2, right),
        (OP_32, 2 | 4 | 6) if funct7 == 0x10 => scaled_sum(low_half(left), funct3 / 2, right),
        (OP_32, 0) if funct7 == 0x04 => scaled_sum(low_half(left), 0, right),
        (OP_IMM_32, 1) if code >> 26 == 0x02 => {
            scaled_sum(low_half(left), bits(code, 20, 6), Some(0))
        }
        (OP_IMM | OP_IMM_32 | OP | OP_32 | AMO, _) => None,
        (LOAD, _) => {
            let address = machine.address(rs1, immediate);
            machine.load_from(address.filter(|_| funct3 == 3))
        }
        (STORE, _) => {
            let address = machine.address(rs1, signed(funct7 << 5 | u32::from(rd), 12));
            machine.store(address.filter(|_| funct3 == 3), right);
            return Some(Flow::Next);
        }
        (LOAD_FP | STORE_FP, _) => {
            machine.address(rs1, 0);
            return Some(Flow::Next);
        }
        // Comparisons, conversions and moves to an integer register.
        (OP_FP, _) if matches!(code >> 27, 0x14 | 0x18 | 0x1c) => None,
        // vsetvl, and the moves and counts that give an integer.
        (OP_VECTOR, 7) => None,
        (OP_VECTOR, 2) if code >> 26 == 0x10 => None,
        (OP_FP | OP_VECTOR | OP_VECTOR_CRYPTO | FENCE | 0x43 | 0x47 | 0x4b | 0x4f, _) => {
            return Some(Flow::Next);
        }
        (BRANCH, _) => return Some(Flow::Branch(pc.wrapping_add_signed(branch_offset(code)))),
        (JAL, _) => {
            return Some(jump(machine, rd, 0, Some(pc.wrapping_add_signed(jump_offset(code)))));
        }
        (JALR, _) => return Some(jump(machine, rd, rs1, sum(machine, rs1, immediate))),
        (SYSTEM, 0) if code == ECALL => {
            machine.set(A0, None);
            return Some(Flow::Next);
        }
        // HotSpot stops with a write to the read-only `time` register.
        (SYSTEM, 1) if code >> 30 == 3 => return None,
        (SYSTEM, 1..) => None,
        _ => return None,
    };
    machine.set(rd, result);
    Some(Flow::Next)
}

fn scaled_sum(index: Option<u64>, shift: u32, base: Option<u64>) -> Option<u64> {
    both(index, base, |index, base| base.wrapping_add(index << shift))
}

fn low_half(value: Option<u64>) -> Option<u64> {
    value.map(|value| value & 0xffff_ffff)
}

fn branch_offset(code: u32) -> i64 {
    let offset = bits(code, 31, 1) << 12
        | bits(code, 7, 1) << 11
        | bits(code, 25, 6) << 5
        | bits(code, 8, 4) << 1;
    signed(offset, 13)
}

fn jump_offset(code: u32) -> i64 {
    let offset = bits(code, 31, 1) << 20
        | bits(code, 12, 8) << 12
        | bits(code, 20, 1) << 11
        | bits(code, 21, 10) << 1;
    signed(offset, 21)
}
