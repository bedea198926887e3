//! Sums a chunk's events by the keys that they carry, before any key is resolved.

use super::input::{Input, Result};
use super::request::Request;
use super::schema::{Plan, Schema, Values};
use super::spans::Busy;
use super::ticks::Ticks;
use super::{Chunk, Query, Selection};
use crate::{Map, Timeline, Weight};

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
    NativeLock,
    Trace,
    /// The trace ids of the next event.
    Context,
    /// The bytes or nanoseconds that the next event stands for.
    Weight,
}

/// Each event type, and the field that holds its total.
const SOURCES: [(&str, Source, &str); 16] = [
    ("jdk.ExecutionSample", Source::Execution, ""),
    ("jdk.NativeMethodSample", Source::InNative, ""),
    ("jdk.CPUTimeSample", Source::CpuTime, ""),
    ("profiler.WallClockSample", Source::Wall, "samples"),
    ("jdk.ObjectAllocationInNewTLAB", Source::Alloc, "tlabSize"),
    ("jdk.ObjectAllocationSample", Source::Alloc, "weight"),
    ("jdk.ObjectAllocationOutsideTLAB", Source::AllocOutsideTlab, "allocationSize"),
    ("profiler.LiveObject", Source::Live, "allocationSize"),
    ("jdk.JavaMonitorEnter", Source::Lock, "duration"),
    ("jdk.ThreadPark", Source::Lock, "duration"),
    ("profiler.Malloc", Source::Malloc, "size"),
    ("profiler.Free", Source::Free, ""),
    ("profiler.NativeLock", Source::NativeLock, "duration"),
    ("jdk.MethodTrace", Source::Trace, "duration"),
    ("profiler.TraceContext", Source::Context, ""),
    ("profiler.SampleWeight", Source::Weight, "weight"),
];

impl Source {
    /// The narrowest selection that takes it.
    pub fn selection(self) -> Option<Selection> {
        Some(match self {
            Self::Execution => Selection::Cpu,
            Self::CpuTime => Selection::CpuTime,
            Self::Wall | Self::InNative => Selection::Wall,
            Self::Alloc | Self::AllocOutsideTlab => Selection::Alloc,
            Self::Live => Selection::Live,
            Self::Lock => Selection::Lock,
            Self::Malloc | Self::Free => Selection::NativeMemory,
            Self::NativeLock => Selection::NativeLock,
            Self::Trace => Selection::Trace,
            Self::Context | Self::Weight => return None,
        })
    }

    fn is_wanted(self, query: &Query) -> bool {
        match (self, query.selection) {
            (Self::Context, _) => query.trace_id.is_some(),
            (Self::Weight, _) => true,
            (Self::Free, _) if query.leaks.is_none() => false,
            // Its state decides, once the pools say what the states are.
            (Self::Execution, Selection::Wall) => true,
            (Self::Execution | Self::InNative | Self::CpuTime | Self::Wall, Selection::Samples) => {
                true
            }
            (source, selection) => source.selection() == Some(selection),
        }
    }
}

/// Events that read the same. The numbers are keys into the chunk's pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub source: Source,
    pub stack: u64,
    pub thread: u64,
    /// The class, the traced method, or for a sample the thread's state.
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

/// Which moments count. Times are nanoseconds since the epoch.
pub(super) struct Scope<'a> {
    pub window: Option<(i64, i64)>,
    pub busy: Option<Busy<'a>>,
}

struct Decoder {
    source: Source,
    plan: Option<Plan>,
    values: Values,
    /// Takes the place of the total in `values`.
    given_weight: Option<u64>,
    seen: bool,
}

fn decoders(schema: &Schema, query: &Query) -> Map<u64, Option<Decoder>> {
    let decoder = |declared: &super::schema::Type| {
        let &(_, source, total) = SOURCES.iter().find(|row| row.0 == declared.name)?;
        let fields = [
            "startTime",
            "stackTrace",
            "sampledThread|eventThread",
            "state|objectClass|monitorClass|parkedClass|method|traceId",
            total,
            "address",
            "timeSpan",
        ];
        Some(Decoder {
            source,
            plan: source.is_wanted(query).then(|| schema.plan(declared, &fields)),
            values: Values::default(),
            given_weight: None,
            seen: false,
        })
    };
    (schema.types.iter()).map(|(&id, declared)| (id, decoder(declared))).collect()
}

impl Events {
    /// The marks that it adds to `timeline` have an index into `sites` as their stack.
    pub fn read(
        input: &mut Input,
        chunk: &Chunk,
        schema: &Schema,
        query: &Query,
        scope: &Scope,
        mut timeline: Option<&mut Timeline>,
    ) -> Result<Self> {
        let mut events = Self::default();
        let mut decoders = decoders(schema, query);
        let mut request = Request::find(input, chunk, schema, query)?;
        let is_timed = scope.window.is_some()
            || scope.busy.is_some()
            || timeline.is_some()
            || query.leaks.is_some();
        let mut next_weight = None;
        events.pool_records = chunk.events(input, &mut decoders, |input, decoder| {
            decoder.seen = true;
            decoder.given_weight = next_weight.take();
            let Some(plan) = &decoder.plan else { return Ok(()) };
            schema.values(input, plan, &mut decoder.values)?;
            if decoder.source == Source::Weight {
                next_weight = Some(decoder.weight(chunk).total);
                return Ok(());
            }
            if let Some(request) = &mut request {
                let [time, _, thread, key, ..] = decoder.values.ints;
                if decoder.source == Source::Context {
                    request.enter(key, time, thread);
                    return Ok(());
                } else if !request.holds(time, thread) && decoder.source != Source::Free {
                    return Ok(());
                }
            }
            match is_timed {
                true => events.add_timed(decoder, chunk, query, scope, timeline.as_deref_mut()),
                false => drop(events.add(decoder.site(query), decoder.weight(chunk))),
            }
            Ok(())
        })?;
        let seen = decoders.into_values().flatten().filter(|decoder| decoder.seen);
        events.sources = seen.map(|decoder| decoder.source).collect();
        Ok(events)
    }

    fn add_timed(
        &mut self,
        decoder: &Decoder,
        chunk: &Chunk,
        query: &Query,
        scope: &Scope,
        mut timeline: Option<&mut Timeline>,
    ) {
        let [start, _, thread, _, _, address, span, ..] = decoder.values.ints;
        let (site, weight) = (decoder.site(query), decoder.weight(chunk));
        let size = weight.total;
        let (time, span) = (chunk.header.time(start), chunk.header.nanos(span as i64));
        let window = scope.window.unwrap_or((i64::MIN, i64::MAX));
        let Some(ticks) = Ticks::new(time, span, weight.samples).within(window) else { return };
        let mut keep = |part: Ticks| match site.source {
            Source::Free => self.heap_calls.push(HeapCall { time, address, size, site: None }),
            Source::Malloc if query.leaks.is_some() => {
                let site = Some(self.add(site, Weight::default()));
                self.heap_calls.push(HeapCall { time, address, size, site });
            }
            source => {
                let total = if source == Source::Wall { part.count } else { weight.total };
                let weight = Weight { samples: part.count, total };
                let index = self.add(site, weight);
                if let Some(timeline) = &mut timeline {
                    timeline.add(index, (part.first, part.last), weight);
                }
            }
        };
        match &scope.busy {
            // Memory is no leak for being freed after the span, or by another thread.
            Some(busy) if site.source != Source::Free => busy.parts(thread, ticks).for_each(keep),
            _ => keep(ticks),
        }
    }

    /// Returns the site's index.
    #[inline]
    fn add(&mut self, site: Site, weight: Weight) -> u32 {
        let Some((index, _, sum)) = self.sites.get_full_mut(&site) else {
            return self.sites.insert_full(site, weight).0 as u32;
        };
        *sum += weight;
        index as u32
    }
}

impl Decoder {
    #[inline]
    fn site(&self, query: &Query) -> Site {
        let [_, stack, thread, detail, ..] = self.values.ints;
        Site { source: self.source, stack, thread: if query.threads { thread } else { 0 }, detail }
    }

    #[inline]
    fn weight(&self, chunk: &Chunk) -> Weight {
        let [_, _, _, _, total, ..] = self.values.ints;
        let (samples, total) = match self.source {
            Source::Execution | Source::InNative | Source::CpuTime => (1, 1),
            Source::Wall => (total, total),
            Source::Lock | Source::NativeLock | Source::Trace => {
                (1, chunk.header.nanos(total as i64).max(0) as u64)
            }
            _ => (1, total),
        };
        Weight { samples, total: self.given_weight.unwrap_or(total) }
    }
}
