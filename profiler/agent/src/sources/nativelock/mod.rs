//! The event `nativelock`: waits for pthread mutexes and rwlocks, in every library but this one.

mod hooks;

use std::time::Duration;

pub(super) use hooks::disable;

use super::patches::Patches;
use super::source::Source;
use crate::sys::hook_names;

// SAFETY: each hook has the signature of the function that it is named after.
static PATCHES: Patches = unsafe { Patches::new(hooks::all) };

pub(super) struct NativeLocks;

pub(super) fn start(interval: Duration) -> NativeLocks {
    hooks::all().iter().for_each(hook_names::note);
    hooks::enable(interval.as_nanos() as u64);
    PATCHES.apply(|_| true);
    NativeLocks
}

pub(super) fn hook_new_libraries() {
    PATCHES.catch_up();
}

impl Source for NativeLocks {
    fn tick(&mut self) {
        hook_new_libraries();
    }

    fn stop(&mut self) {
        disable();
        PATCHES.remove();
    }
}
