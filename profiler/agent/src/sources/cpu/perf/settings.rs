//! Settles how an event is opened, by trying it on the calling thread.

use std::io;
use std::os::fd::OwnedFd;

use tierone_perf::transfer::Question;
use tierone_perf::{Event, Process, Request};
use tierone_profile::options::{CStack, Options};

use super::{refusal, symbol, transfer};
use crate::sources::source::{MIN_INTERVAL_NANOS, at_least};
use crate::sys::signal;
use crate::sys::thread::{self, Tid};

pub(crate) struct Settings {
    pub(super) name: String,
    pub(super) event: Event,
    /// For any thread.
    pub(super) request: Request,
    /// How often taking one sample makes the event happen again.
    pub(super) echo: u64,
    /// Whether `asprof` opens it.
    is_transferred: bool,
}

impl Settings {
    /// For `event=cpu`. An event that misses the kernel's time is worse than a timer.
    pub fn cpu_clock(period: u64, options: &Options) -> Result<Self, String> {
        let settings = Self::new("cpu-clock", Event::CPU_CLOCK, period, options);
        settings.check_signal(options).map_err(|reason| format!("perf events {reason}"))?;
        settings.probe().map_err(|error| format!("perf events {}", settings.explain(&error)))?;
        Ok(settings)
    }

    pub fn named(name: &str, options: &Options) -> Result<Self, String> {
        let event = Event::parse(name)?;
        let least = match event {
            _ if event.is_clock() => MIN_INTERVAL_NANOS,
            // The signal wakes the thread, and going back to sleep is another switch.
            _ if event.is_context_switch() => 2,
            _ => 1,
        };
        let period = at_least(options.events.interval.unwrap_or(event.default_period()), least);
        let mut settings = Self::new(name, event, period, options);
        let unavailable = |reason| format!("Perf events unavailable: those for {name} {reason}");
        settings.check_signal(options).map_err(unavailable)?;
        settings.request.symbol = symbol::address(name, &settings.event)?;
        if let Some(path) = &options.fd_transfer {
            transfer::connect(path, settings.request.kernel_frames)?;
            settings.is_transferred = true;
        }
        settings.settle().map_err(unavailable)?;
        Ok(settings)
    }

    fn new(name: &str, event: Event, period: u64, options: &Options) -> Self {
        let with_kernel = !options.all_user && !event.is_user_code();
        let request = Request {
            period,
            cpu: options.target_cpu,
            counts_kernel: with_kernel || event.needs_kernel(),
            kernel_frames: with_kernel && options.cstack != CStack::No,
            ..Request::default()
        };
        Self { name: name.into(), event, request, echo: 0, is_transferred: false }
    }

    /// Counters also count in the handler, so the kernel pauses them until it is done.
    pub(super) fn pauses(&self) -> bool {
        !self.event.is_clock() && !self.event.is_point()
    }

    /// Once a thread that blocks a signal has filled its queue, the kernel ends the process.
    fn check_signal(&self, options: &Options) -> Result<(), String> {
        match options.signals.cpu.filter(|it| signal::piles_up(*it) && !self.pauses()) {
            Some(signal) => Err(format!("need a signal below 32, since signal {signal} piles up")),
            None => Ok(()),
        }
    }

    /// Falls back to user space alone, or from a breakpoint on a function to a uprobe.
    fn settle(&mut self) -> Result<(), String> {
        let Err(error) = self.probe() else { return Ok(()) };
        let reason = self.explain(&error);
        if self.event.is_user_code() && matches!(self.event, Event::Breakpoint { .. }) {
            self.request.by_uprobe = true;
            self.probe().map_err(|error| format!("{reason}, and uprobes {}", self.explain(&error)))
        } else if self.request.counts_kernel && !self.event.needs_kernel() {
            (self.request.counts_kernel, self.request.kernel_frames) = (false, false);
            self.probe().map_err(|error| self.explain(&error))
        } else {
            Err(reason)
        }
    }

    fn probe(&self) -> io::Result<()> {
        self.open_disabled(thread::current()).map(drop)
    }

    fn explain(&self, error: &io::Error) -> String {
        let anywhere = Request { cpu: None, tid: thread::current(), ..self.request };
        match self.request.cpu {
            Some(cpu) if self.open_as(anywhere).is_ok() => {
                format!("cannot be opened on CPU {cpu}: give target-cpu one that is online")
            }
            _ => refusal::explain(error, &self.event, self.request.by_uprobe),
        }
    }

    pub(super) fn open_disabled(&self, tid: Tid) -> io::Result<OwnedFd> {
        self.open_as(Request { tid, ..self.request })
    }

    fn open_as(&self, request: Request) -> io::Result<OwnedFd> {
        match self.is_transferred {
            true => transfer::ask(&Question::Event(request)),
            false => self.event.open(Process::Own, &request),
        }
    }

    pub fn period(&self) -> u64 {
        self.request.period
    }

    pub fn is_point(&self) -> bool {
        self.event.is_point()
    }

    pub fn describe(&self) -> String {
        let Request { counts_kernel, kernel_frames, by_uprobe, cpu, .. } = self.request;
        let scope = match (counts_kernel, kernel_frames) {
            _ if by_uprobe => "by a uprobe",
            (false, _) => "in user space only",
            (true, false) => "without kernel frames",
            (true, true) => "with kernel frames",
        };
        let cpu = cpu.map(|cpu| format!(", on CPU {cpu}")).unwrap_or_default();
        let opener = if self.is_transferred { ", opened by asprof" } else { "" };
        format!("the perf event {}, {scope}{cpu}{opener}", self.name)
    }
}
