//! How often the housekeeper has to look for new threads and libraries.
//!
//! Waking costs as much as several samples. Hooks announce new threads, and the JVM's new libraries,
//! so the housekeeper dozes until it comes across one that was not.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use super::patches::Patches;
use super::source::Source;
use crate::record::BACKLOG;
use crate::sys::got::Hook;
use crate::sys::lock;

pub(crate) const ALERT_TICK: Duration = Duration::from_millis(50);
const DOZING_TICK: Duration = Duration::from_millis(500);
/// Each surprise keeps it alert for a second longer than the last, up to this.
const MOST_ALERT_SECONDS: u64 = 10;

type Run = extern "C" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(
    *mut libc::pthread_t,
    *const libc::pthread_attr_t,
    Run,
    *mut c_void,
) -> c_int;

/// Read once: another profiler may hook our own import later, and the two would call each other.
static ORIGINAL: LazyLock<Create> = LazyLock::new(|| libc::pthread_create);
// SAFETY: the hook has `pthread_create`'s signature.
static PATCHES: Patches =
    unsafe { Patches::new(|| vec![Hook::new(c"pthread_create", *ORIGINAL as _, create as _)]) };
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static IS_DOZING: AtomicBool = AtomicBool::new(false);
static HAS_NEW_THREAD: AtomicBool = AtomicBool::new(false);
static WAS_ANNOUNCED: AtomicBool = AtomicBool::new(false);
/// The last one, and how many there were.
static SURPRISES: Mutex<Option<(Instant, u64)>> = Mutex::new(None);

/// Has libraries announce their threads, once a profile has run for long enough to gain by it.
pub(super) struct Watch {
    /// `None` once the hooks are in.
    begins: Option<Instant>,
}

pub(super) fn start() -> Watch {
    *lock(&SURPRISES) = None;
    Watch { begins: Some(Instant::now() + DOZING_TICK) }
}

pub(super) fn hook_new_libraries() {
    PATCHES.catch_up();
}

impl Source for Watch {
    fn tick(&mut self) {
        if self.begins.take_if(|begins| *begins <= Instant::now()).is_some() {
            IS_WATCHING.store(PATCHES.apply(|_| true) > 0, SeqCst);
            // Some may have begun before the hooks were in.
            HAS_NEW_THREAD.store(true, SeqCst);
        } else if is_alert() {
            hook_new_libraries();
        }
        WAS_ANNOUNCED.store(HAS_NEW_THREAD.swap(false, SeqCst), SeqCst);
    }

    fn stop(&mut self) {
        IS_WATCHING.store(false, SeqCst);
        PATCHES.remove();
    }
}

/// A thread or a library has come without notice, and more may follow.
pub(crate) fn note_surprise() {
    let mut surprises = lock(&SURPRISES);
    *surprises = Some((Instant::now(), surprises.map_or(0, |(_, count)| count) + 1));
}

pub(super) fn is_alert() -> bool {
    let is_recent =
        |(last, count): (Instant, u64)| last.elapsed().as_secs() < count.min(MOST_ALERT_SECONDS);
    !IS_WATCHING.load(SeqCst) || lock(&SURPRISES).is_some_and(is_recent)
}

/// Whether a thread was created since the tick before this one.
pub(super) fn was_announced() -> bool {
    WAS_ANNOUNCED.load(SeqCst)
}

/// How long the housekeeper may sleep now.
pub(crate) fn next_tick() -> Duration {
    // One alert tick follows an announcement, so that a burst of threads rings only once.
    let dozes = !WAS_ANNOUNCED.load(SeqCst) && !is_alert();
    IS_DOZING.store(dozes, SeqCst);
    if dozes && !HAS_NEW_THREAD.load(SeqCst) { DOZING_TICK } else { ALERT_TICK }
}

unsafe extern "C" fn create(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    run: Run,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: these are the caller's arguments.
    let status = unsafe { ORIGINAL(thread, attributes, run, argument) };
    HAS_NEW_THREAD.store(true, SeqCst);
    if IS_DOZING.swap(false, SeqCst) {
        BACKLOG.ring();
    }
    status
}
