//! Gives each thread its own timer or perf event.
//!
//! Java threads are armed as they start. Others are found by looking through /proc when a hook has
//! announced one, or their number has changed.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::perf;
use super::timer::{self, Timer};
use crate::sources::pace;
use crate::sources::source::Source;
use crate::sys::lock;
use crate::sys::log;
use crate::sys::signal;
use crate::sys::thread::{self, Tid};

pub(super) enum Trigger {
    Timer(u64),
    Perf(perf::Settings),
    /// Threads that cannot have a perf event, as files or locked memory run short, get a timer.
    PerfOrTimer(perf::Settings),
}

enum Sampler {
    Timer { _running: Timer },
    Perf(perf::Counter),
    Refused,
}

struct Armed {
    trigger: Trigger,
    samplers: BTreeMap<Tid, Sampler>,
    signal: c_int,
    /// The warnings that were given, each of which is given once.
    warned: Vec<Trouble>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Refused,
    NoKernelFrames,
    NoInterrupts,
}

static ARMED: Mutex<Option<Armed>> = Mutex::new(None);

/// Holds the stopped samplers until the recorder has closed, as a handler may be reading one.
pub(super) struct PerThread(Option<Armed>);

impl PerThread {
    pub fn start(mut trigger: Trigger, chosen_signal: Option<c_int>) -> Result<Self, String> {
        let interval = match &trigger {
            Trigger::Timer(interval) => *interval,
            Trigger::PerfOrTimer(settings) => settings.period(),
            Trigger::Perf(_) => 0,
        };
        let signal = timer::listen(interval, &signal::candidates(libc::SIGPROF, chosen_signal)?)?;
        let own = thread::current();
        let sampler = trigger.arm_first(own, signal).inspect_err(|_| timer::ignore())?;
        if thread::all().is_none() {
            log::warn("Cannot read /proc/self/task: threads that already run are not sampled");
        }
        *lock(&ARMED) = Some(Armed {
            trigger,
            samplers: BTreeMap::from([(own, sampler)]),
            signal,
            warned: Vec::new(),
        });
        find_new_threads();
        Ok(Self(None))
    }
}

impl Source for PerThread {
    fn tick(&mut self) {
        let armed = lock(&ARMED).as_ref().map(|armed| armed.samplers.len());
        let looks = pace::is_alert() || pace::was_announced() || thread::count() != armed;
        if looks && find_new_threads() && !pace::was_announced() {
            pace::note_surprise();
        }
        lock(&ARMED).iter_mut().for_each(Armed::check_interrupts);
    }

    fn is_displaced(&self) -> bool {
        let signal = lock(&ARMED).as_ref().map(|armed| armed.signal);
        signal.is_some_and(|signal| !timer::is_listening(signal))
    }

    fn stop(&mut self) {
        timer::ignore();
        self.0 = lock(&ARMED).take();
        self.0.iter_mut().for_each(Armed::check_interrupts);
        for sampler in self.0.iter().flat_map(|armed| armed.samplers.values()) {
            if let Sampler::Perf(counter) = sampler {
                counter.disable();
            }
        }
    }
}

impl Trigger {
    fn arm_first(&mut self, own: Tid, signal: c_int) -> Result<Sampler, String> {
        if let Self::Perf(settings) = self {
            settings.measure_echo(signal)?;
        }
        perf::expect_overflows();
        (self.arm(own, signal))
            .map_err(|error| format!("Could not sample threads ({error}): try event=itimer"))
    }

    /// The profiler's own CPU time is worth seeing. Its calls would only be noise.
    fn leaves_out(&self, tid: Tid) -> bool {
        matches!(self, Self::Perf(settings) if settings.is_point())
            && tid == thread::HOUSEKEEPER.load(Relaxed)
    }

    fn arm(&self, tid: Tid, signal: c_int) -> io::Result<Sampler> {
        let timer = |interval| {
            Timer::start(tid, interval, signal).map(|_running| Sampler::Timer { _running })
        };
        let counter = |settings| perf::Counter::start(settings, tid, signal).map(Sampler::Perf);
        match self {
            _ if self.leaves_out(tid) => Ok(Sampler::Refused),
            Self::Timer(interval) => timer(*interval),
            Self::Perf(settings) => counter(settings),
            Self::PerfOrTimer(settings) => counter(settings).or_else(|_| timer(settings.period())),
        }
    }
}

impl Armed {
    fn arm(&mut self, tid: Tid) {
        // The housekeeper may have been armed before it had said who it is.
        if self.samplers.contains_key(&tid) && !self.trigger.leaves_out(tid) {
            return;
        }
        let sampler = self.trigger.arm(tid, self.signal).unwrap_or_else(|error| {
            if is_alive(tid) {
                let message = format!("Thread {tid} is not sampled, and more may follow: {error}");
                self.warn(Trouble::Refused, &message);
            }
            Sampler::Refused
        });
        if matches!(&sampler, Sampler::Perf(counter) if counter.lacks_kernel_frames()) {
            let message = format!(
                "Thread {tid} has no kernel frames, and more may follow: each thread needs two \
                 locked pages. Raise kernel.perf_event_mlock_kb or `ulimit -l`"
            );
            self.warn(Trouble::NoKernelFrames, &message);
        }
        self.samplers.insert(tid, sampler);
    }

    fn check_interrupts(&mut self) {
        let is_silent = |sampler: &Sampler| matches!(sampler, Sampler::Perf(it) if it.is_silent());
        if !self.warned.contains(&Trouble::NoInterrupts) && self.samplers.values().any(is_silent) {
            let message = "This CPU counts the event but raises no interrupt for it, so the profile \
                           stays empty. On riscv64 that takes Sscofpmf. Use event=cpu";
            self.warn(Trouble::NoInterrupts, message);
        }
    }

    fn warn(&mut self, trouble: Trouble, message: &str) {
        if !self.warned.contains(&trouble) {
            self.warned.push(trouble);
            log::warn(message);
        }
    }
}

/// Called on the thread itself.
pub(crate) fn thread_started(tid: Tid) {
    if let Some(armed) = &mut *lock(&ARMED) {
        // An entry may be that of an earlier thread with this id.
        armed.samplers.remove(&tid);
        armed.arm(tid);
    }
}

/// Called on the thread itself.
pub(crate) fn thread_ends(tid: Tid) {
    // It only leaves the JVM, as it does after each call.
    if tid == thread::HOUSEKEEPER.load(Relaxed) {
        return;
    }
    let sampler = lock(&ARMED).as_mut().and_then(|armed| armed.samplers.remove(&tid));
    // The kernel takes long to remove a probe, and other threads should not wait for the lock.
    drop(sampler);
}

/// Says whether there were any.
fn find_new_threads() -> bool {
    let Some(listed) = thread::all() else { return false };
    let Some(armed) = &mut *lock(&ARMED) else { return false };
    // A listing can miss a living thread while others end.
    armed.samplers.retain(|tid, _| listed.binary_search(tid).is_ok() || is_alive(*tid));
    let known = armed.samplers.len();
    listed.into_iter().for_each(|tid| armed.arm(tid));
    armed.samplers.len() > known
}

fn is_alive(tid: Tid) -> bool {
    thread::cpu_time(tid).is_some()
}
