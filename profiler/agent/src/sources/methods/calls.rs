//! Takes the probes' reports, as the native methods of a class that we define.

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicI32, AtomicU64};

use jni_sys::{JNIEnv, jclass, jint, jlong};
use tierone_classfile::{Receiver, helper};
use tierone_profile::options::{CpuEvent, Events};

use crate::jvm::boot;
use crate::record::{self, Event, Origin};

/// Only `java.*` is visible from every module, and through loaders such as OSGi's. A number
/// follows, as each copy of this library needs a class of its own.
pub(super) const RECEIVER_PREFIX: &str = "java/lang/TieroneProbe";
const MAX_COPIES: u32 = 64;
/// No probe has this session, as theirs have 16 bits.
const NO_SESSION: jint = jint::MIN;

static RECEIVER: OnceLock<CString> = OnceLock::new();
static IS_BOUND: AtomicBool = AtomicBool::new(false);
static SESSION: AtomicI32 = AtomicI32::new(NO_SESSION);
static CALLS: EveryNth = EveryNth::new();
static SLOW_CALLS: EveryNth = EveryNth::new();

/// The same class each time, with a new session.
///
/// # Safety
/// `jni` is this thread's.
pub(super) unsafe fn new_receiver(jni: *mut JNIEnv) -> Result<Receiver<'static>, String> {
    static SESSIONS: AtomicI16 = AtomicI16::new(0);
    if !IS_BOUND.load(Acquire) {
        // SAFETY: the caller vouches for `jni`.
        unsafe { boot::call_static(jni, boot::runner(jni, define_and_bind)?, helper::START.name) };
    }
    let class = RECEIVER.get().and_then(|it| it.to_str().ok()).filter(|_| IS_BOUND.load(Acquire));
    let class = class.ok_or("The JVM refused the class through which methods are profiled")?;
    Ok(Receiver { class, session: SESSIONS.fetch_add(1, Relaxed) })
}

unsafe extern "system" fn define_and_bind(jni: *mut JNIEnv, _: jclass) {
    let defined = (0..MAX_COPIES).find_map(|number| {
        let name = format!("{RECEIVER_PREFIX}{number}");
        let (bytes, name) = (helper::receiver(&name).ok()?, CString::new(name).ok()?);
        // SAFETY: the JVM passes this thread's environment.
        unsafe { boot::define(jni, &name, &bytes) }.map(|class| (class, name))
    });
    let Some((class, name)) = defined else { return };
    // SAFETY: as above, and each function fits its method.
    let is_bound = unsafe {
        boot::bind(jni, class, helper::CALLED, on_call as _)
            && boot::bind(jni, class, helper::TOOK, on_slow_call as _)
            // This initializes it, which a probe in the midst of class loading could not.
            && boot::find_class(jni, &name).is_some()
    };
    IS_BOUND.store(is_bound && RECEIVER.set(name).is_ok(), Release);
}

/// `interval` belongs to the method event, or else to `trace` if there is no other event.
pub(super) fn accept(receiver: Receiver, events: &Events) {
    let interval_if = |is_mine: bool| events.interval.filter(|_| is_mine).unwrap_or(1);
    CALLS.restart(interval_if(matches!(events.cpu, Some(CpuEvent::Method(_)))));
    SLOW_CALLS.restart(interval_if(events.measures().len() == 1));
    SESSION.store(receiver.session.into(), Release);
}

pub(super) fn refuse() {
    SESSION.store(NO_SESSION, Release);
}

extern "system" fn on_call(_: *mut JNIEnv, _: jclass, session: jint) {
    if let Some(calls) = CALLS.pick(session) {
        record::record(Origin::Probe { frames: 1 }, calls, Event::Execution);
    }
}

extern "system" fn on_slow_call(_: *mut JNIEnv, _: jclass, nanos: jlong, session: jint) {
    if SLOW_CALLS.pick(session).is_some()
        && let Some(mut captured) = record::capture(Origin::Probe { frames: 2 })
    {
        let duration = nanos as u64;
        captured.time = captured.time.saturating_sub(duration);
        record::commit(&captured, duration, Event::MethodTrace { duration });
    }
}

struct EveryNth {
    interval: AtomicU64,
    seen: AtomicU64,
}

impl EveryNth {
    const fn new() -> Self {
        Self { interval: AtomicU64::new(1), seen: AtomicU64::new(0) }
    }

    fn restart(&self, interval: u64) {
        self.interval.store(interval.max(1), Relaxed);
        self.seen.store(0, Relaxed);
    }

    /// The calls that this one stands for, if it is picked.
    fn pick(&self, session: jint) -> Option<u64> {
        if session != SESSION.load(Acquire) {
            return None;
        }
        let interval = self.interval.load(Relaxed);
        (interval == 1 || (self.seen.fetch_add(1, Relaxed) + 1).is_multiple_of(interval))
            .then_some(interval)
    }
}
