//! Learns of a library before its functions run: nobody can call one without `dlsym`.
//!
//! `dlopen` and `dlsym` both depend on who calls them, so a hook can only go before them, and
//! before `dlopen` there is nothing to see yet.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::patches::Patches;
use super::source::Source;
use super::{nativelock, nativemem, pace};
use crate::sys::got::Hook;
use crate::sys::{cpu, process};

// SAFETY: the hook has `dlsym`'s signature.
static PATCHES: Patches =
    unsafe { Patches::new(|| vec![Hook::new(c"dlsym", libc::dlsym as _, dlsym as _)]) };
static IS_ON: AtomicBool = AtomicBool::new(false);

pub(super) struct Lookups;

/// Without `everywhere`, only the JVM's lookups are watched.
pub(super) fn start(everywhere: bool) -> Lookups {
    IS_ON.store(true, Relaxed);
    PATCHES.apply(if everywhere { |_| true } else { |library| library.name() == "libjvm.so" });
    Lookups
}

pub(super) fn disable() {
    IS_ON.store(false, Relaxed);
}

impl Source for Lookups {
    fn tick(&mut self) {
        if pace::is_alert() {
            PATCHES.catch_up();
        }
    }

    fn stop(&mut self) {
        disable();
        PATCHES.remove();
    }
}

// SAFETY: the body keeps the C calling convention, and ends in the real function.
#[unsafe(naked)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    cpu::detour!(before_lookup)
}

extern "C" fn before_lookup() -> *const () {
    thread_local! {
        /// An allocator may look functions up while we allocate.
        static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    }
    if IS_ON.load(Relaxed) && !IS_INSIDE.replace(true) {
        process::get().native.refresh();
        nativemem::hook_new_libraries();
        nativelock::hook_new_libraries();
        pace::hook_new_libraries();
        PATCHES.catch_up();
        IS_INSIDE.set(false);
    }
    libc::dlsym as *const ()
}
