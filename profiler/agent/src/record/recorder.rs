//! Opens a run, and takes the samples of threads that are not in a signal handler.

use std::io;
use std::sync::Arc;

use tierone_hotspot::{CStack, FrameKind, Start};
use tierone_profile::jfr::Kind as Event;
use tierone_profile::options::{self, Options};
use tierone_profile::{Format, Weight, jfr};
use tierone_unwind::Registers;

use super::classes;
use super::run::{self, Captured, Run};
use super::slot::{self, Slot};
use super::stack::current_java_thread;
use super::store::{Queue, Store};
use crate::sys::thread::Tid;
use crate::sys::{Mapping, cpu, guard, process};

const QUEUED_EVENTS: usize = 1 << 16;

/// Where a stack outside a signal handler starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// At this thread's last Java frame, as in a JVMTI callback.
    Here,
    /// At the native function with this address, for which a hook of ours was called.
    Hook(u64),
}

/// Accepts samples until it is closed or dropped. Only one exists at a time.
pub(crate) struct Recorder(Arc<Run>);

impl Recorder {
    pub fn open(store: Arc<Store>, options: &Options) -> io::Result<Self> {
        let is_jfr = options.format == Some(Format::Jfr);
        let run = Arc::new(Run {
            process: process::get(),
            store,
            cstack: match options.cstack {
                options::CStack::Vm => CStack::Vm,
                options::CStack::Vmx => CStack::Vmx,
                options::CStack::FramePointers => CStack::Fp,
                options::CStack::No => CStack::No,
            },
            depth: options.depth,
            by_thread: options.threads,
            frames: Mapping::zeroed(slot::SLOTS * run::capacity(options.depth) * 8)?,
            events: is_jfr.then(|| Queue::new(QUEUED_EVENTS)).transpose()?,
        });
        classes::prepare()?;
        // SAFETY: dropping the recorder withdraws the run before it is freed.
        unsafe { slot::publish(&run) };
        Ok(Self(run))
    }

    /// Returns once no sample is under way, nor can begin.
    pub fn close(&self) {
        slot::withdraw(&self.0);
    }

    pub fn drain_events(&self, consume: impl FnMut(jfr::Event)) {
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
    let _faults = (origin != Origin::Here).then(guard::unblock_faults);
    let mut slot = Slot::enter()?;
    let (start, hooked) = match origin {
        Origin::Here => (Start::Anchor, None),
        Origin::Hook(pc) => (Start::Call(cpu::here()), Some(FrameKind::Native { pc })),
    };
    slot.capture(start, slot.tid(), current_java_thread(), hooked.into_iter())
}

/// Notes this thread and the time, for an event that has no stack.
pub(crate) fn capture_time() -> Option<Captured> {
    Slot::enter().map(|slot| slot.without_stack())
}

/// Stores the stack of another thread, which sleeps at `pc` and `sp`.
pub(crate) fn capture_sleeper(tid: Tid, java_thread: u64, pc: u64, sp: u64) -> Option<Captured> {
    let mut registers = Registers { pc, general: [0; 32] };
    *registers.general.get_mut(usize::from(cpu::CPU.sp()))? = sp;
    Slot::enter()?.capture(Start::Interrupted(&registers), tid, java_thread, std::iter::empty())
}

/// Counts an event for a stack that was captured earlier, on any thread.
pub(crate) fn commit(captured: &Captured, weight: u64, event: Event) {
    let samples = match event {
        Event::Wall { samples, .. } => samples.into(),
        _ => 1,
    };
    let total = weight;
    // Outside a signal handler, waiting a little for the JFR writer beats losing the event.
    for patience in (0..1000).rev() {
        let Some(slot) = Slot::enter() else { return };
        let queue = slot.run().events.as_ref();
        if patience == 0 || !queue.is_some_and(Queue::is_nearly_full) {
            return slot.commit(captured, Weight { samples, total }, event);
        }
        drop(slot);
        std::thread::yield_now();
    }
}
