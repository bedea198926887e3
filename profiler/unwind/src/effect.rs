//! What a simple instruction does, in terms that are the same for every CPU.

use crate::Registers;

/// Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// `register = base + offset`
    Set {
        register: u8,
        base: Option<u8>,
        offset: i64,
    },
    /// Only on x64, where a signal's frame spares the bytes below sp.
    Push(u8),
    Branch(Test, u64),
    Jump(u64),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    /// By the CPU's condition code.
    X64Flags(u8),
    Arm64Flags(u8),
    Bits {
        register: u8,
        mask: u64,
        are_zero: bool,
    },
    /// By riscv64's `funct3`.
    Compare {
        left: u8,
        right: u8,
        kind: u8,
    },
}

impl Test {
    /// In each encoding, the lowest bit turns a condition into its opposite.
    #[inline]
    pub fn holds(self, registers: &Registers, flags: u64) -> Option<bool> {
        let flag = |bit: u32| flags >> bit & 1 == 1;
        let (is_met, code) = match self {
            Test::X64Flags(code) => {
                let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(flag);
                let less = sign != overflow;
                let all = [overflow, carry, zero, carry || zero, sign, parity, less, less || zero];
                (*all.get(usize::from(code >> 1))?, code)
            }
            Test::Arm64Flags(code) => {
                let [overflow, carry, zero, sign] = [28, 29, 30, 31].map(flag);
                let at_least = sign == overflow;
                let all =
                    [zero, carry, sign, overflow, carry && !zero, at_least, at_least && !zero];
                (*all.get(usize::from(code >> 1))?, code)
            }
            Test::Bits { register, mask, are_zero } => {
                return Some((registers.get(register)? & mask == 0) == are_zero);
            }
            Test::Compare { left, right, kind } => {
                let (left, right) = (registers.get(left)?, registers.get(right)?);
                match kind >> 1 {
                    0 => (left == right, kind),
                    2 => ((left as i64) < right as i64, kind),
                    _ => (left < right, kind),
                }
            }
        };
        Some(is_met != (code & 1 == 1))
    }
}
