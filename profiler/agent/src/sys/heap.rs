//! Counts this library's own heap, which the JVM's and the allocator's would otherwise hide.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::huge_page;

struct Counting(AtomicUsize);

#[global_allocator]
static HEAP: Counting = Counting(AtomicUsize::new(0));

/// The bytes that are allocated now, touched or not.
pub(crate) fn used_bytes() -> usize {
    HEAP.0.load(Relaxed)
}

impl Counting {
    /// Notes that a block of `old` bytes has become one of `new`, unless that failed.
    fn resized(&self, block: *mut u8, old: usize, new: usize) -> *mut u8 {
        if !block.is_null() {
            self.0.fetch_add(new.wrapping_sub(old), Relaxed);
        }
        block
    }
}

// SAFETY: the huge page gives each of its bytes once. Every other block is the system allocator's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        let block = huge_page::take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) });
        self.resized(block, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        let block =
            huge_page::take(layout).unwrap_or_else(|| unsafe { System.alloc_zeroed(layout) });
        self.resized(block, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`. A block that leaves the huge page is copied to a new one.
        let moved = unsafe {
            if huge_page::holds(block) {
                let moved = System.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                }
                moved
            } else {
                System.realloc(block, layout, size)
            }
        };
        self.resized(moved, layout.size(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        if !huge_page::holds(block) {
            // SAFETY: as in `alloc`.
            unsafe { System.dealloc(block, layout) }
        }
    }
}
