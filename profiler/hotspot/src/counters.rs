//! The JVM's performance counters, which `jstat` shows. Reading them takes no lock of the JVM's
//! and waits for no safepoint.

use tierone_unwind::Memory;

use crate::Offset;
use crate::layout::{Tables, c_string};

const FIRST_ENTRY: u64 = 24;
const ENTRY_COUNT: u64 = 28;
const MAX_ENTRIES: u32 = 10_000;
const MAX_TEXT: u32 = 1 << 16;

#[derive(Clone, Debug)]
struct Counter {
    name: String,
    address: u64,
    /// 0 for a number.
    text_length: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Counters(Vec<Counter>);

impl Counters {
    /// `None` with `-XX:-UsePerfData`. `symbol` is as for [`Layout::read`](crate::Layout::read).
    pub fn read(memory: &impl Memory, symbol: impl Fn(&str) -> Option<u64>) -> Option<Self> {
        let tables = Tables::read(memory, symbol, "PerfMemory").ok()?;
        Self::at(
            memory,
            memory.u64(tables.offset("PerfMemory::_start").ok()?).filter(|&it| it != 0)?,
        )
    }

    fn at(memory: &impl Memory, start: u64) -> Option<Self> {
        let mut entry = start.plus(memory.u32(start.plus(FIRST_ENTRY))?.into());
        let next = |_| {
            let [length, name, text_length, _, data] =
                [0, 4, 8, 12, 16].map(|at| memory.u32(entry.plus(at)));
            let counter = Counter {
                name: c_string(memory, entry.plus(name?.into()))?,
                address: entry.plus(data?.into()),
                text_length: text_length?.min(MAX_TEXT),
            };
            entry = entry.plus(length.filter(|&it| it != 0)?.into());
            Some(counter)
        };
        let count = memory.u32(start.plus(ENTRY_COUNT))?.min(MAX_ENTRIES);
        Some(Self((0..count).map_while(next).collect()))
    }

    /// Those whose names start and end so.
    pub fn select(&self, start: &str, end: &str) -> Self {
        let fits = |it: &&Counter| it.name.starts_with(start) && it.name.ends_with(end);
        Self(self.0.iter().filter(fits).cloned().collect())
    }

    pub(crate) fn address_of(&self, name: &str) -> Option<u64> {
        self.0.iter().find(|counter| counter.name == name).map(|counter| counter.address)
    }

    pub fn sum(&self, memory: &impl Memory) -> u64 {
        let numbers = self.0.iter().filter(|it| it.text_length == 0);
        numbers.filter_map(|it| memory.u64(it.address)).fold(0, u64::wrapping_add)
    }

    pub fn text(&self, memory: &impl Memory, name: &str) -> Option<String> {
        let counter = self.0.iter().find(|it| it.name == name)?;
        let bytes =
            (0..counter.text_length).map_while(|at| memory.u8(counter.address.plus(at.into())));
        Some(String::from_utf8_lossy(&bytes.take_while(|&it| it != 0).collect::<Vec<_>>()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Bytes(Vec<u8>);

    impl Memory for Bytes {
        fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
            into.copy_from_slice(self.0.get(usize::try_from(address).ok()?..)?.get(..into.len())?);
            Some(())
        }
    }

    #[test]
    fn any_bytes_are_read_or_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for _ in 0..2000 {
            let words = (0..64).map(|_| random.u32(..) >> random.choice([0, 26, 26, 26]).unwrap());
            let memory = Bytes(words.flat_map(u32::to_le_bytes).collect());
            let counters = Counters::at(&memory, 0).unwrap();
            counters.sum(&memory);
            let texts = counters.0.iter().filter_map(|it| counters.text(&memory, &it.name));
            found += texts.inspect(|text| assert!(text.len() <= 3 * 256)).count();
        }
        assert!(found > 100, "{found}");
    }
}
