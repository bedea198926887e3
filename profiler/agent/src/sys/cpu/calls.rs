//! How each CPU passes arguments, enters the kernel and stops at a breakpoint.

use tierone_unwind::{Cpu, Memory, Registers};

use super::CPU;

pub(crate) const HOST: Calls = Calls::of(CPU);

/// Registers are given by their DWARF numbers.
pub(crate) struct Calls {
    arguments: [u8; 4],
    /// The instruction of a system call, and its length.
    system_call: (u32, u64),
    result: u8,
    /// Whether a hardware breakpoint stops its instruction once more after a signal's handler.
    pub traps_again: bool,
}

impl Calls {
    const fn of(cpu: Cpu) -> Self {
        let (arguments, system_call, result, traps_again) = match cpu {
            Cpu::X64 => ([5, 4, 1, 2], (0x050f, 2), 0, false),
            Cpu::Arm64 => ([0, 1, 2, 3], (0xd400_0001, 4), 0, true),
            Cpu::Riscv64 => ([10, 11, 12, 13], (0x73, 4), 10, true),
        };
        Self { arguments, system_call, result, traps_again }
    }

    /// At a function's entry. `number` counts from 1.
    pub fn argument(&self, registers: &Registers, number: u8) -> Option<u64> {
        registers.get(*self.arguments.get(usize::from(number).checked_sub(1)?)?)
    }

    /// Whether a signal has cut a system call short: it is about to restart, or ended in EINTR.
    pub fn is_cut(&self, registers: &Registers, memory: &impl Memory) -> bool {
        let (instruction, length) = self.system_call;
        let is_call = |pc| match length {
            2 => memory.u16(pc).map(u32::from) == Some(instruction),
            _ => memory.u32(pc) == Some(instruction),
        };
        let has_failed = registers.get(self.result) == Some(-libc::EINTR as u64);
        is_call(registers.pc) || has_failed && is_call(registers.pc.wrapping_sub(length))
    }
}
