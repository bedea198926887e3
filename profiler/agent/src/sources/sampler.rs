//! Picks about one event per interval of bytes or nanoseconds.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// 2^64 divided by the golden ratio.
pub(super) const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// It draws lots, because a counter would keep hitting the same step of a program's loop.
pub(super) struct Sampler {
    interval: AtomicU64,
}

impl Sampler {
    pub const fn new() -> Self {
        Self { interval: AtomicU64::new(0) }
    }

    pub fn set_interval(&self, interval: u64) {
        self.interval.store(interval, Relaxed);
    }

    /// The amount that this event stands for, if it is picked. The sum is right on average.
    #[inline]
    pub fn pick(&self, amount: u64) -> Option<u64> {
        let interval = self.interval.load(Relaxed);
        if amount >= interval {
            return Some(amount);
        }
        let lot = (u128::from(random()) * u128::from(interval)) >> 64;
        (lot < amount.into()).then_some(interval)
    }
}

/// SplitMix64. Thread-local state could call `malloc`, so the stack's address picks the state.
pub(super) fn random() -> u64 {
    #[repr(align(64))]
    struct State(AtomicU64);
    static STATES: [State; 64] = [const { State(AtomicU64::new(0)) }; 64];

    let local = 0u8;
    let stripe = ((&raw const local as u64) >> 18).wrapping_mul(SPREAD) >> 58;
    let state = STATES[stripe as usize].0.fetch_add(SPREAD, Relaxed);
    let mut bits = state.wrapping_add(stripe << 32);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_in_step_with_the_interval_is_sampled_fairly() {
        let sampler = Sampler::new();
        sampler.set_interval(16384);
        let amounts = [3072, 1024];
        let mut totals = [0; 2];
        for step in (0..400_000).map(|step| step % 2) {
            totals[step] += sampler.pick(amounts[step]).unwrap_or(0);
        }
        for (total, amount) in totals.into_iter().zip(amounts) {
            assert!((188_000..212_000).contains(&(total / amount)), "{totals:?}");
        }
        assert_eq!(sampler.pick(20_000), Some(20_000));
        assert_eq!(sampler.pick(0), None);
    }
}
