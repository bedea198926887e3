//! The events `alloc` and `live`, from the JVM's own heap sampler.

mod live;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jni_sys::{JNIEnv, JavaVM, jclass, jint, jlong, jobject};
use tierone_hotspot::Layout;
use tierone_profile::Format;
use tierone_profile::options::Options;
use tierone_unwind::Memory;

use super::subscription::{Subscription, attached, class_id};
use crate::jvm::jvmti::{self, Capability, Env, call};
use crate::jvm::{self, Vm};
use crate::record::{self, Event, Origin};
use crate::sources::source::Source;
use crate::sys::{log, process};

static INTERVAL: AtomicU64 = AtomicU64::new(0);

pub(super) struct Alloc {
    vm: &'static Vm,
    subscription: Option<Subscription>,
    is_jfr: bool,
}

/// Otherwise `alloc` samples at TLABs.
pub(super) fn uses_heap_sampler(vm: &Vm, options: &Options) -> Result<bool, String> {
    let has_sampler = attached(vm, |_| has_heap_sampler(vm.env))?;
    let will_be_refused = options.events.live && !options.events.live_is_implied;
    if !has_sampler && !will_be_refused && fast_refill(vm.hotspot.layout()).is_some() {
        log::warn(
            "Allocations in code that C1 has compiled are missed: start this JVM with \
             -XX:-FastTLABRefill, or with the profiler",
        );
    }
    Ok(has_sampler && !options.events.tlab)
}

pub(super) fn start(vm: &'static Vm, interval: u64, options: &Options) -> Result<Alloc, String> {
    static ENV: OnceLock<Env> = OnceLock::new();
    let interval = jint::try_from(interval)
        .map_err(|_| "The JVM cannot sample allocations that rarely: use an interval below 2g")?;
    let capability = Capability::GenerateSampledObjectAllocEvents;
    let mut subscription = Subscription::new(vm, &ENV, capability).map_err(|error| {
        format!("The JVM lets only one agent sample allocations: stop the other one ({error})")
    })?;
    INTERVAL.store(interval as u64, Relaxed);
    let env = subscription.env;
    attached(vm, |_| {
        // SAFETY: a JVM with the capability has the function, which takes only the interval.
        Ok(unsafe { call!(env, SetHeapSamplingInterval, interval) }?)
    })?;
    if options.events.live {
        live::begin();
    }
    // SAFETY: the callback takes this event's arguments.
    let enabled = unsafe {
        subscription.enable(&[(jvmti::Event::SampledObjectAlloc, on_sample as *const ())])
    };
    enabled.inspect_err(|_| live::end(vm))?;
    Ok(Alloc { vm, subscription: Some(subscription), is_jfr: options.format == Some(Format::Jfr) })
}

/// A thread draws the distance to its first sample when it is made, so the interval is set before
/// there is any. If that fails, `start` says why.
///
/// # Safety
/// `java_vm` is this process's JVM, which is running `Agent_OnLoad`.
pub(crate) unsafe fn prepare(java_vm: *mut JavaVM, interval: u64) -> Option<()> {
    // SAFETY: the caller vouches for `java_vm`.
    let env = unsafe { Env::new(java_vm) }.ok()?;
    if !has_heap_sampler(env).ok()? {
        // SAFETY: as above.
        let flag = fast_refill(&unsafe { jvm::read_layout(java_vm) }.ok()?)?;
        // SAFETY: the JVM's table gives this address for a bool, which no compiler has read yet.
        unsafe { (flag as *mut u8).write_volatile(0) };
        return Some(());
    }
    let (capability, interval) =
        (Capability::GenerateSampledObjectAllocEvents, jint::try_from(interval).ok()?);
    env.add_capabilities(&[capability]).ok()?;
    // SAFETY: a JVM with the capability has the function, which takes only the interval.
    let set = unsafe { call!(env, SetHeapSamplingInterval, interval) };
    env.relinquish(capability).and(set).ok()
}

/// While this flag of JDK 8 is on, code from C1 takes new TLABs without telling the JVM.
fn fast_refill(layout: &Layout) -> Option<u64> {
    let memory = &process::get().memory;
    layout.flag_address(memory, "FastTLABRefill").filter(|flag| memory.u8(*flag) == Some(1))
}

/// JDK 8 grants capabilities that it does not know.
fn has_heap_sampler(env: Env) -> Result<bool, String> {
    let mut version: jint = 0;
    // SAFETY: the function only fills in the number.
    unsafe { call!(env, GetVersionNumber, &raw mut version) }?;
    Ok(version >> 16 & 0xfff >= 11)
}

impl Source for Alloc {
    fn stop(&mut self) {
        self.subscription = None;
        live::commit(self.vm);
        live::end(self.vm);
    }

    fn before_dump(&mut self) {
        // A recording cannot take events back, so it would count an object once for each dump.
        if !self.is_jfr {
            live::commit(self.vm);
        }
    }
}

extern "C" fn on_sample(
    env: Env,
    jni: *mut JNIEnv,
    _thread: jobject,
    object: jobject,
    class: jclass,
    size: jlong,
) {
    let Some(captured) = record::capture(Origin::Here) else {
        return;
    };
    // SAFETY: the JVM passes a live reference.
    let class = unsafe { class_id(env, class, |_| true) }.unwrap_or(0);
    let size = size as u64;
    let weight = bytes_behind(size, INTERVAL.load(Relaxed));
    let event = Event::Alloc {
        class,
        size,
        // JFR's readers take this for the sample's weight.
        tlab_size: weight,
    };
    record::commit(&captured, weight, event);
    let sample = live::Sample { captured, class, size, weight };
    // SAFETY: the JVM passes this thread's environment and a live reference.
    unsafe { live::track(jni, object, sample) };
}

/// The bytes that one sample stands for: the size, over the chance that it was sampled. The JVM
/// draws the distance between samples from an exponential distribution.
fn bytes_behind(size: u64, interval: u64) -> u64 {
    let chance = -(-(size as f64) / interval as f64).exp_m1();
    (size as f64 / chance).round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_objects_stand_for_the_interval_and_large_ones_for_themselves() {
        assert_eq!(bytes_behind(16, 1 << 20), (1 << 20) + 8);
        assert_eq!(bytes_behind(1000, 1000), 1582);
        assert_eq!(bytes_behind(1 << 30, 1 << 20), 1 << 30);
        assert_eq!(bytes_behind(24, 0), 24);
    }
}
