//! `wall`: samples every thread at each tick, running or not.
//!
//! A signal ends `poll`, `epoll_wait` and their kin with EINTR, so threads asleep in those are
//! walked from outside. Any other sleeper is signalled once for each sleep, and its stack is then
//! counted again until it uses CPU time.

mod fragile;

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use fragile::is_fragile;
use tierone_profile::jfr::ThreadState;
use tierone_profile::options::Options;

use super::cpu::signal_in_use;
use super::source::{MIN_INTERVAL_NANOS, Source, at_least};
use crate::jvm::threads;
use crate::record::store::Queue;
use crate::record::{self, Captured, Event, Slot};
use crate::sys::clock;
use crate::sys::cpu::Context;
use crate::sys::guard;
use crate::sys::thread::{self, Activity, Tid};
use crate::sys::{Bell, signal};

/// For how long the ticks of a sleeping thread may share one JFR event.
const JFR_BATCH_NANOS: u64 = 1_000_000_000;

/// A signalled thread's stack, and how often the thread had slept by then.
#[derive(Clone, Copy)]
struct Answer {
    stack: Captured,
    sleeps: u64,
}

static ANSWERS: OnceLock<Queue<Answer>> = OnceLock::new();

extern "C" fn on_wall_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a context to an SA_SIGINFO handler.
    let context = unsafe { Context::new(context) };
    signal::keeping_errno(|| {
        Slot::enter().map(|slot| {
            slot.on_own_stack(|slot| {
                if let (Some(stack), Some(answers)) =
                    (slot.capture_interrupted(context), ANSWERS.get())
                {
                    answers.push(Answer { stack, sleeps: thread::own_sleeps() });
                }
            })
        })
    });
}

pub(super) struct Wall {
    signal: c_int,
    stop: Arc<Bell>,
    sampler: Option<JoinHandle<()>>,
}

impl Wall {
    pub fn start(interval: Duration, options: &Options) -> Result<Self, String> {
        let interval = at_least(interval.as_nanos() as u64, MIN_INTERVAL_NANOS);
        let failed = |error| format!("Could not start the wall clock sampler: {error}");
        let fresh = Queue::new(1 << 14).map_err(failed)?;
        let answers = ANSWERS.get_or_init(|| fresh);
        answers.drain(drop);
        // A single number in `signal` is the CPU event's, if there is one.
        let (signals, taken) = (options.signals, signal_in_use());
        let chosen = signals.wall.or(signals.cpu.filter(|_| taken.is_none()));
        let mut candidates = signal::candidates(libc::SIGVTALRM, chosen)?;
        candidates.retain(|signal| Some(*signal) != taken);
        let signal = signal::handle_samples(&candidates, on_wall_signal)?;
        let no_batch = options.events.no_batch;
        let is_batched = options.keeps_times() && !no_batch;
        let sampler = Sampler {
            signal,
            pace: Pace { interval, no_batch },
            batch_nanos: if is_batched { JFR_BATCH_NANOS } else { 0 },
            filter: options.thread_filter.clone(),
            answers,
            watched: BTreeMap::new(),
        };
        let stop = Arc::new(Bell::new());
        let bell = Arc::clone(&stop);
        let builder = std::thread::Builder::new().name("Profiler wall".into());
        let sampler = Some(builder.spawn(move || sampler.run(&bell)).map_err(failed)?);
        Ok(Self { signal, stop, sampler })
    }
}

impl Source for Wall {
    fn is_displaced(&self) -> bool {
        !signal::is_handled_by(self.signal, on_wall_signal)
    }

    fn stop(&mut self) {
        self.stop.ring();
        self.sampler.take().map(JoinHandle::join);
    }
}

#[derive(Clone, Copy)]
struct Pace {
    interval: u64,
    /// Whether each tick is an event of its own.
    no_batch: bool,
}

struct Sampler {
    signal: c_int,
    pace: Pace,
    batch_nanos: u64,
    filter: Option<Vec<RangeInclusive<Tid>>>,
    answers: &'static Queue<Answer>,
    watched: BTreeMap<Tid, Watched>,
}

/// One thread, and its ticks that have not been counted yet.
#[derive(Default)]
struct Watched {
    phase: Phase,
    ticks: u32,
    first_tick: u64,
    last_tick: u64,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Unknown,
    Signalled(ThreadState),
    /// It was asleep, and has answered. If it has slept just once since, it is in the same place.
    Woken(Answer),
    /// It stays at this stack while its CPU time stands still.
    Asleep {
        stack: Captured,
        cpu_time: u64,
    },
}

impl Sampler {
    fn run(mut self, stop: &Bell) {
        let _faults = guard::unblock_faults();
        let own = thread::current();
        let mut due = clock::now().saturating_add(self.pace.interval);
        let mut cpu_time = 0;
        loop {
            // With many threads and a short interval, resting keeps us to a third of a core.
            let before = mem::replace(&mut cpu_time, thread::cpu_time(own).unwrap_or(0));
            let rest = 2 * cpu_time.saturating_sub(before);
            if stop.wait(Duration::from_nanos(due.saturating_sub(clock::now()).max(rest))) {
                break;
            }
            let now = clock::now();
            let Some(late) = now.checked_sub(due) else {
                continue;
            };
            // Ticks that we slept through still count, so that samples add up to the time.
            let ticks = 1 + late / self.pace.interval;
            due = due.saturating_add(ticks * self.pace.interval);
            self.take_answers();
            match record::is_paused() {
                true => self.watched.values_mut().for_each(|it| it.count_sleep(self.pace)),
                false => self.tick(own, u32::try_from(ticks).unwrap_or(1), now),
            }
        }
        self.take_answers();
        for watched in self.watched.values_mut() {
            watched.count_sleep(self.pace);
        }
    }

    fn take_answers(&mut self) {
        self.answers.drain(|answer| {
            if let Some(watched) = self.watched.get_mut(&answer.stack.tid)
                && let Phase::Signalled(state) = watched.phase
            {
                watched.count(answer.stack, state, self.pace);
                watched.phase = match state {
                    ThreadState::Sleeping => Phase::Woken(answer),
                    _ => Phase::Unknown,
                };
            }
        });
    }

    fn tick(&mut self, own: Tid, ticks: u32, now: u64) {
        let Some(mut tids) = thread::all() else {
            return;
        };
        tids.retain(|tid| {
            *tid != own && *tid != thread::HOUSEKEEPER.load(Relaxed) && self.includes(*tid)
        });
        self.watched.retain(|tid, watched| {
            let stays = tids.binary_search(tid).is_ok();
            if !stays {
                watched.count_sleep(self.pace);
            }
            stays
        });
        for tid in tids {
            let watched = self.watched.entry(tid).or_default();
            watched.locate(tid, self.pace, self.signal);
            if watched.ticks == 0 {
                watched.first_tick = now;
            }
            watched.ticks = watched.ticks.saturating_add(ticks);
            watched.last_tick = now;
            if now - watched.first_tick >= self.batch_nanos {
                watched.count_sleep(self.pace);
            }
        }
    }

    fn includes(&self, tid: Tid) -> bool {
        self.filter.as_ref().is_none_or(|ranges| {
            ranges.iter().any(|range| range.contains(&tid)) || threads::is_filtered(tid)
        })
    }
}

impl Watched {
    /// Finds the thread's stack, or asks the thread for it.
    fn locate(&mut self, tid: Tid, pace: Pace, signal: c_int) -> Option<()> {
        let cpu_time = thread::cpu_time(tid)?;
        if let Phase::Asleep { stack, .. } | Phase::Woken(Answer { stack, .. }) = &mut self.phase
            && !record::keep_valid(stack)
        {
            self.phase = Phase::Unknown;
        }
        if matches!(self.phase, Phase::Asleep { cpu_time: before, .. } if before == cpu_time) {
            return Some(());
        }
        self.count_sleep(pace);
        let before = mem::take(&mut self.phase);
        let (state, stack) = match (thread::activity(tid)?, before) {
            (Activity::Running, _) => (ThreadState::Runnable, None),
            (Activity::Asleep(Some(call)), _) if is_fragile(call) => {
                let java_thread = threads::java_thread(tid);
                let stack = record::capture_sleeper(tid, java_thread, call.pc, call.sp)?;
                // If it moved during the walk, this tick waits for the next one's stack.
                (thread::cpu_time(tid)? == cpu_time).then_some(())?;
                (ThreadState::Sleeping, Some(stack))
            }
            (_, Phase::Woken(answer)) if thread::sleeps(tid) == Some(answer.sleeps + 1) => {
                (ThreadState::Sleeping, Some(answer.stack))
            }
            _ => (ThreadState::Sleeping, None),
        };
        self.phase = match stack {
            Some(stack) => Phase::Asleep { stack, cpu_time },
            None => {
                if !(signal::piles_up(signal) && signal::is_pending(tid, signal)) {
                    signal::send(tid, signal);
                }
                Phase::Signalled(state)
            }
        };
        Some(())
    }

    fn count_sleep(&mut self, pace: Pace) {
        if let Phase::Asleep { stack, .. } = self.phase {
            self.count(stack, ThreadState::Sleeping, pace);
        }
    }

    fn count(&mut self, mut stack: Captured, state: ThreadState, pace: Pace) {
        let samples = mem::take(&mut self.ticks);
        let span = self.last_tick - self.first_tick;
        stack.time = self.first_tick;
        if pace.no_batch {
            for _ in 0..samples {
                record::commit(&stack, pace.interval, Event::Tick { state });
                stack.time += span / u64::from(samples - 1).max(1);
            }
        } else if samples > 0 {
            let nanos = pace.interval.saturating_mul(samples.into());
            record::commit(&stack, nanos, Event::Wall { state, samples, span });
        }
    }
}
