//! Adopts the JVM, and follows its start, its threads and its end.

use std::ptr;
use std::sync::Mutex;

use jni_sys::{JNIEnv, JavaVM, jobject};
use tierone_hotspot::Layout;

use crate::jvm::jvmti::{Capability, Env, Event};
use crate::jvm::{self, Vm, attached, read_layout, refusal, threads};
use crate::output::thread_names;
use crate::sys::{lock, log, process, thread};
use crate::{session, sources};

/// Checks the JVM now, and adopts it and calls `then` once it has started.
///
/// # Safety
/// `java_vm` is this process's JVM, which is running `Agent_OnLoad`.
pub(super) unsafe fn adopt_when_started(java_vm: *mut JavaVM, then: fn()) -> Result<(), String> {
    type Then = fn();
    static WAITING: Mutex<Option<(Layout, Then)>> = Mutex::new(None);

    extern "C" fn on_init(_: Env, jni: *mut JNIEnv) {
        let Some((layout, then)) = lock(&WAITING).take() else {
            return;
        };
        let mut java_vm = ptr::null_mut();
        // SAFETY: the JVM passes this thread's JNI environment, so the thread is attached.
        let adopted = unsafe {
            ((**jni).v1_2.GetJavaVM)(jni, &mut java_vm);
            adopt_with(java_vm, || Ok(layout))
        };
        adopted.map_or_else(|refusal| log::error(&refusal), |_| then());
    }

    // SAFETY: the caller vouches for `java_vm`, and `on_init` takes the start of VMInit's arguments.
    unsafe {
        *lock(&WAITING) = Some((read_layout(java_vm)?, then));
        let env = Env::new(java_vm)?;
        env.set_callbacks(&[(Event::VmInit, on_init as *const ())])?;
        Ok(env.set_enabled(Event::VmInit, true)?)
    }
}

/// Learns the JVM's layout and follows its threads from now on, or says why it cannot.
///
/// # Safety
/// `java_vm` is this process's JVM, which has started. This thread is attached to it.
pub(super) unsafe fn adopt(java_vm: *mut JavaVM) -> Result<&'static Vm, String> {
    // SAFETY: the caller vouches for `java_vm`.
    unsafe { adopt_with(java_vm, || read_layout(java_vm)) }
}

/// Like [`adopt`], on a thread that need not be attached.
///
/// # Safety
/// `java_vm` is this process's JVM, which has started.
pub(super) unsafe fn adopt_from_any_thread(java_vm: *mut JavaVM) -> Result<(), String> {
    // SAFETY: the caller vouches for `java_vm`, and `attached` attaches this thread.
    let adopted = unsafe { attached(java_vm, |_| adopt(java_vm).map(drop)) };
    adopted.unwrap_or_else(|| Err(refusal("it did not accept this thread")))
}

unsafe fn adopt_with(
    java_vm: *mut JavaVM,
    layout: impl FnOnce() -> Result<Layout, String>,
) -> Result<&'static Vm, String> {
    static ADOPTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&ADOPTING);
    if let Some(vm) = jvm::get() {
        return Ok(vm);
    }
    // SAFETY: callers vouch for `java_vm` and for this thread.
    let vm = unsafe { jvm::adopt(java_vm, layout()?) }?;
    subscribe(vm)?;
    threads::find_running(vm);
    Ok(vm)
}

fn subscribe(vm: &Vm) -> Result<(), String> {
    let callbacks = [
        (Event::VmDeath, on_death as *const ()),
        (Event::ThreadStart, on_thread_start as *const ()),
        (Event::ThreadEnd, on_thread_end as *const ()),
        (Event::NativeMethodBind, on_native_bind as *const ()),
    ];
    vm.env.add_capabilities(&[Capability::GenerateNativeMethodBindEvents])?;
    // SAFETY: each callback takes its event's arguments, or the start of them.
    unsafe { vm.env.set_callbacks(&callbacks)? };
    for (event, _) in callbacks {
        vm.env.set_enabled(event, true)?;
    }
    Ok(())
}

extern "C" fn on_death() {
    jvm::note_end();
    session::shut_down();
}

extern "C" fn on_thread_start() {
    let tid = thread::current();
    threads::started(tid, jvm::get().map_or(0, Vm::current_thread));
    sources::thread_started(tid);
}

extern "C" fn on_thread_end(env: Env, jni: *mut JNIEnv, thread: jobject) {
    let tid = thread::current();
    sources::thread_ends(tid);
    sources::spans::forget_trace_ids();
    threads::ends(tid);
    // SAFETY: the JVM passes this thread's environment and a reference to its Thread.
    unsafe { thread_names::keep(tid, env, jni, thread) };
}

/// A JNI library's code is about to run for the first time.
extern "C" fn on_native_bind() {
    process::get().native.refresh();
}
