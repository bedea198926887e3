//! A bounded, lock-free store of records, filled from signal handlers.
//!
//! Records are found by a hash of their content, so a class that is loaded again adds nothing. In
//! front sits a small cache from cheap keys, made of addresses, to records.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::atomic::{AtomicU64, AtomicUsize};
use crate::words::{make_resident, zeroed};
use crate::{Failure, MethodId};

/// 32 MiB, for about 200,000 methods. A record's id is the index of its first word.
const RECORD_WORDS: usize = 1 << 22;
/// A record goes to the first level that has room near its hash. So a level's pages are touched,
/// each with a fault, only once the smaller ones are filling up.
const INDEX_SLOTS: [usize; 3] = [1 << 12, 1 << 15, 1 << 18];
const PROBES: [u64; 3] = [8, 8, 64];
const CACHE_SLOTS: usize = 1 << 14;

/// A slot holds the top of a hash above an id, or 0.
const ID_MASK: u64 = RECORD_WORDS as u64 - 1;

/// Folds `word` into `hash`.
#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

pub(crate) struct MethodTable {
    records: Box<[AtomicU64]>,
    used: AtomicUsize,
    index: [Box<[AtomicU64]>; 3],
    cache: Box<[AtomicU64]>,
}

/// Takes a record's words: to hash and count them, and to store as many as it has room for.
#[derive(Default)]
pub(crate) struct Record<'a> {
    hash: u64,
    length: usize,
    room: &'a [AtomicU64],
}

impl Record<'_> {
    pub fn push(&mut self, word: u64) {
        if let Some(slot) = self.room.get(self.length) {
            slot.store(word, Relaxed);
        }
        self.hash = mix(self.hash, word);
        self.length += 1;
    }
}

#[inline]
fn slot_at(slots: &[AtomicU64], hash: u64) -> Option<&AtomicU64> {
    slots.get(hash as usize & slots.len().wrapping_sub(1))
}

#[inline]
fn id_in(slot: u64, hash: u64) -> Option<MethodId> {
    (slot != 0 && (slot ^ hash) & !ID_MASK == 0).then_some(MethodId((slot & ID_MASK) as u32))
}

#[inline]
fn slot_for(id: MethodId, hash: u64) -> u64 {
    hash & !ID_MASK | u64::from(id.0)
}

impl MethodTable {
    pub fn new() -> MethodTable {
        MethodTable::with_room(RECORD_WORDS, INDEX_SLOTS, CACHE_SLOTS)
    }

    /// The numbers of slots are powers of two.
    pub fn with_room(
        record_words: usize,
        index_slots: [usize; 3],
        cache_slots: usize,
    ) -> MethodTable {
        MethodTable {
            records: zeroed(record_words),
            used: AtomicUsize::new(1),
            index: index_slots.map(zeroed),
            cache: zeroed(cache_slots),
        }
    }

    pub fn make_resident(&self) {
        make_resident(&self.cache);
        make_resident(&self.index[0]);
    }

    /// The id last found for `key`, or else the one that `find` gives.
    #[inline]
    pub fn cached(
        &self,
        key: u64,
        find: impl FnOnce() -> Result<MethodId, Failure>,
    ) -> Result<MethodId, Failure> {
        let slot = slot_at(&self.cache, key).ok_or(Failure::MethodTableFull)?;
        if let Some(id) = id_in(slot.load(Acquire), key) {
            return Ok(id);
        }
        let id = find()?;
        slot.store(slot_for(id, key), Release);
        Ok(id)
    }

    /// The id of the record whose words `produce` gives to its argument. It is asked twice for a
    /// new record. If it fails, so does this, with `unreadable`.
    pub fn intern(
        &self,
        produce: impl Fn(&mut Record) -> Option<()>,
        unreadable: Failure,
    ) -> Result<MethodId, Failure> {
        let mut measured = Record::default();
        produce(&mut measured).ok_or(unreadable)?;
        let Record { hash, length, .. } = measured;
        let mut written = None;
        // The first eight probes share a cache line.
        let levels = self.index.iter().zip(PROBES);
        for slot in levels.flat_map(|(level, probes)| {
            (0..probes).filter_map(move |probe| slot_at(level, hash ^ probe))
        }) {
            let mut held = slot.load(Acquire);
            if held == 0 {
                let id = match written {
                    Some(id) => id,
                    None => *written.insert(self.append(length, &produce, unreadable)?),
                };
                match slot.compare_exchange(0, slot_for(id, hash), AcqRel, Acquire) {
                    Ok(_) => return Ok(id),
                    Err(winner) => held = winner,
                }
            }
            if let Some(id) = id_in(held, hash) {
                return Ok(id);
            }
        }
        Err(Failure::MethodTableFull)
    }

    fn append(
        &self,
        length: usize,
        produce: impl Fn(&mut Record) -> Option<()>,
        unreadable: Failure,
    ) -> Result<MethodId, Failure> {
        let reserve = |used: usize| Some(used + length).filter(|&end| end <= self.records.len());
        let start = self.used.fetch_update(Relaxed, Relaxed, reserve);
        let start = start.map_err(|_| Failure::MethodTableFull)?;
        let room = self.records.get(start..start + length).unwrap_or_default();
        produce(&mut Record { room, ..Record::default() }).ok_or(unreadable)?;
        Ok(MethodId(start as u32))
    }

    /// The words from the start of a record to the end of the table.
    pub fn words(&self, id: MethodId) -> impl Iterator<Item = u64> {
        let words = self.records.get(id.0 as usize..self.used.load(Relaxed));
        words.unwrap_or_default().iter().map(|word| word.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intern(table: &MethodTable, first: u64, length: u64) -> Result<MethodId, Failure> {
        let produce = |record: &mut Record| {
            (first..first + length).for_each(|word| record.push(word));
            Some(())
        };
        table.intern(produce, Failure::BreakCompiled)
    }

    #[test]
    fn threads_agree_on_ids() {
        let table = MethodTable::new();
        // They reach the last level.
        let fill = || (0..50_000).map(|n| intern(&table, n, 3).unwrap()).collect::<Vec<_>>();
        let (ours, theirs) = std::thread::scope(|scope| {
            let other = scope.spawn(fill);
            (fill(), other.join().unwrap())
        });
        assert_eq!(ours, theirs);
        for (id, n) in ours.into_iter().zip(0..) {
            assert!(table.words(id).take(3).eq(n..n + 3));
        }
    }

    #[test]
    fn a_full_table_says_so_and_keeps_what_it_has() {
        let table = MethodTable::new();
        let first = intern(&table, 7, 4).unwrap();
        table.used.store(RECORD_WORDS - 3, Relaxed);
        assert_eq!(intern(&table, 8, 4), Err(Failure::MethodTableFull));
        assert_eq!(intern(&table, 7, 4), Ok(first));
    }
}
