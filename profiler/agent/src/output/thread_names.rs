//! Names the threads of a profile, also those that have ended by the time it is written.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use jni_sys::{JNIEnv, jobject};
use tierone_profile::Thread;

use crate::jvm::jvmti::Env;
use crate::jvm::threads::{describe, describe_running};
use crate::record::store::Store;
use crate::sys::lock;
use crate::sys::thread::{self, Tid};

/// Past this, an ended thread keeps only the short name that the kernel had for it.
const MAX_ENDED: usize = 65_536;

/// The samples of the current or the last profile.
static SAMPLES: Mutex<Weak<Store>> = Mutex::new(Weak::new());
/// Threads that are among those samples, and have ended.
static ENDED: Mutex<BTreeMap<Tid, Thread>> = Mutex::new(BTreeMap::new());

/// From now on, keeps the names of ending threads for `store` alone.
pub(crate) fn keep_for(store: &Arc<Store>) {
    *lock(&SAMPLES) = Arc::downgrade(store);
    lock(&ENDED).clear();
}

/// Keeps the name of this thread, which is ending, if it has samples.
///
/// # Safety
/// `jni` is this thread's, and `thread` refers to its `java.lang.Thread`.
pub(crate) unsafe fn keep(tid: Tid, env: Env, jni: *mut JNIEnv, thread: jobject) {
    let samples = lock(&SAMPLES).upgrade();
    if samples.is_some_and(|store| store.has_thread(tid)) {
        // SAFETY: the caller vouches for both.
        let described = unsafe { describe(tid, env, jni, thread) };
        let mut ended = lock(&ENDED);
        if ended.len() < MAX_ENDED {
            ended.insert(tid, described);
        }
    }
}

/// Names threads as they are now. The JVM is asked once, and only if a name is needed.
#[derive(Default)]
pub(crate) struct Names(Option<BTreeMap<Tid, Thread>>);

impl Names {
    pub fn get(&mut self, tid: Tid, store: &Store) -> Thread {
        if let Some(thread) = store.virtual_threads.get(tid) {
            return thread;
        }
        let running = self.0.get_or_insert_with(describe_running).get(&tid).cloned();
        running.or_else(|| lock(&ENDED).get(&tid).cloned()).unwrap_or_else(|| Thread {
            tid: tid.into(),
            name: (thread::name(tid).or_else(|| store.thread_name(tid))).unwrap_or_default(),
            java_id: 0,
        })
    }
}
