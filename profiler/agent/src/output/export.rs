//! Samples on their way to a collector. They are named when their period ends.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, mem, process};

use tierone_export::Exporter;
use tierone_profile::jfr::Kind;
use tierone_profile::options::{Events, Options};
use tierone_profile::otlp::{MAX_OBSERVATIONS, Observation, Period, Resource};
use tierone_profile::{Measure, Object, Sample, Weight};

use super::names::Names;
use super::thread_names;
use crate::record::store::{Id, Store};
use crate::record::{self, Queued, Recorder};
use crate::sys::{clock, log};

/// For the last profile, when the profiler stops or the JVM ends.
const PATIENCE: Duration = Duration::from_secs(2);
/// Unless it has too many samples.
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Export {
    exporter: Exporter,
    resource: Resource,
    events: Events,
    by_thread: bool,
    taken: Vec<Queued>,
    /// With the serial of the store whose frames it has named.
    names: Option<(u32, Names)>,
    missed: u64,
}

impl Export {
    /// `None` unless the options name a collector.
    pub fn start(options: &Options, store: &Store) -> Result<Option<Self>, String> {
        let Some(endpoint) = &options.export.endpoint else { return Ok(None) };
        let exporter = Exporter::start(endpoint, options, clock::now(), log::warn)
            .map_err(|error| format!("Could not start the thread that sends profiles: {error}"))?;
        let service = options.export.service.clone().unwrap_or_else(default_service);
        Ok(Some(Self {
            exporter,
            resource: Resource { service, pid: process::id() },
            events: options.events.clone(),
            by_thread: options.threads,
            taken: Vec::new(),
            names: None,
            missed: missed(store),
        }))
    }

    pub fn take(&mut self, recorder: &Recorder) {
        recorder.drain_events(|event| self.taken.push(event));
    }

    pub fn is_due(&self) -> bool {
        self.exporter.is_due(clock::now()) || self.taken.len() >= MAX_OBSERVATIONS
    }

    pub fn due_in(&self) -> Duration {
        self.exporter.due_in(clock::now())
    }

    pub fn may_end_early(&self) -> bool {
        self.exporter.age(clock::now()) >= SHORTEST_PERIOD
    }

    /// Ends the period, and sends what it has. `store` is that of `recorder`.
    pub fn send(&mut self, recorder: &Recorder, store: &Store) {
        self.take(recorder);
        let bounds = self.exporter.end_period(clock::now());
        // Names are dropped with their store, or they would grow for as long as classes come and go.
        let known = self.names.take().filter(|it| it.0 == store.serial);
        let mut names = known.map_or_else(Names::new, |it| it.1);
        let period = self.name(store, &mut names);
        let before = mem::replace(&mut self.missed, missed(store));
        self.exporter.send(&period, names.methods(), bounds, self.missed.saturating_sub(before));
        names.rest();
        self.names = Some((store.serial, names));
    }

    pub fn finish(&mut self, recorder: &Recorder, store: &Store) {
        self.send(recorder, store);
        self.names = None;
        let tally = self.exporter.outbox.close(PATIENCE);
        if tally.lost != Default::default() {
            log::warn(self.status().trim_end());
        }
    }

    fn name(&mut self, store: &Store, names: &mut Names) -> Period {
        let mut period = Period::new(self.events.intervals());
        let resource = period.resource(self.resource.clone());
        let first = self.events.measures().into_iter().next().unwrap_or(Measure::Cpu);
        let (mut stacks, mut threads) = (HashMap::new(), thread_names::Names::default());
        for (event, total, ids) in mem::take(&mut self.taken) {
            let Some((measure, class, samples)) = classify(event.kind, &first) else { continue };
            let outside_tlab = matches!(event.kind, Kind::Alloc { tlab_size: 0, .. });
            let tid = self.by_thread.then_some(event.tid);
            let stack =
                *stacks.entry((event.stack, tid, class, outside_tlab)).or_insert_with(|| {
                    let (mut frames, class) = (Vec::new(), record::class_name(class));
                    names.stack(store, Id(event.stack.unwrap_or(0)), &mut frames);
                    period.stack(Sample {
                        frames: &frames,
                        thread: tid.map(|tid| threads.get(tid, store)).as_ref(),
                        object: class.as_deref().map(|class| Object { class, outside_tlab }),
                        weight: Weight::default(),
                    })
                });
            let weight = Weight { samples: samples.into(), total };
            period.add(resource, measure, Observation { stack, ids, time: event.time, weight });
        }
        period
    }

    pub fn status(&self) -> String {
        self.exporter.outbox.describe() + "\n"
    }

    pub fn metrics(&self) -> String {
        let tally = self.exporter.outbox.tally();
        let rows = [
            ("otlp_sent_profiles_total", tally.sent_profiles),
            ("otlp_sent_samples_total", tally.sent_samples),
            ("otlp_lost_profiles_total", tally.lost.profiles),
            ("otlp_lost_samples_total", tally.lost.samples),
            ("otlp_failed_requests_total", tally.failed_requests),
            ("otlp_waiting_profiles", tally.waiting_profiles),
            ("otlp_waiting_bytes", tally.waiting_bytes),
        ];
        rows.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
    }
}

/// An event's measure, its class or 0, and how many samples it is. `first` is the CPU event's.
fn classify(kind: Kind, first: &Measure) -> Option<(&Measure, u32, u32)> {
    Some(match kind {
        Kind::Execution => (first, 0, 1),
        Kind::Wall { samples, .. } => (&Measure::Wall, 0, samples),
        Kind::Tick { .. } => (&Measure::Wall, 0, 1),
        Kind::Alloc { class, .. } => (&Measure::Alloc, class, 1),
        Kind::Monitor { class, .. } | Kind::Park { class, .. } => (&Measure::Lock, class, 1),
        Kind::Malloc { .. } => (&Measure::NativeMemory, 0, 1),
        Kind::NativeLock { .. } => (&Measure::NativeLock, 0, 1),
        Kind::MethodTrace { .. } => (&Measure::Trace, 0, 1),
        Kind::Live { .. } | Kind::Free { .. } | Kind::Window { .. } => return None,
    })
}

/// Samples that never reached the queue.
fn missed(store: &Store) -> u64 {
    store.counts.dropped_events.get() + record::SKIPPED.load(Relaxed)
}

/// As OpenTelemetry's SDKs choose it, so that profiles and traces agree.
fn default_service() -> String {
    env::var("OTEL_SERVICE_NAME").ok().filter(|it| !it.is_empty()).unwrap_or_else(|| {
        let program = env::current_exe().unwrap_or_default();
        format!("unknown_service:{}", program.file_name().unwrap_or_default().display())
    })
}
