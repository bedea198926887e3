//! Replaces a native method of `Unsafe`, and learns the JVM's function for it.
//!
//! The JVM does not export that function. But `Unsafe.registerNatives` hands it to JNI's
//! `RegisterNatives`, so we call the one again while we stand in for the other.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Release;

use jni_sys::{JNI_OK, JNIEnv, JNINativeInterface_, JNINativeMethod, jclass, jint};
use tierone_classfile::helper::START;

use crate::jvm::boot::{self, call_static, find_class};
use crate::jvm::jvmti::{Env, call};
use crate::jvm::raw::native_method;

type RegisterNatives =
    unsafe extern "system" fn(*mut JNIEnv, jclass, *const JNINativeMethod, jint) -> jint;

#[derive(Clone, Copy)]
pub(super) struct Rebinding {
    pub name: &'static CStr,
    pub signature: &'static CStr,
    pub replacement: *mut c_void,
    /// Gets the JVM's function, before the replacement can be called.
    pub original: &'static AtomicPtr<c_void>,
}

static JVMS_REGISTER_NATIVES: OnceLock<RegisterNatives> = OnceLock::new();

thread_local! {
    /// Set on the thread that is rebinding. Other threads' calls pass through.
    static WANTED: Cell<Option<Rebinding>> = const { Cell::new(None) };
    static IS_DONE: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// `jni` is this thread's, and the replacement has the method's signature.
pub(super) unsafe fn in_unsafe(
    env: Env,
    jni: *mut JNIEnv,
    wanted: Rebinding,
) -> Result<(), String> {
    // SAFETY: the caller vouches for `jni`.
    unsafe {
        let runner = boot::runner(jni, run)?;
        let register = (**jni).v1_2.RegisterNatives;
        JVMS_REGISTER_NATIVES.get_or_init(|| register);
        set_register_natives(env, intercept)?;
        WANTED.set(Some(wanted));
        call_static(jni, runner, START.name);
        WANTED.set(None);
        set_register_natives(env, register)?;
    }
    let name = wanted.name.to_string_lossy();
    (IS_DONE.take().then_some(())).ok_or_else(|| format!("Unsafe.{name} could not be replaced"))
}

/// # Safety
/// `function` does what JNI's `RegisterNatives` does.
unsafe fn set_register_natives(env: Env, function: RegisterNatives) -> Result<(), String> {
    let mut table: *mut JNINativeInterface_ = ptr::null_mut();
    // SAFETY: the JVM gives us a copy of its table, copies that back, and leaves it to us to free.
    unsafe {
        call!(env, GetJNIFunctionTable, &raw mut table)?;
        (*table).v1_2.RegisterNatives = function;
        let outcome = call!(env, SetJNIFunctionTable, table);
        let _ = call!(env, Deallocate, table);
        Ok(outcome?)
    }
}

unsafe extern "system" fn run(jni: *mut JNIEnv, _: jclass) {
    // SAFETY: the JVM passes this thread's environment.
    unsafe {
        let names = [c"jdk/internal/misc/Unsafe", c"sun/misc/Unsafe"];
        if let Some(class) = names.into_iter().find_map(|name| find_class(jni, name)) {
            call_static(jni, class, c"registerNatives");
        }
    }
}

unsafe extern "system" fn intercept(
    jni: *mut JNIEnv,
    class: jclass,
    methods: *const JNINativeMethod,
    count: jint,
) -> jint {
    let register = JVMS_REGISTER_NATIVES.wait();
    // SAFETY: callers of RegisterNatives pass `count` methods, whose names are C strings.
    unsafe {
        let Some(wanted) = WANTED.get() else {
            return register(jni, class, methods, count);
        };
        for method in (0..count as usize).map(|index| &*methods.add(index)) {
            let named = (CStr::from_ptr(method.name), CStr::from_ptr(method.signature));
            if named == (wanted.name, wanted.signature) {
                wanted.original.store(method.fnPtr, Release);
                let replaced = native_method(wanted.name, wanted.signature, wanted.replacement);
                IS_DONE.set(register(jni, class, &replaced, 1) == JNI_OK);
            }
        }
    }
    JNI_OK
}
