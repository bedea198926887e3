//! Finds where ZGC has moved an object.
//!
//! ZGC corrects a reference only when Java code next loads it, or at the next marking. Until then
//! its colour says that it is stale, the old place may hold anything, and a table has the new one.

use tierone_unwind::{Cpu, Memory};

use crate::Offset;
use crate::layout::Tables;

pub(super) const TYPES: &str = "Universe XCollectedHeap XForwarding XGlobalsForVMStructs \
    XGranuleMapForForwarding XHeap ZCollectedHeap ZForwarding ZGlobalsForVMStructs \
    ZGranuleMapForForwarding ZHeap";

const GRANULE_SHIFT: u32 = 21;
const MAX_PROBES: u64 = 256;
/// The generations lie within this many words of the heap's start.
const HEAP_WORDS: i64 = 8192;

#[derive(Clone, Copy, Debug)]
enum Generations {
    /// Before JDK 24. A colour is part of the address, and `stale` is the address of a mask.
    One { stale: u64, table: u64 },
    /// `good` is the address of the current colour.
    Two { cpu: Cpu, good: u64, young: u64, old: u64 },
}

/// Each table is an array with a record for each granule of the heap whose objects were moved.
#[derive(Clone, Copy, Debug)]
pub(super) struct Zgc {
    generations: Generations,
    offset_mask: u64,
    page_start: u64,
    alignment_shift: u64,
    entry_count: u64,
    entries: u64,
}

impl Zgc {
    pub fn read(
        cpu: Cpu,
        is_generational: bool,
        memory: &impl Memory,
        tables: &Tables,
    ) -> Option<Zgc> {
        let letter = if is_generational { "Z" } else { "X" };
        let offset = |name: &str| tables.offset(&name.replace('?', letter)).ok();
        let globals = memory.u64(offset("?GlobalsForVMStructs::_instance_p")?)?;
        let global =
            |name| memory.u64(globals.plus(offset(&format!("?GlobalsForVMStructs::_?{name}"))?));
        let heap =
            memory.u64(offset("Universe::_collectedHeap")?)?.plus(offset("?CollectedHeap::_heap")?);
        let array = |table: u64| memory.u64(table.plus(offset("?GranuleMapForForwarding::_map")?));
        let generations = if is_generational {
            // No table describes a generation. Its table follows its pointers to these two.
            let parts = ["ZHeap::_page_allocator", "ZHeap::_page_table"]
                .map(|it| offset(it).map(|at| heap.plus(at)));
            let places = (0..HEAP_WORDS).map(|index| heap.words(index));
            let mut found =
                places.filter(|at| [0, 1].map(|index| memory.u64(at.words(index))) == parts);
            let (old, young) = (array(found.next()?.words(2))?, array(found.next()?.words(2))?);
            Generations::Two { cpu, good: global("PointerLoadGoodMask")?, young, old }
        } else {
            let table = array(heap.plus(offset("XHeap::_forwarding_table")?))?;
            Generations::One { stale: global("AddressWeakBadMask")?, table }
        };
        Some(Zgc {
            generations,
            offset_mask: memory.u64(global("AddressOffsetMask")?)?,
            page_start: offset("?Forwarding::_virtual")?,
            alignment_shift: offset("?Forwarding::_object_alignment_shift")?,
            entry_count: offset("?Forwarding::_entries")?,
            entries: tables.size(&format!("{letter}Forwarding")).ok()?.next_multiple_of(8),
        })
    }

    /// The object that a `stored` reference leads to now.
    #[inline(never)]
    pub fn object(&self, memory: &impl Memory, stored: u64) -> Option<u64> {
        let (address, tables) = match self.generations {
            Generations::One { stale, table } => {
                (stored, [(stored & memory.u64(stale)? != 0, table), (false, 0)])
            }
            Generations::Two { cpu, good, young, old } => {
                let missed = epochs(stored) ^ epochs(memory.u64(good)?);
                (without_colour(cpu, stored), [(missed & 1 != 0, young), (missed & 2 != 0, old)])
            }
        };
        let mut stale = tables.into_iter().filter(|&(is_stale, _)| is_stale && address != 0);
        Some(stale.find_map(|(_, table)| self.moved(memory, table, address)).unwrap_or(address))
    }

    fn moved(&self, memory: &impl Memory, table: u64, address: u64) -> Option<u64> {
        // An entry holds, from the lowest bit up: that it is in use, the new offset, and the key.
        const KEY_SHIFT: u32 = 46;
        let offset = address & self.offset_mask;
        let page =
            memory.u64(table.words((offset >> GRANULE_SHIFT) as i64)).filter(|&it| it != 0)?;
        let in_page = offset.checked_sub(memory.u64(page.plus(self.page_start))?)?;
        let key = in_page >> (memory.u8(page.plus(self.alignment_shift))? & 63);
        let last = memory.u64(page.plus(self.entry_count))?.wrapping_sub(1);
        let slots = (0..MAX_PROBES).map(|probe| (u64::from(scatter(key as u32)) + probe) & last);
        let entries =
            slots.map_while(|slot| memory.u64(page.plus(self.entries).words(slot as i64)));
        let entry =
            entries.take_while(|entry| entry & 1 != 0).find(|entry| entry >> KEY_SHIFT == key)?;
        Some(address & !self.offset_mask | (entry & ((1 << KEY_SHIFT) - 1)) >> 1)
    }
}

/// A colour singles out one of four bits, by setting it or by clearing it. That bit's number holds
/// one bit that flips when the young generation is moved, and one for the old.
fn epochs(coloured: u64) -> u32 {
    let bits = coloured >> 12 & 0xf;
    let single = if bits.count_ones() == 3 { !bits } else { bits };
    (single | 8).trailing_zeros()
}

fn without_colour(cpu: Cpu, stored: u64) -> u64 {
    match cpu {
        // The address starts just above that bit.
        Cpu::X64 => stored >> (13 + (stored >> 12 | 8).trailing_zeros()),
        Cpu::Arm64 | Cpu::Riscv64 => stored >> 16,
    }
}

/// Thomas Wang's hash of 32 bits, by which ZGC places entries.
fn scatter(key: u32) -> u32 {
    let steps = [(0x7fff, u32::MAX, 12), (5, 0, 4), (2057, 0, 16)];
    steps.into_iter().fold(key, |hash, (factor, addend, shift)| {
        let mixed = hash.wrapping_mul(factor).wrapping_add(addend);
        mixed ^ mixed >> shift
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_colour_comes_off() {
        let address = 0x400_0123_4568;
        for bit in 12..16 {
            assert_eq!(without_colour(Cpu::X64, address << (bit + 1) | 1 << bit | 0x530), address);
            assert_eq!(without_colour(Cpu::X64, 1 << bit | 0x530), 0);
            assert_eq!(without_colour(Cpu::Riscv64, address << 16 | 1 << bit | 0x530), address);
        }
        assert_eq!(without_colour(Cpu::X64, 0), 0);
    }
}
