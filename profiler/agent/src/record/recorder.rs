//! Opens a run, and takes the samples of threads that are not in a signal handler.

use std::io;
use std::sync::Arc;

use tierone_hotspot::{CStack, FrameKind, Start};
use tierone_profile::jfr::Kind as Event;
use tierone_profile::options::{self, Options};
use tierone_profile::{Format, Weight};
use tierone_unwind::{Cursor, NativeUnwinder};

use super::features::{Additions, Subject};
use super::marks::{Marked, Marks};
use super::posted::spare_inbox;
use super::rate::Rates;
use super::run::{self, Captured, Queued, Run};
use super::slot::{self, Slot};
use super::store::{Queue, Store};
use super::{classes, count};
use crate::sys::process::Process;
use crate::sys::thread::Tid;
use crate::sys::{Mapping, clock, cpu, guard, process};

const QUEUED_EVENTS: usize = 1 << 16;
/// `malloc` is called in bursts, and its hook does not wait for room.
const QUEUED_WITH_MALLOC: usize = 1 << 18;

/// Where a stack outside a signal handler starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// At this thread's last Java frame, as in a JVMTI callback.
    Here,
    /// Like `Here`, but below this many Java frames of the profiler's own.
    Probe { frames: u8 },
    /// At the native function with this address, for which a hook of ours was called.
    Hook(u64),
}

/// Accepts samples until it is closed or dropped. Only one is open at a time.
pub(crate) struct Recorder(Arc<Run>);

impl Recorder {
    pub fn open(store: Arc<Store>, options: &Options) -> Result<Self, String> {
        Self::open_after(None, store, options)
    }

    /// Samples go to `store` from now on, and none is missed in between. This one is then closed.
    pub fn hand_over(&self, store: Arc<Store>, options: &Options) -> Result<Self, String> {
        Self::open_after(Some(Arc::clone(&self.0.store)), store, options).inspect(|_| self.close())
    }

    fn open_after(
        earlier: Option<Arc<Store>>,
        store: Arc<Store>,
        options: &Options,
    ) -> Result<Self, String> {
        let additions = Additions::prepare(options.features)?;
        Self::reserve(earlier, store, options, additions)
            .map_err(|error| format!("Could not reserve memory: {error}"))
    }

    fn reserve(
        earlier: Option<Arc<Store>>,
        store: Arc<Store>,
        options: &Options,
        additions: Option<Additions>,
    ) -> io::Result<Self> {
        let is_jfr = options.format == Some(Format::Jfr);
        let room = options.events.native_memory.map_or(QUEUED_EVENTS, |_| QUEUED_WITH_MALLOC);
        let run = Arc::new(Run {
            process: process::get(),
            serial: store.serial,
            store,
            earlier,
            cstack: match options.cstack {
                options::CStack::Vm => CStack::Vm,
                options::CStack::Vmx => CStack::Vmx,
                options::CStack::FramePointers => CStack::Fp,
                options::CStack::No => CStack::No,
            },
            depth: options.depth,
            by_thread: options.threads,
            additions,
            rates: Rates::new(&options.rate_limits, clock::now()),
            workspace_mask: slot::workspace_mask(),
            frames: Mapping::zeroed(slot::SLOTS * run::capacity(options.depth) * 8)?,
            inbox: spare_inbox(),
            events: options.keeps_times().then(|| Queue::new(room)).transpose()?,
            marks: is_jfr.then(Marks::default),
        });
        classes::prepare()?;
        // SAFETY: dropping the recorder withdraws the run before it is freed.
        unsafe { slot::publish(&run) }?;
        Ok(Self(run))
    }

    /// Returns once no sample is under way, nor can begin.
    pub fn close(&self) {
        slot::withdraw(&self.0);
    }

    pub fn take_marks(&self) -> Vec<Marked> {
        self.0.marks.as_ref().map(Marks::take).unwrap_or_default()
    }

    /// The store has all samples so far only after this.
    pub fn drain_events(&self, mut consume: impl FnMut(Queued)) {
        self.0.take_posted(&mut consume);
        if let Some(queue) = &self.0.events {
            queue.drain(consume);
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.close();
    }
}

/// Counts one event of this thread. `weight` is in the unit of its profile.
pub(crate) fn record(origin: Origin, weight: u64, event: Event) {
    if let Some(captured) = capture(origin) {
        commit(&captured, weight, event);
    }
}

/// Stores this thread's stack. `None` if nothing is being recorded.
pub(crate) fn capture(origin: Origin) -> Option<Captured> {
    if count::is_paused() {
        return None;
    }
    let _faults = matches!(origin, Origin::Hook(_)).then(guard::unblock_faults);
    let mut slot = Slot::enter()?;
    let (start, hooked) = match origin {
        Origin::Here => (Start::Anchor, None),
        Origin::Probe { frames } => {
            slot.hidden_frames = frames;
            (Start::Anchor, None)
        }
        Origin::Hook(pc) => {
            (Start::Call(hooks_caller(slot.run().process)?), Some(FrameKind::Native { pc }))
        }
    };
    slot.capture(start, slot.current_subject(false), hooked.into_iter())
}

/// Notes this thread and the time, for an event that has no stack.
pub(crate) fn capture_time() -> Option<Captured> {
    Slot::enter().map(|slot| slot.without_stack())
}

/// Stores the stack of another thread, which sleeps at `pc` and `sp`.
pub(crate) fn capture_sleeper(tid: Tid, java_thread: u64, pc: u64, sp: u64) -> Option<Captured> {
    let subject = Subject { tid, java_thread, is_on_cpu: false };
    Slot::enter()?.capture(Start::Asleep { pc, sp }, subject, std::iter::empty())
}

/// Counts an event for a stack that was captured earlier, on any thread.
pub(crate) fn commit(captured: &Captured, weight: u64, event: Event) {
    let samples = match event {
        Event::Wall { samples, .. } => samples.into(),
        _ => 1,
    };
    if let Some(mut slot) = Slot::enter()
        && let Some(captured) = slot.carry(captured)
    {
        slot.commit(&captured, Weight { samples, total: weight }, event);
    }
}

/// The frame that called a hook. Ours keep no frame pointers, so `cstack=fp` could not pass them.
#[inline(never)]
fn hooks_caller(process: &Process) -> Option<Cursor> {
    let (mut cursor, native) = (cpu::here(), process.native.view());
    while guard::is_own_code(cursor.pc) {
        cursor = native.step(&process.memory, &cursor)?;
    }
    Some(cursor)
}
