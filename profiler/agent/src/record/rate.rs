//! `ratelimit`: which events reach a recording.
//!
//! Each event that passes moves its category's schedule on by one period, and an event passes while
//! the schedule is at most a second ahead. So a flood is thinned evenly, and not cut off at the
//! start of each second.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tierone_profile::jfr::Kind as Event;
use tierone_profile::options::{Category, RateLimits};

const SECOND: u64 = 1_000_000_000;

struct Schedule {
    period: u64,
    next: AtomicU64,
}

pub(super) struct Rates(Vec<Option<Schedule>>);

impl Rates {
    pub fn new(limits: &RateLimits, now: u64) -> Self {
        let schedule = |limit: u32| Schedule {
            period: SECOND.checked_div(limit.into()).unwrap_or(u64::MAX),
            next: AtomicU64::new(now),
        };
        Self(limits.iter().map(|limit| limit.map(schedule)).collect())
    }

    pub fn admits(&self, event: Event, now: impl FnOnce() -> u64) -> bool {
        category(event).is_none_or(|category| self.admits_one(category, now))
    }

    pub fn admits_one(&self, category: Category, now: impl FnOnce() -> u64) -> bool {
        let Some(Some(schedule)) = self.0.get(category as usize) else {
            return true;
        };
        let now = now();
        let advance = |next: u64| {
            // What a quiet second left unused can be spent in the next.
            let next = next.max(now.saturating_sub(SECOND)).saturating_add(schedule.period);
            (next <= now.saturating_add(SECOND)).then_some(next)
        };
        schedule.next.fetch_update(Relaxed, Relaxed, advance).is_ok()
    }
}

fn category(event: Event) -> Option<Category> {
    Some(match event {
        Event::Execution => Category::Cpu,
        Event::Wall { .. } | Event::Tick { .. } => Category::Wall,
        Event::Alloc { .. } => Category::Alloc,
        Event::Monitor { .. } | Event::Park { .. } => Category::Lock,
        Event::Malloc { .. } | Event::Free { .. } => Category::NativeMemory,
        Event::NativeLock { .. } => Category::NativeLock,
        Event::MethodTrace { .. } => Category::Trace,
        // Live objects all come at once, when the profile is written.
        Event::Live { .. } | Event::Window { .. } => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_thinned_to_the_rate_and_a_pause_allows_a_burst() {
        let mut limits = RateLimits::default();
        (limits[Category::Cpu as usize], limits[Category::Trace as usize]) = (Some(100), Some(0));
        let rates = Rates::new(&limits, 10 * SECOND);
        let passed = |event, second: u64, step| {
            (0..10_000)
                .filter(|index| rates.admits(event, || second * SECOND + index * step))
                .count()
        };
        let flood = |second| passed(Event::Execution, second, SECOND / 10_000);
        assert_eq!([flood(10), flood(11), flood(12)], [199, 100, 100]);
        assert_eq!(passed(Event::Execution, 60, 0), 200);
        assert_eq!(passed(Event::MethodTrace { duration: 1 }, 60, 0), 0);
        assert_eq!(passed(Event::Free { address: 1 }, 60, 0), 10_000);
    }
}
