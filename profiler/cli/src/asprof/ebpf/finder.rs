//! Finds every JVM for `--all`. After a first look at all processes, it looks only at those that
//! the probe has seen running, and at each less and less often.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use tierone_ebpf::Sampler;
use tierone_profile::options::{Export, Options};

use crate::jvm::{self, Process, STARTUP};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// Any process may yet load a JVM, or become one.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub struct Finder<'a> {
    visits: HashMap<u32, Visit>,
    export: &'a Export,
}

struct Visit {
    next: Instant,
    pause: Duration,
    has_warned: bool,
}

/// What tells a JVM's samples from another's: the name of its service, or else a frame.
pub fn label(process: &Process, export: &Export) -> String {
    let name = jvm::short_name(process);
    match export.is_on() {
        true => export.service.clone().unwrap_or(name),
        false => format!("{name} pid={}", process.pid),
    }
}

impl<'a> Finder<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { visits: HashMap::new(), export: &options.export }
    }

    pub fn watch_running(&mut self, sampler: &mut Sampler) -> Result<()> {
        for pid in jvm::pids()? {
            self.visit(sampler, pid);
        }
        Ok(())
    }

    pub fn watch_new(&mut self, sampler: &mut Sampler) {
        let now = Instant::now();
        // A process that has stopped running is forgotten, as another may get its pid.
        self.visits.retain(|_, visit| now < visit.next + LONGEST_PAUSE);
        for pid in sampler.strangers() {
            if self.visits.get(&pid).is_none_or(|visit| now >= visit.next) {
                self.visit(sampler, pid);
            }
        }
    }

    fn visit(&mut self, sampler: &mut Sampler, pid: u32) {
        let now = Instant::now();
        let first = Visit { next: now, pause: FIRST_PAUSE, has_warned: false };
        let visit = self.visits.entry(pid).or_insert(first);
        (visit.next, visit.pause) = (now + visit.pause, LONGEST_PAUSE.min(visit.pause * 2));
        let process = Process::read(pid).ok().filter(|process| process.libjvm().is_some());
        let Some(process) = process.filter(|_| !sampler.watches(pid)) else { return };
        let name = jvm::short_name(&process);
        match sampler.watch(pid, Some(label(&process, self.export))) {
            Ok(()) => drop(self.visits.remove(&pid)),
            // It is probably still starting.
            Err(_) if process.age() < STARTUP => visit.pause = FIRST_PAUSE,
            Err(error) => {
                if !std::mem::replace(&mut visit.has_warned, true) && process.is_alive() {
                    say!("[WARN] Leaving out process {pid} ({name}): {error:#}");
                }
            }
        }
    }
}
