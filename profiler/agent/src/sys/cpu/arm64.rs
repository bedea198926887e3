use tierone_unwind::{Cpu, Cursor};

use super::guarded_load;

pub(crate) const CPU: Cpu = Cpu::Arm64;
pub(crate) const FRAGILE_SYSCALLS: &[libc::c_long] = &[];

pub(crate) const AVOIDS_MISALIGNED_LOADS: bool = false;

/// The DWARF number of the register in which a guarded load learns that it has failed.
pub(super) const FAULT_FLAG: u8 = 15;

guarded_load!(load_u8, u8, "x15", "ldrb {value:w}, [{address}]");
guarded_load!(load_u16, u16, "x15", "ldrh {value:w}, [{address}]");
guarded_load!(load_u32, u32, "x15", "ldr {value:w}, [{address}]");
guarded_load!(load_u64, u64, "x15", "ldr {value}, [{address}]");

#[inline(always)]
pub(crate) fn prefetch(address: u64) {
    // SAFETY: a hint, which never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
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

/// Runs `work` with sp at `top`.
///
/// # Safety
/// `top` is the aligned end of a stack that is large enough, and that nothing else uses.
#[inline(always)]
pub(crate) unsafe fn on_stack<F: FnMut()>(top: *mut u8, work: &mut F) {
    // SAFETY: the caller vouches for the stack. The call preserves the register that holds our sp.
    unsafe {
        std::arch::asm!(
            "mov x20, sp", "mov sp, {top}", "bl {function}", "mov sp, x20",
            top = in(reg) top, function = sym super::call::<F>, in("x0") work, out("x20") _,
            clobber_abi("C"),
        );
    }
}

/// The body of a naked function of two arguments. It calls `$first`, and jumps to the address that
/// this gives, with its own arguments and return address.
macro_rules! detour {
    ($first:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x0, x1, [sp, #-32]!", ".cfi_adjust_cfa_offset 32", "str x30, [sp, #16]", ".cfi_offset x30, -16",
            "bl {first}", "mov x16, x0",
            "ldr x30, [sp, #16]", ".cfi_restore x30", "ldp x0, x1, [sp], #32", ".cfi_adjust_cfa_offset -32",
            "br x16",
            ".cfi_endproc",
            first = sym $first,
        )
    };
}
pub(crate) use detour;

pub(crate) type Trap = u32;
/// `brk #0`
pub(crate) const TRAP: Trap = 0xd420_0000;
pub(crate) const PC_AFTER_TRAP: u64 = 0;

/// Makes every core run the instruction that was just written at `address`.
///
/// # Safety
/// `address` is mapped.
pub(crate) unsafe fn publish_code(address: u64) {
    // SAFETY: only cleans the caches of a mapped address.
    unsafe {
        std::arch::asm!(
            "dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb",
            in(reg) address, options(nostack, preserves_flags),
        );
    }
}
