//! This process's memory and native code, with or without a JVM.

use std::ffi::c_void;
use std::mem;
use std::sync::OnceLock;

use tierone_symbols::Native;

use crate::sys::guard::{self, Guarded};
use crate::sys::huge_page;

pub(crate) struct Process {
    pub memory: Guarded,
    pub native: Native,
}

pub(crate) fn get() -> &'static Process {
    static PROCESS: OnceLock<Box<Process>> = OnceLock::new();
    PROCESS.get_or_init(|| {
        // The JVM unloads an agent whose command fails, but our handlers and threads stay.
        pin_library_of(get as *const c_void);
        let memory = guard::install();
        huge_page::within(|| Box::new(Process { memory, native: Native::current() }))
    })
}

/// A handle to the library that holds `address`, which can no longer be unloaded.
pub(crate) fn pin_library_of(address: *const c_void) -> Option<*mut c_void> {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: zeroes are a valid Dl_info, and on success its file name is a C string.
    let handle = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 {
            return None;
        }
        libc::dlopen(info.dli_fname, flags)
    };
    (!handle.is_null()).then_some(handle)
}
