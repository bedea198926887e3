//! A bounded queue from many signal handlers to one thread.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::lock;
use crate::sys::shared::{AtomicUsize, Handover, Zeroed};

pub(crate) struct Queue<T> {
    cells: Zeroed<Cell<T>>,
    mask: usize,
    pushed: AtomicUsize,
    popped: AtomicUsize,
    consumer: Mutex<()>,
}

/// All zeroes is an empty cell, so a new queue touches no memory.
struct Cell<T> {
    /// The position that was last written here, plus one.
    written: AtomicUsize,
    item: Handover<T>,
}

impl<T> Default for Cell<T> {
    fn default() -> Self {
        Self { written: AtomicUsize::new(0), item: Handover::default() }
    }
}

impl<T: Copy + Send> Queue<T> {
    pub fn new(capacity: usize) -> io::Result<Self> {
        let capacity = capacity.next_power_of_two();
        Ok(Self {
            // SAFETY: an empty cell is all zeroes.
            cells: unsafe { Zeroed::new(capacity) }?,
            mask: capacity - 1,
            pushed: AtomicUsize::new(0),
            popped: AtomicUsize::new(0),
            consumer: Mutex::new(()),
        })
    }

    /// Returns false when the queue is full. Signal-safe.
    pub fn push(&self, item: T) -> bool {
        let claim = |position: usize| {
            (position.saturating_sub(self.popped.load(Acquire)) <= self.mask)
                .then_some(position + 1)
        };
        let Ok(position) = self.pushed.fetch_update(Relaxed, Relaxed, claim) else {
            return false;
        };
        let cell = self.cell(position);
        // SAFETY: we alone claimed this position, and the cell's last item has been popped.
        unsafe { cell.item.put(item) };
        cell.written.store(position + 1, Release);
        true
    }

    pub fn is_filling_up(&self) -> bool {
        self.len() > self.mask / 4
    }

    fn len(&self) -> usize {
        self.pushed.load(Relaxed).saturating_sub(self.popped.load(Relaxed))
    }

    /// Hands over, in order, the items that were pushed before the call.
    pub fn drain(&self, mut consume: impl FnMut(T)) {
        let _only_consumer = lock(&self.consumer);
        for position in self.popped.load(Relaxed)..self.pushed.load(Relaxed) {
            let cell = self.cell(position);
            if cell.written.load(Acquire) != position + 1 {
                return;
            }
            // SAFETY: the item is written, and stays until `popped` passes it.
            let item = unsafe { cell.item.get() };
            self.popped.store(position + 1, Release);
            consume(item);
        }
    }

    fn cell(&self, position: usize) -> &Cell<T> {
        // SAFETY: there are `mask + 1` cells.
        unsafe { self.cells.get_unchecked(position & self.mask) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_items_only_while_full() {
        let queue = Queue::new(4).unwrap();
        assert_eq!((0..9).filter(|n| queue.push(*n)).count(), 4);
        let mut items = Vec::new();
        queue.drain(|item| items.push(item));
        assert!(queue.push(9));
        queue.drain(|item| items.push(item));
        assert_eq!(items, [0, 1, 2, 3, 9]);
    }

    #[test]
    fn keeps_each_producers_items_in_order() {
        let queue = &Queue::new(1024).unwrap();
        let mut expected = [0; 3];
        std::thread::scope(|scope| {
            for producer in 0..3 {
                scope.spawn(move || {
                    for n in 0..10_000 {
                        while !queue.push((producer, n)) {
                            std::thread::yield_now();
                        }
                    }
                });
            }
            while expected != [10_000; 3] {
                queue.drain(|(producer, n): (usize, u32)| {
                    assert_eq!(n, expected[producer]);
                    expected[producer] += 1;
                });
                std::thread::yield_now();
            }
        });
    }
}
