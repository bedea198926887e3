//! Follows sampled objects through weak references, to tell which are not collected yet.
//!
//! A JNI call may stop for a safepoint, so none is made under a lock that an allocating thread
//! waits for.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::{mem, ptr};

use jni_sys::{JNIEnv, jobject};

use crate::jvm::Vm;
use crate::jvm::raw::{found, jni};
use crate::record::{self, Captured, Event};
use crate::sources::sampler::random;
use crate::sys::clock;
use crate::sys::lock;

/// All of them must fit in the recorder's queue at once.
const MAX_OBJECTS: usize = 1 << 15;

/// Spares plain `alloc` the lock.
static IS_ON: AtomicBool = AtomicBool::new(false);
static TRACKED: Mutex<Option<Vec<Tracked>>> = Mutex::new(None);
/// Held while the objects are out of [`TRACKED`]. Allocating threads only try it.
static SWEEPING: Mutex<()> = Mutex::new(());
/// Only one sample in 2 to this power is kept, and it stands for all of them.
static HALVINGS: AtomicU32 = AtomicU32::new(0);

pub(super) struct Sample {
    pub captured: Captured,
    pub class: u32,
    pub size: u64,
    pub weight: u64,
}

struct Tracked {
    weak: jobject,
    sample: Sample,
}

// SAFETY: a weak global reference is valid on every thread.
unsafe impl Send for Tracked {}

pub(super) fn begin() {
    *lock(&TRACKED) = Some(Vec::new());
    HALVINGS.store(0, Relaxed);
    IS_ON.store(true, Relaxed);
}

/// # Safety
/// `env` is this thread's, and `object` is a live reference.
pub(super) unsafe fn track(env: *mut JNIEnv, object: jobject, sample: Sample) {
    let halvings = HALVINGS.load(Relaxed);
    if !IS_ON.load(Relaxed) || random().trailing_zeros() < halvings {
        return;
    }
    // SAFETY: the caller vouches for both. Most of JNI is closed while an exception is pending.
    unsafe {
        if jni!(env, ExceptionCheck) {
            return;
        }
        let Some(weak) = found(env, jni!(env, NewWeakGlobalRef, object)) else { return };
        let sample = Sample { weight: sample.weight << halvings, ..sample };
        if add(env, vec![Tracked { weak, sample }]) >= MAX_OBJECTS
            && let Ok(_alone) = SWEEPING.try_lock()
        {
            add(env, thin_out(env, take()));
        }
    }
}

/// Counts the objects that are alive now.
pub(super) fn commit(vm: &Vm) {
    while_sweeping(vm, |env| {
        let mut objects = take();
        // SAFETY: `env` is this thread's.
        unsafe { sweep(env, &mut objects, || true) };
        for Tracked { sample, .. } in &objects {
            let mut captured = sample.captured;
            let event = Event::Live {
                class: sample.class,
                size: sample.size,
                allocated: mem::replace(&mut captured.time, clock::now()),
            };
            record::commit(&captured, sample.weight, event);
        }
        // SAFETY: as above.
        unsafe { add(env, objects) };
    });
}

pub(super) fn end(vm: &Vm) {
    while_sweeping(vm, |env| {
        let mut objects = lock(&TRACKED).take().unwrap_or_default();
        // SAFETY: `env` is this thread's.
        unsafe { sweep(env, &mut objects, || false) };
    });
    IS_ON.store(false, Relaxed);
}

/// Attaching allocates, and may so be sampled. The lock must come after it.
fn while_sweeping(vm: &Vm, work: impl FnOnce(*mut JNIEnv)) {
    if IS_ON.load(Relaxed) {
        vm.attached(|env| {
            let _alone = lock(&SWEEPING);
            work(env);
        });
    }
}

fn take() -> Vec<Tracked> {
    lock(&TRACKED).as_mut().map(mem::take).unwrap_or_default()
}

/// Says how many there are now. After the end, it lets go of `objects` instead.
///
/// # Safety
/// `env` is this thread's.
unsafe fn add(env: *mut JNIEnv, mut objects: Vec<Tracked>) -> usize {
    let count = lock(&TRACKED).as_mut().map_or(0, |tracked| {
        tracked.append(&mut objects);
        tracked.len()
    });
    // SAFETY: the caller vouches for `env`.
    unsafe { sweep(env, &mut objects, || false) };
    count
}

/// # Safety
/// `env` is this thread's.
unsafe fn thin_out(env: *mut JNIEnv, mut objects: Vec<Tracked>) -> Vec<Tracked> {
    // SAFETY: the caller vouches for `env`.
    unsafe {
        sweep(env, &mut objects, || true);
        if objects.len() > MAX_OBJECTS * 3 / 4 {
            HALVINGS.fetch_add(1, Relaxed);
            sweep(env, &mut objects, || random() & 1 == 0);
            objects.iter_mut().for_each(|it| it.sample.weight *= 2);
        }
    }
    objects
}

/// Drops the collected objects, and the others that `keep` refuses.
///
/// # Safety
/// `env` is this thread's.
unsafe fn sweep(env: *mut JNIEnv, objects: &mut Vec<Tracked>, keep: fn() -> bool) {
    // SAFETY: the references are ours, and a deleted one leaves the list.
    objects.retain(|Tracked { weak, .. }| unsafe {
        let is_kept = keep() && !jni!(env, IsSameObject, *weak, ptr::null_mut());
        if !is_kept {
            jni!(env, DeleteWeakGlobalRef, *weak);
        }
        is_kept
    });
}
