//! Takes a span or a user's event from the thread that made it.

use tierone_profile::jfr::Mark;
use tierone_profile::options::Category;

use super::count::BACKLOG;
use super::slot::Slot;
use crate::sys::clock;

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
    if !marks.push((time, thread, mark), &BACKLOG) {
        counts.dropped_events.add(1);
    }
}
