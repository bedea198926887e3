//! A lock-free cache of the common kinds of rule.
//!
//! Its keys name a module's content and not its address, so no entry ever goes stale. A slot's
//! two words are written one after the other. The first mixes the key with the second, so a
//! reader that gets words of different writes sees a miss.
//!
//! A function has few calls, but can be interrupted anywhere. So a return address has a slot to
//! itself, and interrupted instructions share one for each block of 256 bytes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tierone_unwind::Cpu;

use crate::CodeId;
use crate::cfi::{Cfa, Rule, Saved};

const SLOT_BITS: u32 = 13;
/// 2^64 divided by the golden ratio.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

// A packed rule holds, from the lowest bit up: the offsets of fp and of the return address in 16
// bits each, whether the CFA counts from fp, its offset in 15 bits of words, and the first and last
// byte of the block that the rule covers. Real offsets are even.
const UNCHANGED: i16 = 1;
const UNDEFINED: i16 = 3;
const FROM_FP: u64 = 1 << 32;
const CFA_SHIFT: u32 = 33;
const MAX_CFA_WORDS: u64 = (1 << 15) - 1;
const FIRST_SHIFT: u32 = 48;
const LAST_SHIFT: u32 = 56;

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub id: CodeId,
    pub is_interrupted: bool,
}

impl Key {
    /// The same for all that share a slot by right. No id has the top byte set.
    #[inline]
    fn name(self) -> u64 {
        const IN_BLOCK: u64 = 0xff << 56 | 0xff;
        self.id.to_bits() | if self.is_interrupted { IN_BLOCK } else { 0 }
    }

    #[inline]
    fn place_in_block(self) -> u8 {
        self.id.to_bits() as u8
    }
}

#[derive(Default)]
struct Slot {
    check: AtomicU64,
    rule: AtomicU64,
}

pub(super) struct Cache {
    slots: Box<[Slot]>,
}

impl Cache {
    pub fn new() -> Cache {
        Cache { slots: (0..1 << SLOT_BITS).map(|_| Slot::default()).collect() }
    }

    #[inline]
    fn slot(&self, key: Key) -> Option<&Slot> {
        let index = key.name().wrapping_mul(SPREAD) >> (64 - SLOT_BITS);
        self.slots.get(index as usize)
    }

    #[inline(always)]
    pub fn get(&self, cpu: Cpu, key: Key) -> Option<Rule> {
        let slot = self.slot(key)?;
        let packed = slot.rule.load(Relaxed);
        let covered = (packed >> FIRST_SHIFT) as u8..=(packed >> LAST_SHIFT) as u8;
        let holds = slot.check.load(Relaxed) == check(key, packed);
        (holds && covered.contains(&key.place_in_block())).then(|| unpack(cpu, packed))
    }

    /// Keeps `rule` if it is of a common kind. It covers so many bytes `before` and `after` `key`.
    pub fn put(&self, cpu: Cpu, key: Key, (before, after): (u64, u64), rule: &Rule) {
        if let (Some(slot), Some(packed)) = (self.slot(key), pack(cpu, rule)) {
            let place = u64::from(key.place_in_block());
            let last = place.saturating_add(after).min(u8::MAX.into());
            let packed = packed | place.saturating_sub(before) << FIRST_SHIFT | last << LAST_SHIFT;
            slot.rule.store(packed, Relaxed);
            slot.check.store(check(key, packed), Relaxed);
        }
    }
}

#[inline]
fn check(key: Key, packed: u64) -> u64 {
    key.name() ^ (packed ^ packed >> 32).wrapping_mul(SPREAD)
}

fn pack(cpu: Cpu, rule: &Rule) -> Option<u64> {
    let saved = |saved| match saved {
        Saved::Unchanged => Some(UNCHANGED),
        Saved::Undefined => Some(UNDEFINED),
        Saved::At(offset) if offset % 2 == 0 => i16::try_from(offset).ok(),
        _ => None,
    };
    let (base, offset) = match rule.cfa {
        Cfa::Offset { register, offset } if register == cpu.sp() => (0, offset),
        Cfa::Offset { register, offset } if register == cpu.fp() => (FROM_FP, offset),
        _ => return None,
    };
    let words =
        u64::try_from(offset / 8).ok().filter(|&it| offset % 8 == 0 && it <= MAX_CFA_WORDS)?;
    let (fp, ra) = (saved(rule.fp)? as u16, saved(rule.ra)? as u16);
    Some(words << CFA_SHIFT | base | u64::from(ra) << 16 | u64::from(fp))
}

#[inline(always)]
fn unpack(cpu: Cpu, packed: u64) -> Rule {
    let saved = |bits: u64| match bits as i16 {
        UNCHANGED => Saved::Unchanged,
        UNDEFINED => Saved::Undefined,
        offset => Saved::At(offset.into()),
    };
    let from_sp = packed & FROM_FP == 0;
    Rule {
        cfa: Cfa::Offset {
            register: if from_sp { cpu.sp() } else { cpu.fp() },
            offset: (packed >> CFA_SHIFT & MAX_CFA_WORDS) as i64 * 8,
        },
        fp: saved(packed),
        ra: saved(packed >> 16),
    }
}
