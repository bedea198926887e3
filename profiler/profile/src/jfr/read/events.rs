//! Sums a chunk's events by the keys that they carry, before any key is resolved.

use super::input::{Input, Result};
use super::schema::{Plan, Schema, Values};
use super::{Chunk, Query, Selection};
use crate::jfr::{METADATA_RECORD, POOL_RECORD};
use crate::{Map, Weight};

/// What an event type is to us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Execution,
    /// The JDK's sample of a thread in native code, which may well be waiting.
    InNative,
    CpuTime,
    Wall,
    Alloc,
    AllocOutsideTlab,
    Live,
    Lock,
    Malloc,
    Free,
}

/// Each event type, and the field that holds its total. Of two, the later counts where it exists.
const SOURCES: [(&str, Source, &str); 12] = [
    ("jdk.ExecutionSample", Source::Execution, ""),
    ("jdk.NativeMethodSample", Source::InNative, ""),
    ("jdk.CPUTimeSample", Source::CpuTime, ""),
    ("profiler.WallClockSample", Source::Wall, "samples"),
    ("jdk.ObjectAllocationInNewTLAB", Source::Alloc, "tlabSize"),
    ("jdk.ObjectAllocationSample", Source::Alloc, "weight"),
    ("jdk.ObjectAllocationOutsideTLAB", Source::AllocOutsideTlab, "allocationSize"),
    ("profiler.LiveObject", Source::Live, "allocationSize|weight"),
    ("jdk.JavaMonitorEnter", Source::Lock, "duration|weight"),
    ("jdk.ThreadPark", Source::Lock, "duration|weight"),
    ("profiler.Malloc", Source::Malloc, "size|weight"),
    ("profiler.Free", Source::Free, ""),
];

impl Source {
    /// The narrowest selection that takes it.
    pub fn selection(self) -> Selection {
        match self {
            Self::Execution => Selection::Cpu,
            Self::CpuTime => Selection::CpuTime,
            Self::Wall | Self::InNative => Selection::Wall,
            Self::Alloc | Self::AllocOutsideTlab => Selection::Alloc,
            Self::Live => Selection::Live,
            Self::Lock => Selection::Lock,
            Self::Malloc | Self::Free => Selection::NativeMemory,
        }
    }

    fn is_wanted(self, query: &Query) -> bool {
        match (self, query.selection) {
            (Self::Free, _) if query.leaks.is_none() => false,
            // Its state decides, once the pools say what the states are.
            (Self::Execution, Selection::Wall) => true,
            (Self::Execution | Self::InNative | Self::CpuTime | Self::Wall, Selection::Samples) => {
                true
            }
            (source, selection) => source.selection() == selection,
        }
    }
}

/// Events that read the same. The numbers are keys into the chunk's pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub source: Source,
    pub stack: u64,
    pub thread: u64,
    /// The class, or for a sample the thread's state.
    pub detail: u64,
}

impl std::hash::Hash for Site {
    /// One word, as this is hashed for every event of the recording.
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let rest = self.thread.rotate_left(32) ^ self.detail;
        state.write_u128(u128::from(self.stack) << 64 | u128::from(rest));
    }
}

/// A `malloc`, or without a site a `free`.
#[derive(Clone, Copy, Debug)]
pub(super) struct HeapCall {
    pub time: i64,
    pub address: u64,
    pub size: u64,
    pub site: Option<u32>,
}

#[derive(Default)]
pub(super) struct Events {
    pub sites: Map<Site, Weight>,
    /// Only when looking for leaks, which leaves the weights of `sites` at zero.
    pub heap_calls: Vec<HeapCall>,
    pub pool_records: Vec<u64>,
    /// Every kind that occurs, wanted or not.
    pub sources: Vec<Source>,
}

struct Decoder {
    source: Source,
    plan: Option<Plan>,
    values: Values,
    seen: bool,
}

fn decoders(schema: &Schema, query: &Query) -> Map<u64, Option<Decoder>> {
    let decoder = |declared: &super::schema::Type| {
        let &(_, source, total) = SOURCES.iter().find(|row| row.0 == declared.name)?;
        let fields = [
            "startTime",
            "stackTrace",
            "sampledThread|eventThread",
            "state|objectClass|monitorClass|parkedClass",
            total,
            "address",
        ];
        Some(Decoder {
            source,
            plan: source.is_wanted(query).then(|| schema.plan(declared, &fields)),
            values: Values::default(),
            seen: false,
        })
    };
    (schema.types.iter()).map(|(&id, declared)| (id, decoder(declared))).collect()
}

impl Events {
    /// `window` is in nanoseconds since the epoch.
    pub fn read(
        input: &mut Input,
        chunk: &Chunk,
        schema: &Schema,
        query: &Query,
        window: Option<(i64, i64)>,
    ) -> Result<Self> {
        let mut events = Self::default();
        let mut decoders = decoders(schema, query);
        let mut last_type = (METADATA_RECORD, None);
        let mut start = chunk.first_record();
        while start < chunk.end() {
            let (type_id, end) = input.record(start, chunk.end())?;
            // Events of one type come in runs.
            if last_type.0 != type_id {
                last_type = (type_id, decoders.get_index_of(&type_id));
            }
            match last_type.1.map(|index| &mut decoders[index]) {
                Some(Some(decoder)) => {
                    decoder.seen = true;
                    if let Some(plan) = &decoder.plan {
                        schema.values(input, plan, &mut decoder.values)?;
                        let time = || chunk.header.time(decoder.values.ints[0]);
                        if window.is_none_or(|(from, to)| (from..=to).contains(&time())) {
                            events.add(decoder, chunk, query);
                        }
                    }
                }
                None if type_id == POOL_RECORD => events.pool_records.push(start),
                None if type_id > POOL_RECORD => {
                    return Err(input.corrupt("an event's type is not in the metadata"));
                }
                _ => {}
            }
            start = end;
        }
        let seen = decoders.into_values().flatten().filter(|decoder| decoder.seen);
        events.sources = seen.map(|decoder| decoder.source).collect();
        Ok(events)
    }

    #[inline]
    fn add(&mut self, decoder: &Decoder, chunk: &Chunk, query: &Query) {
        let [ticks, stack, thread, detail, total, address, ..] = decoder.values.ints;
        let source = decoder.source;
        let site = Site { source, stack, thread: if query.threads { thread } else { 0 }, detail };
        let (samples, total) = match source {
            Source::Execution | Source::InNative | Source::CpuTime => (1, 1),
            Source::Wall => (total, total),
            Source::Lock => (1, chunk.header.nanos(total as i64).max(0) as u64),
            Source::Malloc | Source::Free if query.leaks.is_some() => {
                let site = (source == Source::Malloc)
                    .then(|| self.sites.insert_full(site, Weight::default()).0 as u32);
                let (time, size) = (chunk.header.time(ticks), total);
                return self.heap_calls.push(HeapCall { time, address, size, site });
            }
            _ => (1, total),
        };
        let weight = Weight { samples, total };
        match self.sites.get_mut(&site) {
            Some(sum) => *sum += weight,
            None => drop(self.sites.insert(site, weight)),
        }
    }
}
