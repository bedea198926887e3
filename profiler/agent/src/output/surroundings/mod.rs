//! What a recording says beside its samples: the machine, the JVM, their load, and other processes.

mod jvm;
mod machine;
mod proc_file;
mod processes;

use std::collections::HashSet;
use std::mem;

use tierone_profile::jfr::{Fact, Recording};
use tierone_profile::options::{JfrOptions, Options};

use crate::sys::process;

const LOAD_NANOS: u64 = 1_000_000_000;
/// A program that keeps loading and unloading libraries would fill each chunk with them.
const MAX_LIBRARIES: usize = 4096;

pub(super) struct Surroundings {
    owes_information: bool,
    owes_properties: bool,
    load: Option<machine::Load>,
    heap: Option<jvm::Heap>,
    processes: Option<processes::Processes>,
    /// By where their code starts.
    libraries: Option<HashSet<u64>>,
    load_due: u64,
}

impl Surroundings {
    pub fn new(options: &Options, now: u64) -> Self {
        // With `jfrsync`, the JDK's recorder has these events.
        let wants = |unless| options.jfr_sync.is_none() && !options.jfr.has(unless);
        Self {
            owes_information: wants(JfrOptions::NO_SYSTEM_INFORMATION),
            owes_properties: wants(JfrOptions::NO_PROPERTIES),
            load: wants(JfrOptions::NO_CPU_LOAD).then(|| machine::Load::read(now)),
            heap: wants(JfrOptions::NO_HEAP_SUMMARY).then(jvm::Heap::find).flatten(),
            processes: options
                .events
                .processes
                .map(|interval| processes::Processes::new(interval, now)),
            libraries: wants(JfrOptions::NO_LIBRARIES).then(HashSet::new),
            load_due: now + LOAD_NANOS,
        }
    }

    pub fn due(&self) -> u64 {
        let processes = self.processes.as_ref().map_or(u64::MAX, processes::Processes::due);
        processes.min(self.load_due)
    }

    /// Records what is due.
    pub fn keep_up(&mut self, now: u64, recording: &mut Recording) {
        let mut facts = Vec::from_iter(self.heap.as_mut().and_then(jvm::Heap::after_collection));
        facts.extend(self.processes.iter_mut().flat_map(|processes| processes.look(now)));
        if now >= self.load_due {
            self.load_due = now + LOAD_NANOS;
            facts.extend(self.load.as_mut().map(|load| load.since(now)));
        }
        facts.iter().for_each(|fact| recording.note(now, fact));
    }

    /// Adds what stays so. That waits for a flush, as a JVM that is starting has yet to describe itself.
    pub fn before_flush(&mut self, now: u64, recording: &mut Recording) {
        let mut facts = Vec::new();
        if mem::take(&mut self.owes_information) {
            facts.extend(machine::facts().chain(jvm::information()));
        }
        if mem::take(&mut self.owes_properties) {
            facts.extend(
                jvm::properties().into_iter().map(|(key, value)| Fact::Property { key, value }),
            );
        }
        facts.into_iter().for_each(|fact| recording.describe(now, fact));

        let Some(known) = &mut self.libraries else { return };
        for library in process::get().native.libraries() {
            let code = library.code();
            if known.len() < MAX_LIBRARIES && known.insert(code.start) {
                let path = library.path().to_string_lossy().into();
                recording.describe(now, Fact::Library { path, start: code.start, end: code.end });
            }
        }
    }
}
