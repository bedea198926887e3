//! A sample holds a slot while it runs. The slot gives it a buffer and a stack, and keeps its run
//! alive.

use std::cell::UnsafeCell;
use std::io;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::time::Duration;

use super::gate::{self, Refusal};
use super::run::{self, Captured, Run};
use crate::sys::sampling_static;
use crate::sys::thread::{self, Tid};
use crate::sys::{Mapping, cpu};

pub(super) const SLOTS: usize = 64;
/// For a walk, a fault's signal frame with the largest vector registers, and a page that faults.
const STACK_BYTES: usize = 384 << 10;

/// Samples that found every slot taken, since the agent was loaded.
pub(crate) static SKIPPED: AtomicU64 = AtomicU64::new(0);

/// The last slow walk in a slot.
#[derive(Clone, Copy)]
pub(super) struct Rest {
    pub stack: Captured,
    pub until: u64,
}

/// What a slot remembers. A thread nearly always gets the same slot.
pub(super) struct Habits {
    /// The last thread that was noted by itself, and the store's serial.
    pub noted: Option<(Tid, u32)>,
    pub rest: Option<Rest>,
}

/// Each has its own cache lines.
#[repr(align(64))]
struct State {
    busy: AtomicBool,
    habits: UnsafeCell<Habits>,
}

// SAFETY: only the thread that has set `busy` touches `habits`.
unsafe impl Sync for State {}

/// Whether a stack and a buffer are in use.
#[repr(align(64))]
struct Workspace(AtomicBool);

static STATES: [State; SLOTS] = [const {
    State {
        busy: AtomicBool::new(false),
        habits: UnsafeCell::new(Habits { noted: None, rest: None }),
    }
}; SLOTS];
sampling_static!(static WORKSPACES: [Workspace; SLOTS] = [const { Workspace(AtomicBool::new(false)) }; SLOTS]);
sampling_static!(static RUN: AtomicPtr<Run> = AtomicPtr::new(ptr::null_mut()));

sampling_static!(static STACKS: OnceLock<Mapping> = OnceLock::new());

/// # Safety
/// `run` stays where it is until [`withdraw`] has returned for it.
pub(super) unsafe fn publish(run: &Run) -> io::Result<()> {
    if STACKS.get().is_none() {
        let mut stacks = Mapping::zeroed(SLOTS * STACK_BYTES)?;
        // SAFETY: these pages serve only as stacks.
        (0..SLOTS).try_for_each(|slot| unsafe { stacks.forbid(slot * STACK_BYTES) })?;
        STACKS.get_or_init(|| stacks);
    }
    RUN.store(ptr::from_ref(run).cast_mut(), Release);
    Ok(())
}

pub(super) fn withdraw(run: &Run) {
    let pause = || std::thread::sleep(Duration::from_micros(50));
    gate::withdraw(STATES.iter().map(|it| &it.busy), &RUN, ptr::from_ref(run).cast_mut(), pause);
}

/// Ends all sampling in a forked child, where nobody would take the samples. Says whether there
/// was any.
pub(crate) fn abandon() -> bool {
    !RUN.swap(ptr::null_mut(), Relaxed).is_null()
}

/// Threads share as few workspaces as the CPUs need, so that those stay in memory and in caches.
pub(super) fn workspace_mask() -> usize {
    // SAFETY: takes no pointers.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    (cpus.max(1) as usize).next_power_of_two().min(SLOTS) - 1
}

/// There are as many as slots, so the holder of a slot finds one.
#[inline(always)]
fn take_workspace(mut index: usize) -> usize {
    while WORKSPACES[index % SLOTS].0.swap(true, Acquire) {
        index = index.wrapping_add(1);
    }
    index % SLOTS
}

pub(crate) struct Slot {
    run: NonNull<Run>,
    state: &'static State,
    /// Of its workspace.
    index: usize,
    tid: Tid,
    /// How many of the innermost Java frames a walk from the anchor leaves out.
    pub(super) hidden_frames: u8,
}

impl Slot {
    /// Never waits. `None` when nothing is being recorded, or every slot is taken.
    pub fn enter() -> Option<Self> {
        NonNull::new(RUN.load(Relaxed))?;
        let tid = thread::current();
        for attempt in 0..SLOTS {
            let index = (tid as usize + attempt) % SLOTS;
            let state = STATES.get(index)?;
            match gate::enter(&state.busy, &RUN) {
                Ok(run) => {
                    // SAFETY: `withdraw` waits for this slot.
                    let index = take_workspace(index & unsafe { run.as_ref() }.workspace_mask);
                    return Some(Self { run, state, index, tid, hidden_frames: 0 });
                }
                Err(Refusal::Closed) => return None,
                Err(Refusal::Busy) => {}
            }
        }
        SKIPPED.fetch_add(1, Relaxed);
        None
    }

    /// Runs `work` on the slot's stack. An interrupted thread may have little left of its own.
    ///
    /// Only for a signal handler: elsewhere, other handlers would run on that stack too.
    #[inline(always)]
    pub fn on_own_stack(mut self, mut work: impl FnMut(&mut Slot)) {
        let Some(stacks) = STACKS.get() else { return };
        let top = stacks.as_ptr().wrapping_add((self.index + 1) * STACK_BYTES);
        // SAFETY: this is the end of the workspace's stack, which is ours alone.
        unsafe { cpu::on_stack(top, &mut || work(&mut self)) }
    }

    /// The current thread.
    pub fn tid(&self) -> Tid {
        self.tid
    }

    pub(super) fn run(&self) -> &Run {
        // SAFETY: `withdraw` waits for this slot.
        unsafe { self.run.as_ref() }
    }

    pub(super) fn habits(&mut self) -> &mut Habits {
        // SAFETY: we have set `busy`.
        unsafe { &mut *self.state.habits.get() }
    }

    pub(super) fn run_and_buffer(&mut self) -> (&Run, &mut [u64]) {
        let run = self.run();
        let words = run::capacity(run.depth);
        // SAFETY: the mapping has a buffer of this size for each workspace, and this one is ours.
        let buffer = unsafe {
            let start = run.frames.as_ptr().cast::<u64>().add(self.index * words);
            std::slice::from_raw_parts_mut(start, words)
        };
        (run, buffer)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        WORKSPACES[self.index % SLOTS].0.store(false, Release);
        gate::leave(&self.state.busy);
    }
}
