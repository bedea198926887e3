//! The event `lock`: time spent waiting for monitors and for the locks of `java.util.concurrent`.

mod park;
mod rebind;
mod wait;

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jni_sys::{JNIEnv, jobject};
use wait::{ENV, SAMPLER, SINCE, STOPPED, Wait};

use super::source::Source;
use super::subscription::{Subscription, attached};
use crate::jvm::Vm;
use crate::jvm::jvmti::{self, Capability, Env, call};
use crate::record::Event;
use crate::sys::{clock, log};

const THIS_THREAD: jobject = ptr::null_mut();

pub(super) struct Lock(Option<Subscription>);

pub(super) fn start(vm: &'static Vm, interval: Duration) -> Result<Lock, String> {
    let mut subscription = Subscription::new(vm, &ENV, Capability::GenerateMonitorEvents)?;
    let callbacks = [
        (jvmti::Event::MonitorContendedEnter, on_enter as *const ()),
        (jvmti::Event::MonitorContendedEntered, on_entered as *const ()),
    ];
    // SAFETY: each callback takes the start of its event's arguments.
    unsafe { subscription.enable(&callbacks)? };
    // SAFETY: `attached` passes this thread's environment.
    if let Err(reason) = attached(vm, |jni| unsafe { park::install(vm.env, jni) }) {
        log::warn(&format!("Only monitors are profiled, not java.util.concurrent: {reason}"));
    }
    SAMPLER.set_interval(interval.as_nanos() as u64);
    SINCE.store(clock::now(), Relaxed);
    Ok(Lock(Some(subscription)))
}

impl Source for Lock {
    fn stop(&mut self) {
        SINCE.store(STOPPED, Relaxed);
        self.0 = None;
    }
}

/// JVMTI's thread-local word follows a virtual thread to its next carrier.
extern "C" fn on_enter(env: Env) {
    // SAFETY: the JVM only stores the word.
    let _ = unsafe { call!(env, SetThreadLocalStorage, THIS_THREAD, clock::now()) };
}

extern "C" fn on_entered(env: Env, jni: *mut JNIEnv, _thread: jobject, monitor: jobject) {
    let mut start = 0u64;
    // SAFETY: the JVM only fills in the word.
    let _ = unsafe { call!(env, GetThreadLocalStorage, THIS_THREAD, &raw mut start) };
    if let Some(wait) = Wait::sample(start) {
        let event = |class, address| Event::Monitor { class, duration: wait.duration, address };
        // SAFETY: the JVM passes this thread's environment and a live reference.
        unsafe { wait.record(env, jni, monitor, |_| true, event) };
    }
}
