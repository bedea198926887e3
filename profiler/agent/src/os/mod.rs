//! Thin, safe wrappers of Linux.

pub(crate) mod heap;
mod mapping;
pub(crate) mod signal;
pub(crate) mod thread;

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use mapping::Mapping;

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

pub(crate) fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec { tv_sec: (nanos / 1_000_000_000) as _, tv_nsec: (nanos % 1_000_000_000) as _ }
}

/// Wakes one sleeping thread. Unlike a condition variable, a signal handler may ring it.
pub(crate) struct Bell(AtomicU32);

impl Bell {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn ring(&self) {
        if self.0.swap(1, Ordering::AcqRel) == 0 {
            let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
            // SAFETY: the futex word is ours and alive.
            unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), wake, 1) };
        }
    }

    /// Sleeps for at most `limit`, and says whether the bell has rung. It may return early.
    pub fn wait(&self, limit: Duration) -> bool {
        let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        let limit = timespec(limit.as_nanos() as u64);
        // SAFETY: the futex word and the time limit are alive during the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), wait, 0, &raw const limit) };
        self.0.swap(0, Ordering::AcqRel) != 0
    }
}
