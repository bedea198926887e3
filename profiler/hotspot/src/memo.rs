//! A bounded, lock-free cache of what walks have worked out, used from signal handlers.
//!
//! A handler runs with cold caches, so a walk costs about as much as the number of cache lines
//! and pages that it touches one after the other. An entry spares it a chain of such reads.
//!
//! The JVM reuses the addresses of code and of methods. So an entry names its witnesses: words of
//! the JVM's memory, one of which changes if the answer does. They are all read at once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};

use tierone_unwind::Memory;

use crate::method_table::mix;
use crate::words::{make_resident, zeroed};
use crate::{Frame, seqlock};

const SLOTS: usize = 1 << 13;
const LINE_WORDS: usize = 8;
/// Three cache lines hold the frames of the deepest inlining that the JVM allows by default.
const ENTRY_WORDS: usize = 3 * LINE_WORDS;

/// An entry starts with its state, its key, a hash of its witnesses' values, and its answer. Then
/// come the witnesses' addresses, and frames. The state guards the rest, and its label holds the
/// number of witnesses, and above that the number of frames.
type Entry = [AtomicU64; ENTRY_WORDS];
const HEAD_WORDS: usize = 4;

/// Threads share this many sets of recent entries.
const RECENT_SETS: usize = 64;

/// The slots of the entries that a thread's last walk used, up to a 0.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Recent([AtomicU16; 32]);

impl Recent {
    /// Makes `key` the last of `index + 1`.
    #[inline(always)]
    pub fn note(&self, index: usize, key: u64) {
        if let Some([cell, next, ..]) = self.0.get(index..) {
            cell.store(slot_of(key) as u16, Relaxed);
            next.store(0, Relaxed);
        }
    }
}

pub(crate) struct Memo {
    words: Box<[AtomicU64]>,
    /// The first of `words` that starts a cache line.
    first: usize,
    recent: Box<[Recent; RECENT_SETS]>,
}

#[inline(always)]
fn slot_of(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

impl Memo {
    pub fn new() -> Memo {
        let words = zeroed(SLOTS * ENTRY_WORDS + LINE_WORDS);
        Memo {
            first: (words.as_ptr() as usize / 8).wrapping_neg() % LINE_WORDS,
            words,
            recent: Box::new(std::array::from_fn(|_| Recent::default())),
        }
    }

    pub fn make_resident(&self) {
        make_resident(&self.words);
    }

    #[inline(always)]
    pub fn recent(&self, thread: u64) -> &Recent {
        &self.recent[slot_of(thread) % RECENT_SETS]
    }

    /// Brings the entry of `key`, the `recent` ones and their witnesses into the CPU's caches. A
    /// walk learns of each only from the one before, but here no read waits for another.
    #[inline(always)]
    pub fn anticipate(&self, memory: &impl Memory, key: u64, recent: &Recent) {
        let touch = |entry: &Entry| entry[0].load(Relaxed) ^ entry[LINE_WORDS].load(Relaxed);
        let slots = || recent.0.iter().map(|cell| cell.load(Relaxed)).take_while(|&slot| slot != 0);
        let entries = || slots().filter_map(|slot| self.entry(slot.into()));
        let mut sum = self.entry(slot_of(key)).map_or(0, touch);
        for entry in entries() {
            sum ^= touch(entry);
        }
        for [state, _, _, _, rest @ ..] in entries() {
            for address in rest.iter().take(usize::from(state.load(Relaxed) as u8)) {
                sum ^= memory.u64(address.load(Relaxed)).unwrap_or(0);
            }
        }
        std::hint::black_box(sum);
    }

    /// The answer for `key`, and how many frames it has put at the start of `frames`.
    #[inline(always)]
    pub fn recall(
        &self,
        memory: &impl Memory,
        key: u64,
        frames: &mut [Frame],
    ) -> Option<(u64, usize)> {
        let [state, held, hash, answer, rest @ ..] = self.entry(slot_of(key))?;
        seqlock::read(state, |label| {
            if held.load(Relaxed) != key {
                return None;
            }
            let [witnesses, count] = label.to_le_bytes().map(usize::from);
            let (witnesses, rest) = rest.split_at_checked(witnesses)?;
            for (frame, word) in frames.get_mut(..count)?.iter_mut().zip(rest) {
                *frame = Frame::from_bits(word.load(Relaxed));
            }
            let found = testimony(memory, witnesses.iter().map(|address| address.load(Relaxed)))?;
            (found == hash.load(Relaxed)).then(|| (answer.load(Relaxed), count))
        })
    }

    /// Takes the place of whatever shares the slot of `key`, unless the entry would be too long or
    /// another thread is writing it.
    #[inline(never)]
    pub fn remember(
        &self,
        memory: &impl Memory,
        key: u64,
        witnesses: &[u64],
        answer: u64,
        frames: &[Frame],
    ) -> Option<()> {
        if HEAD_WORDS + witnesses.len() + frames.len() > ENTRY_WORDS {
            return None;
        }
        let addresses = || witnesses.iter().map(|address| address & !7);
        let head = [key, testimony(memory, addresses())?, answer];
        let [state, rest @ ..] = self.entry(slot_of(key))?;
        let values =
            head.into_iter().chain(addresses()).chain(frames.iter().map(|it| it.to_bits()));
        seqlock::write(state, (frames.len() << 8 | witnesses.len()) as u16, || {
            rest.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
        })
    }

    #[inline(always)]
    fn entry(&self, slot: usize) -> Option<&Entry> {
        self.words.get(self.first + slot * ENTRY_WORDS..)?.first_chunk()
    }
}

/// It is never 0 for no witnesses, so an entry that was never written does not hold.
#[inline(always)]
fn testimony(memory: &impl Memory, addresses: impl Iterator<Item = u64>) -> Option<u64> {
    let mut hash = 1;
    for address in addresses {
        hash = mix(hash, memory.u64(address)?);
    }
    Some(hash)
}

#[cfg(test)]
mod tests {
    use tierone_unwind::Region;

    use super::*;

    fn recall(memo: &Memo, bytes: &[u8], key: u64) -> Option<(u64, Vec<Frame>)> {
        let mut frames = [Frame::default(); ENTRY_WORDS];
        let (answer, count) = memo.recall(&Region { start: 0, bytes }, key, &mut frames)?;
        Some((answer, frames[..count].to_vec()))
    }

    #[test]
    fn an_entry_holds_until_a_witness_changes() {
        let (memo, mut bytes, frames) = (Memo::new(), [7; 32], [Frame::from_bits(9); 2]);
        memo.remember(&Region { start: 0, bytes: &bytes }, 5, &[0, 20], 6, &frames).unwrap();
        bytes[8] = 0;
        assert_eq!(recall(&memo, &bytes, 5), Some((6, frames.to_vec())));
        assert_eq!(recall(&memo, &bytes, 4), None);
        assert_eq!(recall(&memo, &bytes[..16], 5), None, "a witness is gone");
        bytes[23] = 0;
        assert_eq!(recall(&memo, &bytes, 5), None);
    }

    #[test]
    fn frames_are_kept_whole_or_not_at_all() {
        let (memo, memory) = (Memo::new(), Region { start: 0, bytes: &[0; 8] });
        let frames = [Frame::from_bits(9); ENTRY_WORDS - HEAD_WORDS];
        assert_eq!(memo.remember(&memory, 5, &[0], 6, &frames), None);
        memo.remember(&memory, 5, &[0], 6, &frames[1..]).unwrap();
        assert_eq!(recall(&memo, memory.bytes, 5).unwrap().1, frames[1..]);
        assert_eq!(memo.recall(&memory, 5, &mut [Frame::default(); 3]), None);
    }

    #[test]
    fn racing_threads_never_see_a_mixture() {
        let (memo, memory) = (Memo::new(), Region { start: 0, bytes: &[0; 8] });
        let frames = |answer: u64| vec![Frame::from_bits(answer); answer as usize % 16];
        let race = |first: u64| {
            let mut recalled = 0;
            for answer in first..first + 50_000 {
                memo.remember(&memory, 5, &[0], answer, &frames(answer));
                if let Some((answer, held)) = recall(&memo, memory.bytes, 5) {
                    assert_eq!(held, frames(answer));
                    recalled += 1;
                }
            }
            recalled
        };
        let recalled = std::thread::scope(|scope| {
            let other = scope.spawn(|| race(1 << 20));
            race(0) + other.join().unwrap()
        });
        assert!(recalled > 0);
    }
}
