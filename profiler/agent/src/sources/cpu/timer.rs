//! `ctimer`: a POSIX timer on each thread's CPU clock. This file also handles the CPU signal.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::{io, iter, mem, ptr};

use super::perf;
use crate::record::Slot;
use crate::sys::clock::timespec;
use crate::sys::cpu::Context;
use crate::sys::sampling_static;
use crate::sys::thread::{self, Tid};
use crate::sys::{check, signal};

// The nanoseconds that a timer's signal stands for, or 0 when no timer should be running.
sampling_static!(static INTERVAL: AtomicU64 = AtomicU64::new(0));

/// The signal of the engine that runs, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Gives the first of `candidates` that is free.
pub(super) fn listen(interval: u64, candidates: &[c_int]) -> Result<c_int, String> {
    let signal = signal::handle_samples(candidates, on_cpu_signal)?;
    INTERVAL.store(interval, Relaxed);
    SIGNAL.store(signal, Relaxed);
    Ok(signal)
}

pub(crate) fn signal_in_use() -> Option<c_int> {
    Some(SIGNAL.load(Relaxed)).filter(|signal| *signal != 0)
}

pub(super) fn is_listening(signal: c_int) -> bool {
    signal::is_handled_by(signal, on_cpu_signal)
}

pub(super) fn ignore() {
    INTERVAL.store(0, Relaxed);
    SIGNAL.store(0, Relaxed);
}

extern "C" fn on_cpu_signal(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a whole siginfo and a context to an SA_SIGINFO handler.
    let (info, context) = unsafe { (&*info.cast::<signal::Info>(), Context::new(context)) };
    signal::keeping_errno(|| {
        // The kernel checks CPU timers once a tick, and counts the periods that it missed.
        let periods = match info.code {
            signal::POLL_IN | signal::POLL_HUP => {
                return perf::on_overflow(number, info.fd, context);
            }
            libc::SI_TIMER => 1 + info.overrun.max(0) as u64,
            _ => 1,
        };
        let interval = INTERVAL.load(Relaxed);
        if interval != 0
            && let Some(slot) = Slot::enter()
        {
            slot.on_own_stack(|slot| slot.sample_cpu(context, iter::empty(), periods, interval));
        }
    });
}

/// The kernel's id of a running timer.
pub(super) struct Timer(c_int);

impl Timer {
    pub fn start(tid: Tid, interval: u64, signal: c_int) -> io::Result<Self> {
        // SAFETY: zeroes are a valid sigevent.
        let mut event: libc::sigevent = unsafe { mem::zeroed() };
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = signal;
        event.sigev_notify_thread_id = tid as c_int;
        let (clock, mut id) = (thread::cpu_clock(tid), 0);
        // SAFETY: both pointers are valid. The raw call spares old glibc its librt.
        check(unsafe {
            libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut id)
        })?;
        let timer = Self(id);
        let times = libc::itimerspec {
            it_interval: timespec(interval),
            it_value: timespec(first_period(tid, interval)),
        };
        let previous = ptr::null_mut::<libc::itimerspec>();
        // SAFETY: the timer is ours, and `times` is valid.
        check(unsafe {
            libc::syscall(libc::SYS_timer_settime, id, 0, &raw const times, previous)
        })?;
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// Spreads first samples over the interval, so that threads which use less CPU time than one
/// interval still get their share.
fn first_period(tid: Tid, interval: u64) -> u64 {
    let fraction = u64::from(tid).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    1 + ((u128::from(fraction) * u128::from(interval)) >> 64) as u64
}
