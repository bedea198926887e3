//! Remembers stretches of compiled code in which the frame is complete, so that a sample at an
//! instruction that none has hit before needs no decoding.
//!
//! A memo entry covers a block of code. Its answer has a bit for each four bytes.

use tierone_unwind::{Cursor, Flow, Machine, Memory, NativeUnwinder};

use super::Progress;
use crate::blob::{Blob, BlobKind};
use crate::outside::Guide;
use crate::step::live_words;
use crate::{Offset, Vm};

const GRAIN: u64 = 4;
const BLOCK: u64 = 64 * GRAIN;
/// How many instructions are read ahead of a sample.
const REACH: usize = 40;

/// Two methods can share a block, so the key names the method too.
fn key(blob: &Blob, pc: u64) -> u64 {
    blob.address ^ (pc.wrapping_sub(blob.address) / BLOCK) << 48 | 2
}

/// The place of `pc` in its block.
fn place(blob: &Blob, pc: u64) -> u64 {
    pc.wrapping_sub(blob.address) % BLOCK
}

/// The bits of the grains that lie wholly in `length` bytes from `start`.
fn grains(start: u64, length: u64) -> u64 {
    let below = |grain: u64| 1u64.unbounded_shl(grain.min(64) as u32).wrapping_sub(1);
    below(start.saturating_add(length) / GRAIN) & !below(start.div_ceil(GRAIN))
}

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    /// The caller of the frame of `blob` at `here`, if that lies in a known stretch.
    pub(super) fn caller_of_body(&self, vm: &Vm, blob: &Blob, here: &Cursor) -> Option<Cursor> {
        let (known, _) = vm.passing.recall(self.memory, key(blob, here.pc), &mut [])?;
        if !here.interrupted || known >> (place(blob, here.pc) / GRAIN) & 1 == 0 {
            return None;
        }
        vm.above(here.sp, blob.frame_size, live_words(self.memory, &self.stack, here))
    }

    /// The frame of `blob` has proved complete at `here`. It stays so until an instruction moves
    /// sp or writes the frame's record.
    #[inline(never)]
    pub(super) fn learn_body(&self, vm: &Vm, blob: &Blob, here: &Cursor) -> Option<()> {
        if blob.kind != BlobKind::Compiled || !here.interrupted || !self.is_still {
            return None;
        }
        let record = here.sp.plus(blob.frame_size).words(-2);
        let mut machine = Machine::new(self.walker.cpu, self.memory, here, self.stack.end);
        let mut last = here.pc;
        for _ in 0..REACH {
            let goes_on = matches!(machine.step(), Flow::Next | Flow::Branch(_));
            let writes_record = machine.stores().next_back().is_some_and(|(at, _)| at >= record);
            if !goes_on || writes_record || machine.sp() != Some(here.sp) {
                break;
            }
            last = machine.pc();
        }
        let (key, length) = (key(blob, here.pc), last.wrapping_sub(here.pc).plus(1));
        let known = vm.passing.recall(self.memory, key, &mut []).map_or(0, |(known, _)| known);
        let known = known | grains(place(blob, here.pc), length);
        vm.passing.remember(self.memory, key, &vm.blob_witnesses(blob), known, &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grain_counts_only_if_all_of_it_is_in_the_stretch() {
        for start in 0..BLOCK {
            for length in [0, 1, 3, 4, 7, 8, 61, BLOCK, u64::MAX] {
                let stretch = start..start.saturating_add(length);
                let is_inside = |grain: &u64| {
                    stretch.contains(&(grain * GRAIN)) && stretch.contains(&(grain * GRAIN + 3))
                };
                let expected = (0..64).filter(is_inside).map(|grain| 1 << grain).sum::<u64>();
                assert_eq!(grains(start, length), expected, "{stretch:?}");
            }
        }
    }
}
