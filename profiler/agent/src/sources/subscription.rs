//! What the sources that listen to JVMTI share.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::OnceLock;

use jni_sys::{JNIEnv, jclass};

use crate::jvm::Vm;
use crate::jvm::jvmti::{Capability, Env, Event, call};
use crate::record;

/// Runs `work` with this thread attached, as JVMTI demands.
pub(super) fn attached<T>(
    vm: &Vm,
    work: impl FnOnce(*mut JNIEnv) -> Result<T, String>,
) -> Result<T, String> {
    (vm.attached(work))
        .unwrap_or_else(|| Err("The JVM did not accept the profiler's thread".into()))
}

/// JVMTI events that are on until this is dropped.
pub(super) struct Subscription {
    vm: &'static Vm,
    pub(super) env: Env,
    capability: Capability,
    events: Vec<Event>,
}

impl Subscription {
    /// Takes a capability in the environment that `kept` holds. An environment is never disposed
    /// of, because a callback may still be using it.
    pub(super) fn new(
        vm: &'static Vm,
        kept: &OnceLock<Env>,
        capability: Capability,
    ) -> Result<Self, String> {
        attached(vm, |_| {
            let env = match kept.get() {
                Some(env) => *env,
                // SAFETY: this thread is attached to that JVM.
                None => unsafe { Env::new(vm.java_vm()) }.map(|env| *kept.get_or_init(|| env))?,
            };
            env.add_capabilities(&[capability])?;
            Ok(Self { vm, env, capability, events: Vec::new() })
        })
    }

    /// # Safety
    /// Each function has the signature that `jvmti.h` gives its event, or the start of it.
    pub(super) unsafe fn enable(&mut self, callbacks: &[(Event, *const ())]) -> Result<(), String> {
        attached(self.vm, |_| {
            // SAFETY: the caller vouches for the callbacks.
            unsafe { self.env.set_callbacks(callbacks)? };
            for &(event, _) in callbacks {
                self.env.set_enabled(event, true)?;
                self.events.push(event);
            }
            Ok(())
        })
    }
}

/// It gives the capability back too, as only one agent at a time may sample allocations.
impl Drop for Subscription {
    fn drop(&mut self) {
        // These fail only in a JVM that is ending.
        self.vm.attached(|_| {
            for &event in &self.events {
                let _ = self.env.set_enabled(event, false);
            }
            let _ = self.env.relinquish(self.capability);
        });
    }
}

/// The recorder's id for a class, if `is_wanted` accepts its signature.
///
/// # Safety
/// `class` is a live reference of this thread's.
pub(super) unsafe fn class_id(
    env: Env,
    class: jclass,
    is_wanted: fn(&[u8]) -> bool,
) -> Option<u32> {
    let mut signature: *mut c_char = ptr::null_mut();
    // SAFETY: the caller vouches for `class`. On success the string is ours to free.
    unsafe {
        let no_generic: *mut *mut c_char = ptr::null_mut();
        call!(env, GetClassSignature, class, &raw mut signature, no_generic).ok()?;
        let bytes = CStr::from_ptr(signature).to_bytes();
        let id = is_wanted(bytes).then(|| record::class_id(bytes));
        let _ = call!(env, Deallocate, signature);
        id
    }
}
