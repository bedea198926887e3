//! A forked child has the profiler's memory, but none of its threads.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{record, sources};

static WAS_PROFILING: AtomicBool = AtomicBool::new(false);

pub(super) fn watch() {
    static WATCHING: Once = Once::new();
    extern "C" fn in_child() {
        sources::abandon();
        WAS_PROFILING.fetch_or(record::abandon(), Relaxed);
    }
    // SAFETY: the function only stores to atomics, and this library is never unloaded.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// Whether this process was forked during a profile. Its locks may then be held for ever.
pub(super) fn was_profiling() -> bool {
    WAS_PROFILING.load(Relaxed)
}
