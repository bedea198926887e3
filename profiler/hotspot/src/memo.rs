//! A bounded, lock-free cache of what walks have worked out, used from signal handlers.
//!
//! A handler runs with cold caches, so a walk costs about as much as the number of cache lines
//! and pages that it touches one after the other. An entry spares it a chain of such reads.
//!
//! The JVM reuses the addresses of code and of methods. So an entry names its witnesses: words of
//! the JVM's memory, one of which changes if the answer does. Each is likely to lie on a cold
//! page, so a caller that knows of a time in which none can change has them read only once in it.

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tierone_unwind::Memory;

use crate::method_table::mix;
use crate::words::{make_resident, zeroed};
use crate::{Frame, seqlock};

const LINE_WORDS: usize = 8;
const ENTRY_WORDS: usize = 2 * LINE_WORDS;

/// An entry starts with its state, its key, a hash of its witnesses' values, its answer, and a
/// stamp that says in which epoch this state last held. Then come frames, and at the end the
/// witnesses' addresses. The state guards the rest, and its label holds the number of witnesses,
/// and above that the number of frames from this entry on.
type Entry = [AtomicU64; ENTRY_WORDS];
const HEAD_WORDS: usize = 5;

/// Frames that do not fit go on in the entry whose key is higher by this. No address reaches it.
const NEXT_PART: u64 = 1 << 57;
const MOST_PARTS: usize = 4;

pub(crate) struct Memo {
    words: Box<[AtomicU64]>,
    /// The first of `words` that is aligned to an entry's size.
    first: usize,
    slot_bits: u32,
}

impl Memo {
    pub fn new(slot_bits: u32) -> Memo {
        let words = zeroed((ENTRY_WORDS << slot_bits) + ENTRY_WORDS);
        Memo { first: (words.as_ptr() as usize / 8).wrapping_neg() % ENTRY_WORDS, words, slot_bits }
    }

    pub fn make_resident(&self) {
        make_resident(&self.words);
    }

    /// The answer for `key`, and how many frames it has put at the start of `frames`.
    #[inline(always)]
    pub fn recall(
        &self,
        memory: &impl Memory,
        key: u64,
        frames: &mut [Frame],
    ) -> Option<(u64, usize)> {
        self.recall_in(None, memory, key, frames)
    }

    /// Likewise. Witnesses that were asked in this `epoch` are not asked again.
    #[inline(always)]
    pub fn recall_in(
        &self,
        epoch: Option<NonZeroU64>,
        memory: &impl Memory,
        mut key: u64,
        frames: &mut [Frame],
    ) -> Option<(u64, usize)> {
        let mut done = 0;
        for _ in 0..MOST_PARTS {
            let [state, held, hash, answer, stamp, rest @ ..] = self.entry(key)?;
            let room = frames.get_mut(done..)?;
            let (answer, count, fitting) = seqlock::read(state, |label| {
                if held.load(Relaxed) != key {
                    return None;
                }
                let [witnesses, count] = label.to_le_bytes().map(usize::from);
                let (rest, witnesses) =
                    rest.split_at_checked(rest.len().checked_sub(witnesses)?)?;
                for (frame, word) in room.get_mut(..count)?.iter_mut().zip(rest) {
                    *frame = Frame::from_bits(word.load(Relaxed));
                }
                // With the hash in it, a late stamp does not vouch for the slot's next entry.
                let hash = hash.load(Relaxed);
                let current = epoch.map(|epoch| hash ^ key ^ epoch.get());
                if current != Some(stamp.load(Relaxed)) {
                    let addresses = witnesses.iter().map(|it| it.load(Relaxed));
                    testimony(memory, addresses).filter(|&found| found == hash)?;
                    current.inspect(|&current| stamp.store(current, Relaxed));
                }
                Some((answer.load(Relaxed), count, rest.len()))
            })?;
            if count <= fitting {
                return Some((answer, done + count));
            }
            (key, done) = (key.wrapping_add(NEXT_PART), done + fitting);
        }
        None
    }

    /// Takes the place of whatever shares the slot of `key`, unless there are too many frames or
    /// another thread is writing it.
    #[inline(never)]
    pub fn remember(
        &self,
        memory: &impl Memory,
        mut key: u64,
        witnesses: &[u64],
        answer: u64,
        mut frames: &[Frame],
    ) -> Option<()> {
        let fitting = (ENTRY_WORDS - HEAD_WORDS).checked_sub(witnesses.len())?;
        if frames.len() > MOST_PARTS * fitting {
            return None;
        }
        let addresses = || witnesses.iter().map(|address| address & !7);
        let found = testimony(memory, addresses())?;
        loop {
            let [state, held, hash, answered, _, rest @ ..] = self.entry(key)?;
            let (rest, last) = rest.split_at_checked(fitting)?;
            seqlock::write(state, (frames.len() << 8 | witnesses.len()) as u16, || {
                held.store(key, Relaxed);
                hash.store(found, Relaxed);
                answered.store(answer, Relaxed);
                last.iter().zip(addresses()).for_each(|(word, it)| word.store(it, Relaxed));
                rest.iter().zip(frames).for_each(|(word, it)| word.store(it.to_bits(), Relaxed));
            })?;
            match frames.get(fitting..) {
                Some(later @ [_, ..]) => (key, frames) = (key.wrapping_add(NEXT_PART), later),
                _ => return Some(()),
            }
        }
    }

    #[inline(always)]
    fn start_of(&self, key: u64) -> usize {
        let slot = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.slot_bits);
        self.first + slot as usize * ENTRY_WORDS
    }

    #[inline(always)]
    fn entry(&self, key: u64) -> Option<&Entry> {
        self.words.get(self.start_of(key)..)?.first_chunk()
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
        let mut frames = [Frame::default(); MOST_PARTS * ENTRY_WORDS];
        let (answer, count) = memo.recall(&Region { start: 0, bytes }, key, &mut frames)?;
        Some((answer, frames[..count].to_vec()))
    }

    #[test]
    fn an_entry_holds_until_a_witness_changes() {
        let (memo, mut bytes, frames) = (Memo::new(10), [7; 32], [Frame::from_bits(9); 2]);
        memo.remember(&Region { start: 0, bytes: &bytes }, 5, &[0, 20], 6, &frames).unwrap();
        bytes[8] = 0;
        assert_eq!(recall(&memo, &bytes, 5), Some((6, frames.to_vec())));
        assert_eq!(recall(&memo, &bytes, 4), None);
        assert_eq!(recall(&memo, &bytes[..16], 5), None, "a witness is gone");
        bytes[23] = 0;
        assert_eq!(recall(&memo, &bytes, 5), None);
    }

    #[test]
    fn witnesses_are_asked_once_in_an_epoch() {
        let (memo, before, after) = (Memo::new(10), [7; 8], [8; 8]);
        let holds = |epoch, bytes: &[u8]| {
            memo.recall_in(NonZeroU64::new(epoch), &Region { start: 0, bytes }, 5, &mut [])
                .is_some()
        };
        memo.remember(&Region { start: 0, bytes: &before }, 5, &[0], 6, &[]).unwrap();
        assert!(!holds(1, &after), "it has not held in this epoch");
        assert!(holds(1, &before) && holds(1, &after));
        assert!(!holds(0, &after) && !holds(2, &after));
    }

    #[test]
    fn frames_are_kept_whole_or_not_at_all() {
        let (memo, memory) = (Memo::new(10), Region { start: 0, bytes: &[0; 8] });
        let frames: Vec<_> = (0..41).map(Frame::from_bits).collect();
        assert_eq!(memo.remember(&memory, 5, &[0], 6, &frames), None);
        for count in 0..frames.len() {
            memo.remember(&memory, 5, &[0], 6, &frames[..count]).unwrap();
            assert_eq!(recall(&memo, memory.bytes, 5).unwrap().1, frames[..count]);
        }
        assert_eq!(memo.recall(&memory, 5, &mut [Frame::default(); 39]), None);
        memo.entry(5 + 2 * NEXT_PART).unwrap()[1].store(9, Relaxed);
        assert_eq!(recall(&memo, memory.bytes, 5), None, "another key has taken a part's slot");
    }

    #[test]
    fn racing_threads_never_see_a_mixture() {
        let (memo, memory) = (Memo::new(10), Region { start: 0, bytes: &[0; 8] });
        let frames = |answer: u64| vec![Frame::from_bits(answer); answer as usize % 11];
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
