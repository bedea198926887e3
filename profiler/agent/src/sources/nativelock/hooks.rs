//! Stand-ins for the functions that wait for a lock. They may be called at any time, even after a
//! stop and inside an allocator, so they allocate nothing, take no other lock and keep `errno`.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use libc::{pthread_mutex_t, pthread_rwlock_t};

use crate::record::{self, Event, Origin};
use crate::sources::sampler::Sampler;
use crate::sys::clock;
use crate::sys::got::Hook;
use crate::sys::signal::keeping_errno;

const STOPPED: u64 = u64::MAX;

/// When profiling started. A wait that began earlier is not counted.
static SINCE: AtomicU64 = AtomicU64::new(STOPPED);
static SAMPLER: Sampler = Sampler::new();

pub(super) fn all() -> Vec<Hook> {
    vec![
        Hook::new(c"pthread_mutex_lock", libc::pthread_mutex_lock as _, mutex_lock as _),
        Hook::new(c"pthread_rwlock_rdlock", libc::pthread_rwlock_rdlock as _, read_lock as _),
        Hook::new(c"pthread_rwlock_wrlock", libc::pthread_rwlock_wrlock as _, write_lock as _),
    ]
}

pub(super) fn enable(interval: u64) {
    SAMPLER.set_interval(interval);
    SINCE.store(clock::now(), Relaxed);
}

pub(crate) fn disable() {
    SINCE.store(STOPPED, Relaxed);
}

/// Takes the lock at `address`. Only where `attempt` finds it taken is the clock read.
#[inline(always)]
fn acquire(
    hook: *const (),
    address: u64,
    attempt: impl FnOnce() -> c_int,
    wait: impl FnOnce() -> c_int,
) -> c_int {
    if SINCE.load(Relaxed) == STOPPED {
        return wait();
    }
    match attempt() {
        libc::EBUSY | libc::ETIMEDOUT => {}
        result => return result,
    }
    let start = clock::now();
    let result = wait();
    // A robust mutex whose owner has died is acquired too.
    if matches!(result, 0 | libc::EOWNERDEAD) {
        keeping_errno(|| sample(hook, address, start));
    }
    result
}

fn sample(hook: *const (), address: u64, start: u64) -> Option<()> {
    let duration = clock::now().saturating_sub(start);
    let weight = SAMPLER.pick(duration).filter(|_| start >= SINCE.load(Relaxed))?;
    let mut captured = record::capture(Origin::Hook(hook as u64))?;
    captured.time = start;
    record::commit(&captured, weight, Event::NativeLock { duration, address });
    Some(())
}

unsafe extern "C" fn mutex_lock(mutex: *mut pthread_mutex_t) -> c_int {
    // glibc's `trylock` leaves a robust mutex that cannot be recovered locked for ever.
    let long_ago = clock::timespec(0);
    // SAFETY: the caller's argument goes on unchanged.
    let attempt = || unsafe { libc::pthread_mutex_timedlock(mutex, &long_ago) };
    // SAFETY: as above.
    acquire(mutex_lock as _, mutex as u64, attempt, || unsafe { libc::pthread_mutex_lock(mutex) })
}

unsafe extern "C" fn read_lock(lock: *mut pthread_rwlock_t) -> c_int {
    // SAFETY: as in `mutex_lock`.
    let attempt = || unsafe { libc::pthread_rwlock_tryrdlock(lock) };
    // SAFETY: as above.
    acquire(read_lock as _, lock as u64, attempt, || unsafe { libc::pthread_rwlock_rdlock(lock) })
}

unsafe extern "C" fn write_lock(lock: *mut pthread_rwlock_t) -> c_int {
    // SAFETY: as in `mutex_lock`.
    let attempt = || unsafe { libc::pthread_rwlock_trywrlock(lock) };
    // SAFETY: as above.
    acquire(write_lock as _, lock as u64, attempt, || unsafe { libc::pthread_rwlock_wrlock(lock) })
}
