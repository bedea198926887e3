//! Follows sampled objects through weak references, to tell which are not collected yet.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jni_sys::{JNIEnv, jobject};

use crate::jvm::Vm;
use crate::jvm::raw::jni;
use crate::record::{self, Captured, Event};
use crate::sources::sampler::random;
use crate::sys::clock;
use crate::sys::lock;

/// All of them must fit in the recorder's queue at once.
const MAX_OBJECTS: usize = 1 << 15;

/// Spares plain `alloc` the lock.
static IS_ON: AtomicBool = AtomicBool::new(false);
static TRACKED: Mutex<Option<Tracked>> = Mutex::new(None);

pub(super) struct Sample {
    pub captured: Captured,
    pub class: u32,
    pub size: u64,
    pub weight: u64,
}

struct Weak(jobject);

// SAFETY: a weak global reference is valid on every thread.
unsafe impl Send for Weak {}

#[derive(Default)]
struct Tracked {
    objects: Vec<(Weak, Sample)>,
    /// Only one sample in 2 to this power is kept, and it stands for all of them.
    halvings: u32,
}

impl Tracked {
    /// Drops the collected objects, and the others that `keep` refuses.
    ///
    /// # Safety
    /// `env` is this thread's.
    unsafe fn sweep(&mut self, env: *mut JNIEnv, keep: fn() -> bool) {
        // SAFETY: the references are ours, and a deleted one leaves the list.
        self.objects.retain(|(weak, _)| unsafe {
            let is_kept = keep() && !jni!(env, IsSameObject, weak.0, ptr::null_mut());
            if !is_kept {
                jni!(env, DeleteWeakGlobalRef, weak.0);
            }
            is_kept
        });
    }

    /// # Safety
    /// `env` is this thread's.
    unsafe fn make_room(&mut self, env: *mut JNIEnv) {
        // SAFETY: the caller vouches for `env`.
        unsafe {
            self.sweep(env, || true);
            if self.objects.len() > MAX_OBJECTS * 3 / 4 {
                self.sweep(env, || random() & 1 == 0);
                self.halvings += 1;
            }
        }
    }
}

pub(super) fn begin() {
    *lock(&TRACKED) = Some(Tracked::default());
    IS_ON.store(true, Relaxed);
}

/// # Safety
/// `env` is this thread's, and `object` is a live reference.
pub(super) unsafe fn track(env: *mut JNIEnv, object: jobject, sample: Sample) {
    // SAFETY: the caller vouches for `env`. Most of JNI is closed while an exception is pending.
    if !IS_ON.load(Relaxed) || unsafe { jni!(env, ExceptionCheck) } {
        return;
    }
    let mut tracked = lock(&TRACKED);
    let Some(tracked) = tracked.as_mut() else {
        return;
    };
    // SAFETY: the caller vouches for `env` and `object`.
    unsafe {
        if tracked.objects.len() >= MAX_OBJECTS {
            tracked.make_room(env);
        }
        if random().trailing_zeros() >= tracked.halvings {
            match jni!(env, NewWeakGlobalRef, object) {
                weak if weak.is_null() => jni!(env, ExceptionClear),
                weak => tracked.objects.push((Weak(weak), sample)),
            }
        }
    }
}

/// Counts the objects that are alive now.
pub(super) fn commit(vm: &Vm) {
    with_tracked(vm, |env, tracked| {
        let Some(tracked) = tracked else { return };
        // SAFETY: `env` is this thread's.
        unsafe { tracked.sweep(env, || true) };
        for (_, sample) in &tracked.objects {
            let mut captured = sample.captured;
            let event = Event::Live {
                class: sample.class,
                size: sample.size,
                allocated: std::mem::replace(&mut captured.time, clock::now()),
            };
            record::commit(&captured, sample.weight << tracked.halvings, event);
        }
    });
}

pub(super) fn end(vm: &Vm) {
    with_tracked(vm, |env, tracked| {
        if let Some(mut tracked) = tracked.take() {
            // SAFETY: `env` is this thread's.
            unsafe { tracked.sweep(env, || false) };
        }
    });
    IS_ON.store(false, Relaxed);
}

/// Attaching allocates, and may so be sampled. The lock must come after it.
fn with_tracked(vm: &Vm, work: impl FnOnce(*mut JNIEnv, &mut Option<Tracked>)) {
    if IS_ON.load(Relaxed) {
        vm.attached(|env| work(env, &mut lock(&TRACKED)));
    }
}
