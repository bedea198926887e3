//! The sampled blocks that are not freed yet, so that other blocks' frees need no record.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use crate::sources::sampler::SPREAD;
use crate::sys::shared::{AtomicBool, AtomicU64, Zeroed};

/// A bucket is one cache line.
const BUCKET: usize = 8;

/// A lock-free set of addresses that, once overfull, claims to hold every address.
pub(super) struct Blocks {
    slots: Zeroed<AtomicU64>,
    overflowed: AtomicBool,
}

impl Blocks {
    /// `buckets` is a power of two.
    pub fn new(buckets: usize) -> io::Result<Self> {
        Ok(Self {
            // SAFETY: they are integers.
            slots: unsafe { Zeroed::new(buckets * BUCKET) }?,
            overflowed: AtomicBool::new(false),
        })
    }

    /// Puts `new` in the place of `old` in the bucket of `address`.
    fn exchange(&self, address: u64, old: u64, new: u64) -> bool {
        let buckets = self.slots.as_chunks::<BUCKET>().0;
        let index = (address.wrapping_mul(SPREAD) >> 32) as usize & buckets.len().wrapping_sub(1);
        buckets.get(index).into_iter().flatten().any(|slot: &AtomicU64| {
            slot.load(Relaxed) == old && slot.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
        })
    }

    pub fn clear(&self) {
        // Writing to an empty page would make it take memory.
        let used = self.slots.iter().filter(|it| it.load(Relaxed) != 0);
        used.for_each(|slot| slot.store(0, Relaxed));
        self.overflowed.store(false, Relaxed);
    }

    pub fn insert(&self, address: u64) {
        if !self.overflowed.load(Relaxed) && !self.exchange(address, 0, address) {
            self.overflowed.store(true, Relaxed);
        }
    }

    /// Whether the address may have been inserted.
    pub fn remove(&self, address: u64) -> bool {
        self.overflowed.load(Relaxed) || self.exchange(address, address, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_forgets_a_block() {
        let blocks = Blocks::new(64).unwrap();
        let addresses = |count| (1..=count).map(|index: u64| index * 48);
        addresses(50).for_each(|address| blocks.insert(address));
        assert!(!blocks.remove(8));
        assert!(addresses(50).all(|address| blocks.remove(address)));
        assert!(!blocks.remove(48));
        addresses(1000).for_each(|address| blocks.insert(address));
        assert!(addresses(1000).all(|address| blocks.remove(address)));
        blocks.clear();
        assert!(!blocks.remove(48));
    }
}
