use tierone_unwind::{Cpu, Cursor};

use super::{Context, guarded_load};

pub(crate) const CPU: Cpu = Cpu::Arm64;
pub(crate) const FRAGILE_SYSCALLS: &[libc::c_long] = &[];

/// x0 to x30, sp and pc follow the fault address.
const X0: usize = 23;
pub(super) const PC: usize = X0 + 32;
pub(super) const FAULT_FLAG: usize = X0 + 15;
pub(super) const SIGNAL_MASK: usize = 5;

guarded_load!(load_u8, u8, "x15", "ldrb {value:w}, [{address}]");
guarded_load!(load_u16, u16, "x15", "ldrh {value:w}, [{address}]");
guarded_load!(load_u32, u32, "x15", "ldr {value:w}, [{address}]");
guarded_load!(load_u64, u64, "x15", "ldr {value}, [{address}]");

pub(super) fn copy_general(context: Context, general: &mut [u64; 32]) {
    for (number, register) in general.iter_mut().enumerate() {
        *register = context.word(X0 + number);
    }
}

/// The frame of the function that this is inlined into.
#[inline(always)]
pub(crate) fn here() -> Cursor {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe {
        std::arch::asm!(
            "mov x1, sp", "mov x2, x29", "adr x0, .",
            out("x0") pc, out("x1") sp, out("x2") fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Cursor::at_return(pc, sp, fp)
}
