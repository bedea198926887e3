//! Finds the JVM's layout and threads, and attaches ours.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jni_sys::{JNI_OK, JNI_VERSION_1_6, JNIEnv, JavaVM, JavaVMAttachArgs};
use tierone_hotspot::{Counters, Layout};

use super::java_thread::ThreadKey;
use super::jvmti::Env;
use crate::sys::{cpu, huge_page, process, sampling_static};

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

sampling_static!(static VM: OnceLock<Box<Vm>> = OnceLock::new());
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// `None` in a process without a JVM, and until the JVM has started. Signal-safe.
pub(crate) fn get() -> Option<&'static Vm> {
    VM.get().map(Box::as_ref)
}

pub(crate) fn note_end() {
    IS_ENDING.store(true, Relaxed);
}

/// Whether the JVM has announced its exit, after which tidying up in it is wasted time.
pub(crate) fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

/// Makes [`get`] answer from now on.
///
/// # Safety
/// `java_vm` is this process's JVM, which has started. This thread is attached to it.
pub(crate) unsafe fn adopt(
    java_vm: *mut JavaVM,
    mut layout: Layout,
) -> Result<&'static Vm, String> {
    let memory = process::get().memory;
    // SAFETY: the caller vouches for `java_vm`.
    layout.learn_objects(&memory, unsafe { symbols_of(java_vm) });
    let mut hotspot =
        huge_page::within(|| tierone_hotspot::Vm::new(layout, &memory)).map_err(refusal)?;
    // SAFETY: callers vouch for `java_vm`.
    let function = unsafe { (**java_vm).v1_2.GetEnv } as usize as u64;
    // libjvm is pinned, and this library needs libc.
    let native = &process::get().native;
    huge_page::within(|| native.note_permanent(&[function, libc::syscall as *const () as u64]));
    let mut code = native.libraries().into_iter().map(|library| library.code());
    hotspot.note_own_code(code.find(|code| code.contains(&function)).unwrap_or_default());
    // SAFETY: callers vouch for `java_vm` and for this thread.
    let (env, jni) = unsafe { (Env::new(java_vm)?, jni_of(java_vm)) };
    let thread_key = jni.and_then(|jni| ThreadKey::find(jni, &hotspot, memory));
    let thread_key = thread_key.ok_or_else(|| refusal("its threads cannot be found"))?;
    hotspot.make_resident();
    Ok(VM.get_or_init(|| huge_page::within(|| Box::new(Vm { java_vm, env, hotspot, thread_key }))))
}

pub(crate) fn refusal(reason: impl std::fmt::Display) -> String {
    format!("This JVM cannot be profiled, and runs on without the profiler: {reason}")
}

/// # Safety
/// `java_vm` is this process's JVM.
pub(crate) unsafe fn read_layout(java_vm: *mut JavaVM) -> Result<Layout, String> {
    huge_page::reserve();
    let memory = process::get().memory;
    // SAFETY: the caller vouches for `java_vm`.
    let symbol = unsafe { symbols_of(java_vm) };
    let layout = Layout::read(cpu::CPU, &memory, symbol).map_err(refusal)?;
    // Otherwise the compilers describe inlining only at safepoints.
    if let Some(flag) = layout.flag_address(&memory, "DebugNonSafepoints") {
        // SAFETY: the JVM's flag table gives this address for a bool that may change at any time.
        unsafe { (flag as *mut u8).write_volatile(1) };
    }
    Ok(layout)
}

/// Looks up what libjvm exports.
unsafe fn symbols_of(java_vm: *mut JavaVM) -> impl Fn(&str) -> Option<u64> {
    // SAFETY: callers vouch for `java_vm`.
    let function = unsafe { (**java_vm).v1_2.GetEnv } as *const c_void;
    let libjvm = process::pin_library_of(function).unwrap_or(libc::RTLD_DEFAULT);
    move |name: &str| {
        let name = CString::new(name).ok()?;
        // SAFETY: a valid handle and a C string.
        let address = unsafe { libc::dlsym(libjvm, name.as_ptr()) };
        (!address.is_null()).then_some(address as u64)
    }
}

unsafe fn jni_of(java_vm: *mut JavaVM) -> Option<*mut JNIEnv> {
    let mut jni = ptr::null_mut();
    // SAFETY: callers vouch for `java_vm`. Any thread may ask.
    let status = unsafe { ((**java_vm).v1_2.GetEnv)(java_vm, &mut jni, JNI_VERSION_1_6) };
    (status == JNI_OK).then_some(jni.cast())
}

/// # Safety
/// `java_vm` is this process's JVM, which has started.
pub(crate) unsafe fn attached<T>(
    java_vm: *mut JavaVM,
    work: impl FnOnce(*mut JNIEnv) -> T,
) -> Option<T> {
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

    /// Looks up what libjvm exports.
    pub fn exports(&self) -> impl Fn(&str) -> Option<u64> {
        // SAFETY: `java_vm` is this process's JVM.
        unsafe { symbols_of(self.java_vm) }
    }

    /// `None` with `-XX:-UsePerfData`.
    pub fn counters(&self) -> Option<Counters> {
        Counters::read(&process::get().memory, self.exports())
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
}
