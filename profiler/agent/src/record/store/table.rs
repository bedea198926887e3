//! A hash set of word strings that signal handlers fill without waiting for each other.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::shared::{AtomicU32, AtomicU64, AtomicUsize, Zeroed};

/// An entry's position in its table. Never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub u32);

/// Entries are only ever added, and each bucket is a list that grows at its head.
pub(crate) struct Table {
    buckets: Zeroed<AtomicU32>,
    entries: Zeroed<AtomicU64>,
    used_words: AtomicUsize,
}

/// An entry is these words, then its key: the next entry; the key's length and hash; two values.
const HEADER_WORDS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub id: Id,
    header: &'a [AtomicU64; HEADER_WORDS],
    key: &'a [AtomicU64],
}

impl<'a> Entry<'a> {
    pub fn key(self) -> impl Iterator<Item = u64> + 'a {
        self.key.iter().map(|word| word.load(Relaxed))
    }

    /// Two words for the table's user, which begin as 0.
    pub fn values(self) -> [&'a AtomicU64; 2] {
        [&self.header[2], &self.header[3]]
    }

    fn next(self) -> Id {
        Id(self.header[0].load(Relaxed) as u32)
    }
}

impl Table {
    /// `buckets` is a power of two. Keys take at most `bytes` together.
    pub fn new(buckets: usize, bytes: usize) -> io::Result<Self> {
        let words = (bytes / 8).min(u32::MAX as usize);
        // SAFETY: both hold integers.
        let (buckets, entries) = unsafe { (Zeroed::new(buckets)?, Zeroed::new(words)?) };
        Ok(Self { buckets, entries, used_words: AtomicUsize::new(1) })
    }

    /// The entry of `key`, which is added if it is new. `None` when the table is full.
    pub fn intern(&self, key: &[u64]) -> Option<Entry<'_>> {
        let tag = tag(key);
        let bucket = self.bucket(tag)?;
        let mut head = bucket.load(Acquire);
        if let Some(found) = self.search(head, tag, key) {
            return Some(found);
        }
        let added = self.append(tag, key)?;
        loop {
            added.header[0].store(head.into(), Relaxed);
            match bucket.compare_exchange(head, added.id.0, Release, Acquire) {
                Ok(_) => return Some(added),
                Err(newer) => head = newer,
            }
            if let Some(found) = self.search(head, tag, key) {
                return Some(found);
            }
        }
    }

    pub fn find(&self, key: &[u64]) -> Option<Entry<'_>> {
        let tag = tag(key);
        self.search(self.bucket(tag)?.load(Acquire), tag, key)
    }

    pub fn get(&self, id: Id) -> Option<Entry<'_>> {
        if id.0 == 0 {
            return None;
        }
        let (header, rest) = self.entries.get(id.0 as usize..)?.split_first_chunk()?;
        let [_, tag, _, _] = header;
        let key = rest.get(..(tag.load(Relaxed) >> 32) as usize)?;
        Some(Entry { id, header, key })
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let buckets = self.buckets.iter();
        buckets.flat_map(|bucket| self.chain(bucket.load(Acquire)))
    }

    pub fn used_bytes(&self) -> usize {
        self.used_words.load(Relaxed) * 8
    }

    fn bucket(&self, tag: u64) -> Option<&AtomicU32> {
        let buckets = &self.buckets;
        buckets.get(tag as usize & buckets.len().wrapping_sub(1))
    }

    fn chain(&self, head: u32) -> impl Iterator<Item = Entry<'_>> {
        let mut next = Id(head);
        std::iter::from_fn(move || self.get(next).inspect(|entry| next = entry.next()))
    }

    fn search(&self, head: u32, tag: u64, key: &[u64]) -> Option<Entry<'_>> {
        self.chain(head).find(|entry| {
            entry.header[1].load(Relaxed) == tag && entry.key().zip(key).all(|(a, b)| a == *b)
        })
    }

    fn append(&self, tag: u64, key: &[u64]) -> Option<Entry<'_>> {
        let words = &self.entries;
        let reserve =
            |used| Some(used + HEADER_WORDS + key.len()).filter(|end| *end <= words.len());
        let start = self.used_words.fetch_update(Relaxed, Relaxed, reserve).ok()?;
        words.get(start + 1)?.store(tag, Relaxed);
        let entry = self.get(Id(start as u32))?;
        for (stored, word) in entry.key.iter().zip(key) {
            stored.store(*word, Relaxed);
        }
        Some(entry)
    }
}

/// The key's length in the upper half, and its hash in the lower.
fn tag(key: &[u64]) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, word: &u64| (hash.rotate_left(29) ^ word).wrapping_mul(ODD);
    let hash = key.iter().fold(ODD, mix);
    (key.len() as u64) << 32 | (hash ^ hash >> 32).wrapping_mul(ODD) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_agree_on_every_entry() {
        let table = Table::new(64, 1 << 20).unwrap();
        let key = |n: u64| (0..n % 7).chain([n]).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for n in 0..2000 {
                        table.intern(&key(n)).unwrap().values()[0].fetch_add(1, Relaxed);
                    }
                });
            }
        });
        assert_eq!(table.entries().count(), 2000);
        for n in 0..2000 {
            let entry = table.find(&key(n)).unwrap();
            assert_eq!(entry.key().collect::<Vec<_>>(), key(n));
            assert_eq!(entry.values()[0].load(Relaxed), 4);
        }
    }

    #[test]
    fn a_full_table_refuses_new_keys_and_finds_old_ones() {
        let table = Table::new(16, 4096).unwrap();
        let stored = (0..).take_while(|n| table.intern(&[*n]).is_some()).count();
        assert_eq!(stored, 102);
        assert!(table.intern(&[7]).is_some());
        assert!(table.used_bytes() <= 4096);
    }
}
