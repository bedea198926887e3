//! Runs the probe, and gathers the samples of every JVM into one profile.

use std::fs::File;
use std::io;
use std::time::{Instant, SystemTime};

use anyhow::Result;
use tierone_profile::jfr::{Event, Kind, Recording};
use tierone_profile::options::{CStack, Events, Options};
use tierone_profile::{Methods, Profile, Weight, otlp};
use tierone_symbols::{Native, Symbolizer};

use crate::jvm::{Jvm, Scratch};
use crate::probe::{Maps, Probe, Wishes};
use crate::store::{FrameId, Store};
use crate::timed::Timed;
use crate::{Map, Sample, Unavailable, monotonic_nanos};

/// A killed profiler loses at most this much of a recording.
const FLUSH_NANOS: u64 = 2_000_000_000;

/// A finished profile.
pub struct Report {
    pub profile: Profile,
    pub methods: Methods,
    /// With a collector, the samples are here and not in `profile`.
    pub period: Option<otlp::Period>,
    /// How many of the stacks the probe walked from their first instruction.
    pub whole: u64,
}

pub struct Sampler {
    probe: Probe,
    collector: Collector,
    last_serial: u64,
    lost_before: u64,
}

struct Collector {
    options: Options,
    interval_nanos: u64,
    jvms: Map<u64, Jvm>,
    kernel: Symbolizer<Box<Native>>,
    scratch: Scratch,
    stack: Vec<FrameId>,
    period: Period,
}

/// What belongs to one profile.
struct Period {
    store: Store,
    kernel_frames: Map<u64, FrameId>,
    /// With the time of its last flush.
    recording: Option<(Recording, u64)>,
    timed: Option<Timed>,
    whole: u64,
    started: (SystemTime, Instant),
}

impl Period {
    fn new(options: &Options) -> Period {
        Period {
            store: Store::new(),
            kernel_frames: Map::default(),
            recording: None,
            timed: options.export.is_on().then(|| Timed::new(options)),
            whole: 0,
            started: (SystemTime::now(), Instant::now()),
        }
    }
}

impl Sampler {
    /// Loads the probe. With `finds_strangers`, [`strangers`](Self::strangers) works.
    pub fn start(options: &Options, finds_strangers: bool) -> Result<Sampler, Unavailable> {
        let default = Events::DEFAULT_CPU_INTERVAL.as_nanos() as u64;
        let interval_nanos = options.events.interval.filter(|&it| it > 0).unwrap_or(default);
        let kernel_frames = !options.all_user && options.cstack != CStack::No;
        let wishes = Wishes { interval_nanos, strangers: finds_strangers, kernel_frames };
        let probe = Probe::start(&wishes)?;
        let mut kernel = Symbolizer::new(Box::new(Native::current()));
        if kernel_frames {
            // Reading the kernel's symbols takes long enough to fill the ring.
            kernel.kernel(0);
        }
        let collector = Collector {
            options: options.clone(),
            interval_nanos,
            jvms: Map::default(),
            kernel,
            scratch: Scratch::new(),
            stack: Vec::new(),
            period: Period::new(options),
        };
        Ok(Sampler { probe, collector, last_serial: 0, lost_before: 0 })
    }

    /// Starts to sample a JVM. A `label` becomes the outermost frame of its stacks, or for a collector
    /// the name of its service.
    pub fn watch(&mut self, pid: u32, label: Option<String>) -> Result<()> {
        self.last_serial += 1;
        let Collector { options, scratch, .. } = &mut self.collector;
        let mut jvm = Jvm::open(pid, self.last_serial, label, options, scratch)?;
        jvm.announce(&mut self.probe.maps, scratch)?;
        self.collector.jvms.insert(self.last_serial, jvm);
        Ok(())
    }

    /// Whether a JVM with this pid was alive at the last [`collect`](Self::collect).
    pub fn watches(&self, pid: u32) -> bool {
        self.collector.jvms.values().any(|jvm| jvm.pid == pid)
    }

    /// The other processes that have used CPU time since the last call.
    pub fn strangers(&mut self) -> Vec<u32> {
        self.probe.maps.take_strangers()
    }

    /// Whether this profile should end early, to fit in one request to a collector.
    pub fn is_full(&self) -> bool {
        self.collector.period.timed.as_ref().is_some_and(|timed| timed.period.is_full())
    }

    /// Also writes this profile's samples to `file` as JFR, as they come.
    pub fn record_to(&mut self, file: File) -> io::Result<()> {
        let now = monotonic_nanos();
        let recording = Recording::new(file, &self.collector.options, now)?;
        self.collector.period.recording = Some((recording, now));
        Ok(())
    }

    /// Takes the samples that wait. Call it many times a second, as code may be unloaded before
    /// it is named. An error is the recording's, and the samples wait for the next call.
    pub fn collect(&mut self) -> io::Result<()> {
        let (Probe { samples, maps, .. }, collector) = (&mut self.probe, &mut self.collector);
        // Found first, so that their last samples are in the ring.
        let ended = collector.jvms.iter().filter(|(_, jvm)| !jvm.is_alive());
        let ended: Vec<u64> = ended.map(|(&serial, _)| serial).collect();
        let now = monotonic_nanos();
        while let Some(record) = samples.next() {
            let Some(sample) = Sample::parse(&record) else { continue };
            collector.add(&sample, maps);
            // Samples may come faster than they are taken.
            if sample.time > now {
                break;
            }
        }
        for serial in ended {
            // Another JVM with this pid may have taken its entry.
            if let Some(Jvm { pid, .. }) = collector.jvms.remove(&serial)
                && collector.jvms.values().all(|other| other.pid != pid)
            {
                maps.forget(pid);
            }
        }
        let Period { recording, store, .. } = &mut collector.period;
        match recording {
            Some((recording, flushed))
                if now - *flushed >= FLUSH_NANOS || recording.is_due(now) =>
            {
                *flushed = now;
                recording.flush(now, store)
            }
            _ => Ok(()),
        }
    }

    /// Ends this profile, and starts the next. Also says whether its recording is complete.
    pub fn finish(&mut self) -> (Report, io::Result<()>) {
        // The flush below fails too, if the cause remains.
        let _ = self.collect();
        let period = &mut self.collector.period;
        let flushed = match &mut period.recording {
            Some((recording, _)) => recording.flush(monotonic_nanos(), &mut period.store),
            None => Ok(()),
        };
        let Period { mut store, mut timed, whole, started, .. } =
            std::mem::replace(period, Period::new(&self.collector.options));
        if let Some(timed) = &mut timed {
            // An idle JVM has an empty profile, and so no gap.
            self.collector.jvms.values().for_each(|jvm| _ = timed.resource(jvm));
        }
        self.collector.jvms.values_mut().for_each(|jvm| jvm.names.forget());
        let lost = self.probe.maps.lost().unwrap_or(self.lost_before);
        store.count_failure("lost", lost - std::mem::replace(&mut self.lost_before, lost));
        let (mut profile, methods) = store.into_profile();
        (profile.start, profile.duration) = (Some(started.0), started.1.elapsed());
        (Report { profile, methods, period: timed.map(|it| it.period), whole }, flushed)
    }
}

impl Collector {
    fn add(&mut self, sample: &Sample, maps: &mut Maps) {
        let Collector { options, stack, period, .. } = self;
        let store = &mut period.store;
        let filter = options.thread_filter.as_ref();
        if filter.is_some_and(|ranges| !ranges.iter().any(|range| range.contains(&sample.tid))) {
            return;
        }
        let Some(jvm) = self.jvms.get_mut(&sample.serial) else {
            return store.count_failure("lost", 1);
        };
        stack.clear();
        for (pc, index) in sample.kernel_pcs().zip(0..) {
            // A return address may already belong to the next function.
            let pc = pc.wrapping_sub(u64::from(index > 0));
            let name =
                || store.frame(|methods| tierone_names::symbol(methods, self.kernel.kernel(pc)));
            stack.push(*period.kernel_frames.entry(pc).or_insert_with(name));
        }
        jvm.add_frames(sample, maps, &mut self.scratch, store, stack);
        if stack.is_empty() {
            stack.push(store.marker("no_Java_frame"));
        }
        let label = jvm.label.as_deref().filter(|_| period.timed.is_none());
        stack.extend(label.map(|label| store.marker(label)));

        let id = store.intern(stack);
        let weight = Weight { samples: 1, total: self.interval_nanos };
        period.whole += u64::from(sample.is_whole());
        if options.threads || period.recording.is_some() {
            store.name_thread(sample.tid, sample.thread_name);
        }
        match &mut period.timed {
            Some(timed) => timed.add(jvm, store, sample, id, weight),
            None => store.add(id, if options.threads { sample.tid } else { 0 }, weight),
        }
        if let Some((recording, _)) = &mut period.recording {
            let (time, tid) = (sample.time, sample.tid);
            recording.record(&Event { time, tid, stack: Some(id), kind: Kind::Execution });
        }
    }
}
