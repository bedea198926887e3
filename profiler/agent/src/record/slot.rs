//! A sample holds a slot while it runs. The slot gives it a buffer, and keeps its run alive.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use super::run::{self, Captured, Run};
use crate::sys::thread::{self, Tid};

pub(super) const SLOTS: usize = 64;

/// Samples that found every slot taken, since the agent was loaded.
pub(crate) static SKIPPED: AtomicU64 = AtomicU64::new(0);

/// The last slow walk in a slot. A thread nearly always gets the same slot.
#[derive(Clone, Copy)]
pub(super) struct Rest {
    pub stack: Captured,
    pub until: u64,
}

/// Each has its own cache line.
#[repr(align(64))]
struct State {
    busy: AtomicBool,
    rest: UnsafeCell<Option<Rest>>,
}

// SAFETY: only the thread that has set `busy` touches `rest`.
unsafe impl Sync for State {}

static STATES: [State; SLOTS] =
    [const { State { busy: AtomicBool::new(false), rest: UnsafeCell::new(None) } }; SLOTS];
static RUN: AtomicPtr<Run> = AtomicPtr::new(ptr::null_mut());

/// # Safety
/// `run` stays where it is until [`withdraw`] has returned for it.
pub(super) unsafe fn publish(run: &Run) {
    RUN.store(ptr::from_ref(run).cast_mut(), SeqCst);
}

pub(super) fn withdraw(run: &Run) {
    let _ = RUN.compare_exchange(ptr::from_ref(run).cast_mut(), ptr::null_mut(), SeqCst, SeqCst);
    for state in &STATES {
        while state.busy.load(SeqCst) {
            std::thread::sleep(std::time::Duration::from_micros(50));
        }
    }
}

pub(crate) struct Slot {
    run: NonNull<Run>,
    state: &'static State,
    index: usize,
    tid: Tid,
}

impl Slot {
    /// Never waits. `None` when nothing is being recorded, or every slot is taken.
    pub fn enter() -> Option<Self> {
        NonNull::new(RUN.load(Relaxed))?;
        let tid = thread::current();
        for attempt in 0..SLOTS {
            let index = (tid as usize + attempt) % SLOTS;
            let state = STATES.get(index)?;
            if state.busy.swap(true, SeqCst) {
                continue;
            }
            // Read after the swap: either this sees the withdrawal, or the withdrawal sees us.
            let run = NonNull::new(RUN.load(SeqCst));
            if run.is_none() {
                state.busy.store(false, Release);
            }
            return run.map(|run| Self { run, state, index, tid });
        }
        SKIPPED.fetch_add(1, Relaxed);
        None
    }

    /// The current thread.
    pub fn tid(&self) -> Tid {
        self.tid
    }

    pub(super) fn run(&self) -> &Run {
        // SAFETY: `withdraw` waits for this slot.
        unsafe { self.run.as_ref() }
    }

    pub(super) fn rest(&mut self) -> &mut Option<Rest> {
        // SAFETY: we have set `busy`.
        unsafe { &mut *self.state.rest.get() }
    }

    pub(super) fn run_and_buffer(&mut self) -> (&Run, &mut [u64]) {
        let run = self.run();
        let words = run::capacity(run.depth);
        // SAFETY: the mapping has a buffer of this size for each slot, and this one is ours alone.
        let buffer = unsafe {
            let start = run.frames.as_ptr().cast::<u64>().add(self.index * words);
            std::slice::from_raw_parts_mut(start, words)
        };
        (run, buffer)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.state.busy.store(false, Release);
    }
}
