//! HotSpot's conventions on each CPU, which its tables do not export.

use tierone_unwind::Cpu;

/// Slots are in words from the frame record, and registers go by their DWARF numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Abi {
    pub bcp_slot: i64,
    pub call_wrapper_slot: i64,
    pub thread_register: u8,
    pub bcp_register: u8,
    /// Holds the caller's sp on entry to an interpreted method.
    pub sender_sp_register: u8,
    /// Holds the return address while an exception is handed to the frame that it belongs to.
    pub exception_pc_register: u8,
    /// Holds a compiled call's first argument.
    pub receiver_register: u8,
}

/// The caller's sp, before the callee extended the caller's frame with its locals.
pub(crate) const SENDER_SP_SLOT: i64 = -1;
/// Not zero while the interpreted frame is calling a Java method.
pub(crate) const LAST_SP_SLOT: i64 = -2;
pub(crate) const METHOD_SLOT: i64 = -3;

impl Abi {
    pub fn new(cpu: Cpu, java_version: u32) -> Abi {
        let since = |version, new, old| if java_version >= version { new } else { old };
        match cpu {
            Cpu::X64 => Abi {
                bcp_slot: -i64::from(since(9, 8, 7)),
                call_wrapper_slot: -6,
                thread_register: 15,
                bcp_register: 13,
                sender_sp_register: 13,
                exception_pc_register: 1,
                receiver_register: 4,
            },
            Cpu::Arm64 => Abi {
                bcp_slot: -i64::from(since(9, 9, 7)),
                call_wrapper_slot: -8,
                thread_register: 28,
                bcp_register: 22,
                sender_sp_register: since(20, 19, 13),
                exception_pc_register: 3,
                receiver_register: 1,
            },
            Cpu::Riscv64 => Abi {
                bcp_slot: -9,
                call_wrapper_slot: -8,
                thread_register: 23,
                bcp_register: 22,
                sender_sp_register: since(20, 19, 30),
                exception_pc_register: 13,
                receiver_register: 11,
            },
        }
    }
}
