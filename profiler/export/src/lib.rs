//! Continuous profiling: cuts time into periods, and sends each with OTLP/HTTP.
//!
//! A thread of its own does all that can block, and what waits for it has a fixed size. This crate
//! knows nothing of how samples are taken. Times are nanoseconds of the caller's monotonic clock.

mod answer;
mod http;
mod outbox;

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

pub use outbox::{Outbox, Tally};
use tierone_profile::options::{Endpoint, Options};
use tierone_profile::otlp::Period;
use tierone_profile::{Methods, Output};

/// Periods follow each other exactly, until the time of day has been moved by this much.
const MAX_DRIFT_NANOS: u64 = 500_000_000;

/// When a period began since the epoch, and its times on the caller's clock.
pub type Bounds = (u64, Range<u64>);

pub struct Exporter {
    pub outbox: Outbox,
    output: Output,
    host: String,
    length: u64,
    /// When this period began, and that moment since the epoch.
    began: (u64, u64),
    due: u64,
}

impl Exporter {
    /// `warn` is told of failures and losses, on any thread.
    pub fn start(
        endpoint: &Endpoint,
        options: &Options,
        now: u64,
        warn: fn(&str),
    ) -> io::Result<Self> {
        let length = options.export.period().as_nanos() as u64;
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Ok(Self {
            outbox: Outbox::open(endpoint.clone(), warn)?,
            output: options.output.clone(),
            host: host.trim().into(),
            length,
            began: (now, since_epoch()),
            due: now + length,
        })
    }

    pub fn is_due(&self, now: u64) -> bool {
        now >= self.due
    }

    pub fn due_in(&self, now: u64) -> Duration {
        Duration::from_nanos(self.due.saturating_sub(now))
    }

    pub fn age(&self, now: u64) -> Duration {
        Duration::from_nanos(now.saturating_sub(self.began.0))
    }

    /// Ends the period at `now`, where the next one begins.
    pub fn end_period(&mut self, now: u64) -> Bounds {
        let (began, start) = self.began;
        let (end, time_of_day) = (start + now.saturating_sub(began), since_epoch());
        let has_drifted = end.abs_diff(time_of_day) > MAX_DRIFT_NANOS;
        self.began = (now, if has_drifted { time_of_day } else { end });
        if self.is_due(now) {
            self.due += ((now - self.due) / self.length + 1) * self.length;
        }
        (start, began..now)
    }

    /// `missed` more samples were taken, but found no room.
    pub fn send(&self, period: &Period, methods: &Methods, bounds: Bounds, missed: u64) {
        self.outbox.count_missed(missed);
        if period.has_resources() {
            let lost = self.outbox.tally().lost;
            let body = period.encode((methods, &self.output), bounds, &self.host, lost);
            self.outbox.send(body, period.samples());
        }
    }
}

fn since_epoch() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO).as_nanos() as u64
}
