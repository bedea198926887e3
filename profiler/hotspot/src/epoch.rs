//! Times in which the JVM frees nothing that a walk has met.
//!
//! A method that was on a stack is freed only during or after a later safepoint: the JVM has to
//! look at the stacks first. From JDK 20 on that holds for compiled code too. Earlier releases have
//! a sweeper, which needs no safepoint.

use std::num::NonZeroU64;

use tierone_unwind::Memory;

use crate::{Counters, Vm};

const FIRST_WITHOUT_SWEEPER: u32 = 20;

/// The time since the last safepoint. `None` where it proves nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Epoch {
    pub of_methods: Option<NonZeroU64>,
    pub of_code: Option<NonZeroU64>,
}

impl Vm {
    /// Lets walks check each method once between two safepoints, and not each time that they meet it.
    /// `counters` is asked only the first time.
    pub fn count_safepoints(&self, counters: impl FnOnce() -> Option<Counters>) {
        self.safepoints.get_or_init(|| {
            let counters = counters()?;
            // Threads still run when the first grows. The second grows once they all stand still.
            let names = ["sun.rt.safepoints", "sun.rt.safepointSyncTime"];
            let [count, time] = names.map(|name| counters.address_of(name));
            Some([count?, time?])
        });
    }

    #[inline]
    pub(crate) fn epoch(&self, memory: &impl Memory) -> Epoch {
        let sum =
            |[count, time]: [u64; 2]| Some(memory.u64(count)?.wrapping_add(memory.u64(time)?));
        let count = self.safepoints.get().copied().flatten().and_then(sum);
        let of_methods = count.and_then(|count| NonZeroU64::new(count.wrapping_add(1)));
        Epoch { of_methods, of_code: of_methods.filter(|_| !self.has_sweeper()) }
    }

    pub(crate) fn has_sweeper(&self) -> bool {
        self.layout.java_version < FIRST_WITHOUT_SWEEPER
    }
}
