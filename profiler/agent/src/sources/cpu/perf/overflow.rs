//! The signal handler's part: takes the sample, and lets the event go on.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::{io, iter, slice};

use perf_event_open_sys::bindings::{DISABLE, ENABLE, PERIOD, REFRESH};
use tierone_profile::Weight;

use super::ring::Ring;
use crate::record::Slot;
use crate::sys::cpu::{Context, calls};
use crate::sys::guard::{self, Guarded};
use crate::sys::{Mapping, process, signal, thread};

const MAX_FD: usize = 1 << 20;

/// A point's stages. The signal of a rehearsal takes no sample, and only lets the event go on.
pub(super) const SAMPLING: u8 = 0;
pub(super) const REHEARSING: u8 = 1;
/// The next signal leaves the event paused, and `STOPPED`.
pub(super) const STOPPING: u8 = 2;
pub(super) const STOPPED: u8 = 3;

/// What the handler must know about a descriptor.
pub(super) struct Owner {
    pub tid: AtomicU32,
    pub ring: AtomicU64,
    pub ring_words: AtomicUsize,
    pub period: AtomicU64,
    /// How often the way out of the handler makes the event happen.
    pub echo: AtomicU64,
    pub traps_again_at: AtomicU64,
    /// Whether the kernel pauses it when it overflows.
    pub pauses: AtomicBool,
    pub is_point: AtomicBool,
    /// Whether a thread may pass it on its way to sleep, from which the signal turns it back.
    pub cuts_calls: AtomicBool,
    /// The calls that were cut in a row, and a digest of where the last was, and after which sleep.
    pub cuts: AtomicU8,
    last_cut: AtomicU64,
    /// The argument that a call adds to the total, or 0.
    pub argument: AtomicU8,
    pub stage: AtomicU8,
}

impl Owner {
    /// For the owner's thread, while it holds the slot.
    fn ring(&self, _: &Slot) -> Option<Ring<'_>> {
        let (start, length) = (self.ring.load(Relaxed), self.ring_words.load(Relaxed));
        // SAFETY: the ring is this thread's, and the recorder has not closed. See `Counter`.
        (length != 0).then(|| Ring(unsafe { slice::from_raw_parts(start as *const _, length) }))
    }

    /// The passes to let go uncounted, as a call that was cut is made again. Most calls pass a
    /// point once. One that passes it more often would be cut for ever, so the number grows until
    /// the thread gets through or to sleep.
    fn repeats(&self, is_cut: bool, context: Context) -> u64 {
        let earlier = self.cuts.swap(0, Relaxed);
        if !is_cut {
            return 0;
        }
        let this_cut = context.pc() ^ thread::own_sleeps() << 48;
        let in_a_row = if self.last_cut.swap(this_cut, Relaxed) == this_cut { earlier } else { 0 };
        self.cuts.store(in_a_row.saturating_add(1), Relaxed);
        1 << in_a_row.min(20)
    }
}

static OWNERS: OnceLock<Mapping> = OnceLock::new();
static MEMORY: OnceLock<Guarded> = OnceLock::new();
static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);

pub(super) fn prepare() -> io::Result<()> {
    if OWNERS.get().is_none() {
        let _ = MEMORY.set(process::get().memory);
        let _ = OWNERS.set(Mapping::zeroed(MAX_FD * size_of::<Owner>())?);
    }
    Ok(())
}

pub(crate) fn expect_overflows() {
    HAS_HAPPENED.store(false, Relaxed);
}

pub(super) fn has_happened() -> bool {
    HAS_HAPPENED.load(Relaxed)
}

pub(super) fn owner(fd: c_int) -> Option<&'static Owner> {
    let owners = OWNERS.get()?.as_ptr().cast::<Owner>();
    // SAFETY: the mapping holds MAX_FD owners and is never freed. Zeroes are a valid one.
    ((fd as usize) < MAX_FD).then(|| unsafe { &*owners.add(fd as usize) })
}

pub(crate) fn on_overflow(signal: c_int, fd: c_int, context: Context) {
    let Some(owner) = owner(fd) else { return };
    let slot = Slot::enter();
    // A late signal may name a descriptor that has been closed, and opened for another thread.
    if owner.tid.load(Acquire) != slot.as_ref().map_or_else(thread::current, Slot::tid) {
        return;
    }
    if owner.is_point.load(Relaxed) {
        return on_point(signal, fd, owner, slot, context);
    }
    if let Some(slot) = slot {
        slot.on_own_stack(|slot| sample_count(slot, owner, context));
    }
    if owner.pauses.load(Relaxed) {
        HAS_HAPPENED.store(true, Relaxed);
        ioctl(fd, REFRESH, 1);
    }
}

fn sample_count(slot: &mut Slot, owner: &Owner, context: Context) {
    let period = owner.period.load(Relaxed);
    match owner.ring(slot) {
        None => slot.sample_cpu(context, iter::empty(), 1, period),
        Some(ring) => {
            ring.drain(|it| slot.sample_cpu(context, it.kernel_frames(), it.count, period));
        }
    }
}

/// A point is paused by hand: on Linux 7.3, one that has paused itself never goes on.
fn on_point(signal: c_int, fd: c_int, owner: &Owner, slot: Option<Slot>, context: Context) {
    ioctl(fd, DISABLE, 0);
    let (stage, mut is_cut) = (owner.stage.load(Relaxed), false);
    if let Some(slot) = slot.filter(|_| stage == SAMPLING) {
        slot.on_own_stack(|slot| {
            sample_point(slot, owner, context);
            is_cut = owner.cuts_calls.load(Relaxed) && has_cut_call(context);
        });
    }
    // The way into this handler may have passed the point too.
    signal::discard(signal);
    match stage {
        SAMPLING => {}
        REHEARSING => owner.stage.store(STOPPING, Relaxed),
        _ => return owner.stage.store(STOPPED, Relaxed),
    }
    let traps_again = context.pc() == owner.traps_again_at.load(Relaxed);
    let repeats = owner.repeats(is_cut, context) | u64::from(traps_again);
    let caused = owner.echo.load(Relaxed).wrapping_add(repeats);
    let period = owner.period.load(Relaxed).saturating_add(caused);
    ioctl(fd, PERIOD, &raw const period as u64);
    ioctl(fd, ENABLE, 0);
}

fn sample_point(slot: &mut Slot, owner: &Owner, context: Context) {
    let each = calls::HOST.argument(&context.registers(), owner.argument.load(Relaxed));
    let total = owner.period.load(Relaxed).saturating_mul(each.unwrap_or(1));
    let weight = Weight { samples: 1, total };
    let Some(ring) = owner.ring(slot) else {
        return slot.sample_point(context, iter::empty(), weight);
    };
    // Only the first record is sure to be the program's doing, and not the signal's.
    let mut weight = Some(weight);
    ring.drain(|it| {
        if let Some(weight) = weight.take_if(|_| !it.is_lost) {
            slot.sample_point(context, it.kernel_frames(), weight);
        }
    });
}

fn has_cut_call(context: Context) -> bool {
    let _faults = guard::unblock_faults();
    MEMORY.get().is_some_and(|memory| calls::HOST.is_cut(&context.registers(), memory))
}

/// `argument` is a number, or for `PERIOD` the address of one.
pub(super) fn ioctl(fd: c_int, request: u32, argument: u64) -> libc::c_long {
    // SAFETY: only a perf event knows these requests, and none of them writes to our memory.
    unsafe { libc::syscall(libc::SYS_ioctl, fd, request, argument) }
}
