//! The trace ids that threads have set, in a table that signal handlers read.
//!
//! A virtual thread is known by its id, so nothing has to happen when it moves to another carrier.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::sync::{Mutex, OnceLock};

use tierone_profile::TraceIds;

use crate::jvm;
use crate::sys::lock;
use crate::sys::process::Process;
use crate::sys::sampling_static;
use crate::sys::shared::Zeroed;

const BUCKET_BITS: u32 = 15;
/// The entries of a bucket lie far apart, so that only as many pages are written as it takes.
const WAYS: usize = 16;
const FREE: u64 = 0;

sampling_static!(static TABLE: OnceLock<Option<Table>> = OnceLock::new());

/// Where there is no room, the lowest gives way: the oldest virtual thread, which has probably ended
/// without closing its context.
#[derive(Clone, Copy)]
pub(crate) struct Owner(u64);

impl Owner {
    pub fn platform(java_thread: u64) -> Self {
        Self(java_thread | 1 << 63)
    }

    pub fn virtual_thread(id: u64) -> Self {
        Self(id)
    }

    fn bucket(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS)) as usize
    }
}

#[derive(Default)]
struct Entry {
    /// Odd during a write, and 0 before the first.
    version: AtomicU64,
    owner: AtomicU64,
    ids: [AtomicU64; 3],
}

struct Table {
    entries: Zeroed<Entry>,
    /// Only writers take these, each for its bucket.
    locks: [Mutex<()>; 64],
}

/// Not for a signal handler.
pub(crate) fn set_trace_ids(owner: Owner, ids: TraceIds) {
    let table = if ids.trace_id() == 0 { TABLE.get() } else { Some(TABLE.get_or_init(Table::new)) };
    if let Some(Some(table)) = table {
        table.set(owner, ids);
    }
}

/// The ids of what that `JavaThread` is running.
#[inline]
pub(super) fn of(process: &Process, java_thread: u64) -> Option<TraceIds> {
    look_up(TABLE.get()?.as_ref().filter(|_| java_thread != 0)?, process, java_thread)
}

#[inline(never)]
fn look_up(table: &Table, process: &Process, java_thread: u64) -> Option<TraceIds> {
    table.get(match jvm::get()?.hotspot.virtual_thread(&process.memory, java_thread) {
        Some(thread) => Owner::virtual_thread(thread.id),
        None => Owner::platform(java_thread),
    })
}

impl Table {
    fn new() -> Option<Self> {
        // SAFETY: an entry holds only integers.
        let entries = unsafe { Zeroed::new(WAYS << BUCKET_BITS) }.ok()?;
        Some(Self { entries, locks: [const { Mutex::new(()) }; 64] })
    }

    fn ways(&self, owner: Owner) -> impl Iterator<Item = &Entry> {
        (0..WAYS).filter_map(move |way| self.entries.get(way << BUCKET_BITS | owner.bucket()))
    }

    fn find(&self, owner: Owner) -> Option<&Entry> {
        let mut used = self.ways(owner).take_while(|entry| entry.version.load(Relaxed) != 0);
        used.find(|entry| entry.owner.load(Relaxed) == owner.0)
    }

    fn get(&self, owner: Owner) -> Option<TraceIds> {
        let entry = self.find(owner).filter(|_| owner.0 != FREE)?;
        let version = entry.version.load(Acquire);
        let ([high, low, span], found) = (&entry.ids, entry.owner.load(Relaxed));
        let ids =
            TraceIds { trace: [high.load(Relaxed), low.load(Relaxed)], span: span.load(Relaxed) };
        fence(Acquire);
        (version & 1 == 0 && entry.version.load(Relaxed) == version && found == owner.0)
            .then_some(ids)
    }

    fn set(&self, owner: Owner, ids: TraceIds) {
        let _alone = lock(&self.locks[owner.bucket() % self.locks.len()]);
        let (own, holder) = (self.find(owner), |entry: &&Entry| entry.owner.load(Relaxed));
        let (entry, owner) = match ids.trace_id() {
            0 => (own, FREE),
            _ => {
                let free = || self.ways(owner).find(|entry| holder(entry) == FREE);
                (own.or_else(free).or_else(|| self.ways(owner).min_by_key(holder)), owner.0)
            }
        };
        let Some(entry) = entry else { return };
        let version = entry.version.load(Relaxed);
        entry.version.store(version + 1, Relaxed);
        fence(Release);
        entry.owner.store(owner, Relaxed);
        for (word, value) in entry.ids.iter().zip([ids.trace[0], ids.trace[1], ids.span]) {
            word.store(value, Relaxed);
        }
        entry.version.store(version + 2, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    fn ids(number: u64) -> TraceIds {
        TraceIds { trace: [number; 2], span: number }
    }

    #[test]
    fn a_full_bucket_forgets_its_oldest_virtual_thread() {
        let (table, platform) = (Table::new().unwrap(), Owner::platform(0x7f00_0000));
        let all = (1..).map(Owner::virtual_thread);
        let rivals = Vec::from_iter(all.filter(|it| it.bucket() == platform.bucket()).take(WAYS));
        for owner in [&platform].into_iter().chain(&rivals) {
            table.set(*owner, ids(owner.0));
        }
        assert_eq!(table.get(rivals[0]), None);
        table.set(rivals[1], TraceIds::NONE);
        assert_eq!(table.get(rivals[1]), None);
        for owner in [&platform].into_iter().chain(&rivals[2..]) {
            assert_eq!(table.get(*owner), Some(ids(owner.0)));
        }
    }

    #[test]
    fn a_reader_never_sees_half_of_a_write() {
        let (table, owner, done) = (Table::new().unwrap(), Owner(7), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (1..=200_000).for_each(|number| table.set(owner, ids(number)));
                done.store(true, Relaxed);
            });
            while !done.load(Relaxed) {
                assert!(table.get(owner).is_none_or(|seen| seen == ids(seen.span)));
            }
        });
        assert_eq!(table.get(owner), Some(ids(200_000)));
    }
}
