//! A bounded queue of word strings, from many signal handlers to one thread.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::lock;
use crate::sys::shared::{AtomicU64, AtomicUsize};

/// A record is a word with its whole length, which is written last, and then its content. Free
/// words are 0.
pub(crate) struct Inbox {
    words: Box<[AtomicU64]>,
    pushed: AtomicUsize,
    popped: AtomicUsize,
    consumer: Mutex<()>,
}

impl Inbox {
    pub fn new(words: usize) -> Self {
        assert!(words.is_power_of_two());
        Self {
            words: std::iter::repeat_with(|| AtomicU64::new(0)).take(words).collect(),
            pushed: AtomicUsize::new(0),
            popped: AtomicUsize::new(0),
            consumer: Mutex::new(()),
        }
    }

    /// Adds a record of `head` and `tail`. Returns false when there is no room. Signal-safe.
    #[inline]
    pub fn push(&self, head: &[u64], tail: &[u64]) -> bool {
        let length = 1 + head.len() + tail.len();
        let claim = |start: usize| {
            let waiting = start.saturating_sub(self.popped.load(Acquire));
            (waiting + length <= self.words.len()).then_some(start + length)
        };
        let Ok(start) = self.pushed.fetch_update(Relaxed, Relaxed, claim) else { return false };
        let mut position = start;
        for part in [head, tail] {
            for value in part {
                position += 1;
                self.word(position).store(*value, Relaxed);
            }
        }
        self.word(start).store(length as u64, Release);
        true
    }

    #[inline]
    pub fn is_half_full(&self) -> bool {
        self.pushed.load(Relaxed).saturating_sub(self.popped.load(Relaxed)) > self.words.len() / 2
    }

    /// Hands over, in order, the records that were pushed before the call.
    pub fn drain(&self, mut consume: impl FnMut(&[u64])) {
        let (_alone, mut record) = (lock(&self.consumer), Vec::new());
        let (mut start, end) = (self.popped.load(Relaxed), self.pushed.load(Relaxed));
        while start < end {
            let length = self.word(start).load(Acquire) as usize;
            if length == 0 {
                return;
            }
            record.clear();
            record.extend((start..start + length).map(|position| {
                let word = self.word(position);
                let value = word.load(Relaxed);
                word.store(0, Relaxed);
                value
            }));
            start += length;
            self.popped.store(start, Release);
            consume(&record[1..]);
        }
    }

    #[inline(always)]
    fn word(&self, position: usize) -> &AtomicU64 {
        // SAFETY: the mask is below the length.
        unsafe { self.words.get_unchecked(position & (self.words.len() - 1)) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn records_of_any_length_come_out_whole_and_are_refused_only_without_room() {
        let (inbox, mut random) = (Inbox::new(32), fastrand::Rng::with_seed(1));
        let mut waiting = VecDeque::<Vec<u64>>::new();
        for _ in 0..2000 {
            let record: Vec<_> = (0..random.usize(..36)).map(|_| random.u64(..3)).collect();
            let (head, tail) = record.split_at(random.usize(..=record.len()));
            let used: usize = waiting.iter().map(|it| 1 + it.len()).sum();
            assert_eq!(inbox.push(head, tail), used + 1 + record.len() <= 32);
            waiting.extend(Some(record).filter(|it| used + 1 + it.len() <= 32));
            if random.bool() {
                inbox.drain(|record| assert_eq!(waiting.pop_front().unwrap(), record));
                assert!(waiting.is_empty());
            }
        }
    }
}
