//! The functions of `include/asprof.h`.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr, slice};

use jni_sys::{JNI_OK, JavaVM, jint};
use tierone_profile::jfr::Mark;

use super::callbacks;
use crate::sys::{clock, lock, log, process, thread};
use crate::{jvm, record, session};

/// `ASPROF_MAX_JFR_EVENT_LENGTH`.
const MAX_EVENT_BYTES: usize = 2048;
const MAX_EVENT_KINDS: usize = 4096;

/// The names of user events. A key is a place in it, counted from 1.
static EVENT_KINDS: Mutex<Vec<Arc<str>>> = Mutex::new(Vec::new());

type Writer = Option<unsafe extern "C" fn(*const c_char, usize)>;

#[unsafe(no_mangle)]
pub extern "C" fn asprof_init() {
    if let Err(refusal) = prepare() {
        log::error(&refusal);
    }
}

/// # Safety
/// `command` is null or a C string, and `writer` reads only the bytes that it is given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn asprof_execute(command: *const c_char, writer: Writer) -> *const c_char {
    if command.is_null() {
        return c"The command is NULL".as_ptr();
    }
    // SAFETY: the caller passes a C string.
    let command = unsafe { CStr::from_ptr(command) }.to_string_lossy();
    // The writer runs after the command, so that it may run commands itself.
    let mut reply = Vec::new();
    let outcome = execute(&command, &mut reply);
    if let Some(writer) = writer.filter(|_| !reply.is_empty()) {
        // SAFETY: the caller vouches for `writer`.
        unsafe { writer(reply.as_ptr().cast(), reply.len()) };
    }
    outcome.map_or_else(|message| lasting(&message), |()| ptr::null())
}

/// An error is its own message.
#[unsafe(no_mangle)]
pub extern "C" fn asprof_error_str(error: *const c_char) -> *const c_char {
    error
}

#[unsafe(no_mangle)]
pub extern "C" fn asprof_get_thread_local_data() -> *mut u64 {
    record::last_sample(thread::current()).as_ptr()
}

/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn asprof_register_jfr_event(name: *const c_char) -> c_int {
    // SAFETY: the caller passes a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_str().ok()).flatten();
    let Some(name) = name.filter(|it| it.len() <= MAX_EVENT_BYTES) else { return -1 };
    let mut kinds = lock(&EVENT_KINDS);
    let place = kinds.iter().position(|it| **it == *name).unwrap_or(kinds.len());
    if place == MAX_EVENT_KINDS {
        return -1;
    } else if place == kinds.len() {
        kinds.push(name.into());
    }
    place as c_int + 1
}

/// # Safety
/// `data` has `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn asprof_emit_jfr_event(
    key: c_int,
    data: *const u8,
    size: usize,
) -> *const c_char {
    let Some(kind) = lock(&EVENT_KINDS).get((key as usize).wrapping_sub(1)).cloned() else {
        return c"The event's key is not from asprof_register_jfr_event".as_ptr();
    };
    let data = match size {
        0 => Vec::new(),
        _ if data.is_null() => return c"The event's data is NULL".as_ptr(),
        // SAFETY: the caller vouches for `data`.
        1..=MAX_EVENT_BYTES => unsafe { slice::from_raw_parts(data, size) }.into(),
        _ => {
            return c"The event has more than ASPROF_MAX_JFR_EVENT_LENGTH bytes: split it".as_ptr();
        }
    };
    record::mark(clock::now(), Mark::User { kind, data });
    ptr::null()
}

pub(super) fn execute(command: &str, reply: &mut Vec<u8>) -> Result<(), String> {
    prepare()?;
    session::execute(command, reply).map_err(|failure| failure.to_string())
}

/// Adopts the JVM, if this process has one by now.
fn prepare() -> Result<(), String> {
    process::get();
    write_profile_at_exit();
    match jvm::get().is_none().then(running_jvm).flatten() {
        // SAFETY: the JVM said that it is running.
        Some(java_vm) => unsafe { callbacks::adopt_from_any_thread(java_vm) },
        None => Ok(()),
    }
}

fn running_jvm() -> Option<*mut JavaVM> {
    type GetCreated = unsafe extern "C" fn(*mut *mut JavaVM, jint, *mut jint) -> jint;
    let native = &process::get().native;
    native.refresh();
    let libraries = native.libraries();
    let libjvm = libraries.iter().find(|it| it.name() == "libjvm.so")?;
    let libjvm = process::pin_library_of(libjvm.code().start as *const c_void)?;
    let (mut java_vm, mut count) = (ptr::null_mut(), 0);
    // SAFETY: the handle is open, and that is the function's type in `jni.h`.
    let status = unsafe {
        let function = libc::dlsym(libjvm, c"JNI_GetCreatedJavaVMs".as_ptr());
        mem::transmute::<*mut c_void, Option<GetCreated>>(function)?(&mut java_vm, 1, &mut count)
    };
    (status == JNI_OK && count > 0).then_some(java_vm)
}

fn write_profile_at_exit() {
    static OWNER: OnceLock<u32> = OnceLock::new();
    extern "C" fn at_exit() {
        // A JVM's end has seen to it already, and a forked child has none of our threads.
        if jvm::get().is_none() && OWNER.get() == Some(&std::process::id()) {
            session::shut_down();
        }
    }
    if OWNER.set(std::process::id()).is_ok() {
        // SAFETY: `process::get` has made sure that this library is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
}

/// The interface has no way to free an error, so each different message is kept for good.
fn lasting(message: &str) -> *const c_char {
    const MAX_MESSAGES: usize = 1024;
    static MESSAGES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let text = CString::new(message).unwrap_or_default();
    let mut messages = lock(&MESSAGES);
    if messages.len() < MAX_MESSAGES {
        messages.insert(text.clone());
    }
    messages.get(&text).map(|it| it.as_ptr()).unwrap_or_else(|| {
        log::error(message);
        c"The command failed: see the profiler's log".as_ptr()
    })
}
