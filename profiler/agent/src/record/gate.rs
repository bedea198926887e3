//! Lends a value to samples, each of which holds a flag meanwhile, and takes it back.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::sys::shared::{AtomicBool, AtomicPtr};

pub(super) enum Refusal {
    Busy,
    Closed,
}

/// The value, which stays until [`leave`].
#[inline(always)]
pub(super) fn enter<T>(flag: &AtomicBool, value: &AtomicPtr<T>) -> Result<NonNull<T>, Refusal> {
    if flag.swap(true, AcqRel) {
        return Err(Refusal::Busy);
    }
    NonNull::new(value.load(Acquire)).ok_or_else(|| {
        leave(flag);
        Refusal::Closed
    })
}

#[inline(always)]
pub(super) fn leave(flag: &AtomicBool) {
    flag.store(false, Release);
}

/// Returns once no sample has `lent`, nor can get it.
pub(super) fn withdraw<'a, T>(
    flags: impl Iterator<Item = &'a AtomicBool>,
    value: &AtomicPtr<T>,
    lent: *mut T,
    pause: impl Fn(),
) {
    let _ = value.compare_exchange(lent, ptr::null_mut(), Relaxed, Relaxed);
    for flag in flags {
        // A write, so that whoever takes the flag after it sees that the value is gone.
        while flag.compare_exchange(false, false, AcqRel, Relaxed).is_err() {
            pause();
        }
    }
}
