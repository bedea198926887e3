//! The native methods of `one.profiler.AsyncProfiler`, and the first of `Recording`.
//!
//! They are exported under that class's name, for a library that was loaded as an agent. A library
//! that `System.load` loads also binds them to the calling class, which a build may have renamed.

use std::ffi::{CStr, c_void};
use std::ptr;

use jni_sys::{
    JNI_OK, JNI_VERSION_1_6, JNIEnv, JNINativeMethod, JavaVM, jboolean, jbyteArray, jclass, jint,
    jlong, jmethodID, jobject, jstring,
};
use tierone_profile::options::{self, Options};

use crate::jvm::jvmti::{Env, call};
use crate::jvm::raw::{found, jni, native_method};
use crate::jvm::threads;
use crate::session::{self, Failure};
use crate::sources::spans;
use crate::sys::thread;

use super::callbacks;

/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn JNI_OnLoad(java_vm: *mut JavaVM, _: *mut c_void) -> jint {
    let mut jni = ptr::null_mut();
    // SAFETY: the JVM passes itself, on one of its threads.
    unsafe {
        // Adopting it now gives the code that is compiled from here on its full debug information.
        // A refusal is thrown by the first command.
        let _ = callbacks::adopt(java_vm).map(spans::bind_loaded);
        if ((**java_vm).v1_2.GetEnv)(java_vm, &mut jni, JNI_VERSION_1_6) == JNI_OK
            && let Ok(env) = Env::new(java_vm)
        {
            bind_caller(env, jni.cast());
        }
    }
    JNI_VERSION_1_6
}

fn methods() -> [JNINativeMethod; 6] {
    [
        (c"start0", c"(Ljava/lang/String;JZ)V", start as *mut c_void),
        (c"stop0", c"()V", stop as _),
        (c"execute0", c"(Ljava/lang/String;)Ljava/lang/String;", execute_to_text as _),
        (c"execute1", c"(Ljava/lang/String;)[B", execute_to_bytes as _),
        (c"getSamples", c"()J", samples as _),
        (c"filterThread0", c"(Ljava/lang/Thread;Z)V", filter_thread as _),
    ]
    .map(|(name, signature, function)| native_method(name, signature, function))
}

/// Binds the methods in the nearest class on the stack that has `start0`.
unsafe fn bind_caller(env: Env, jni: *mut JNIEnv) -> Option<()> {
    const DEPTH: usize = 16;
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct FrameInfo(jmethodID, jlong);

    let methods = methods();
    let mut frames = [FrameInfo(ptr::null_mut(), 0); DEPTH];
    let (this_thread, mut count): (jobject, jint) = (ptr::null_mut(), 0);
    // SAFETY: callers vouch for `jni`. The JVM fills in `count` frames, and each function fits the
    // signature beside it.
    unsafe {
        let (buffer, depth) = (frames.as_mut_ptr(), DEPTH as jint);
        call!(env, GetStackTrace, this_thread, 0 as jint, depth, buffer, &raw mut count).ok()?;
        let class = frames.iter().take(count as usize).find_map(|frame| {
            let mut class: jclass = ptr::null_mut();
            call!(env, GetMethodDeclaringClass, frame.0, &raw mut class).ok()?;
            found(jni, jni!(jni, GetMethodID, class, methods[0].name, methods[0].signature))?;
            Some(class)
        })?;
        // One at a time, as older jars lack some.
        for method in &methods {
            jni!(jni, RegisterNatives, class, method, 1);
            jni!(jni, ExceptionClear);
        }
    }
    Some(())
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_start0")]
unsafe extern "C" fn start(
    jni: *mut JNIEnv,
    _: jobject,
    event: jstring,
    interval: jlong,
    reset: jboolean,
) {
    let action = if reset { "start" } else { "resume" };
    let interval = match interval {
        0 => String::new(),
        _ => format!(",interval={interval}"),
    };
    // SAFETY: the JVM passes this thread's environment, and a String or null.
    unsafe {
        if let Some(event) = text_of(jni, event) {
            let event = options::escape(&event);
            execute(jni, &format!("{action},event={event}{interval}"));
        }
    }
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_stop0")]
unsafe extern "C" fn stop(jni: *mut JNIEnv) {
    // SAFETY: the JVM passes this thread's environment.
    unsafe { execute(jni, "stop") };
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_execute0")]
unsafe extern "C" fn execute_to_text(jni: *mut JNIEnv, _: jobject, command: jstring) -> jstring {
    // SAFETY: the JVM passes this thread's environment, and a String or null. It copies the units.
    let text = || unsafe {
        let reply = execute(jni, &text_of(jni, command)?)?;
        let units: Vec<u16> = String::from_utf8_lossy(&reply).encode_utf16().collect();
        let length = java_length(jni, units.len())?;
        Some(jni!(jni, NewString, units.as_ptr(), length))
    };
    text().unwrap_or(ptr::null_mut())
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_execute1")]
unsafe extern "C" fn execute_to_bytes(
    jni: *mut JNIEnv,
    _: jobject,
    command: jstring,
) -> jbyteArray {
    // SAFETY: the JVM passes this thread's environment, and a String or null. It copies the bytes.
    let bytes = || unsafe {
        let reply = execute(jni, &text_of(jni, command)?)?;
        let length = java_length(jni, reply.len())?;
        let array = Some(jni!(jni, NewByteArray, length)).filter(|it| !it.is_null())?;
        jni!(jni, SetByteArrayRegion, array, 0, length, reply.as_ptr().cast());
        Some(array)
    };
    bytes().unwrap_or(ptr::null_mut())
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_getSamples")]
extern "C" fn samples() -> jlong {
    session::samples() as jlong
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_filterThread0")]
unsafe extern "C" fn filter_thread(jni: *mut JNIEnv, _: jobject, thread: jobject, add: jboolean) {
    let tid = match thread.is_null() {
        true => Some(thread::current()),
        // SAFETY: the JVM passes this thread's environment, and a Thread.
        false => unsafe { threads::tid_of(jni, thread) },
    };
    if let Some(tid) = tid {
        threads::set_filtered(tid, add);
    }
}

#[unsafe(export_name = "Java_one_profiler_Recording_registerNatives")]
unsafe extern "C" fn bind_recording(jni: *mut JNIEnv, class: jclass) -> jint {
    // SAFETY: the JVM passes this thread's environment, and the class that it is initializing.
    unsafe { spans::bind(jni, class) }
}

/// The command's output, or `None` with an exception pending.
unsafe fn execute(jni: *mut JNIEnv, command: &str) -> Option<Vec<u8>> {
    let (mut java_vm, mut reply) = (ptr::null_mut(), Vec::new());
    // SAFETY: callers vouch for `jni`, so this thread is attached to the JVM that it gives.
    let adopted = unsafe {
        jni!(jni, GetJavaVM, &mut java_vm);
        callbacks::adopt(java_vm).map_err(Failure::Command)
    };
    let (class, message) = match adopted.and_then(|_| session::execute(command, &mut reply)) {
        Ok(()) if Options::parse(command).is_ok_and(|it| it.file.is_some()) && reply.is_empty() => {
            return Some(b"OK".into());
        }
        Ok(()) => return Some(reply),
        Err(Failure::Options(message)) => (c"java/lang/IllegalArgumentException", message),
        Err(Failure::Command(message)) if message.starts_with(crate::output::CANNOT_WRITE) => {
            (c"java/io/IOException", message)
        }
        Err(Failure::Command(message)) => (c"java/lang/IllegalStateException", message),
    };
    // SAFETY: callers vouch for `jni`.
    unsafe { throw(jni, class, &message) }
}

unsafe fn text_of(jni: *mut JNIEnv, text: jstring) -> Option<String> {
    // SAFETY: callers vouch for `jni` and `text`. The JVM fills in exactly that many units.
    unsafe {
        if text.is_null() {
            return throw(jni, c"java/lang/NullPointerException", "The command is null");
        }
        let length = jni!(jni, GetStringLength, text);
        let mut units = vec![0; length as usize];
        jni!(jni, GetStringRegion, text, 0, length, units.as_mut_ptr());
        Some(String::from_utf16_lossy(&units))
    }
}

unsafe fn java_length(jni: *mut JNIEnv, length: usize) -> Option<jint> {
    const TOO_LONG: &str = "The output is too long for Java: write it to a file";
    // SAFETY: callers vouch for `jni`.
    let refuse = || unsafe { throw(jni, c"java/lang/IllegalStateException", TOO_LONG) };
    jint::try_from(length).ok().or_else(refuse)
}

/// Always `None`, for its caller to return.
unsafe fn throw<T>(jni: *mut JNIEnv, class: &CStr, message: &str) -> Option<T> {
    // JNI's modified UTF-8 differs from UTF-8 only in these characters.
    let message =
        message.replace(|letter| letter == '\0' || letter > '\u{ffff}', "\u{fffd}") + "\0";
    // SAFETY: callers vouch for `jni`. If the class is not found, that exception is pending.
    unsafe {
        let class = Some(jni!(jni, FindClass, class.as_ptr())).filter(|it| !it.is_null())?;
        jni!(jni, ThrowNew, class, message.as_ptr().cast());
    }
    None
}
