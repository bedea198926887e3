//! Thin, safe wrappers of Linux.

mod bell;
pub(crate) mod breakpoint;
pub(crate) mod clock;
pub(crate) mod cpu;
pub(crate) mod got;
pub(crate) mod guard;
pub(crate) mod heap;
pub(crate) mod hook_names;
pub(crate) mod huge_page;
pub(crate) mod log;
mod mapping;
pub(crate) mod process;
pub(crate) mod shared;
pub(crate) mod signal;
pub(crate) mod thread;

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use bell::Bell;
pub(crate) use mapping::Mapping;

/// Declares a static that each sample reads. They all share a page.
macro_rules! sampling_static {
    ($visibility:vis static $name:ident: $type:ty = $value:expr) => {
        // SAFETY: it is a part of the ordinary writable data.
        #[unsafe(link_section = ".data.sampling")]
        $visibility static $name: $type = $value;
    };
}
pub(crate) use sampling_static;

/// Locks in spite of an earlier panic, which must not take the JVM's threads with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns a C function's -1 into its error.
pub(crate) fn check(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}
