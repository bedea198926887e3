//! Reads recordings of this profiler, async-profiler and the JDK into a [`Profile`].
//!
//! Each chunk is read in two passes through a small window: its events are summed by their keys,
//! and then only the constants behind those keys are kept. Memory follows the number of distinct
//! stacks, and not the size of the file.

mod chunks;
mod events;
mod input;
mod pools;
mod query;
mod request;
mod schema;
mod spans;
mod ticks;

use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::time::{Duration, UNIX_EPOCH};

use chunks::Chunk;
use events::{Events, HeapCall, Scope, Site, Source};
use input::{Input, Result};
use pools::Pools;
pub use query::{Moment, Query, Selection};
use spans::Spans;

use super::THREAD_STATES;
use crate::model::Node;
use crate::{Map, Measure, Method, Methods, Profile, ReadError, Timeline, Weight};

/// What else was learned about a recording.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub chunks: usize,
    /// The size of an incomplete last chunk, which was left out.
    pub truncated_bytes: u64,
    /// The kinds of event that it holds, selected or not.
    pub available: BTreeSet<Selection>,
    /// With a latency or a tag in the query, how many traced calls and spans had them.
    pub spans: Option<u64>,
}

/// Adds the events that `query` selects to `profile`, and sets its measure and times. The total
/// of a CPU or wall clock sample is 1, as a recording does not say how long each stands for.
pub fn read(
    source: impl Read + Seek,
    query: &Query,
    methods: &mut Methods,
    profile: &mut Profile,
) -> Result<Summary> {
    read_timed(source, query, methods, profile, None)
}

/// Like [`read`], and notes in `timeline` when each event happened.
pub fn read_timed(
    mut source: impl Read + Seek,
    query: &Query,
    methods: &mut Methods,
    profile: &mut Profile,
    timeline: Option<&mut Timeline>,
) -> Result<Summary> {
    let mut input = Input::new(&mut source)?;
    let chunks = chunks::whole_chunks(&mut input)?;
    let (start, end) = span(&chunks);
    let bound = |moment: Option<Moment>, open| moment.map_or(open, |at| at.nanos(start, end));
    let window =
        (query.from.or(query.to)).map(|_| (bound(query.from, i64::MIN), bound(query.to, i64::MAX)));
    let wants_spans = query.latency.is_some() || query.tag.is_some();
    let spans = wants_spans.then(|| Spans::read(&mut input, &chunks, query)).transpose()?;
    if spans.as_ref().is_some_and(|spans| spans.count == 0) {
        let problem =
            "it has no traced calls or spans to filter by. Record with `trace`, or use `Span`";
        return Err(ReadError::Invalid(problem.into()));
    }
    let (available, unfreed) = Default::default();
    let mut reader =
        Reader { query, methods, profile, timeline, available, unfreed, has_trace_ids: false };
    for (index, chunk) in chunks.iter().enumerate() {
        let busy = spans.as_ref().map(|spans| spans.in_chunk(index));
        reader.chunk(&mut input, chunk, &Scope { window, busy })?;
    }
    if query.trace_id.is_some() && !reader.has_trace_ids {
        let problem = "its samples have no trace ids. Set them with `TraceContext` of our jar";
        return Err(ReadError::Invalid(problem.into()));
    }
    let (start, end) = window.map_or((start, end), |(from, to)| (start.max(from), end.min(to)));
    Ok(Summary {
        chunks: chunks.len(),
        truncated_bytes: input.length - chunks.last().map_or(0, Chunk::end),
        available: reader.finish(start, end.max(start)),
        spans: spans.map(|spans| spans.wanted),
    })
}

/// The ids of the types that a recording declares, by name.
pub(super) fn type_ids(recording: &[u8]) -> Result<Map<String, u64>> {
    let mut source = std::io::Cursor::new(recording);
    let (mut input, mut ids) = (Input::new(&mut source)?, Map::default());
    for chunk in chunks::whole_chunks(&mut input)? {
        ids.extend(chunk.schema(&mut input)?.types.into_iter().map(|(id, it)| (it.name, id)));
    }
    Ok(ids)
}

/// From the first chunk's start to the last one's end, in nanoseconds since the epoch.
fn span(chunks: &[Chunk]) -> (i64, i64) {
    let time = |nanos: u64| nanos.min(i64::MAX as u64) as i64;
    let headers = || chunks.iter().map(|chunk| chunk.header);
    let start = headers().map(|h| h.start_nanos).min();
    let end = headers().map(|h| h.start_nanos.saturating_add(h.duration_nanos)).max();
    (start.map_or(0, time), end.map_or(0, time))
}

struct Reader<'a> {
    query: &'a Query,
    methods: &'a mut Methods,
    profile: &'a mut Profile,
    timeline: Option<&'a mut Timeline>,
    available: BTreeSet<Selection>,
    has_trace_ids: bool,
    /// By address. Here a call's site is the place of its stack in the profile.
    unfreed: Map<u64, HeapCall>,
}

impl Reader<'_> {
    fn chunk(&mut self, input: &mut Input, chunk: &Chunk, scope: &Scope) -> Result<()> {
        let schema = chunk.schema(input)?;
        let timeline = self.timeline.as_deref_mut();
        let earlier_marks = timeline.as_ref().map_or(0, |timeline| timeline.marks.len());
        let events = Events::read(input, chunk, &schema, self.query, scope, timeline)?;
        self.available.extend(events.sources.iter().filter_map(|source| source.selection()));
        self.has_trace_ids |= events.sources.contains(&Source::Context);
        if events.sites.is_empty() && events.heap_calls.is_empty() {
            return Ok(());
        }

        let mut pools = Pools::default();
        pools.stacks.extend(events.sites.keys().map(|site| (site.stack, Box::default())));
        pools.read_all(input, chunk, &events.pool_records, &schema, self.query)?;
        let places = self.add_sites(&events.sites, &pools);
        if let Some(timeline) = &mut self.timeline {
            timeline.place(earlier_marks, &places);
        }
        self.match_frees(events.heap_calls, &places);
        Ok(())
    }

    /// Returns the place in the profile of each site, unless it was left out.
    fn add_sites(&mut self, sites: &Map<Site, Weight>, pools: &Pools) -> Vec<Option<u32>> {
        let profile = &mut *self.profile;
        let nodes: Vec<_> = (pools.frames.iter())
            .map(|raw| profile.node(Node::Code(pools.frame(raw, self.methods))))
            .collect();
        let has_cpu_state = pools.states.values().any(|state| state == THREAD_STATES[0]);
        let (mut stack, mut places) = (Vec::new(), Vec::new());
        for (site, &weight) in sites {
            if !state_is_selected(self.query, site, pools, has_cpu_state) {
                places.push(None);
                continue;
            }
            stack.clear();
            if self.query.threads {
                stack.push(profile.node(Node::Thread(pools.thread(site.thread))));
            }
            let frames = &pools.stacks[&site.stack];
            stack.extend(frames.iter().rev().map(|&frame| nodes[frame as usize]));
            let traced = (site.source == Source::Trace).then_some(site.detail);
            if let Some(frame) = traced.and_then(|key| pools.traced(key, self.methods)) {
                stack.push(profile.node(Node::Code(frame)));
            } else if frames.is_empty() {
                let unknown = self.methods.intern(Method::native("", "[unknown]"));
                let frame = crate::Frame::new(unknown, crate::FrameKind::Native);
                stack.push(profile.node(Node::Code(frame)));
            }
            stack.extend(object(site, pools).map(|node| profile.node(node)));
            places.push(Some(profile.add_nodes(&stack, weight) as u32));
        }
        places
    }

    /// Threads write their events in batches, so a `free` may precede its `malloc` in the file.
    fn match_frees(&mut self, mut calls: Vec<HeapCall>, places: &[Option<u32>]) {
        calls.sort_by_key(|call| call.time);
        for call in calls {
            match call.site.and_then(|site| places[site as usize]) {
                Some(place) => {
                    let site = Some(place);
                    self.unfreed.insert(call.address, HeapCall { site, ..call })
                }
                None => self.unfreed.swap_remove(&call.address),
            };
        }
    }

    fn finish(mut self, start: i64, end: i64) -> BTreeSet<Selection> {
        let tail = (end - start) as f64 * self.query.leaks.unwrap_or(0.0);
        let settled = |call: &&HeapCall| tail == 0.0 || call.time <= end - tail as i64;
        for call in self.unfreed.values().filter(settled) {
            let (place, weight) = (call.site.unwrap_or(0), Weight { samples: 1, total: call.size });
            self.profile.stacks[place as usize] += weight;
            if let Some(timeline) = &mut self.timeline {
                timeline.add(place, (call.time, call.time), weight);
            }
        }
        if let Some(timeline) = self.timeline {
            timeline.cover(start, end);
        }

        let has = |selection| self.available.contains(&selection);
        self.profile.measure = match self.query.selection {
            Selection::Samples if has(Selection::Wall) && has(Selection::Cpu) => Measure::Unknown,
            Selection::Samples if has(Selection::Wall) => Measure::Wall,
            Selection::Samples | Selection::Cpu | Selection::CpuTime => Measure::Cpu,
            Selection::Wall => Measure::Wall,
            Selection::Alloc => Measure::Alloc,
            Selection::Live => Measure::Live,
            Selection::Lock => Measure::Lock,
            Selection::NativeMemory => Measure::NativeMemory,
            Selection::NativeLock => Measure::NativeLock,
            Selection::Trace => Measure::Trace,
        };
        (self.profile.start).get_or_insert(UNIX_EPOCH + Duration::from_nanos(start as u64));
        self.profile.duration += Duration::from_nanos((end - start) as u64);
        self.available
    }
}

fn state_is_selected(query: &Query, site: &Site, pools: &Pools, has_cpu_state: bool) -> bool {
    if !matches!(site.source, Source::Execution | Source::InNative | Source::Wall) {
        return true;
    }
    let state = pools.states.get(&site.detail).map_or("", String::as_str);
    // async-profiler tells CPU samples from unbatched wall samples by a state that the JDK lacks.
    let is_cpu = state == THREAD_STATES[0];
    let kind_fits = match query.selection {
        Selection::Cpu if has_cpu_state => is_cpu,
        Selection::Wall => !is_cpu,
        _ => true,
    };
    kind_fits && (query.states.is_empty() || query.states.iter().any(|s| state.starts_with(s)))
}

fn object(site: &Site, pools: &Pools) -> Option<Node> {
    let outside_tlab = site.source == Source::AllocOutsideTlab;
    let has_class =
        outside_tlab || matches!(site.source, Source::Alloc | Source::Live | Source::Lock);
    let class = pools.class(site.detail).filter(|name| has_class && !name.is_empty())?.into();
    Some(Node::Object { class, outside_tlab })
}
