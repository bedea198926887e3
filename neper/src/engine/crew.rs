//! The worker threads of one test, as the main thread sees them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::event::PollFlags;

use super::{Poller, Worker, Workload};
use crate::os::clock::{self, MILLISECOND};
use crate::os::cpus::{self, Place};
use crate::os::signals;
use crate::settings::{Length, Settings};
use crate::socket::Diagnostics;
use crate::stats::{Meter, Progress, Record};

/// How often the main thread interrupts workers.
pub const TICK: u64 = 100 * MILLISECOND;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Waiting,
    Connecting,
    Running,
    Stopping,
}

/// Keeps a value that threads write for each transaction away from those that they only read.
#[repr(align(128))]
pub struct Contended(pub AtomicU64);

pub struct Shared {
    pub progress: Progress,
    /// Flows that a client has connected or a server has accepted.
    pub open_flows: AtomicU64,
    /// Flows that a server's clients announced; `u64::MAX` until all have.
    pub expected_flows: AtomicU64,
    /// Transactions that a counted test has yet to begin.
    pub budget: Contended,
    /// The earliest time of the next request under `--noburst`.
    pub next_request: Contended,
    /// The first oddity that did not end the test, but would explain its failure.
    pub suspicion: OnceLock<String>,
    pub(super) ticks: AtomicU32,
    failure: OnceLock<String>,
    exited: AtomicUsize,
    stopping: AtomicBool,
    stage: Mutex<Stage>,
    stage_changed: Condvar,
}

impl Shared {
    #[inline]
    pub fn stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// Waits for the stage, and says whether the test is still on.
    fn reach(&self, wanted: Stage) -> bool {
        let stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        let stage = self.stage_changed.wait_while(stage, |stage| *stage < wanted);
        stage.is_ok_and(|stage| *stage != Stage::Stopping)
    }
}

type Outcome = (Record, Diagnostics, Box<dyn Workload>);

pub struct Crew {
    pub shared: Arc<Shared>,
    threads: Vec<JoinHandle<Option<Outcome>>>,
    /// The sockets of stopped workers. The original drops a flow that closes before BYE.
    stopped: Vec<Box<dyn Workload>>,
    tick: u64,
    next_tick: u64,
}

impl Crew {
    /// Starts a thread for each workload, in [`Stage::Waiting`].
    pub fn spawn(
        settings: &'static Settings,
        places: &'static [Place],
        workloads: Vec<Box<dyn Workload>>,
    ) -> Result<Crew> {
        let budget = match settings.length {
            Length::Transactions(count) => count,
            Length::Seconds(_) => 0,
        };
        let shared = Arc::new(Shared {
            progress: Progress::new(settings),
            open_flows: AtomicU64::new(0),
            expected_flows: AtomicU64::new(u64::MAX),
            budget: Contended(AtomicU64::new(budget)),
            next_request: Contended(AtomicU64::new(0)),
            suspicion: OnceLock::new(),
            ticks: AtomicU32::new(0),
            failure: OnceLock::new(),
            exited: AtomicUsize::new(0),
            stopping: AtomicBool::new(false),
            stage: Mutex::new(Stage::Waiting),
            stage_changed: Condvar::new(),
        });
        // Often enough for the heartbeats, and for noticing a stall.
        let tick = if settings.fixed_work() { settings.peer_timeout / 2 } else { TICK };
        let mut crew = Crew {
            shared,
            threads: Vec::new(),
            stopped: Vec::new(),
            tick,
            next_tick: clock::after(tick),
        };
        for (number, mut workload) in workloads.into_iter().enumerate() {
            let shared = Arc::clone(&crew.shared);
            let place = places.get(number % places.len().max(1));
            let poller =
                Poller::new(settings.socket.busy_poll_us).context("cannot create an epoll set")?;
            let body = move || {
                let _exit = Exit(&shared);
                let (record, diagnostics) =
                    work(settings, &shared, number, place, poller, &mut *workload)?;
                Some((record, diagnostics, workload))
            };
            let thread = thread::Builder::new().name(format!("worker {number}")).spawn(body);
            crew.threads.push(thread.with_context(|| format!("cannot start thread {number}"))?);
        }
        Ok(crew)
    }

    pub fn enter(&self, stage: Stage) {
        self.shared.stopping.store(stage == Stage::Stopping, Relaxed);
        *self.shared.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage;
        self.shared.stage_changed.notify_all();
    }

    /// Interrupts the workers if that is due, and returns when it next is.
    pub fn tick(&mut self, now: u64) -> u64 {
        if now >= self.next_tick {
            self.interrupt();
            self.next_tick = now + self.tick;
        }
        self.next_tick
    }

    fn interrupt(&self) {
        self.shared.ticks.fetch_add(1, Release);
        self.threads.iter().for_each(signals::nudge);
    }

    pub fn failure(&self) -> Option<&str> {
        self.shared.failure.get().map(String::as_str)
    }

    pub fn finished(&self) -> bool {
        self.shared.exited.load(Acquire) >= self.threads.len()
    }

    /// Ends the threads. Their sockets stay open until the crew is dropped.
    pub fn stop(&mut self) -> (Vec<Record>, Diagnostics) {
        self.enter(Stage::Stopping);
        // A signal that comes just before a blocking call does not end it, so repeat; ever more
        // slowly, so that a busy machine adds little work.
        let mut pause = 2 * MILLISECOND;
        while !self.finished() {
            self.interrupt();
            signals::wait([], PollFlags::empty(), clock::after(pause));
            pause = TICK.min(2 * pause);
        }
        let (mut records, mut total) = (Vec::new(), Diagnostics::default());
        for (record, diagnostics, workload) in
            self.threads.drain(..).filter_map(|thread| thread.join().ok()?)
        {
            records.push(record);
            total.merge(diagnostics);
            self.stopped.push(workload);
        }
        (records, total)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Tells the main thread that a worker has ended, even by a panic.
struct Exit<'a>(&'a Shared);

impl Drop for Exit<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let _ = self.0.failure.set("a worker thread panicked".to_owned());
        }
        self.0.exited.fetch_add(1, Release);
        signals::ring();
    }
}

fn work(
    settings: &Settings,
    shared: &Shared,
    number: usize,
    place: Option<&Place>,
    poller: Poller,
    workload: &mut dyn Workload,
) -> Option<(Record, Diagnostics)> {
    // First, so that the thread's memory comes from its own node.
    if let Some(Err(error)) = place.map(cpus::pin_this_thread) {
        let _ = shared.failure.set(format!("cannot pin thread {number}: {error}"));
        return None;
    }
    let meter = Meter::new(settings, &shared.progress, number);
    let mut worker = Worker {
        settings,
        shared,
        poller,
        meter,
        diagnostics: Diagnostics::default(),
        ticks_seen: 0,
    };
    let mut stages = || {
        if shared.reach(Stage::Connecting) {
            workload.connect(&mut worker)?;
        }
        if shared.reach(Stage::Running) { workload.run(&mut worker) } else { Ok(()) }
    };
    if let Err(error) = stages() {
        let _ = shared.failure.set(format!("{error:#}"));
    }
    Some((worker.meter.finish(), worker.diagnostics))
}
