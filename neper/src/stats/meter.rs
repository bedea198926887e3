//! What a worker records while it runs. The paths taken for each transaction take no lock and
//! make no system call.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::histogram::Histogram;
use super::latency::{Figures, Latency};
use crate::os::clock::{self, MILLISECOND};
use crate::os::usage::{self, Usage};
use crate::settings::Settings;

/// The RTT log's room is reserved up to this many entries a thread, and grows past them.
const RESERVED_RTTS: usize = 1 << 22;

/// Everything that has been sent and received, warm-up included. For UDP an operation is a
/// datagram.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub sends: u64,
    pub bytes_sent: u64,
    pub receives: u64,
    pub bytes_received: u64,
    pub transactions: u64,
}

impl Counts {
    pub fn since(self, earlier: Counts) -> Counts {
        Counts {
            sends: self.sends - earlier.sends,
            bytes_sent: self.bytes_sent - earlier.bytes_sent,
            receives: self.receives - earlier.receives,
            bytes_received: self.bytes_received - earlier.bytes_received,
            transactions: self.transactions - earlier.transactions,
        }
    }
}

/// One thread's [`Counts`], on cache lines of their own.
#[derive(Default)]
#[repr(align(128))]
struct Counters {
    sends: AtomicU64,
    bytes_sent: AtomicU64,
    receives: AtomicU64,
    bytes_received: AtomicU64,
    transactions: AtomicU64,
}

/// Only the owning thread writes, so this needs no locked instruction.
#[inline]
fn add(counter: &AtomicU64, amount: usize) {
    counter.store(counter.load(Relaxed) + amount as u64, Relaxed);
}

/// The state of the process at the first measured event.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub time: u64,
    pub usage: Usage,
    pub machine_system_time: u64,
    pub counts: Counts,
}

/// The part of the measurement that threads share.
pub struct Progress {
    counters: Box<[Counters]>,
    /// Zero during the warm-up.
    measuring_since: AtomicU64,
    origin: OnceLock<Origin>,
    machine_stime: bool,
}

impl Progress {
    pub fn new(settings: &Settings) -> Progress {
        Progress {
            counters: (0..settings.threads).map(|_| Counters::default()).collect(),
            measuring_since: AtomicU64::new(0),
            origin: OnceLock::new(),
            machine_stime: settings.reporting.machine_stime,
        }
    }

    /// Ends the warm-up.
    pub fn start_measuring(&self) {
        let _ = self.measuring_since.compare_exchange(0, clock::now(), Relaxed, Relaxed);
    }

    #[inline]
    pub fn measuring(&self) -> bool {
        self.measuring_since() != 0
    }

    #[inline]
    pub fn measuring_since(&self) -> u64 {
        self.measuring_since.load(Relaxed)
    }

    pub fn counts(&self) -> Counts {
        let sum = |counter: fn(&Counters) -> &AtomicU64| {
            self.counters.iter().map(|thread| counter(thread).load(Relaxed)).sum()
        };
        Counts {
            sends: sum(|thread| &thread.sends),
            bytes_sent: sum(|thread| &thread.bytes_sent),
            receives: sum(|thread| &thread.receives),
            bytes_received: sum(|thread| &thread.bytes_received),
            transactions: sum(|thread| &thread.transactions),
        }
    }

    /// The first caller's `now` becomes the start of the test.
    pub fn origin(&self, now: u64) -> &Origin {
        self.origin.get_or_init(|| Origin {
            time: now,
            usage: Usage::of_process(),
            machine_system_time: self
                .machine_stime
                .then(usage::machine_system_time)
                .flatten()
                .unwrap_or(0),
            counts: self.counts(),
        })
    }
}

/// A flow's total of transactions, or of bytes read, at a time.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: u64,
    pub count: u64,
    pub flow: u32,
}

/// The rest of a sample's row in the CSV.
#[derive(Debug)]
pub struct Detail {
    pub usage: Usage,
    pub latency: Figures,
}

pub struct Rtt {
    pub time: u64,
    pub latency: u64,
    pub flow: u32,
}

/// A thread's measurements.
#[derive(Default)]
pub struct Record {
    pub samples: Vec<Sample>,
    /// One for each sample, when they go to a file.
    pub details: Vec<Detail>,
    pub latency: Latency,
    pub rtts: Vec<Rtt>,
    /// Requests of an open loop that were due and had no response by the end.
    pub unanswered: u64,
}

#[derive(Clone, Copy, Default)]
struct Flow {
    count: u64,
    /// Zero until the first sample, and again after the last.
    next_sample: u64,
}

pub struct Meter<'a> {
    settings: &'a Settings,
    progress: &'a Progress,
    counters: &'a Counters,
    begun: bool,
    rtts_per_flow: u64,
    flows: Vec<Flow>,
    /// Each flow's latencies since its last sample, when samples go to a file.
    recent: Vec<Latency>,
    /// When /proc/stat was last read, and what it said.
    machine_system_time: (u64, u64),
    record: Record,
}

impl<'a> Meter<'a> {
    pub fn new(settings: &'a Settings, progress: &'a Progress, thread: usize) -> Meter<'a> {
        let reporting = &settings.reporting;
        let logs_rtts = settings.client && reporting.rtt_file.is_some();
        let rtts_per_flow = if logs_rtts { reporting.rtts_per_flow.into() } else { 0 };
        let rtts = (settings.flows_of(thread).len() * rtts_per_flow as usize).min(RESERVED_RTTS);
        Meter {
            settings,
            progress,
            counters: &progress.counters[thread],
            begun: false,
            rtts_per_flow,
            flows: Vec::new(),
            recent: Vec::new(),
            machine_system_time: (0, 0),
            record: Record {
                latency: Latency::new(
                    (!reporting.percentiles.is_empty()).then(Histogram::preallocated),
                ),
                rtts: Vec::with_capacity(rtts),
                ..Record::default()
            },
        }
    }

    /// Flows are numbered from 0 in each thread.
    pub fn add_flow(&mut self) -> usize {
        let reporting = &self.settings.reporting;
        if self.settings.measures_latency() && reporting.samples_file.is_some() {
            self.recent
                .push(Latency::new((!reporting.percentiles.is_empty()).then(Histogram::default)));
        }
        self.flows.push(Flow::default());
        self.flows.len() - 1
    }

    #[inline]
    pub fn sent(&mut self, operations: usize, bytes: usize) {
        add(&self.counters.sends, operations);
        add(&self.counters.bytes_sent, bytes);
    }

    #[inline]
    pub fn received(&mut self, operations: usize, bytes: usize) {
        add(&self.counters.receives, operations);
        add(&self.counters.bytes_received, bytes);
    }

    /// The bytes that this thread has sent and received.
    #[inline]
    pub fn bytes_moved(&self) -> u64 {
        self.counters.bytes_sent.load(Relaxed) + self.counters.bytes_received.load(Relaxed)
    }

    /// Marks the start of the test on an end that may take no samples.
    #[inline]
    pub fn begin(&mut self) {
        if !self.begun && self.progress.measuring() {
            self.begun = true;
            self.progress.origin(clock::now());
        }
    }

    /// A transaction that belongs in no sample.
    #[inline]
    pub fn unmeasured_transaction(&mut self) {
        add(&self.counters.transactions, 1);
    }

    /// A server has answered a request.
    #[inline]
    pub fn answered(&mut self, flow: usize) {
        if self.progress.measuring() {
            self.count(flow, 1, clock::now());
        }
        self.unmeasured_transaction();
    }

    /// A client has a whole response. Returns the time to start the next transaction's latency
    /// from, which is `now` unless a sample took time.
    #[inline]
    pub fn completed(&mut self, flow: usize, now: u64, latency: u64) -> u64 {
        self.record.latency.record(latency);
        if let Some(recent) = self.recent.get_mut(flow) {
            recent.record(latency);
        }
        if self.flows[flow].count < self.rtts_per_flow {
            self.record.rtts.push(Rtt { time: now, latency, flow: flow as u32 });
        }
        let sampled = self.count(flow, 1, now);
        self.unmeasured_transaction();
        if sampled { clock::now() } else { now }
    }

    /// The test has ended with requests due. Each item is a wait so far, and how many had it.
    pub fn unanswered(&mut self, waits: impl Iterator<Item = (u64, u64)>) {
        let usual = self.record.latency.mean();
        for (wait, count) in waits {
            self.record.unanswered += count;
            self.record.latency.record_unfinished(wait, count, usual);
        }
    }

    /// A stream has delivered data.
    #[inline]
    pub fn streamed(&mut self, flow: usize, operations: usize, bytes: usize) {
        if self.progress.measuring() {
            let now = clock::now();
            if self.flows[flow].next_sample == 0 {
                self.sample(flow, now);
            }
            self.count(flow, bytes as u64, now);
        }
        self.received(operations, bytes);
    }

    #[inline]
    fn count(&mut self, flow: usize, amount: u64, now: u64) -> bool {
        let state = &mut self.flows[flow];
        state.count += amount;
        let due = now >= state.next_sample;
        if due {
            self.sample(flow, now);
        }
        due
    }

    #[cold]
    fn sample(&mut self, flow: usize, now: u64) {
        let (origin, period) = (*self.progress.origin(now), self.settings.sample_period());
        // As in the original, the first sample stands in for the one at the first interval's end.
        let periods = (now.saturating_sub(origin.time) / period + 1).max(2);
        self.flows[flow].next_sample = origin.time + periods * period;
        self.record.samples.push(Sample {
            time: now,
            count: self.flows[flow].count,
            flow: flow as u32,
        });
        if self.settings.reporting.samples_file.is_none() {
            return;
        }
        let mut usage = Usage::of_thread();
        if self.settings.reporting.machine_stime {
            usage.system = self.machine_system_time(now).saturating_sub(origin.machine_system_time)
                / self.settings.threads as u64;
        }
        let latency = self.recent.get_mut(flow).map(|recent| {
            let figures = recent.figures(&self.settings.reporting.percentiles);
            recent.clear();
            figures
        });
        self.record.details.push(Detail { usage, latency: latency.unwrap_or_default() });
    }

    fn machine_system_time(&mut self, now: u64) -> u64 {
        // The file is costly to read, and counts in steps of 10 ms.
        if now >= self.machine_system_time.0 + 10 * MILLISECOND {
            self.machine_system_time = (now, usage::machine_system_time().unwrap_or(0));
        }
        self.machine_system_time.1
    }

    /// Takes the last sample of a flow that has had a first.
    pub fn end_flow(&mut self, flow: usize) {
        if self.flows[flow].next_sample != 0 {
            self.sample(flow, clock::now());
            self.flows[flow].next_sample = 0;
        }
    }

    pub fn finish(mut self) -> Record {
        (0..self.flows.len()).for_each(|flow| self.end_flow(flow));
        self.record
    }
}
