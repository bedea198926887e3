//! One huge page for the tables that every walk reads.
//!
//! A handler finds the CPU's cache of addresses cold, and each page that it touches costs a walk of
//! the page tables: in a virtual machine, several times as much as the read itself.

use std::alloc::Layout;
use std::mem;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::{Mapping, thread};

const BYTES: usize = 2 << 20;

static START: AtomicUsize = AtomicUsize::new(0);
static USED: AtomicUsize = AtomicUsize::new(0);
/// The thread that is in [`within`], or 0.
static FILLER: AtomicU32 = AtomicU32::new(0);

/// Where the kernel has no huge page to give, it is as many small ones.
pub(crate) fn reserve() {
    static RESERVED: Once = Once::new();
    RESERVED.call_once(|| {
        let Ok(mapping) = Mapping::zeroed(2 * BYTES) else { return };
        let start = (mapping.as_ptr() as usize).next_multiple_of(BYTES);
        // SAFETY: advice on our own pages.
        unsafe { libc::madvise(start as *mut _, BYTES, libc::MADV_HUGEPAGE) };
        START.store(start, Relaxed);
        mem::forget(mapping);
    });
}

/// What `build` allocates goes to the page, as far as it fits. Its room is never used again.
pub(crate) fn within<T>(build: impl FnOnce() -> T) -> T {
    FILLER.store(thread::current(), Relaxed);
    let built = build();
    FILLER.store(0, Relaxed);
    built
}

/// A block of zeroes, if this thread is in [`within`] and there is room.
#[inline]
pub(super) fn take(layout: Layout) -> Option<*mut u8> {
    let (filler, start) = (FILLER.load(Relaxed), START.load(Relaxed));
    if filler == 0 || start == 0 || filler != thread::current() {
        return None;
    }
    let place = |used: usize| used.next_multiple_of(layout.align());
    let end = |used| place(used).checked_add(layout.size()).filter(|&end| end <= BYTES);
    let used = USED.fetch_update(Relaxed, Relaxed, end).ok()?;
    Some((start + place(used)) as *mut u8)
}

#[inline]
pub(super) fn holds(block: *mut u8) -> bool {
    let start = START.load(Relaxed);
    start != 0 && (block as usize).wrapping_sub(start) < BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_fits_goes_there_and_it_can_grow_out() {
        reserve();
        let (mut small, large) = within(|| (vec![7u8; 100], vec![0u8; BYTES + 1]));
        let is_there = |bytes: &[u8]| holds(bytes.as_ptr().cast_mut());
        assert!(is_there(&small) && !is_there(&large) && !is_there(&small.clone()));
        small.resize(5000, 8);
        assert!(!is_there(&small) && small[..100] == [7; 100]);
    }
}
