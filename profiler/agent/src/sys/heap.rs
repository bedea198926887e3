//! Counts this library's own heap, which the JVM's and the allocator's would otherwise hide.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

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

// SAFETY: every call goes to the system's allocator, with its arguments and result unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        self.resized(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        self.resized(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        self.resized(unsafe { System.realloc(block, layout, size) }, layout.size(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
