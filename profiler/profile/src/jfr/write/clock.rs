//! Turns the caller's nanoseconds into a recording's ticks.
//!
//! JDK 25 reads every chunk of a file by the first chunk's clock. So ticks are the monotonic clock
//! itself, which all recordings on a machine share, or else the clock of the JDK's recorder.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::jfr::header::Header;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// One moment on three clocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    monotonic: u64,
    since_epoch: u64,
    ticks: u64,
    pub ticks_per_second: u64,
}

impl Clock {
    pub fn new(now: u64) -> Self {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
        Self {
            monotonic: now,
            since_epoch: since_epoch.unwrap_or_default().as_nanos() as u64,
            ticks: now,
            ticks_per_second: NANOS_PER_SECOND,
        }
    }

    pub fn adopt(&mut self, chunk: &Header) {
        self.ticks_per_second = chunk.ticks_per_second;
        let since_chunk = self.scale(i128::from(self.since_epoch) - i128::from(chunk.start_nanos));
        self.ticks = chunk.start_ticks.wrapping_add(since_chunk);
    }

    /// The JDK's recorder counts either nanoseconds, or the CPU's own ticks.
    pub fn name(&self) -> &'static str {
        if self.ticks_per_second == NANOS_PER_SECOND { "monotonic" } else { "tsc" }
    }

    fn scale(&self, nanos: i128) -> u64 {
        (nanos.wrapping_mul(self.ticks_per_second.into()) / i128::from(NANOS_PER_SECOND)) as u64
    }

    pub fn span(&self, nanos: u64) -> u64 {
        self.scale(nanos.into())
    }

    pub fn ticks(&self, time: u64) -> u64 {
        let since = self.scale(i128::from(time) - i128::from(self.monotonic));
        self.ticks.wrapping_add(since)
    }

    pub fn since_epoch(&self, time: u64) -> u64 {
        (self.since_epoch).wrapping_add(time.wrapping_sub(self.monotonic))
    }
}
