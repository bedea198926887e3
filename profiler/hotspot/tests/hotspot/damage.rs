//! The walker ends, within its buffer and without a panic, whatever memory holds.

use std::cell::Cell;

use tierone_hotspot::{CStack, Frame, FrameKind, Start, Walker};
use tierone_unwind::Memory;

use crate::JVMS;
use crate::recording::{Image, Recording, walker};

/// Far above what any real walk of 64 frames reads.
const MAX_READS: u64 = 5_000_000;

fn hash(seed: u64, value: u64) -> u64 {
    let mixed = (value ^ seed.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
}

/// Real memory in which one word in `rarity` is replaced. Mostly a neighbour takes its place, as
/// plausible values get further than random ones.
struct Damaged<'a> {
    real: &'a Image,
    seed: u64,
    rarity: u64,
    reads: Cell<u64>,
}

impl Damaged<'_> {
    fn word(&self, address: u64) -> Option<u64> {
        let dice = hash(self.seed, address);
        if !dice.is_multiple_of(self.rarity) {
            return self.real.u64(address);
        }
        Some(match dice >> 61 {
            0 => 0,
            1 => u64::MAX,
            2 => address,
            3 => dice,
            _ => self.real.u64(address ^ (dice >> 40 & 0x78)).unwrap_or(dice >> 32),
        })
    }
}

impl Memory for Damaged<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.reads.set(self.reads.get() + 1);
        assert!(self.reads.get() < MAX_READS, "seed {} does not end", self.seed);
        let first = self.word(address & !7)?;
        let skip = address as usize & 7;
        let second =
            if skip + into.len() > 8 { self.word((address | 7).checked_add(1)?)? } else { 0 };
        let both = u128::from(first) | u128::from(second) << 64;
        into.copy_from_slice(&both.to_le_bytes()[skip..][..into.len()]);
        Some(())
    }
}

#[test]
fn walks_end_on_any_memory() {
    let (mut seed, mut failures) = (0, 0);
    for jvm in JVMS.into_iter().chain(crate::frozen::JVMS) {
        let recording = Recording::load(jvm);
        recording.for_each(|sample, vm, real| {
            for rarity in [1, 2, 5, 10, 20, 50, 100, 300].repeat(3) {
                seed += 1;
                let memory = Damaged { real, seed, rarity, reads: Cell::new(0) };
                let mut registers = sample.registers;
                registers.pc += seed % 3 * (hash(seed, 0) % 32);
                registers.general[seed as usize % 32] = hash(seed, 1) >> (seed % 64);
                let cstack = [CStack::Vm, CStack::Vmx, CStack::Fp, CStack::No, CStack::Vm]
                    [seed as usize % 5];
                let start =
                    if seed % 7 == 0 { Start::Anchor } else { Start::Interrupted(&registers) };

                let mut frames = [Frame::default(); 64];
                let walker =
                    Walker { cstack, ..walker(recording.cpu, vm, &memory, &sample.native) };
                let walk = walker.walk(start, sample.thread, &mut frames);
                let last = frames[..walk.depth].last().map(|frame| frame.kind());
                if let Some(failure) = walk.failure {
                    assert_eq!(last, Some(FrameKind::Failure(failure)), "{jvm}, seed {seed}");
                    failures += 1;
                }
                if let Some(FrameKind::Java { method, .. }) = last {
                    assert!(vm.method(method).is_some(), "{jvm}, seed {seed}");
                }
            }
        });
    }
    assert!((seed / 10..seed * 9 / 10).contains(&failures), "{failures} of {seed} walks failed");
}
