use tierone_unwind::{Cpu, Cursor};

use super::{Context, guarded_load};

pub(crate) const CPU: Cpu = Cpu::X64;

/// Calls that a signal ends with EINTR in spite of SA_RESTART, beyond those of every CPU.
pub(crate) const FRAGILE_SYSCALLS: &[libc::c_long] =
    &[libc::SYS_poll, libc::SYS_select, libc::SYS_epoll_wait, libc::SYS_pause];

const GREGS: usize = 5;
pub(super) const PC: usize = GREGS + libc::REG_RIP as usize;
pub(super) const FAULT_FLAG: usize = GREGS + libc::REG_R11 as usize;
pub(super) const SIGNAL_MASK: usize = 37;

guarded_load!(load_u8, u8, "r11", "movzx {value:e}, byte ptr [{address}]");
guarded_load!(load_u16, u16, "r11", "movzx {value:e}, word ptr [{address}]");
guarded_load!(load_u32, u32, "r11", "mov {value:e}, dword ptr [{address}]");
guarded_load!(load_u64, u64, "r11", "mov {value}, qword ptr [{address}]");

pub(super) fn copy_general(context: Context, general: &mut [u64; 32]) {
    use libc::*;
    const DWARF_ORDER: [i32; 16] = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    for (register, index) in general.iter_mut().zip(DWARF_ORDER) {
        *register = context.word(GREGS + index as usize);
    }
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
