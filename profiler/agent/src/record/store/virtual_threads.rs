//! Gives each virtual thread, on each of its carriers, a number that no thread of the kernel has.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Release};

use tierone_profile::Thread;

use super::table::{Id, Table};
use crate::sys::thread::Tid;

/// For over a million threads. Later ones show as their carriers.
const TABLE_BYTES: usize = 128 << 20;
/// Linux's ids stay below 2^22.
const FIRST: Tid = 1 << 30;
/// Of four UTF-16 units each.
const MAX_NAME_WORDS: usize = 32;
/// Starts the key of a name. That of a thread starts with its id, which is positive.
const NAME: u64 = u64::MAX;

pub(crate) struct VirtualThreads(Table);

impl VirtualThreads {
    pub fn new() -> io::Result<Self> {
        Table::new(1 << 16, TABLE_BYTES).map(Self)
    }

    pub fn includes(number: Tid) -> bool {
        number >= FIRST
    }

    /// `name` is asked until it has once answered. Signal-safe.
    pub fn note<I: Iterator<Item = u16>>(
        &self,
        id: u64,
        carrier: Tid,
        name: impl FnOnce() -> Option<I>,
    ) -> Option<Tid> {
        let entry = self.0.intern(&[id, carrier.into()])?;
        let [named, _] = entry.values();
        if named.load(Acquire) == 0
            && let Some(name) = name().and_then(|units| self.intern_name(units))
        {
            named.store(name.0.into(), Release);
        }
        Some(FIRST + entry.id.0)
    }

    fn intern_name(&self, units: impl Iterator<Item = u16>) -> Option<Id> {
        let (mut key, mut length) = ([0; 1 + MAX_NAME_WORDS], 1);
        key[0] = NAME;
        for (index, unit) in units.take(4 * MAX_NAME_WORDS).enumerate() {
            length = 2 + index / 4;
            *key.get_mut(length - 1)? |= u64::from(unit) << (16 * (index % 4));
        }
        Some(self.0.intern(key.get(..length)?)?.id)
    }

    pub fn get(&self, number: Tid) -> Option<Thread> {
        let entry = self.0.get(Id(number.checked_sub(FIRST)?))?;
        let mut key = entry.key();
        let (java_id, tid) = (key.next()?, key.next()?);
        let name = self.0.get(Id(entry.values()[0].load(Acquire) as u32));
        let words = name.into_iter().flat_map(|name| name.key().skip(1));
        let units = words.flat_map(|word| [0, 16, 32, 48].map(|shift| (word >> shift) as u16));
        let name = match Vec::from_iter(units.take_while(|&unit| unit != 0)) {
            units if units.is_empty() => format!("VirtualThread#{java_id}"),
            units => String::from_utf16_lossy(&units),
        };
        Some(Thread { tid, name, java_id })
    }

    pub fn used_bytes(&self) -> usize {
        self.0.used_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_keeps_its_number_and_its_first_name() {
        let threads = VirtualThreads::new().unwrap();
        let note =
            |id, name: Option<&str>| threads.note(id, 7, || name.map(str::encode_utf16)).unwrap();
        let number = note(31, None);
        assert_eq!(threads.get(number).unwrap().name, "VirtualThread#31");
        assert_eq!([note(31, Some("größe-😀-1")), note(31, Some("later"))], [number; 2]);
        assert_eq!(
            threads.get(number),
            Some(Thread { tid: 7, name: "größe-😀-1".into(), java_id: 31 })
        );
        assert_eq!(threads.get(note(32, Some(&"x".repeat(999)))).unwrap().name.len(), 128);
        assert_eq!(threads.get(7), None);
    }
}
