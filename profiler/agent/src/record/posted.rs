//! Samples of the CPU event wait in an inbox, and are stored many at a time, with warm caches.

use std::sync::{Arc, Mutex};

use tierone_profile::jfr::Kind as Event;
use tierone_profile::{TraceIds, Weight};

use super::count::BACKLOG;
use super::run::{Queued, Run, Walked};
use super::slot::Slot;
use super::store::Inbox;
use crate::sys::thread::Tid;
use crate::sys::{clock, huge_page, lock};

/// 128 KiB, for some 150 stacks.
const INBOX_WORDS: usize = 1 << 14;

/// One that no run has. They are kept, as room in the huge page is never given back.
pub(super) fn spare_inbox() -> Arc<Inbox> {
    static ALL: Mutex<Vec<Arc<Inbox>>> = Mutex::new(Vec::new());
    let mut all = lock(&ALL);
    if let Some(index) = all.iter_mut().position(|inbox| Arc::get_mut(inbox).is_some()) {
        // Its last run may have ended without a dump.
        all[index].drain(|_| {});
        return Arc::clone(&all[index]);
    }
    Arc::clone(all.push_mut(huge_page::within(|| Arc::new(Inbox::new(INBOX_WORDS)))))
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inbox_is_used_again_once_it_is_free_and_comes_back_empty() {
        let (first, second) = (spare_inbox(), spare_inbox());
        assert!(!Arc::ptr_eq(&first, &second) && first.push(&[1], &[2]));
        let place = Arc::as_ptr(&first);
        drop(first);
        let again = spare_inbox();
        assert_eq!(Arc::as_ptr(&again), place);
        again.drain(|record| panic!("{record:?} is of the last run"));
    }
}
