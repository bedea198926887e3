//! Finds the current `JavaThread` from a signal handler, where JNI's `GetEnv` may call `malloc`.

use jni_sys::JNIEnv;
use tierone_unwind::Memory;

use crate::sys::guard::Guarded;
use crate::sys::thread;

/// The pthread key under which HotSpot keeps each of its threads.
pub(super) struct ThreadKey {
    key: libc::pthread_key_t,
    /// Where a `JavaThread` embeds its `JNIEnv`.
    jni_offset: u64,
    /// What every `JNIEnv` points at.
    jni_functions: u64,
    memory: Guarded,
}

const MAX_THREAD_BYTES: u64 = 8192;

impl ThreadKey {
    /// Looks for the key whose value holds `jni`, this thread's environment.
    pub fn find(jni: *mut JNIEnv, hotspot: &tierone_hotspot::Vm, memory: Guarded) -> Option<Self> {
        // SAFETY: only reads a limit.
        let keys = unsafe { libc::sysconf(libc::_SC_THREAD_KEYS_MAX) };
        let jni_functions = memory.u64(jni as u64)?;
        (0..keys as libc::pthread_key_t).find_map(|key| {
            let value = value_of(key);
            let jni_offset = (jni as u64).checked_sub(value).filter(|it| *it < MAX_THREAD_BYTES)?;
            (hotspot.thread_id(&memory, value)? == thread::current()).then_some(Self {
                key,
                jni_offset,
                jni_functions,
                memory,
            })
        })
    }

    /// 0 on a thread that is not a `JavaThread`. The JVM's GC threads use the key too.
    pub fn current(&self) -> u64 {
        let thread = value_of(self.key);
        let jni = thread.wrapping_add(self.jni_offset);
        match thread != 0 && self.memory.u64(jni) == Some(self.jni_functions) {
            true => thread,
            false => 0,
        }
    }
}

fn value_of(key: libc::pthread_key_t) -> u64 {
    // SAFETY: glibc and musl only read this thread's table, for any key below the limit.
    unsafe { libc::pthread_getspecific(key) as u64 }
}
