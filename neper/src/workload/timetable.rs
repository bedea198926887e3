//! When the requests of an open loop are due: evenly spaced, whatever became of earlier ones.

use crate::os::clock::SECOND;

/// A backlog is summed up in this many steps at most, so that any rate ends promptly.
const STEPS: u64 = 10_000;

/// One thread's share. Of the process's requests, thread t of T has t, t + T, t + 2T and so on.
pub struct Timetable {
    rate: u64,
    thread: u64,
    threads: u64,
    origin: u64,
    taken: u64,
}

impl Timetable {
    pub fn new(rate: u64, thread: usize, threads: usize) -> Timetable {
        Timetable { rate, thread: thread as u64, threads: threads as u64, origin: 0, taken: 0 }
    }

    /// The first call sets the time of the process's first request.
    #[inline]
    pub fn start(&mut self, now: u64) {
        if self.origin == 0 {
            self.origin = now;
        }
    }

    /// Drops the requests that were due before this time.
    #[inline]
    pub fn skip_to(&mut self, time: u64) {
        if self.next() < time {
            self.taken = self.due_before(time);
        }
    }

    fn due_before(&self, time: u64) -> u64 {
        let elapsed = u128::from(time.saturating_sub(self.origin));
        let in_process = (elapsed * u128::from(self.rate)).div_ceil(SECOND.into()) as u64;
        in_process.saturating_sub(self.thread).div_ceil(self.threads)
    }

    /// From its number and not from the one before, so that rounding never adds up.
    #[inline]
    fn due(&self, index: u64) -> u64 {
        let number = index * self.threads + self.thread;
        self.origin + number / self.rate * SECOND + number % self.rate * SECOND / self.rate
    }

    /// When the oldest request that no flow has taken is due.
    #[inline]
    pub fn next(&self) -> u64 {
        self.due(self.taken)
    }

    #[inline]
    pub fn take(&mut self) {
        self.taken += 1;
    }

    /// The oldest requests that are due and not taken, up to `most`: waits, and how many have each.
    pub fn backlog(&self, now: u64, most: u64) -> impl Iterator<Item = (u64, u64)> {
        let waiting = self.due_before(now).saturating_sub(self.taken).min(most);
        let step = waiting.div_ceil(STEPS).max(1);
        (0..waiting).step_by(step as usize).map(move |first| {
            let count = step.min(waiting - first);
            (now - self.due(self.taken + first + count / 2), count)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_share_the_rate_exactly() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..100 {
            let (rate, threads) = (random.u64(1..3000), random.usize(1..9));
            let (now, mut times) = (1 + 2 * SECOND, Vec::new());
            for thread in 0..threads {
                let mut timetable = Timetable::new(rate, thread, threads);
                timetable.start(1);
                for (wait, count) in timetable.backlog(now, u64::MAX).collect::<Vec<_>>() {
                    assert_eq!((now - wait, count), (timetable.next(), 1));
                    times.push(timetable.next());
                    timetable.take();
                }
                assert!(timetable.next() >= now);
            }
            times.sort_unstable();
            assert_eq!(times.len() as u64, 2 * rate);
            assert!(times.windows(2).all(|pair| (pair[1] - pair[0]).abs_diff(SECOND / rate) <= 1));
        }
    }

    #[test]
    fn a_vast_backlog_is_counted_in_few_steps() {
        let mut timetable = Timetable::new(100_000_000, 0, 1);
        timetable.start(SECOND);
        let steps: Vec<_> = timetable.backlog(3601 * SECOND, u64::MAX).collect();
        assert!(steps.len() as u64 <= STEPS);
        assert_eq!(steps.iter().map(|(_, count)| count).sum::<u64>(), 360_000_000_000);
        assert_eq!(timetable.backlog(3601 * SECOND, 7).count(), 7);
        timetable.skip_to(3600 * SECOND + 1);
        assert_eq!(timetable.next(), 3600 * SECOND + 10);
    }
}
