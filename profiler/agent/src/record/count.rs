//! Counts a captured stack in the store, and queues its JFR event.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tierone_profile::jfr::{self, Kind as Event};
use tierone_profile::{TraceIds, Weight};

use super::run::{Captured, Queued, Run};
use super::slot::Slot;
use super::store::{Id, Key, Series};
use crate::sys::sampling_static;
use crate::sys::{Bell, clock, thread};

/// JFR's CPU samples have no weight, so a late one is repeated, up to this many times.
const MAX_REPEATS: u64 = 256;

/// Rings when samples or events should be taken.
pub(crate) static BACKLOG: Bell = Bell::new();

sampling_static!(static PAUSED: AtomicBool = AtomicBool::new(false));

/// While paused, samples are dropped. Whoever pauses ends that when it stops. Signal-safe.
pub(crate) fn pause(is_paused: bool) {
    PAUSED.store(is_paused, Relaxed);
}

pub(crate) fn is_paused() -> bool {
    PAUSED.load(Relaxed)
}

impl Slot {
    pub(super) fn without_stack(&self) -> Captured {
        let (store, tid) = (&self.run().store, thread::current());
        store.note_thread(tid, true);
        let (time, ids) = (clock::now(), TraceIds::NONE);
        Captured { trace: Id(0), tid, thread: tid, time, ids, store: store.serial }
    }

    pub(super) fn commit(&self, captured: &Captured, weight: Weight, event: Event) {
        let run = self.run();
        // Other events may be counted long after they happened, and ask before their capture.
        let is_outside_window = is_paused() && matches!(event, Event::Execution);
        if captured.store != run.store.serial || is_outside_window {
            return;
        }
        let queue = |queued| {
            let Some(queue) = &run.events else { return };
            if !queue.push(queued) {
                run.store.counts.dropped_events.add(1);
            }
            if queue.is_filling_up() {
                BACKLOG.ring();
            }
        };
        run.count(captured, weight, event, clock::now, queue);
    }
}

impl Run {
    /// `consume` gets the events for a recording, if there is one. `now` is for `ratelimit`.
    #[inline]
    pub(super) fn count(
        &self,
        captured: &Captured,
        weight: Weight,
        event: Event,
        now: impl Fn() -> u64,
        mut consume: impl FnMut(Queued),
    ) {
        if let Some((series, class)) = series_and_class(event) {
            let key = Key {
                series,
                trace: captured.trace,
                tid: if self.by_thread { captured.thread } else { 0 },
                class,
                outside_tlab: matches!(event, Event::Alloc { tlab_size: 0, .. }),
            };
            self.store.add(key, weight);
        }
        let copies = match event {
            _ if self.events.is_none() => 0,
            Event::Execution => weight.samples.min(MAX_REPEATS),
            _ => 1,
        };
        let event = jfr::Event {
            time: captured.time,
            tid: captured.thread,
            stack: Some(captured.trace.0).filter(|id| *id != 0),
            kind: event,
        };
        for _ in 0..copies {
            match self.rates.admits(event.kind, &now) {
                true => consume((event, weight.total / copies.max(1), captured.ids)),
                false => self.store.counts.limited_events.add(1),
            }
        }
    }
}

fn series_and_class(event: Event) -> Option<(Series, u32)> {
    Some(match event {
        Event::Execution => (Series::Cpu, 0),
        Event::Wall { .. } | Event::Tick { .. } => (Series::Wall, 0),
        Event::Alloc { class, .. } => (Series::Alloc, class),
        Event::Live { class, .. } => (Series::Live, class),
        Event::Monitor { class, .. } | Event::Park { class, .. } => (Series::Lock, class),
        Event::Malloc { .. } => (Series::NativeMemory, 0),
        Event::NativeLock { .. } => (Series::NativeLock, 0),
        Event::MethodTrace { .. } => (Series::Trace, 0),
        Event::Free { .. } | Event::Window { .. } => return None,
    })
}
