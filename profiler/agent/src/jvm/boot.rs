//! Classes of our own in the boot loader.
//!
//! The JVM prints a warning on standard output when a native method of the JDK's modules is bound
//! by anyone but a class of the same loader. So such code runs as a method of one.

use std::ffi::{CStr, c_void};
use std::ptr;

use jni_sys::{JNI_OK, JNIEnv, jclass, jint};
use tierone_classfile::helper::{self, Member};

use super::raw::{found, jni, native_method};

const RUNNER: &CStr = c"tierone/Runner";

pub(crate) type Work = unsafe extern "system" fn(*mut JNIEnv, jclass);

/// `None` also if a class of that name exists.
///
/// # Safety
/// `jni` is this thread's.
pub(crate) unsafe fn define(jni: *mut JNIEnv, name: &CStr, bytes: &[u8]) -> Option<jclass> {
    let (boot_loader, length) = (ptr::null_mut(), bytes.len() as jint);
    // SAFETY: the caller vouches for `jni`, and the JVM copies that many bytes.
    unsafe {
        found(
            jni,
            jni!(jni, DefineClass, name.as_ptr(), boot_loader, bytes.as_ptr().cast(), length),
        )
    }
}

/// # Safety
/// `jni` is this thread's.
pub(crate) unsafe fn find_class(jni: *mut JNIEnv, name: &CStr) -> Option<jclass> {
    // SAFETY: the caller vouches for `jni`.
    unsafe { found(jni, jni!(jni, FindClass, name.as_ptr())) }
}

/// Says whether the class has that native method.
///
/// # Safety
/// `jni` is this thread's, `class` is a live reference, and `function` fits the method.
pub(crate) unsafe fn bind(
    jni: *mut JNIEnv,
    class: jclass,
    method: Member,
    function: *mut c_void,
) -> bool {
    let method = native_method(method.name, method.descriptor, function);
    // SAFETY: the caller vouches for all three.
    unsafe {
        let status = jni!(jni, RegisterNatives, class, &method, 1);
        jni!(jni, ExceptionClear);
        status == JNI_OK
    }
}

/// A class in the boot loader whose static method `start` calls `work`, as a native method.
///
/// # Safety
/// `jni` is this thread's.
pub(crate) unsafe fn runner(jni: *mut JNIEnv, work: Work) -> Result<jclass, String> {
    let bytes = helper::runner(&RUNNER.to_string_lossy()).map_err(|error| error.to_string())?;
    // SAFETY: the caller vouches for `jni`, and `work` fits the method that it is bound to.
    unsafe {
        let runner = define(jni, RUNNER, &bytes).or_else(|| find_class(jni, RUNNER));
        let runner = runner.filter(|class| bind(jni, *class, helper::RUN, work as _));
        runner.ok_or_else(|| "The JVM refused the profiler's class".into())
    }
}

/// Calls a method without arguments or result, and swallows its exception.
///
/// # Safety
/// `jni` is this thread's, and `class` is a live reference.
pub(crate) unsafe fn call_static(jni: *mut JNIEnv, class: jclass, name: &CStr) {
    // SAFETY: the caller vouches for both.
    unsafe {
        let method = jni!(jni, GetStaticMethodID, class, name.as_ptr(), c"()V".as_ptr());
        if let Some(method) = found(jni, method) {
            jni!(jni, CallStaticVoidMethodA, class, method, ptr::null());
            jni!(jni, ExceptionClear);
        }
    }
}
