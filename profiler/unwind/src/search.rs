//! Searches sorted tables that are not in the CPU's caches.

use core::hint::select_unpredictable;

use crate::Memory;

/// The index of the first of `count` rows whose key is not before the one sought. Row 0 has its
/// key at `first`, and `is_before` gets the address of a key.
///
/// The rows of the next three steps are fetched together, so that it waits a third as often.
#[inline(always)]
pub fn partition_point<M: Memory>(
    memory: &M,
    (first, row_bytes, count): (u64, u64, u64),
    is_before: impl Fn(u64) -> Option<bool>,
) -> Option<u64> {
    let key = |row: u64| first.wrapping_add(row.wrapping_mul(row_bytes));
    let (mut low, mut high) = (0, count);
    while low < high {
        for eighths in 1..8 {
            memory.prefetch(key(low.wrapping_add((high - low).wrapping_mul(eighths) / 8)));
        }
        for _ in 0..3 {
            if low < high {
                let middle = low + (high - low) / 2;
                // A branch would be mispredicted half of the time.
                let halves = ((middle + 1, high), (low, middle));
                (low, high) = select_unpredictable(is_before(key(middle))?, halves.0, halves.1);
            }
        }
    }
    Some(low)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Region;

    #[test]
    fn it_agrees_with_the_standard_search() {
        let keys: Vec<u8> = (0..=255).map(|key| key / 3 * 2).collect();
        let memory = Region { start: 100, bytes: &keys };
        for (count, sought) in (0..=keys.len()).flat_map(|it| (0..180).map(move |key| (it, key))) {
            let is_before = |at| Some(memory.u8(at)? < sought);
            let found = partition_point(&memory, (100, 1, count as u64), is_before);
            assert_eq!(found, Some(keys[..count].partition_point(|&key| key < sought) as u64));
        }
    }
}
