//! Rewrites a class as the JVM loads or retransforms it.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex};
use std::{panic, ptr, slice};

use jni_sys::{JNIEnv, jclass, jint, jlong, jobject};
use tierone_classfile::Class;

use super::plan::Plan;
use crate::jvm::jvmti::{self, Env, call};
use crate::sys::{lock, log};

static PLAN: Mutex<Option<Arc<Plan>>> = Mutex::new(None);

pub(super) fn follow(plan: Option<Arc<Plan>>) {
    *lock(&PLAN) = plan;
}

pub(super) unsafe extern "C" fn on_class(
    env: Env,
    _: *mut JNIEnv,
    _redefined: jclass,
    _loader: jobject,
    name: *const c_char,
    _domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    // SAFETY: the JVM passes null or a C string, and that many bytes. Both live during the call.
    let (name, bytes) = unsafe {
        let name = (!name.is_null()).then(|| CStr::from_ptr(name).to_bytes());
        (name, slice::from_raw_parts(bytes, length as usize))
    };
    // A bug of ours must not end the JVM.
    let Ok(Some(class)) = panic::catch_unwind(|| rewrite(name, bytes)) else { return };
    let mut copy: *mut u8 = ptr::null_mut();
    // SAFETY: the JVM allocates that many bytes, and takes them back through its two pointers.
    unsafe {
        if call!(env, Allocate, class.len() as jlong, &raw mut copy).is_ok() {
            copy.copy_from_nonoverlapping(class.as_ptr(), class.len());
            (*new_bytes, *new_length) = (copy, class.len() as jint);
        }
    }
}

/// A class loader need not say the name of what it defines.
fn rewrite(name: Option<&[u8]>, bytes: &[u8]) -> Option<Vec<u8>> {
    let plan = lock(&PLAN).clone().filter(|plan| name.is_none_or(|it| plan.wants_class(it)))?;
    match Class::parse(bytes) {
        Ok(class) => plan.wants_class(class.name()).then(|| plan.rewrite(&class))?,
        Err(reason) => {
            let name = jvmti::decode(name?).replace('/', ".");
            log::warn(&format!("{name} is not profiled: {reason}"));
            None
        }
    }
}
