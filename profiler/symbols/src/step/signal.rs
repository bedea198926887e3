//! The frame that the kernel builds to deliver a signal.

use tierone_unwind::{Cpu, Cursor, Memory};

/// The two instructions that call `rt_sigreturn`, and the length of the first.
pub(super) const fn trampoline(cpu: Cpu) -> (&'static [u8], u64) {
    match cpu {
        // mov rax, 15; syscall
        Cpu::X64 => (&[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05], 7),
        // mov x8, 139; svc 0
        Cpu::Arm64 => (&[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4], 4),
        // li a7, 139; ecall
        Cpu::Riscv64 => (&[0x93, 0x08, 0xb0, 0x08, 0x73, 0, 0, 0], 4),
    }
}

pub(super) fn is_trampoline(memory: &impl Memory, cpu: Cpu, cursor: &Cursor) -> bool {
    let second = cursor.pc.wrapping_sub(trampoline(cpu).1);
    starts_at(memory, cpu, cursor.pc) || (cursor.interrupted && starts_at(memory, cpu, second))
}

/// Whether the thread is within the trampoline's system call, as only a sampler in the kernel can
/// find it. The same pc may be the start of the next function.
pub(super) fn is_in_sigreturn(memory: &impl Memory, cpu: Cpu, cursor: &Cursor) -> bool {
    let start = cursor.pc.wrapping_sub(trampoline(cpu).0.len() as u64);
    cursor.interrupted && starts_at(memory, cpu, start)
}

fn starts_at(memory: &impl Memory, cpu: Cpu, start: u64) -> bool {
    let matches = |(offset, &byte)| memory.u8(start.wrapping_add(offset)) == Some(byte);
    (0..).zip(trampoline(cpu).0).all(matches)
}

/// The frame that the signal interrupted, given the trampoline's sp.
pub(super) fn interrupted_frame(memory: &impl Memory, cpu: Cpu, sp: u64) -> Option<Cursor> {
    let context = cpu.context();
    let word =
        |index: usize| memory.u64(sp.checked_add(context.above_trampoline + 8 * index as u64)?);
    let register = |number| word(context.word_of(number)?);
    Some(Cursor {
        pc: word(context.pc)?,
        sp: register(cpu.sp())?,
        fp: register(cpu.fp())?,
        link: cpu.link().map_or(Some(0), register)?,
        interrupted: true,
    })
}
