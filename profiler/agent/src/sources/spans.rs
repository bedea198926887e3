//! The native methods of `one.profiler.Recording`, in our jar and in async-profiler's.
//!
//! That class works without the library, and looks for it only once. So the library looks for the
//! class too, and keeps its field `state` up to date.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use jni_sys::{JNIEnv, jclass, jfieldID, jint, jlong, jobject, jstring};
use tierone_profile::TraceIds;
use tierone_profile::jfr::Mark;

use super::source::Source;
use crate::jvm::jvmti::call;
use crate::jvm::raw::{found, jni, native_method};
use crate::jvm::{self, Vm};
use crate::record::{self, Owner};
use crate::sys::{lock, thread};

const UNAVAILABLE: jint = 0;
const STOPPED: jint = 1;
const RUNNING: jint = 2;
/// `JVMTI_CLASS_STATUS_INITIALIZED`.
const INITIALIZED: jint = 4;
/// In UTF-16 units. A longer tag is cut.
const MAX_TAG: jint = 4096;

/// Each class loader has its own class, which a weak reference lets go with it.
struct Bound {
    class: jobject,
    state: jfieldID,
}

// SAFETY: a weak global reference and a field's id are valid on every thread.
unsafe impl Send for Bound {}

static BOUND: Mutex<(jint, Vec<Bound>)> = Mutex::new((STOPPED, Vec::new()));

pub(super) struct Spans(&'static Vm);

pub(super) fn start(vm: &'static Vm, is_jfr: bool) -> Spans {
    bind_loaded(vm);
    announce(vm, if is_jfr { RUNNING } else { STOPPED });
    Spans(vm)
}

impl Source for Spans {
    fn stop(&mut self) {
        announce(self.0, STOPPED);
    }
}

fn announce(vm: &Vm, state: jint) {
    let has_classes = {
        let mut bound = lock(&BOUND);
        bound.0 = state;
        !bound.1.is_empty()
    };
    if has_classes {
        // SAFETY: `attached` passes this thread's environment.
        vm.attached(|env| unsafe { publish(env, &mut lock(&BOUND)) });
    }
}

/// # Safety
/// `env` is this thread's.
unsafe fn publish(env: *mut JNIEnv, (state, classes): &mut (jint, Vec<Bound>)) {
    // SAFETY: the references are ours, the field is an int of that class, and the class stays while
    // we hold it.
    classes.retain(|bound| unsafe {
        let class = jni!(env, NewLocalRef, bound.class);
        if class.is_null() {
            jni!(env, DeleteWeakGlobalRef, bound.class);
            return false;
        }
        jni!(env, SetStaticIntField, class, bound.state, *state);
        jni!(env, DeleteLocalRef, class);
        true
    });
}

/// Binds a class if it has the right members, whatever its name, and returns its state.
///
/// # Safety
/// `env` is this thread's, and `class` is initialized, or this thread is initializing it.
pub(crate) unsafe fn bind(env: *mut JNIEnv, class: jclass) -> jint {
    let methods = [
        native_method(c"emitSpan", c"(JJLjava/lang/String;)V", emit_span as *mut c_void),
        native_method(c"getThreadLocalBuffer", c"()Ljava/nio/ByteBuffer;", last_sample as _),
        native_method(c"setTraceIds", c"(JJJJ)V", set_trace_ids as _),
    ];
    // SAFETY: the caller vouches for both, and each function fits the signature beside it.
    let bind = || unsafe {
        found(env, jni!(env, GetStaticMethodID, class, methods[0].name, methods[0].signature))?;
        let state =
            found(env, jni!(env, GetStaticFieldID, class, c"state".as_ptr(), c"I".as_ptr()))?;
        // One at a time, as async-profiler's jar lacks the last.
        for method in &methods {
            jni!(env, RegisterNatives, class, method, 1);
            jni!(env, ExceptionClear);
        }
        let mut bound = lock(&BOUND);
        if !bound.1.iter().any(|it| jni!(env, IsSameObject, it.class, class)) {
            bound.1.push(Bound { class: found(env, jni!(env, NewWeakGlobalRef, class))?, state });
        }
        publish(env, &mut bound);
        Some(bound.0)
    };
    bind().unwrap_or(UNAVAILABLE)
}

/// Binds the classes that looked for the library in vain: before it came, or under a shaded name.
pub(crate) fn bind_loaded(vm: &Vm) {
    // SAFETY: `attached` passes this thread's environment, and frees the references. What JVMTI
    // has allocated is freed after its last use.
    vm.attached(|env| unsafe {
        let Ok(classes) = vm.env.loaded_classes() else { return };
        // Keeps -Xcheck:jni quiet.
        jni!(env, EnsureLocalCapacity, classes.len().min(60_000) as jint + 64);
        jni!(env, ExceptionClear);
        for class in classes {
            let (mut name, mut status): (*mut c_char, jint) = (ptr::null_mut(), 0);
            let no_generic: *mut *mut c_char = ptr::null_mut();
            if call!(vm.env, GetClassSignature, class, &raw mut name, no_generic).is_ok()
                && vm.env.take_string(name).ends_with("/Recording;")
                && call!(vm.env, GetClassStatus, class, &raw mut status).is_ok()
                && status & INITIALIZED != 0
            {
                bind(env, class);
            }
        }
    });
}

unsafe extern "C" fn emit_span(
    env: *mut JNIEnv,
    _: jclass,
    start: jlong,
    end: jlong,
    tag: jstring,
) {
    let Some(duration) = (end as u64).checked_sub(start as u64) else { return };
    // SAFETY: the JVM passes this thread's environment and a String. It fills in that many units.
    let tag = (!tag.is_null()).then(|| unsafe {
        let length = jni!(env, GetStringLength, tag).min(MAX_TAG);
        let mut units = vec![0; length as usize];
        jni!(env, GetStringRegion, tag, 0, length, units.as_mut_ptr());
        String::from_utf16_lossy(&units)
    });
    record::mark(start as u64, Mark::Span { duration, tag });
}

unsafe extern "C" fn last_sample(env: *mut JNIEnv) -> jobject {
    let cell = record::last_sample(thread::current());
    // SAFETY: the JVM passes this thread's environment, and the cell's eight bytes stay for good.
    unsafe { ((**env).v1_4.NewDirectByteBuffer)(env, cell.as_ptr().cast(), 8) }
}

extern "C" fn set_trace_ids(
    _: *mut JNIEnv,
    _: jclass,
    thread: u64,
    high: u64,
    low: u64,
    span: u64,
) {
    let owner = match (thread, jvm::get()) {
        (0, Some(vm)) => Owner::platform(vm.current_thread()),
        (0, None) => return,
        (id, _) => Owner::virtual_thread(id),
    };
    record::set_trace_ids(owner, TraceIds { trace: [high, low], span });
}

/// The next thread may get this one's `JavaThread`.
pub(crate) fn forget_trace_ids() {
    if let Some(vm) = jvm::get() {
        record::set_trace_ids(Owner::platform(vm.current_thread()), TraceIds::NONE);
    }
}
