//! Guards words that any thread may write or read at any time, and never waits.
//!
//! The guard is one word. It holds a label of 16 bits, and above that a version that is odd during
//! a write.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::atomic::{AtomicU64, fence};

const WRITING: u64 = 1 << 16;

/// What `look` finds, given the label, if no write was under way meanwhile.
#[inline(always)]
pub(crate) fn read<T>(guard: &AtomicU64, look: impl FnOnce(u16) -> Option<T>) -> Option<T> {
    let before = guard.load(Acquire);
    let found = look(before as u16)?;
    fence(Acquire);
    (guard.load(Relaxed) == before && before & WRITING == 0).then_some(found)
}

/// Runs `fill`, unless another thread is writing.
#[inline(always)]
pub(crate) fn write(guard: &AtomicU64, label: u16, fill: impl FnOnce()) -> Option<()> {
    let before = guard.fetch_or(WRITING, Acquire);
    if before & WRITING != 0 {
        return None;
    }
    fence(Release);
    fill();
    let version = (before & !(WRITING - 1)).wrapping_add(2 * WRITING);
    guard.store(version | u64::from(label), Release);
    Some(())
}
