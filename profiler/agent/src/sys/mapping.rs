use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{io, ptr, slice};

static MAPPED: AtomicUsize = AtomicUsize::new(0);

/// Mapped pages, which take no memory until they are written.
pub(crate) struct Mapping {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the pages belong to no thread, and safe code sees them only as atomics.
unsafe impl Send for Mapping {}
// SAFETY: as for Send.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The size of all mappings that exist now, touched or not.
    pub fn total_bytes() -> usize {
        MAPPED.load(Relaxed)
    }

    pub fn zeroed(bytes: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let mapping = Self::new(bytes, flags, -1)?;
        // A huge page would cost 2 MiB, and the time to clear it, inside a signal handler.
        // SAFETY: advice on our own pages.
        unsafe { libc::madvise(mapping.start.cast(), bytes, libc::MADV_NOHUGEPAGE) };
        Ok(mapping)
    }

    pub fn shared(file: BorrowedFd, bytes: usize) -> io::Result<Self> {
        Self::new(bytes, libc::MAP_SHARED, file.as_raw_fd())
    }

    fn new(bytes: usize, flags: i32, fd: i32) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks a free address, so nothing is replaced.
        match unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, fd, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => {
                MAPPED.fetch_add(bytes, Relaxed);
                Ok(Self { start: start.cast(), bytes })
            }
        }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the pages are mapped and aligned, and any bits are a valid integer.
        unsafe { slice::from_raw_parts(self.start.cast(), self.bytes / 8) }
    }

    /// Makes the page at `offset` fault, which ends a stack above it.
    ///
    /// # Safety
    /// Nothing reads that page through [`words`](Self::words).
    pub unsafe fn forbid(&mut self, offset: usize) -> io::Result<()> {
        assert!(offset < self.bytes);
        // SAFETY: the page is ours, and nothing borrows it.
        match unsafe { libc::mprotect(self.start.add(offset).cast(), 1, libc::PROT_NONE) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPED.fetch_sub(self.bytes, Relaxed);
        // SAFETY: the pages are ours, and nothing borrows them any more.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}
