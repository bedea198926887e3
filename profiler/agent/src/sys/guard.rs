//! Reads that survive a bad address.
//!
//! Each load is a plain instruction, listed in a table. Our SIGSEGV and SIGBUS handler resumes
//! after a listed load and hands every other fault to the previous handler, which is HotSpot's.
//! That needs no system call, so it also works under seccomp and emulation.

use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use libc::{SIGBUS, SIGSEGV, siginfo_t};
use tierone_unwind::Memory;

use crate::sys::cpu::{self, Context};
use crate::sys::signal;

/// This process's memory. Holding one shows that the fault handler is installed.
///
/// A fault kills a thread that blocks it, so on threads that are neither ours nor the JVM's, read
/// only after [`unblock_faults`].
#[derive(Clone, Copy)]
pub(crate) struct Guarded(());

static PREVIOUS_SEGV: OnceLock<libc::sigaction> = OnceLock::new();
static PREVIOUS_BUS: OnceLock<libc::sigaction> = OnceLock::new();

/// Installs the fault handler on the first call. It is never installed again: whoever replaces it
/// must chain to it to keep HotSpot alive, and a second copy would make that chain a loop.
pub(crate) fn install() -> Guarded {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        for (number, previous) in [(SIGSEGV, &PREVIOUS_SEGV), (SIGBUS, &PREVIOUS_BUS)] {
            let mut action = *previous.get_or_init(|| signal::action(number));
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO;
            signal::set_action(number, &action);
        }
    });
    Guarded(())
}

/// Lets this thread take faults until the result is dropped.
pub(crate) fn unblock_faults() -> signal::Unblocked {
    signal::Unblocked::new(&[SIGSEGV, SIGBUS])
}

impl Guarded {
    #[cold]
    #[inline(never)]
    fn by_bytes<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }
}

impl Memory for Guarded {
    #[inline(always)]
    fn prefetch(&self, address: u64) {
        cpu::prefetch(address);
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        for (byte, offset) in into.iter_mut().zip(0..) {
            *byte = self.u8(address.wrapping_add(offset))?;
        }
        Some(())
    }

    #[inline(always)]
    fn u64(&self, address: u64) -> Option<u64> {
        if cpu::AVOIDS_MISALIGNED_LOADS && !address.is_multiple_of(8) {
            return self.by_bytes(address).map(u64::from_le_bytes);
        }
        // SAFETY: `self` exists only once the handler is installed.
        unsafe { cpu::load_u64(address) }
    }

    #[inline(always)]
    fn u32(&self, address: u64) -> Option<u32> {
        if cpu::AVOIDS_MISALIGNED_LOADS && !address.is_multiple_of(4) {
            return self.by_bytes(address).map(u32::from_le_bytes);
        }
        // SAFETY: as in `u64`.
        unsafe { cpu::load_u32(address) }
    }

    #[inline(always)]
    fn u16(&self, address: u64) -> Option<u16> {
        if cpu::AVOIDS_MISALIGNED_LOADS && !address.is_multiple_of(2) {
            return self.by_bytes(address).map(u16::from_le_bytes);
        }
        // SAFETY: as in `u64`.
        unsafe { cpu::load_u16(address) }
    }

    #[inline(always)]
    fn u8(&self, address: u64) -> Option<u8> {
        // SAFETY: as in `u64`.
        unsafe { cpu::load_u8(address) }
    }
}

/// A row of the section `tierone_loads`. Each field is an address, relative to the field.
#[repr(C)]
struct Load {
    instruction: i32,
    resume: i32,
}

// The linker would export these from the library.
std::arch::global_asm!(".hidden __start_tierone_loads", ".hidden __stop_tierone_loads");

fn loads() -> &'static [Load] {
    unsafe extern "C" {
        static __start_tierone_loads: Load;
        static __stop_tierone_loads: Load;
    }
    let (start, stop) = (&raw const __start_tierone_loads, &raw const __stop_tierone_loads);
    let count = (stop as usize).wrapping_sub(start as usize) / size_of::<Load>();
    // SAFETY: the linker puts these symbols around the section, which holds only aligned rows.
    unsafe { std::slice::from_raw_parts(start, count) }
}

fn resume_address(pc: u64) -> Option<u64> {
    // HotSpot takes faults on purpose, so those should pass quickly.
    if !is_own_code(pc) {
        return None;
    }
    let absolute = |field: &i32| (ptr::from_ref(field) as u64).wrapping_add(*field as u64);
    let load = loads().iter().find(|it| absolute(&it.instruction) == pc)?;
    Some(absolute(&load.resume))
}

/// Whether `pc` lies in this library, whose code is mapped between its header and its data.
pub(crate) fn is_own_code(pc: u64) -> bool {
    unsafe extern "C" {
        static __ehdr_start: u8;
    }
    (&raw const __ehdr_start as u64..&raw const PREVIOUS_SEGV as u64).contains(&pc)
}

extern "C" fn on_fault(number: c_int, info: *mut siginfo_t, raw_context: *mut c_void) {
    // SAFETY: the kernel passes a valid siginfo and context to an SA_SIGINFO handler.
    let (was_sent, context) = unsafe { ((*info).si_code <= 0, Context::new(raw_context)) };
    if !was_sent && let Some(resume) = resume_address(context.pc()) {
        return context.fail_load(resume);
    }
    let previous = match number {
        SIGSEGV => PREVIOUS_SEGV.get(),
        _ => PREVIOUS_BUS.get(),
    };
    // SAFETY: these are our own arguments.
    unsafe { pass_on(previous, number, info, raw_context) }
}

/// Does with a signal what would have been done before we handled it.
///
/// # Safety
/// The last three arguments are those of the running handler.
#[inline(always)]
pub(super) unsafe fn pass_on(
    previous: Option<&libc::sigaction>,
    number: c_int,
    info: *mut siginfo_t,
    raw_context: *mut c_void,
) {
    // SAFETY: the caller vouches for `info`.
    let was_sent = unsafe { (*info).si_code <= 0 };
    match previous.map_or(libc::SIG_DFL, |action| action.sa_sigaction) {
        libc::SIG_IGN if was_sent => {}
        // SAFETY: both calls are async-signal-safe. The process ends as it would have without us.
        libc::SIG_DFL | libc::SIG_IGN => unsafe {
            libc::signal(number, libc::SIG_DFL);
            libc::raise(number);
        },
        // SAFETY: it was installed as a handler. One that takes fewer arguments ignores the rest.
        handler => unsafe {
            mem::transmute::<usize, signal::Handler>(handler)(number, info, raw_context)
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_good_memory_at_any_alignment() {
        let bytes: Vec<u8> = (1..=20).collect();
        let (memory, address) = (install(), bytes.as_ptr() as u64);
        assert_eq!(memory.u16(address + 1), Some(0x0302));
        assert_eq!(memory.u32(address + 3), Some(0x0706_0504));
        assert_eq!(memory.by_bytes(address + 1).map(u64::from_le_bytes), memory.u64(address + 1));
        let mut copy = [0; 19];
        assert_eq!(memory.read(address + 1, &mut copy), Some(()));
        assert_eq!(copy, bytes[1..]);
    }

    #[test]
    fn survives_unmapped_and_non_canonical_addresses() {
        let memory = install();
        for address in [0, 8, 0xdead_beef_dead_beef, 1 << 63, u64::MAX] {
            assert_eq!(memory.u8(address), None);
            assert_eq!(memory.u64(address), None);
            assert_eq!(memory.read(address, &mut [0; 11]), None);
        }
    }

    #[test]
    fn survives_a_mapping_past_the_end_of_its_file() {
        // SAFETY: maps a new, empty file, and touches it only through guarded loads.
        let page = unsafe {
            let file = libc::syscall(libc::SYS_memfd_create, c"empty".as_ptr(), 0) as c_int;
            libc::mmap(ptr::null_mut(), 4096, libc::PROT_READ, libc::MAP_SHARED, file, 0)
        };
        assert_ne!(page, libc::MAP_FAILED);
        assert_eq!(install().u32(page as u64), None);
    }
}
