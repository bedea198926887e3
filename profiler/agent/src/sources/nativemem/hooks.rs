//! Stand-ins for the allocator's functions. They may be called at any time, even after a stop,
//! and must not allocate, lock, wait or change `errno`.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::blocks::Blocks;

use crate::record::{self, Captured, Event, Origin};
use crate::sources::sampler::Sampler;
use crate::sys::got::Hook;
use crate::sys::signal::keeping_errno;

const OFF: u8 = 0;
const NO_FREES: u8 = 1;
const SAMPLED_FREES: u8 = 2;
const ALL_FREES: u8 = 3;

/// Room for some 100,000 blocks, in 4 MiB.
const BUCKETS: usize = 1 << 16;

static MODE: AtomicU8 = AtomicU8::new(OFF);
static SAMPLER: Sampler = Sampler::new();
static SAMPLED: OnceLock<Blocks> = OnceLock::new();

pub(super) fn all() -> Vec<Hook> {
    vec![
        Hook::new(c"malloc", libc::malloc as _, malloc as _),
        Hook::new(c"calloc", libc::calloc as _, calloc as _),
        Hook::new(c"realloc", libc::realloc as _, realloc as _),
        Hook::new(c"memalign", libc::memalign as _, memalign as _),
        Hook::new(c"aligned_alloc", libc::aligned_alloc as _, aligned_alloc as _),
        Hook::new(c"posix_memalign", libc::posix_memalign as _, posix_memalign as _),
        Hook::new(c"free", libc::free as _, free as _),
    ]
}

pub(super) fn enable(interval: u64, with_frees: bool) -> io::Result<()> {
    let mode = match (with_frees, interval) {
        (false, _) => NO_FREES,
        (true, 0 | 1) => ALL_FREES,
        (true, _) => SAMPLED_FREES,
    };
    match SAMPLED.get() {
        Some(blocks) => blocks.clear(),
        None if mode == SAMPLED_FREES => drop(SAMPLED.set(Blocks::new(BUCKETS)?)),
        None => {}
    }
    SAMPLER.set_interval(interval);
    MODE.store(mode, Relaxed);
    Ok(())
}

pub(crate) fn disable() {
    MODE.store(OFF, Relaxed);
}

/// Samples a block that `function` has just returned.
fn allocated(function: *const (), block: *mut c_void, size: usize) -> *mut c_void {
    let (mode, address, size) = (MODE.load(Relaxed), block as u64, size as u64);
    if mode != OFF
        && address != 0
        && let Some(weight) = SAMPLER.pick(size)
    {
        if let (SAMPLED_FREES, Some(blocks)) = (mode, SAMPLED.get()) {
            blocks.insert(address);
        }
        let origin = Origin::Hook(function as u64);
        keeping_errno(|| record::record(origin, weight, Event::Malloc { address, size }));
    }
    block
}

/// Notes the time of a free before it happens: after it, another thread may get the same address.
fn before_free(block: *mut c_void) -> Option<Captured> {
    let is_wanted = match MODE.load(Relaxed) {
        _ if block.is_null() => false,
        ALL_FREES => true,
        SAMPLED_FREES => SAMPLED.get()?.remove(block as u64),
        _ => false,
    };
    is_wanted.then(|| keeping_errno(record::capture_time))?
}

fn record_free(captured: &Captured, address: u64) {
    keeping_errno(|| record::commit(captured, 0, Event::Free { address }));
}

unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: the caller's arguments go on unchanged.
    allocated(libc::malloc as _, unsafe { libc::malloc(size) }, size)
}

unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: as in `malloc`.
    let block = unsafe { libc::calloc(count, size) };
    allocated(libc::calloc as _, block, count.wrapping_mul(size))
}

unsafe extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: as in `malloc`.
    let block = unsafe { libc::memalign(alignment, size) };
    allocated(libc::memalign as _, block, size)
}

unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: as in `malloc`.
    let block = unsafe { libc::aligned_alloc(alignment, size) };
    allocated(libc::aligned_alloc as _, block, size)
}

unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    // SAFETY: as in `malloc`. On success `out` holds the block.
    unsafe {
        let error = libc::posix_memalign(out, alignment, size);
        if error == 0 {
            allocated(libc::posix_memalign as _, *out, size);
        }
        error
    }
}

unsafe extern "C" fn realloc(old: *mut c_void, size: usize) -> *mut c_void {
    let (captured, address) = (before_free(old), old as u64);
    // SAFETY: as in `malloc`.
    let new = unsafe { libc::realloc(old, size) };
    match (captured, SAMPLED.get()) {
        (Some(captured), _) if size == 0 || !new.is_null() => record_free(&captured, address),
        // It failed, so the old block lives on.
        (Some(_), Some(blocks)) => blocks.insert(address),
        _ => {}
    }
    allocated(libc::realloc as _, new, size)
}

unsafe extern "C" fn free(block: *mut c_void) {
    if let Some(captured) = before_free(block) {
        record_free(&captured, block as u64);
    }
    // SAFETY: as in `malloc`.
    unsafe { libc::free(block) }
}
