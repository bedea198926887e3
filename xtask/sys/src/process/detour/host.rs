//! What differs between the CPUs that the supervisor itself runs on. Adding one is adding a row.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"))]
use std::arch::naked_asm;

use anyhow::{Context, Result};

/// Where the stub finds the addresses of its words: the last one first, and then a zero.
pub const STUB_TABLE: u64 = 0x40_1000;
/// Each stub's code is shorter than this, and is followed by as much padding.
pub const STUB_LENGTH: usize = 128;

/// Registers are given by their place in the kernel's `NT_PRSTATUS` set.
pub struct Host {
    pub machine: u16,
    pub counter: usize,
    pub call_number: usize,
    pub arguments: [usize; 6],
    pub result: usize,
    /// The length of the instruction that makes a system call.
    pub call_length: u64,
    /// The older call beside `readlinkat`.
    pub readlink: Option<i64>,
    /// A whole program, which is only ever copied. Started as `STUB PROGRAM ARGV0 REST...`, it
    /// becomes `WORDS... ARGV0 PROGRAM REST...`, or else exits with 126.
    pub stub: unsafe extern "C" fn(),
}

pub fn host() -> Result<&'static Host> {
    HOST.as_ref().context("this machine's CPU is none that Tierone knows")
}

#[cfg(target_arch = "x86_64")]
static HOST: Option<Host> = {
    // SAFETY: nothing calls it.
    #[unsafe(naked)]
    unsafe extern "C" fn stub() {
        naked_asm!(
            "pop rcx; lea rdx, [rsp + 8 * rcx + 8]",
            "pop rax; pop rax; pop rcx; push rax; push rcx",
            "mov esi, {table}",
            "2: lodsq; test rax, rax; jz 3f; push rax; jmp 2b",
            "3: mov rdi, [rsp]; mov rsi, rsp; mov eax, {execve}; syscall",
            "mov edi, 126; mov eax, {exit}; syscall",
            ".zero {padding}",
            table = const STUB_TABLE,
            execve = const libc::SYS_execve,
            exit = const libc::SYS_exit,
            padding = const STUB_LENGTH,
        )
    }
    Some(Host {
        machine: 62,
        counter: 16,
        call_number: 10,
        arguments: [14, 13, 12, 7, 9, 8],
        result: 10,
        call_length: 2,
        readlink: Some(libc::SYS_readlink),
        stub,
    })
};

#[cfg(target_arch = "aarch64")]
static HOST: Option<Host> = {
    // SAFETY: nothing calls it.
    #[unsafe(naked)]
    unsafe extern "C" fn stub() {
        naked_asm!(
            "ldr x3, [sp]; add x1, sp, 16; add x2, x1, x3, lsl 3",
            "ldp x3, x4, [x1]; stp x4, x3, [x1]",
            // The words go below the stack pointer, where no signal handler can disturb them.
            "movz x5, {table} >> 16, lsl 16; movk x5, {table} & 0xffff",
            "2: ldr x3, [x5], 8; cbz x3, 3f; str x3, [x1, -8]!; b 2b",
            "3: ldr x0, [x1]; mov x8, {execve}; svc 0",
            "mov x0, 126; mov x8, {exit}; svc 0",
            ".zero {padding}",
            table = const STUB_TABLE,
            execve = const libc::SYS_execve,
            exit = const libc::SYS_exit,
            padding = const STUB_LENGTH,
        )
    }
    Some(Host {
        machine: 183,
        counter: 32,
        call_number: 8,
        arguments: [0, 1, 2, 3, 4, 5],
        result: 0,
        call_length: 4,
        readlink: None,
        stub,
    })
};

#[cfg(target_arch = "riscv64")]
static HOST: Option<Host> = {
    // SAFETY: nothing calls it.
    #[unsafe(naked)]
    unsafe extern "C" fn stub() {
        naked_asm!(
            "ld t0, 0(sp); addi sp, sp, 16; slli t0, t0, 3; add a2, sp, t0",
            "ld t0, 0(sp); ld t1, 8(sp); sd t1, 0(sp); sd t0, 8(sp)",
            "li t1, {table}",
            "2: ld t0, 0(t1); beqz t0, 3f; addi t1, t1, 8; addi sp, sp, -8; sd t0, 0(sp); j 2b",
            "3: ld a0, 0(sp); mv a1, sp; li a7, {execve}; ecall",
            "li a0, 126; li a7, {exit}; ecall",
            ".zero {padding}",
            table = const STUB_TABLE,
            execve = const libc::SYS_execve,
            exit = const libc::SYS_exit,
            padding = const STUB_LENGTH,
        )
    }
    Some(Host {
        machine: 243,
        counter: 0,
        call_number: 17,
        arguments: [10, 11, 12, 13, 14, 15],
        result: 10,
        call_length: 4,
        readlink: None,
        stub,
    })
};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")))]
static HOST: Option<Host> = None;
