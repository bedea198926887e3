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

/// This process's CPU time outside the kernel and inside it.
pub(crate) fn process_times() -> [u64; 2] {
    // SAFETY: zeroes are a valid rusage, and the call only fills it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .map(|it| it.tv_sec as u64 * 1_000_000_000 + it.tv_usec as u64 * 1000)
}
