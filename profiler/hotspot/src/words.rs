//! Large tables of atomic words.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Zeroed memory is not resident until it is written.
pub(crate) fn zeroed(words: usize) -> Box<[AtomicU64]> {
    // SAFETY: an atomic integer of zero bits is valid.
    unsafe { Box::new_zeroed_slice(words).assume_init() }
}

/// Takes the page faults now, which would otherwise fall to the first walks.
pub(crate) fn make_resident(words: &[AtomicU64]) {
    const PAGE_WORDS: usize = 512;
    for word in words.iter().step_by(PAGE_WORDS) {
        let _ = word.compare_exchange(0, 0, Relaxed, Relaxed);
    }
}
