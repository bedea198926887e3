//! Measures how often taking a sample makes the event happen.
//!
//! An event is paused while its handler runs, but the way out of the handler passes tracepoints
//! and kernel functions too. Were those counted, a thread would take samples and never run again.

use std::ffi::c_int;
use std::hint::spin_loop;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tierone_perf::Event;

use super::counter::Counter;
use super::overflow::{REHEARSING, STOPPED};
use super::settings::Settings;
use crate::sys::cpu::calls;
use crate::sys::signal::{self, Unblocked};
use crate::sys::thread;

const MOST_ECHOES: u64 = 64;
/// An interrupt or a switch of threads may pass the point by chance, but not this many times.
const TRIALS: usize = 5;
/// The kernel sends the signal from an interrupt, which takes some microseconds.
const SPINS: usize = 20_000;

impl Settings {
    /// `signal` has its handler by now.
    pub fn measure_echo(&mut self, signal: c_int) -> Result<(), String> {
        if !self.is_point() {
            return Ok(());
        }
        let _unblocked = Unblocked::new(&[signal]);
        let counter = Counter::open(self, thread::current(), signal)
            .map_err(|error| format!("Could not sample {}: {error}", self.name))?;
        let is_quiet = |echo: &u64| !(0..TRIALS).all(|_| overflows(&counter, echo + 1, signal));
        let echo = (0..=MOST_ECHOES).find(is_quiet);
        let echo = echo.ok_or_else(|| {
            format!("{} cannot be sampled, as each sample would cause more of it", self.name)
        })?;
        let watches_data = matches!(self.event, Event::Breakpoint { .. })
            && !self.event.is_user_code()
            && !self.event.needs_kernel();
        self.echo = echo + u64::from(watches_data && calls::HOST.traps_again);
        Ok(())
    }

    /// The instruction that is stopped a second time if the signal comes before it has run.
    pub(super) fn traps_again_at(&self) -> Option<u64> {
        let Event::Breakpoint { place, .. } = &self.event else { return None };
        (self.event.is_user_code() && !self.request.by_uprobe && calls::HOST.traps_again)
            .then(|| self.request.symbol.wrapping_add(place.offset))
    }
}

/// Whether the event, paused until now, happens `period` times on the way out of a signal.
fn overflows(counter: &Counter, period: u64, signal: c_int) -> bool {
    counter.owner.period.store(period, Relaxed);
    counter.owner.stage.store(REHEARSING, SeqCst);
    signal::raise_for_file(signal, counter.fd());
    (0..SPINS).any(|_| {
        spin_loop();
        counter.owner.stage.load(SeqCst) == STOPPED
    })
}
