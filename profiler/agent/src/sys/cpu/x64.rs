use tierone_unwind::{Cpu, Cursor};

use super::guarded_load;

pub(crate) const CPU: Cpu = Cpu::X64;

/// Calls that a signal ends with EINTR in spite of SA_RESTART, beyond those of every CPU.
pub(crate) const FRAGILE_SYSCALLS: &[libc::c_long] =
    &[libc::SYS_poll, libc::SYS_select, libc::SYS_epoll_wait, libc::SYS_pause];

pub(crate) const AVOIDS_MISALIGNED_LOADS: bool = false;

/// The DWARF number of the register in which a guarded load learns that it has failed.
pub(super) const FAULT_FLAG: u8 = 11;

guarded_load!(load_u8, u8, "r11", "movzx {value:e}, byte ptr [{address}]");
guarded_load!(load_u16, u16, "r11", "movzx {value:e}, word ptr [{address}]");
guarded_load!(load_u32, u32, "r11", "mov {value:e}, dword ptr [{address}]");
guarded_load!(load_u64, u64, "r11", "mov {value}, qword ptr [{address}]");

#[inline(always)]
pub(crate) fn prefetch(address: u64) {
    // SAFETY: a hint, which never faults.
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}

/// The frame of the function that this is inlined into.
#[inline(always)]
pub(crate) fn here() -> Cursor {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe {
        std::arch::asm!(
            "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") pc, out("rcx") sp, out("rdx") fp,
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
            "mov r12, rsp", "mov rsp, {top}", "call {function}", "mov rsp, r12",
            top = in(reg) top, function = sym super::call::<F>, in("rdi") work, out("r12") _,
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
            "sub rsp, 24", ".cfi_adjust_cfa_offset 24", "mov [rsp], rdi", "mov [rsp + 8], rsi",
            "call {first}",
            "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "add rsp, 24", ".cfi_adjust_cfa_offset -24",
            "jmp rax",
            ".cfi_endproc",
            first = sym $first,
        )
    };
}
pub(crate) use detour;

pub(crate) type Trap = u8;
/// `int3`
pub(crate) const TRAP: Trap = 0xcc;
pub(crate) const PC_AFTER_TRAP: u64 = 1;

/// Makes every core run the instruction that was just written at `address`.
///
/// # Safety
/// `address` is mapped.
pub(crate) unsafe fn publish_code(_address: u64) {}
