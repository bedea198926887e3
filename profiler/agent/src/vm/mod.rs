//! The JVM that the agent lives in.

mod java;
mod java_thread;
pub(crate) mod raw;
mod stubs;

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Mutex, OnceLock};

use jni_sys::{JNI_OK, JNI_VERSION_1_6, JNIEnv, JavaVM, JavaVMAttachArgs, jobject};
use tierone_hotspot::Layout;

use crate::jvmti::{Capability, Env, Event};
use crate::os::{lock, thread};
use crate::{control, cpu, engines, log, process, threads};
pub(crate) use java::Java;
use java_thread::ThreadKey;
pub(crate) use stubs::Stubs;

pub(crate) struct Vm {
    java_vm: *mut JavaVM,
    pub env: Env,
    pub hotspot: tierone_hotspot::Vm,
    thread_key: ThreadKey,
}

// SAFETY: a JavaVM pointer is valid on every thread, and the other fields are Send and Sync.
unsafe impl Send for Vm {}
// SAFETY: as for Send.
unsafe impl Sync for Vm {}

static VM: OnceLock<Vm> = OnceLock::new();

/// `None` in a process without a JVM, and until the JVM has started. Signal-safe.
pub(crate) fn get() -> Option<&'static Vm> {
    VM.get()
}

/// Checks the JVM now, and adopts it and calls `then` once it has started.
///
/// # Safety
/// `java_vm` is this process's JVM, which is running `Agent_OnLoad`.
pub(crate) unsafe fn adopt_when_started(java_vm: *mut JavaVM, then: fn()) -> Result<(), String> {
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
pub(crate) unsafe fn adopt(java_vm: *mut JavaVM) -> Result<&'static Vm, String> {
    // SAFETY: the caller vouches for `java_vm`.
    unsafe { adopt_with(java_vm, || read_layout(java_vm)) }
}

/// Like [`adopt`], on a thread that need not be attached.
///
/// # Safety
/// `java_vm` is this process's JVM, which has started.
pub(crate) unsafe fn adopt_from_any_thread(java_vm: *mut JavaVM) -> Result<(), String> {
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
    if let Some(vm) = get() {
        return Ok(vm);
    }
    let memory = process::get().memory;
    let hotspot = tierone_hotspot::Vm::new(layout()?, &memory).map_err(refusal)?;
    // SAFETY: callers vouch for `java_vm` and for this thread.
    let (env, jni) = unsafe { (Env::new(java_vm)?, jni_of(java_vm)) };
    let thread_key = jni.and_then(|jni| ThreadKey::find(jni, &hotspot, memory));
    let thread_key = thread_key.ok_or_else(|| refusal("its threads cannot be found"))?;
    hotspot.make_resident();
    let vm = VM.get_or_init(|| Vm { java_vm, env, hotspot, thread_key });
    vm.subscribe()?;
    threads::find_running(vm);
    Ok(vm)
}

fn refusal(reason: impl std::fmt::Display) -> String {
    format!("This JVM cannot be profiled, and runs on without the profiler: {reason}")
}

unsafe fn read_layout(java_vm: *mut JavaVM) -> Result<Layout, String> {
    let memory = process::get().memory;
    // SAFETY: callers vouch for `java_vm`.
    let function = unsafe { (**java_vm).v1_2.GetEnv } as *const c_void;
    let libjvm = process::pin_library_of(function).unwrap_or(libc::RTLD_DEFAULT);
    let symbol = |name: &str| {
        let name = CString::new(name).ok()?;
        // SAFETY: a valid handle and a C string.
        let address = unsafe { libc::dlsym(libjvm, name.as_ptr()) };
        (!address.is_null()).then_some(address as u64)
    };
    let layout = Layout::read(cpu::CPU, &memory, symbol).map_err(refusal)?;
    // Otherwise the compilers describe inlining only at safepoints.
    if let Some(flag) = layout.flag_address(&memory, "DebugNonSafepoints") {
        // SAFETY: the JVM's flag table gives this address for a bool that may change at any time.
        unsafe { (flag as *mut u8).write_volatile(1) };
    }
    Ok(layout)
}

unsafe fn jni_of(java_vm: *mut JavaVM) -> Option<*mut JNIEnv> {
    let mut jni = ptr::null_mut();
    // SAFETY: callers vouch for `java_vm`. Any thread may ask.
    let status = unsafe { ((**java_vm).v1_2.GetEnv)(java_vm, &mut jni, JNI_VERSION_1_6) };
    (status == JNI_OK).then_some(jni.cast())
}

unsafe fn attached<T>(java_vm: *mut JavaVM, work: impl FnOnce(*mut JNIEnv) -> T) -> Option<T> {
    // SAFETY: callers vouch for `java_vm`.
    let was_attached = unsafe { jni_of(java_vm) };
    // SAFETY: as above.
    let jni = was_attached.or_else(|| unsafe { attach(java_vm) })?;
    // SAFETY: `jni` is this thread's, and the frame and the attachment that end are ours.
    unsafe {
        let functions = (**jni).v1_2;
        let result = ((functions.PushLocalFrame)(jni, 64) == JNI_OK).then(|| {
            let result = work(jni);
            (functions.PopLocalFrame)(jni, ptr::null_mut());
            result
        });
        if was_attached.is_none() {
            ((**java_vm).v1_2.DetachCurrentThread)(java_vm);
        }
        result
    }
}

unsafe fn attach(java_vm: *mut JavaVM) -> Option<*mut JNIEnv> {
    let mut jni = ptr::null_mut();
    let mut arguments = JavaVMAttachArgs {
        version: JNI_VERSION_1_6,
        name: c"Profiler".as_ptr().cast_mut(),
        group: ptr::null_mut(),
    };
    // SAFETY: `java_vm` is this process's JVM, which only reads the arguments.
    let status = unsafe {
        let attach = (**java_vm).v1_4.AttachCurrentThreadAsDaemon;
        attach(java_vm, &mut jni, (&raw mut arguments).cast())
    };
    (status == JNI_OK).then_some(jni.cast())
}

impl Vm {
    pub fn java_vm(&self) -> *mut JavaVM {
        self.java_vm
    }

    /// This thread's `JavaThread*`, or 0. Signal-safe.
    pub fn current_thread(&self) -> u64 {
        self.thread_key.current()
    }

    /// Runs `work` on this thread, attached to the JVM, and frees the local references it made.
    ///
    /// A thread that was not attached leaves again, as the JVM's exit would wait for it.
    pub fn attached<T>(&self, work: impl FnOnce(*mut JNIEnv) -> T) -> Option<T> {
        // SAFETY: `java_vm` is this process's JVM.
        unsafe { attached(self.java_vm, work) }
    }

    fn subscribe(&self) -> Result<(), String> {
        let callbacks = [
            (Event::VmDeath, on_death as *const ()),
            (Event::ThreadStart, on_thread_start as *const ()),
            (Event::ThreadEnd, on_thread_end as *const ()),
            (Event::NativeMethodBind, on_native_bind as *const ()),
        ];
        self.env.add_capabilities(&[Capability::GenerateNativeMethodBindEvents])?;
        // SAFETY: each callback takes its event's arguments, or the start of them.
        unsafe { self.env.set_callbacks(&callbacks)? };
        for (event, _) in callbacks {
            self.env.set_enabled(event, true)?;
        }
        Ok(())
    }
}

extern "C" fn on_death() {
    control::shut_down();
}

extern "C" fn on_thread_start() {
    let tid = thread::current();
    threads::started(tid, get().map_or(0, Vm::current_thread));
    engines::thread_started(tid);
}

extern "C" fn on_thread_end(env: Env, jni: *mut JNIEnv, thread: jobject) {
    let tid = thread::current();
    engines::thread_ends(tid);
    // SAFETY: the JVM passes this thread's environment and a reference to its Thread.
    unsafe { threads::ends(tid, env, jni, thread) };
}

/// A JNI library's code is about to run for the first time.
extern "C" fn on_native_bind() {
    process::get().native.refresh();
}
