//! What the JVM calls when it loads an agent.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use jni_sys::{JavaVM, jint};
use tierone_profile::options::{Action, Options};

use super::callbacks;
use crate::session::{self, Failure};
use crate::sources;
use crate::sys::{lock, log};

/// The options of each `-agentpath`, which wait for the JVM to finish starting.
static STARTUP_COMMANDS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Bad options end the JVM's start, as they do with async-profiler. Nothing else does.
///
/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnLoad(
    vm: *mut JavaVM,
    text: *const c_char,
    _: *mut c_void,
) -> jint {
    // SAFETY: the JVM passes null or a C string.
    let text = unsafe { copy_options(text) };
    let options = match session::parse(&text) {
        Ok(options) => options,
        Err(failure) => return report(&failure),
    };
    if let (Some(Action::Start | Action::Resume), Some(interval)) =
        (options.action, options.events.alloc)
    {
        // SAFETY: the JVM passes itself, and we are in Agent_OnLoad.
        unsafe { sources::prepare_alloc(vm, interval) };
    }
    // SAFETY: the JVM passes itself, and we are in Agent_OnLoad.
    match unsafe { callbacks::adopt_when_started(vm, run_startup_commands) } {
        Ok(()) => lock(&STARTUP_COMMANDS).push(text),
        Err(refusal) => log::error(&refusal),
    }
    0
}

/// Runs one command, and returns `asprof`'s exit status for it.
///
/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnAttach(
    vm: *mut JavaVM,
    text: *const c_char,
    _: *mut c_void,
) -> jint {
    // SAFETY: the JVM passes null or a C string.
    let text = unsafe { copy_options(text) };
    // SAFETY: the JVM passes itself, on one of its threads.
    if let Err(refusal) = unsafe { callbacks::adopt(vm) } {
        log::Log::create(Options::log_of(&text).as_ref(), Default::default()).select();
        return report(&Failure::Command(refusal));
    }
    run(&text)
}

fn run_startup_commands() {
    for text in std::mem::take(&mut *lock(&STARTUP_COMMANDS)) {
        run(&text);
    }
}

fn run(text: &str) -> jint {
    let mut reply = Vec::new();
    let outcome = session::execute(text, &mut reply);
    log::reply(&reply);
    outcome.map_or_else(|failure| report(&failure), |()| 0)
}

fn report(failure: &Failure) -> jint {
    log::error(&failure.to_string());
    failure.status()
}

unsafe fn copy_options(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: callers pass a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
