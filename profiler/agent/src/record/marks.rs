//! Spans and other events that a program hands in for the JFR file. They allocate and lock, so no
//! signal handler or hook makes one.

use std::sync::Mutex;

use tierone_profile::jfr::Mark;
use tierone_profile::options::Category;

use super::count::BACKLOG;
use super::slot::Slot;
use crate::sys::thread::Tid;
use crate::sys::{clock, lock};

const MAX_BYTES: usize = 16 << 20;

/// With its time and its thread.
pub(crate) type Marked = (u64, Tid, Mark);

#[derive(Default)]
pub(super) struct Marks(Mutex<(Vec<Marked>, usize)>);

impl Marks {
    pub fn take(&self) -> Vec<Marked> {
        std::mem::take(&mut *lock(&self.0)).0
    }

    /// Says whether there was room.
    fn push(&self, marked: Marked) -> bool {
        let held = match &marked.2 {
            Mark::Span { tag, .. } => tag.as_ref().map_or(0, String::capacity),
            Mark::User { data, .. } => data.capacity(),
            Mark::Trace(_) => 0,
        };
        let (waiting, bytes) = &mut *lock(&self.0);
        if *bytes >= MAX_BYTES {
            return false;
        }
        *bytes += size_of::<Marked>() + held;
        waiting.push(marked);
        if *bytes > MAX_BYTES / 8 {
            BACKLOG.ring();
        }
        true
    }
}

/// Records it for this thread, if JFR is being written.
pub(crate) fn mark(time: u64, mark: Mark) {
    let Some(slot) = Slot::enter() else { return };
    let (run, subject) = (slot.run(), slot.current_subject(false));
    let (Some(marks), counts) = (&run.marks, &run.store.counts) else { return };
    if matches!(mark, Mark::Span { .. }) && !run.rates.admits_one(Category::Span, clock::now) {
        return counts.limited_events.add(1);
    }
    run.store.note_thread(subject.tid, true);
    let thread = run.virtual_thread(subject.tid, subject.java_thread).unwrap_or(subject.tid);
    if !marks.push((time, thread, mark)) {
        counts.dropped_events.add(1);
    }
}
