//! The supported CPUs. Registers go by their DWARF numbers everywhere.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::{Cursor, Memory, arm64, riscv64, x64};

static ARM64_ADDRESS_MASK: AtomicU64 = AtomicU64::new((1 << 48) - 1);

/// Names the bits of an address that no signature takes. They depend on how the kernel was built,
/// so they are the same for every process on a machine. Until this is called there are 48.
pub fn set_arm64_address_mask(mask: u64) {
    ARM64_ADDRESS_MASK.store(mask, Relaxed);
}

/// A 64-bit little-endian CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cpu {
    X64,
    Arm64,
    Riscv64,
}

impl Cpu {
    pub const ALL: [Cpu; 3] = [Cpu::X64, Cpu::Arm64, Cpu::Riscv64];

    pub const fn name(self) -> &'static str {
        match self {
            Cpu::X64 => "x64",
            Cpu::Arm64 => "arm64",
            Cpu::Riscv64 => "riscv64",
        }
    }

    /// The number of the stack pointer.
    pub const fn sp(self) -> u8 {
        match self {
            Cpu::X64 => 7,
            Cpu::Arm64 => 31,
            Cpu::Riscv64 => 2,
        }
    }

    /// The number of the frame pointer.
    pub const fn fp(self) -> u8 {
        match self {
            Cpu::X64 => 6,
            Cpu::Arm64 => 29,
            Cpu::Riscv64 => 8,
        }
    }

    /// The number of the register in which a call leaves its return address. x64 pushes it.
    pub const fn link(self) -> Option<u8> {
        match self {
            Cpu::X64 => None,
            Cpu::Arm64 => Some(30),
            Cpu::Riscv64 => Some(1),
        }
    }

    /// Whether a call leaves this register as it was.
    pub const fn preserves(self, register: u8) -> bool {
        register < 32 && self.preserved() >> register & 1 == 1
    }

    /// A bit for each register that a call leaves as it was.
    pub(crate) const fn preserved(self) -> u32 {
        match self {
            Cpu::X64 => x64::PRESERVED,
            Cpu::Arm64 => arm64::PRESERVED,
            Cpu::Riscv64 => riscv64::PRESERVED,
        }
    }

    /// The address of the frame record (the caller's fp, then the return address) that `fp` names.
    ///
    /// On riscv64 fp points just above the record, and elsewhere at it.
    pub const fn frame_record(self, fp: u64) -> u64 {
        match self {
            Cpu::X64 | Cpu::Arm64 => fp,
            Cpu::Riscv64 => fp.wrapping_sub(16),
        }
    }

    /// Whether a frame's record is its top, so that fp gives the caller's sp too. On arm64 it lies
    /// under the frame's variables.
    pub const fn ends_frames_with_record(self) -> bool {
        !matches!(self, Cpu::Arm64)
    }

    /// A saved return address without the signature that arm64's pointer authentication adds.
    #[inline]
    pub fn code_address(self, saved: u64) -> u64 {
        match self {
            Cpu::Arm64 => saved & ARM64_ADDRESS_MASK.load(Relaxed),
            Cpu::X64 | Cpu::Riscv64 => saved,
        }
    }

    /// The caller according to the frame record at `fp`, taking the record for the frame's top.
    pub fn caller_by_fp(self, memory: &impl Memory, fp: u64) -> Option<Cursor> {
        let record = self.frame_record(fp);
        if !record.is_multiple_of(8) {
            return None;
        }
        let caller_fp = memory.u64(record)?;
        let pc = self.code_address(memory.u64(record.checked_add(8)?)?);
        Some(Cursor::at_return(pc, record.checked_add(16)?, caller_fp))
    }
}
