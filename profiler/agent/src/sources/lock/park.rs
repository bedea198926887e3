//! Times `Unsafe.park`, in which the locks of `java.util.concurrent` wait. JVMTI has no event for it.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{mem, ptr};

use jni_sys::{JNIEnv, jboolean, jfieldID, jlong, jobject};

use super::rebind::{self, Rebinding};
use super::wait::{ENV, SINCE, STOPPED, Wait};
use crate::jvm::boot;
use crate::jvm::jvmti::{Env, call};
use crate::jvm::raw::{found, jni};
use crate::record::Event;
use crate::sys::clock;

type Park = unsafe extern "C" fn(*mut JNIEnv, jobject, jboolean, jlong);

/// Threads also park for conditions, futures and queues, where waiting is not contention.
const LOCK_CLASSES: [&[u8]; 4] = [
    b"Ljava/util/concurrent/locks/ReentrantLock",
    b"Ljava/util/concurrent/locks/ReentrantReadWriteLock",
    b"Ljava/util/concurrent/locks/StampedLock",
    b"Ljava/util/concurrent/Semaphore",
];

static ORIGINAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
static BLOCKER_FIELD: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// The hook stays after a stop, when it only passes the call on.
///
/// # Safety
/// `jni` is this thread's.
pub(super) unsafe fn install(env: Env, jni: *mut JNIEnv) -> Result<(), String> {
    // SAFETY: the caller vouches for `jni`, and `park` has the native method's signature.
    unsafe {
        let thread = boot::find_class(jni, c"java/lang/Thread").ok_or("Thread is missing")?;
        let (name, kind) = (c"parkBlocker".as_ptr(), c"Ljava/lang/Object;".as_ptr());
        let field = found(jni, jni!(jni, GetFieldID, thread, name, kind));
        BLOCKER_FIELD.store(field.ok_or("Thread has no parkBlocker")?.cast(), Release);
        let rebinding = Rebinding {
            name: c"park",
            signature: c"(ZJ)V",
            replacement: park as Park as *mut c_void,
            original: &ORIGINAL,
        };
        rebind::in_unsafe(env, jni, rebinding)
    }
}

unsafe extern "C" fn park(jni: *mut JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    // SAFETY: the JVM's function was stored before this one took its place. It gets the arguments
    // that the JVM passed, which include this thread's environment.
    unsafe {
        let original = mem::transmute::<*mut c_void, Park>(ORIGINAL.load(Acquire));
        if SINCE.load(Relaxed) == STOPPED {
            return original(jni, this, is_absolute, time);
        }
        let start = clock::now();
        original(jni, this, is_absolute, time);
        record(jni, start, if is_absolute { 0 } else { time as u64 });
    }
}

/// # Safety
/// `jni` is this thread's.
unsafe fn record(jni: *mut JNIEnv, start: u64, timeout: u64) -> Option<()> {
    let (wait, env) = (Wait::sample(start)?, *ENV.get()?);
    let event = |class, address| Event::Park { class, duration: wait.duration, timeout, address };
    let is_lock = |signature: &[u8]| LOCK_CLASSES.iter().any(|it| signature.starts_with(it));
    let field: jfieldID = BLOCKER_FIELD.load(Acquire).cast();
    let mut thread: jobject = ptr::null_mut();
    // SAFETY: the caller vouches for `jni`, and the field is one of Thread's.
    unsafe {
        if jni!(jni, ExceptionCheck) {
            return None;
        }
        call!(env, GetCurrentThread, &raw mut thread).ok()?;
        let blocker = Some(jni!(jni, GetObjectField, thread, field)).filter(|it| !it.is_null())?;
        wait.record(env, jni, blocker, is_lock, event)
    }
}
