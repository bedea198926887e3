use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::clock::timespec;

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
