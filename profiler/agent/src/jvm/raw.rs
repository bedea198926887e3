//! Shorthands for plain JNI calls.

use std::ffi::{CStr, c_void};

use jni_sys::{JNIEnv, JNINativeMethod};

/// Calls a JNI function, with the environment as its first argument.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {
        ((**$env).v1_2.$function)($env $(, $argument)*)
    };
}
pub(crate) use jni;

/// The result of a look-up. If that failed, its exception is cleared.
///
/// # Safety
/// `env` is this thread's.
pub(crate) unsafe fn found<T>(env: *mut JNIEnv, result: *mut T) -> Option<*mut T> {
    if result.is_null() {
        // SAFETY: the caller vouches for `env`.
        unsafe { jni!(env, ExceptionClear) };
        return None;
    }
    Some(result)
}

pub(crate) fn native_method(
    name: &'static CStr,
    signature: &'static CStr,
    function: *mut c_void,
) -> JNINativeMethod {
    JNINativeMethod {
        name: name.as_ptr().cast_mut(),
        signature: signature.as_ptr().cast_mut(),
        fnPtr: function,
    }
}
