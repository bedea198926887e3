//! Spans and other events that a program hands in for the JFR file. They allocate and lock, so no
//! signal handler or hook makes one.

use std::sync::Mutex;

use tierone_profile::jfr::Mark;

use crate::sys::thread::Tid;
use crate::sys::{Bell, lock};

const MAX_BYTES: usize = 16 << 20;

/// With its time and its thread.
pub(crate) type Marked = (u64, Tid, Mark);

#[derive(Default)]
pub(super) struct Marks(Mutex<(Vec<Marked>, usize)>);

impl Marks {
    pub fn take(&self) -> Vec<Marked> {
        std::mem::take(&mut *lock(&self.0)).0
    }

    /// Says whether there was room, and rings when they should be taken.
    pub fn push(&self, marked: Marked, backlog: &Bell) -> bool {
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
            backlog.ring();
        }
        true
    }
}
