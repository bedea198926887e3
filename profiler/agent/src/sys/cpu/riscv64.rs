use tierone_unwind::{Cpu, Cursor};

use super::guarded_load;

pub(crate) const CPU: Cpu = Cpu::Riscv64;
pub(crate) const FRAGILE_SYSCALLS: &[libc::c_long] = &[];

/// Many boards leave such a load to their firmware, which takes microseconds.
pub(crate) const AVOIDS_MISALIGNED_LOADS: bool = true;

/// The DWARF number of the register in which a guarded load learns that it has failed.
pub(super) const FAULT_FLAG: u8 = 31;

guarded_load!(load_u8, u8, "x31", "lbu {value}, 0({address})");
guarded_load!(load_u16, u16, "x31", "lhu {value}, 0({address})");
guarded_load!(load_u32, u32, "x31", "lwu {value}, 0({address})");
guarded_load!(load_u64, u64, "x31", "ld {value}, 0({address})");

#[inline(always)]
pub(crate) fn prefetch(address: u64) {
    // SAFETY: a hint, which never faults. This is `prefetch.r`, which a CPU
    // without Zicbop takes for a no-op.
    unsafe {
        std::arch::asm!("ori zero, {}, 1", in(reg) address, options(nostack, readonly, preserves_flags))
    };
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

/// Runs `work` with sp at `top`.
///
/// # Safety
/// `top` is the aligned end of a stack that is large enough, and that nothing else uses.
#[inline(always)]
pub(crate) unsafe fn on_stack<F: FnMut()>(top: *mut u8, work: &mut F) {
    // SAFETY: the caller vouches for the stack. The call preserves the register that holds our sp.
    unsafe {
        std::arch::asm!(
            "mv s2, sp", "mv sp, {top}", "call {function}", "mv sp, s2",
            top = in(reg) top, function = sym super::call::<F>, in("a0") work, out("s2") _,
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
            "addi sp, sp, -32", ".cfi_adjust_cfa_offset 32", "sd a0, 0(sp)", "sd a1, 8(sp)",
            "sd ra, 16(sp)", ".cfi_offset ra, -16",
            "call {first}", "mv t1, a0",
            "ld ra, 16(sp)", ".cfi_restore ra",
            "ld a0, 0(sp)", "ld a1, 8(sp)", "addi sp, sp, 32", ".cfi_adjust_cfa_offset -32",
            "jr t1",
            ".cfi_endproc",
            first = sym $first,
        )
    };
}
pub(crate) use detour;

/// It takes the place of an instruction's first half, as the second may not be aligned with it.
pub(crate) type Trap = u16;
/// `c.ebreak`
pub(crate) const TRAP: Trap = 0x9002;
pub(crate) const PC_AFTER_TRAP: u64 = 0;

/// Makes every core run the instruction that was just written at `address`.
///
/// # Safety
/// `address` is mapped.
pub(crate) unsafe fn publish_code(address: u64) {
    const RISCV_FLUSH_ICACHE: libc::c_long = 259;
    // SAFETY: the call changes no memory.
    unsafe { libc::syscall(RISCV_FLUSH_ICACHE, address, address + 2, 0u64) };
}
