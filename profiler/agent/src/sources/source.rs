//! What all sources share.

use crate::sys::log;

/// Sampling faster than this would leave a slow machine no time for anything else.
pub(super) const MIN_INTERVAL_NANOS: u64 = 100_000;

/// A running source of samples. It is stopped, then the recorder closes, then it is dropped.
pub(crate) trait Source: Send {
    fn stop(&mut self);

    /// Commits what the source has been holding back.
    fn before_dump(&mut self) {}

    /// Called about twenty times a second, after new libraries have been noted.
    fn tick(&mut self) {}

    /// Whether someone else has put a handler on the signal that it samples with.
    fn is_displaced(&self) -> bool {
        false
    }
}

pub(super) fn at_least(interval: u64, minimum: u64) -> u64 {
    if interval < minimum {
        log::warn(&format!("An interval of {interval} is too short: using {minimum}"));
    }
    interval.max(minimum)
}
