//! The few things that differ on the CPU that the agent runs on: inline assembly, and a
//! signal's context.

use std::ffi::c_void;

pub(crate) mod calls;
#[cfg_attr(target_arch = "x86_64", path = "x64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm64.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv64.rs")]
mod host;

pub(crate) use host::*;
use tierone_unwind::{Outcome, Registers};

/// The kernel's `ucontext_t` of the signal being handled, as words.
#[derive(Clone, Copy)]
pub(crate) struct Context(*mut u64);

impl Context {
    /// # Safety
    /// `context` is the third argument of a signal handler, and the result does not outlive it.
    pub unsafe fn new(context: *mut c_void) -> Self {
        Self(context.cast())
    }

    pub fn pc(self) -> u64 {
        self.word(CPU.context().pc)
    }

    pub fn registers(self) -> Registers {
        CPU.context().registers(|index| self.word(index))
    }

    /// Whether the interrupted code had blocked `signal`.
    pub fn blocks(self, signal: i32) -> bool {
        self.word(CPU.context().signal_mask) >> ((signal - 1) & 63) & 1 != 0
    }

    /// Makes the guarded load that faulted continue at `pc`, and report its failure.
    pub fn fail_load(self, pc: u64) {
        // SAFETY: both words are saved registers in the context, which the handler may change.
        unsafe {
            self.0.add(CPU.context().pc).write(pc);
            self.0.add(const { CPU.context().word_of(FAULT_FLAG).unwrap() }).write(1);
        }
    }

    /// x64's `rflags` or arm64's `pstate`, each of which follows the pc.
    pub fn flags(self) -> u64 {
        self.word(CPU.context().pc + 1)
    }

    /// # Safety
    /// The thread can go on with these changes.
    pub unsafe fn apply(self, outcome: Outcome) {
        let layout = CPU.context();
        // SAFETY: these words are saved registers, and the caller vouches for the store.
        unsafe {
            self.0.add(layout.pc).write(outcome.pc);
            if let Some((register, value)) = outcome.register
                && let Some(word) = layout.word_of(register)
            {
                self.0.add(word).write(value);
            }
            if let Some((address, value)) = outcome.store {
                (address as *mut u64).write_unaligned(value);
            }
        }
    }

    fn word(self, index: usize) -> u64 {
        // SAFETY: every index comes from the CPU's layout, and lies within the kernel's ucontext_t.
        unsafe { self.0.add(index).read() }
    }
}

extern "C" fn call<F: FnMut()>(work: &mut F) {
    work();
}

/// Defines a load that is listed in the section `tierone_loads`, where `guard` looks up faults.
macro_rules! guarded_load {
    ($name:ident, $type:ty, $flag:tt, $instruction:literal) => {
        /// # Safety
        /// `guard`'s fault handler is installed, and its signals are not blocked.
        #[inline(always)]
        pub(crate) unsafe fn $name(address: u64) -> Option<$type> {
            let (value, failed): (u64, u64);
            // SAFETY: the assembly only reads. If that faults, the handler sets the flag register
            // and resumes after the load.
            unsafe {
                std::arch::asm!(
                    "2:",
                    $instruction,
                    "3:",
                    ".pushsection tierone_loads, \"aR\", %progbits",
                    ".balign 4",
                    ".long 2b - .",
                    ".long 3b - .",
                    ".popsection",
                    address = in(reg) address,
                    value = lateout(reg) value,
                    inout($flag) 0u64 => failed,
                    options(nostack, readonly, preserves_flags),
                );
            }
            (failed == 0).then_some(value as $type)
        }
    };
}
use guarded_load;
