//! Samples a wait that has just ended.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jni_sys::{JNIEnv, jint, jobject};

use crate::jvm::jvmti::{Env, call};
use crate::jvm::raw::jni;
use crate::record::{self, Event, Origin};
use crate::sources::sampler::Sampler;
use crate::sources::subscription::class_id;
use crate::sys::clock;

pub(super) const STOPPED: u64 = u64::MAX;

pub(super) static ENV: OnceLock<Env> = OnceLock::new();
pub(super) static SAMPLER: Sampler = Sampler::new();
/// When profiling started. A wait that began earlier is not counted.
pub(super) static SINCE: AtomicU64 = AtomicU64::new(STOPPED);

pub(super) struct Wait {
    start: u64,
    pub duration: u64,
    weight: u64,
}

impl Wait {
    /// The wait that ends now, if it is to be sampled.
    pub fn sample(start: u64) -> Option<Wait> {
        if start < SINCE.load(Relaxed) {
            return None;
        }
        let duration = clock::now().saturating_sub(start);
        SAMPLER.pick(duration).map(|weight| Wait { start, duration, weight })
    }

    /// Records it if the class of `lock` is wanted. `event` gets that class and the lock's
    /// identity hash, which tells locks apart better than an address that the collector changes.
    ///
    /// # Safety
    /// `jni` is this thread's, and `lock` is a live reference.
    pub unsafe fn record(
        &self,
        env: Env,
        jni: *mut JNIEnv,
        lock: jobject,
        is_wanted: fn(&[u8]) -> bool,
        event: impl FnOnce(u32, u64) -> Event,
    ) -> Option<()> {
        let mut hash: jint = 0;
        // SAFETY: the caller vouches for both. The JVM frees the class's reference when we return.
        let class = unsafe {
            let class = class_id(env, jni!(jni, GetObjectClass, lock), is_wanted)?;
            let _ = call!(env, GetObjectHashCode, lock, &raw mut hash);
            class
        };
        let mut captured = record::capture(Origin::Here)?;
        captured.time = self.start;
        record::commit(&captured, self.weight, event(class, (hash as u32).into()));
        Some(())
    }
}
