//! Worker threads and their event loop.
//!
//! A thread with many sockets waits in epoll. A thread with one calls it directly and blocks,
//! which halves the system calls. The main thread interrupts such calls ten times a second, so a
//! blocked worker still sees new connections, its timer and the end of the test.
//!
//! Functions that make a system call for each transaction are `#[inline(always)]`. Leaving a
//! function after such a call is dear where the kernel guards against speculated returns.
//!
//! Under `--io-uring` a thread waits in its [`Ring`] instead, and comes back here for listeners and
//! the timer, which stay in epoll.

mod crew;
mod poller;
mod ring;

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rustix::event::epoll::{Event, EventFlags};
use rustix::net::{RecvFlags, SendFlags};

pub use crew::{Crew, Shared, Stage, TICK};
pub use poller::{Link, Poller, READABLE, WRITABLE};
pub use ring::{Completion, Ring};

use crate::settings::Settings;
use crate::socket::Diagnostics;
use crate::stats::Meter;

/// What one thread does with its sockets. They stay open until the workload is dropped.
pub trait Workload: Send {
    /// Opens a client's flows, before the test's clock starts.
    fn connect(&mut self, _worker: &mut Worker) -> Result<()> {
        Ok(())
    }

    fn start(&mut self, worker: &mut Worker) -> Result<()>;

    /// The socket watched under `token` has events.
    fn ready(&mut self, worker: &mut Worker, token: usize, events: EventFlags) -> Result<()>;

    /// The time given to [`Poller::wake_by`] has come.
    fn wake(&mut self, _worker: &mut Worker) -> Result<()> {
        Ok(())
    }

    /// If it can do without epoll, as when only one socket needs attention, makes blocking calls
    /// while [`Worker::undisturbed`] holds, and returns true.
    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool>;

    /// Whether a client's share of a counted test is complete.
    fn finished(&self) -> bool {
        false
    }

    /// Called once, at the end of a test that this thread did not fail.
    fn finish(&mut self, _worker: &mut Worker) -> Result<()> {
        Ok(())
    }

    /// The event loop, compiled for each workload so that [`Workload::ready`] is inlined in it.
    fn run(&mut self, worker: &mut Worker) -> Result<()> {
        worker.run(self)
    }
}

/// Whether a call may sleep. It is chosen for each call, so a socket never changes its mode.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Block,
    Poll,
}

impl Mode {
    #[inline]
    pub fn send_flags(self) -> SendFlags {
        if self == Mode::Poll { SendFlags::DONTWAIT } else { SendFlags::empty() }
    }

    #[inline]
    pub fn recv_flags(self) -> RecvFlags {
        if self == Mode::Poll { RecvFlags::DONTWAIT } else { RecvFlags::empty() }
    }
}

pub struct Worker<'a> {
    pub settings: &'a Settings,
    pub shared: &'a Shared,
    pub poller: Poller,
    pub meter: Meter<'a>,
    pub diagnostics: Diagnostics,
    ticks_seen: u32,
}

impl Worker<'_> {
    /// Whether the main thread has not asked for attention since [`Workload::run_alone`] began.
    #[inline]
    pub fn undisturbed(&self) -> bool {
        self.shared.ticks.load(Relaxed) == self.ticks_seen
    }

    fn run(&mut self, workload: &mut (impl Workload + ?Sized)) -> Result<()> {
        let settings = self.settings;
        let may_block = settings.may_block() || settings.io_uring;
        let mut events: Vec<Event> = Vec::with_capacity(settings.max_events.min(1 << 16));
        workload.start(self)?;
        loop {
            self.ticks_seen = self.shared.ticks.load(Relaxed);
            if self.shared.stopping() || workload.finished() {
                return workload.finish(self);
            }
            let was_alone = may_block && workload.run_alone(self)?;
            self.poller.wait(&mut events, if was_alone { Mode::Poll } else { Mode::Block })?;
            for event in &events {
                match self.poller.token(event) {
                    Some(token) => workload.ready(self, token, event.flags)?,
                    None => workload.wake(self)?,
                }
                // One batch can hold long sleeps or gigabytes of sends.
                if self.shared.stopping() {
                    break;
                }
            }
        }
    }
}
