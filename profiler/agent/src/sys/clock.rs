//! Timestamps, all from the kernel's monotonic clock.
//!
//! On riscv64 its vDSO reads `rdtime` and knows the board's rate. `rdcycle` raises SIGILL there.

/// Nanoseconds since an arbitrary moment. Signal-safe.
pub(crate) fn now() -> u64 {
    read(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

pub(crate) fn read(clock: libc::clockid_t) -> Option<u64> {
    let mut time = timespec(0);
    // SAFETY: the call only fills `time`.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    let whole = (time.tv_sec as u64).wrapping_mul(1_000_000_000);
    (status == 0).then_some(whole.wrapping_add(time.tv_nsec as u64))
}

pub(crate) fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec { tv_sec: (nanos / 1_000_000_000) as _, tv_nsec: (nanos % 1_000_000_000) as _ }
}
