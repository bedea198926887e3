use tierone_unwind::{Cpu, Cursor};

use super::{Context, guarded_load};

pub(crate) const CPU: Cpu = Cpu::Riscv64;
pub(crate) const FRAGILE_SYSCALLS: &[libc::c_long] = &[];

/// The pc takes the place of x0, and x1 to x31 follow.
pub(super) const PC: usize = 22;
pub(super) const FAULT_FLAG: usize = PC + 31;
pub(super) const SIGNAL_MASK: usize = 5;

guarded_load!(load_u8, u8, "x31", "lbu {value}, 0({address})");
guarded_load!(load_u16, u16, "x31", "lhu {value}, 0({address})");
guarded_load!(load_u32, u32, "x31", "lwu {value}, 0({address})");
guarded_load!(load_u64, u64, "x31", "ld {value}, 0({address})");

pub(super) fn copy_general(context: Context, general: &mut [u64; 32]) {
    for (number, register) in general.iter_mut().enumerate().skip(1) {
        *register = context.word(PC + number);
    }
}

/// The frame of the function that this is inlined into.
#[inline(always)]
pub(crate) fn here() -> Cursor {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe {
        std::arch::asm!(
            "mv a1, sp", "mv a2, s0", "auipc a0, 0",
            out("a0") pc, out("a1") sp, out("a2") fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Cursor::at_return(pc, sp, fp)
}
