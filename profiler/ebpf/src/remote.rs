//! The memory of another process.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tierone_unwind::Memory;

use crate::Map;

/// A read costs mostly its system call. A line never crosses a page.
const LINE: usize = 1024;
const LINES: usize = 512;
const MAX_CONSTANT_LINES: usize = 2048;
const NO_LINE: u64 = u64::MAX;

/// The file belongs to one address space. Once the process has ended or run another program, every
/// read fails, whoever has its pid.
pub(crate) struct Remote(File);

impl Remote {
    pub fn open(pid: u32) -> io::Result<Remote> {
        File::open(format!("/proc/{pid}/mem")).map(Remote)
    }
}

impl Memory for Remote {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(into, address).ok()
    }
}

/// Keeps the lines of a process that never change, from one sample to the next.
pub(crate) struct Constant<M> {
    pub live: M,
    ranges: Vec<Range<u64>>,
    lines: RefCell<Map<u64, Box<[u8]>>>,
}

impl<M> Constant<M> {
    pub fn new(live: M, ranges: Vec<Range<u64>>) -> Constant<M> {
        Constant { live, ranges, lines: RefCell::default() }
    }
}

impl<M: Memory> Memory for Constant<M> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let end = address.checked_add(into.len() as u64)?;
        let is_constant = |range: &Range<u64>| range.start <= address && end <= range.end;
        if into.len() != LINE || !self.ranges.iter().any(is_constant) {
            return self.live.read(address, into);
        }
        let mut lines = self.lines.borrow_mut();
        if let Some(line) = lines.get(&address) {
            into.copy_from_slice(line);
            return Some(());
        }
        self.live.read(address, into)?;
        if lines.len() >= MAX_CONSTANT_LINES {
            lines.clear();
        }
        lines.insert(address, (*into).into());
        Some(())
    }
}

/// Room for the lines that a [`Cached`] has read.
pub(crate) struct Lines {
    numbers: [u64; LINES],
    bytes: Box<[[u8; LINE]]>,
    /// Those that hold a line, so that emptying touches no others.
    used: Vec<usize>,
}

impl Lines {
    pub fn new() -> Lines {
        Lines { numbers: [NO_LINE; LINES], bytes: vec![[0; LINE]; LINES].into(), used: Vec::new() }
    }

    /// A view of `memory` that holds nothing yet.
    pub fn over<'a, M>(&'a mut self, memory: &'a M) -> Cached<'a, M> {
        self.used.drain(..).for_each(|slot| self.numbers[slot] = NO_LINE);
        self.again(memory)
    }

    /// A view that holds what the last one read.
    pub fn again<'a, M>(&'a mut self, memory: &'a M) -> Cached<'a, M> {
        Cached { memory, lines: RefCell::new(self) }
    }

    fn line(&mut self, memory: &impl Memory, number: u64) -> Option<&[u8; LINE]> {
        let slot = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - LINES.ilog2())) as usize;
        if self.numbers[slot] != number {
            let was_free = std::mem::replace(&mut self.numbers[slot], NO_LINE) == NO_LINE;
            memory.read(number * LINE as u64, &mut self.bytes[slot])?;
            self.numbers[slot] = number;
            self.used.extend(was_free.then_some(slot));
        }
        Some(&self.bytes[slot])
    }
}

pub(crate) struct Cached<'a, M> {
    memory: &'a M,
    lines: RefCell<&'a mut Lines>,
}

impl<M: Memory> Memory for Cached<'_, M> {
    fn read(&self, mut address: u64, mut into: &mut [u8]) -> Option<()> {
        let mut lines = self.lines.borrow_mut();
        while !into.is_empty() {
            let line = lines.line(self.memory, address / LINE as u64)?;
            let held = &line[address as usize % LINE..];
            let part = into.split_off_mut(..held.len().min(into.len()))?;
            part.copy_from_slice(&held[..part.len()]);
            address = address.checked_add(part.len() as u64)?;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use tierone_unwind::Region;

    use super::*;

    #[test]
    fn cached_reads_match_direct_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..3 * LINE * LINES).map(|_| random.u8(..)).collect();
        let direct = Region { start: 4096, bytes: &bytes };
        let mut lines = Lines::new();
        let constant = Constant::new(direct, vec![5000..20_000, 60_000..u64::MAX]);
        let cached = lines.over(&constant);
        for _ in 0..5000 {
            let (address, length) =
                (random.u64(..bytes.len() as u64 + 8192), random.usize(1..3000));
            let (mut ours, mut theirs) = (vec![0; length], vec![0; length]);
            assert_eq!(
                cached.read(address, &mut ours).map(|()| ours),
                direct.read(address, &mut theirs).map(|()| theirs)
            );
        }
    }
}
