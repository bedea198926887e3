//! The profiler's agent, which the JVM loads at its start or on attach.
//!
//! `engines` and `events` decide when to sample. `recorder` walks the stack and counts it in
//! `store`, inside a signal handler if need be. `output` names the frames and writes files, and
//! `control` runs the user's commands over all of them.

// The library's file name, libasyncProfiler.so, is part of the interface.
#![allow(non_snake_case)]

#[cfg(test)]
#[macro_use]
extern crate tierone_harness;

mod clock;
mod control;
mod cpu;
mod embed;
mod engines;
mod events;
mod guard;
mod jvmti;
mod log;
mod os;
mod output;
mod process;
mod recorder;
mod store;
mod threads;
mod vm;

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use jni_sys::{JavaVM, jint};
use tierone_profile::options::Options;

use control::Failure;

const VERSION: &str = match option_env!("TIERONE_VERSION") {
    Some(version) => version,
    None => env!("CARGO_PKG_VERSION"),
};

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
    if let Err(failure) = control::parse(&text) {
        return report(&failure);
    }
    // SAFETY: the JVM passes itself, and we are in Agent_OnLoad.
    match unsafe { vm::adopt_when_started(vm, run_startup_commands) } {
        Ok(()) => os::lock(&STARTUP_COMMANDS).push(text),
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
    if let Err(refusal) = unsafe { vm::adopt(vm) } {
        log::Log::create(Options::log_of(&text).as_ref(), Default::default()).select();
        return report(&Failure::Command(refusal));
    }
    run(&text)
}

fn run_startup_commands() {
    for text in std::mem::take(&mut *os::lock(&STARTUP_COMMANDS)) {
        run(&text);
    }
}

fn run(text: &str) -> jint {
    let mut reply = Vec::new();
    let outcome = control::execute(text, &mut reply);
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

#[cfg(test)]
fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
