//! The kernel's `ucontext_t`, which holds the registers of a thread that took a signal.

use crate::{Cpu, Registers};

/// Places in it, counted in words.
#[derive(Clone, Copy, Debug)]
pub struct ContextLayout {
    pub pc: usize,
    pub signal_mask: usize,
    /// How many bytes above the signal trampoline's sp it starts.
    pub above_trampoline: u64,
    /// By DWARF number. 0 stands for a register that is not saved.
    general: [u8; 32],
}

/// Registers in order, with the one numbered `skipped` at the word `start`.
const fn in_order(start: u8, skipped: u8) -> [u8; 32] {
    let (mut words, mut number) = ([0; 32], skipped);
    while number < 32 {
        words[number as usize] = start + number - skipped;
        number += 1;
    }
    words
}

const SIGINFO_BYTES: u64 = 128;

#[rustfmt::skip]
const X64: ContextLayout = ContextLayout {
    pc: 21,
    signal_mask: 37,
    above_trampoline: 0,
    general: [
        18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
    ],
};
const ARM64: ContextLayout = ContextLayout {
    pc: 55,
    signal_mask: 5,
    above_trampoline: SIGINFO_BYTES,
    general: in_order(23, 0),
};
/// The pc takes the place of x0.
const RISCV64: ContextLayout = ContextLayout {
    pc: 22,
    signal_mask: 5,
    above_trampoline: SIGINFO_BYTES,
    general: in_order(23, 1),
};

impl Cpu {
    #[inline]
    pub const fn context(self) -> &'static ContextLayout {
        match self {
            Cpu::X64 => &X64,
            Cpu::Arm64 => &ARM64,
            Cpu::Riscv64 => &RISCV64,
        }
    }
}

impl ContextLayout {
    /// The place of the register with this DWARF number.
    #[inline]
    pub const fn word_of(&self, register: u8) -> Option<usize> {
        match self.general[register as usize % 32] {
            0 => None,
            word => Some(word as usize),
        }
    }

    /// `word` reads the context.
    #[inline]
    pub fn registers(&self, word: impl Fn(usize) -> u64) -> Registers {
        let general = core::array::from_fn(|number| self.word_of(number as u8).map_or(0, &word));
        Registers { pc: word(self.pc), general }
    }
}
