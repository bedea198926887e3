//! `begin`, `end` and `ttsp`: keeps samples only from a call of one function until one of another.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use tierone_profile::options;

use super::function::{self, BEGIN, END};
use crate::record::{self, Event};
use crate::sources::source::Source;
use crate::sys::breakpoint::Breakpoint;
use crate::sys::clock;

const CLOSED: u64 = 0;

/// When the open window began.
static SINCE: AtomicU64 = AtomicU64::new(CLOSED);
static PAUSES: AtomicBool = AtomicBool::new(false);

pub(crate) struct Window(Vec<Breakpoint>);

pub(super) fn start(options: &options::Window) -> Result<Window, String> {
    let find = |name: &Option<String>| name.as_deref().map_or(Ok(Vec::new()), function::find);
    let (begin, end) = (find(&options.begin)?, find(&options.end)?);
    if begin.iter().any(|it| end.iter().any(|other| other.address == it.address)) {
        return Err("The begin and end symbols should not resolve to the same address".into());
    }
    let mut window = Window(Vec::new());
    SINCE.store(if begin.is_empty() { clock::now() } else { CLOSED }, SeqCst);
    PAUSES.store(!options.no_stop, SeqCst);
    settle();
    // The end first, or a window could stay open for want of it.
    window.0.extend(function::trap(&end, END)?);
    window.0.extend(function::trap(&begin, BEGIN)?);
    Ok(window)
}

/// Signal-safe. A window that is open stays as it is.
pub(super) fn open() {
    if SINCE.compare_exchange(CLOSED, clock::now(), SeqCst, Relaxed).is_ok() {
        settle();
    }
}

/// Signal-safe.
pub(super) fn close() {
    let since = SINCE.swap(CLOSED, SeqCst);
    settle();
    if since != CLOSED
        && let Some(mut captured) = record::capture_time()
    {
        let duration = std::mem::replace(&mut captured.time, since).saturating_sub(since);
        record::commit(&captured, duration, Event::Window { duration });
    }
}

/// Threads may open, close and stop at once. Whichever is last leaves the switch right.
fn settle() {
    let should_pause = || PAUSES.load(SeqCst) && SINCE.load(SeqCst) == CLOSED;
    loop {
        let is_paused = should_pause();
        record::pause(is_paused);
        std::sync::atomic::fence(SeqCst);
        if is_paused == should_pause() {
            return;
        }
    }
}

impl Source for Window {
    fn stop(&mut self) {
        self.0.clear();
        close();
    }
}

/// Only now, as the recorder has closed: other sources may stop after this one.
impl Drop for Window {
    fn drop(&mut self) {
        PAUSES.store(false, SeqCst);
        settle();
    }
}
