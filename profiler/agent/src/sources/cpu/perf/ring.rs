//! Reads kernel stacks from a perf event's ring buffer, in the signal handler.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use perf_event_open_sys::bindings::{
    PERF_CONTEXT_MAX, PERF_RECORD_LOST, PERF_RECORD_SAMPLE, perf_event_mmap_page,
};

/// Words of the buffer's first page.
const HEAD: usize = offset_of!(perf_event_mmap_page, data_head) / 8;
const TAIL: usize = offset_of!(perf_event_mmap_page, data_tail) / 8;

/// A page of control words, then a page of records.
#[derive(Clone, Copy)]
pub(super) struct Ring<'a>(pub &'a [AtomicU64]);

/// Some overflows of the event that share a kernel stack.
pub(super) struct Overflows<'a> {
    pub count: u64,
    /// Whether the ring had no room for them.
    pub is_lost: bool,
    ring: Ring<'a>,
    chain: std::ops::Range<u64>,
}

impl Overflows<'_> {
    /// Leaf first.
    pub fn kernel_frames(&self) -> impl Iterator<Item = u64> {
        let chain = self.chain.clone().map(|position| self.ring.word(position));
        // Larger entries say whose frames follow.
        chain.filter(|pc| *pc < PERF_CONTEXT_MAX)
    }
}

impl<'a> Ring<'a> {
    /// A long system call can overflow many times before its thread takes the signal.
    pub fn drain(self, mut visit: impl FnMut(Overflows<'a>)) -> Option<()> {
        let (head, tail) = (self.0.get(HEAD)?.load(Acquire), self.0.get(TAIL)?);
        let mut position = tail.load(Relaxed) / 8;
        while position < head / 8 {
            let header = self.word(position);
            let end = position + (header >> 48).div_ceil(8).max(1);
            let found = match header as u32 {
                PERF_RECORD_SAMPLE => Some((1, position + 2..end)),
                PERF_RECORD_LOST => Some((self.word(position + 2), end..end)),
                _ => None,
            };
            if let Some((count, chain)) = found {
                let is_lost = header as u32 == PERF_RECORD_LOST;
                visit(Overflows { count, is_lost, ring: self, chain });
            }
            position = end;
        }
        tail.store(head, Release);
        Some(())
    }

    fn word(self, position: u64) -> u64 {
        let page = self.0.len() / 2;
        let word = self.0.get(page + (position as usize & page.wrapping_sub(1)));
        word.map_or(0, |word| word.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_records_that_wrap_around() {
        let words: Vec<_> = (0..1024).map(|_| AtomicU64::new(0)).collect();
        let kernel_marker = -128i64 as u64;
        let records = [40 << 48 | 9, 3, kernel_marker, 0xa, 0xb, 24 << 48 | 2, 0, 7, 8 << 48 | 5];
        for (index, word) in records.into_iter().enumerate() {
            words[512 + (509 + index) % 512].store(word, Relaxed);
        }
        words[TAIL].store(509 * 8, Relaxed);
        words[HEAD].store(518 * 8, Relaxed);
        let mut seen = Vec::new();
        Ring(&words).drain(|it| seen.push((it.count, it.kernel_frames().collect::<Vec<_>>())));
        assert_eq!(seen, [(1, vec![0xa, 0xb]), (7, vec![])]);
        assert_eq!(words[TAIL].load(Relaxed), 518 * 8);
    }
}
