//! What Java knows about the kernel's threads: their `JavaThread`s, names and ids.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::sync::Mutex;

use jni_sys::{JNIEnv, jobject};
use tierone_profile::Thread;

use super::jvmti::Env;
use super::vm::{self, Vm};
use crate::sys::thread::Tid;
use crate::sys::{lock, process};

static JAVA_THREADS: Mutex<BTreeMap<Tid, u64>> = Mutex::new(BTreeMap::new());
/// Threads added through the Java API, for the option `filter`.
static FILTERED: Mutex<BTreeSet<Tid>> = Mutex::new(BTreeSet::new());

pub(crate) fn started(tid: Tid, java_thread: u64) {
    lock(&JAVA_THREADS).insert(tid, java_thread);
}

pub(crate) fn ends(tid: Tid) {
    lock(&JAVA_THREADS).remove(&tid);
    set_filtered(tid, false);
}

/// Notes the threads that started before the agent did.
pub(crate) fn find_running(vm: &Vm) {
    for_each_running(vm, |tid, java_thread, _, _| started(tid, java_thread));
}

/// Another thread's `JavaThread*`, or 0.
pub(crate) fn java_thread(tid: Tid) -> u64 {
    let known = lock(&JAVA_THREADS).get(&tid).copied();
    let memory = process::get().memory;
    let is_current =
        |it: &u64| vm::get().and_then(|vm| vm.hotspot.thread_id(&memory, *it)) == Some(tid);
    known.filter(is_current).unwrap_or(0)
}

/// The kernel's id of a running platform thread.
///
/// # Safety
/// `jni` is this thread's, and `thread` refers to a `java.lang.Thread`.
pub(crate) unsafe fn tid_of(jni: *mut JNIEnv, thread: jobject) -> Option<Tid> {
    // SAFETY: the caller vouches for both.
    let java_thread = unsafe { long_field(jni, thread, c"eetop") }?;
    vm::get()?.hotspot.thread_id(&process::get().memory, java_thread)
}

pub(crate) fn set_filtered(tid: Tid, included: bool) {
    match included {
        true => lock(&FILTERED).insert(tid),
        false => lock(&FILTERED).remove(&tid),
    };
}

pub(crate) fn is_filtered(tid: Tid) -> bool {
    lock(&FILTERED).contains(&tid)
}

pub(crate) fn describe_running() -> BTreeMap<Tid, Thread> {
    let mut running = BTreeMap::new();
    if let Some(vm) = vm::get() {
        for_each_running(vm, |tid, _, jni, thread| {
            // SAFETY: `for_each_running` passes this thread's environment and a live reference.
            running.insert(tid, unsafe { describe(tid, vm.env, jni, thread) });
        });
    }
    running
}

fn for_each_running(vm: &Vm, mut visit: impl FnMut(Tid, u64, *mut JNIEnv, jobject)) {
    let memory = process::get().memory;
    vm.attached(|jni| {
        let threads = vm.env.all_threads().unwrap_or_default();
        // SAFETY: `jni` is this thread's, and each reference is a Thread.
        unsafe {
            // Keeps -Xcheck:jni quiet: naming a thread makes more references.
            ((**jni).v1_2.EnsureLocalCapacity)(jni, (threads.len() as i32 + 8).min(16_000) * 4);
            for thread in threads {
                let java_thread = long_field(jni, thread, c"eetop").unwrap_or(0);
                if let Some(tid) = vm.hotspot.thread_id(&memory, java_thread) {
                    visit(tid, java_thread, jni, thread);
                }
            }
        }
    });
}

/// # Safety
/// `jni` is this thread's, and `thread` refers to a `java.lang.Thread`.
pub(crate) unsafe fn describe(tid: Tid, env: Env, jni: *mut JNIEnv, thread: jobject) -> Thread {
    // SAFETY: callers vouch for `jni` and `thread`.
    unsafe {
        Thread {
            tid: tid.into(),
            name: env.thread_name(thread).unwrap_or_default(),
            java_id: long_field(jni, thread, c"tid").unwrap_or(0),
        }
    }
}

/// Reads a field of `java.lang.Thread` itself, as a subclass may have one of the same name.
unsafe fn long_field(jni: *mut JNIEnv, thread: jobject, name: &CStr) -> Option<u64> {
    // SAFETY: callers vouch for `jni` and `thread`. A failed look-up's exception is cleared.
    unsafe {
        let functions = &(**jni).v1_2;
        let mut class = (functions.GetObjectClass)(jni, thread);
        let mut parent = (functions.GetSuperclass)(jni, class);
        // Thread is the class just below Object.
        loop {
            let grandparent = (functions.GetSuperclass)(jni, parent);
            if grandparent.is_null() {
                break;
            }
            (functions.DeleteLocalRef)(jni, class);
            (class, parent) = (parent, grandparent);
        }
        let field = (functions.GetFieldID)(jni, class, name.as_ptr(), c"J".as_ptr());
        (functions.DeleteLocalRef)(jni, class);
        (functions.DeleteLocalRef)(jni, parent);
        if field.is_null() {
            (functions.ExceptionClear)(jni);
            return None;
        }
        Some((functions.GetLongField)(jni, thread, field) as u64)
    }
}
