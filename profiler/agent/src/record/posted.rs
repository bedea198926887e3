//! Samples of the CPU event wait in an inbox, and are stored many at a time, with warm caches.

use tierone_profile::jfr::Kind as Event;
use tierone_profile::{TraceIds, Weight};

use super::count::BACKLOG;
use super::run::{Queued, Run, Walked};
use super::slot::Slot;
use crate::sys::clock;
use crate::sys::thread::Tid;

/// 128 KiB, for some 150 stacks.
pub(super) const INBOX_WORDS: usize = 1 << 14;

impl Slot {
    /// Hands over the frames that the last walk has left in the buffer, if there is room.
    #[inline]
    pub(super) fn post(&mut self, walked: &Walked, weight: Weight) -> bool {
        let (run, buffer) = self.run_and_buffer();
        let Walked { depth, tid, thread, time, nanos, ids } = *walked;
        let threads = u64::from(tid) << 32 | u64::from(thread);
        let TraceIds { trace: [high, low], span } = ids;
        let head = [threads, time, nanos, weight.samples, weight.total, high, low, span];
        let is_posted = buffer.get(..depth).is_some_and(|frames| run.inbox.push(&head, frames));
        if run.inbox.is_half_full() {
            BACKLOG.ring();
        }
        is_posted
    }
}

impl Run {
    /// Stores and counts what was posted. `consume` gets the events.
    pub(super) fn take_posted(&self, mut consume: impl FnMut(Queued)) {
        let started = clock::now();
        self.inbox.drain(|record| {
            let Some((head, frames)) = record.split_first_chunk() else { return };
            let [threads, time, nanos, samples, total, high, low, span] = *head;
            let (tid, thread) = ((threads >> 32) as Tid, threads as Tid);
            let ids = TraceIds { trace: [high, low], span };
            let stack =
                self.store(&Walked { depth: frames.len(), tid, thread, time, nanos, ids }, frames);
            self.count(&stack, Weight { samples, total }, Event::Execution, || time, &mut consume);
        });
        self.store.counts.store_nanos.add(clock::now().wrapping_sub(started));
    }
}
