//! One period of continuous profiling, in which every sample keeps its time and its trace ids.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::dictionary::{self, Dictionary, number, text};
use crate::format::protobuf::Message;
use crate::format::view::View;
use crate::{
    Counter, Map, Measure, Methods, Output, Profile, Sample, Set, Style, TraceIds, Weight,
};

/// A period should end early at this many observations or frames, which keeps a request far below
/// the 20 MiB that a collector accepts.
pub const MAX_OBSERVATIONS: usize = 1 << 17;
const MAX_FRAMES: usize = 1 << 21;

/// A process that is profiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub service: String,
    pub pid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackId(usize);

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub stack: StackId,
    pub ids: TraceIds,
    /// In nanoseconds of the caller's monotonic clock.
    pub time: u64,
    pub weight: Weight,
}

/// What has not reached the collector, and never will.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub profiles: u64,
    pub samples: u64,
}

/// The times and values of each stack and span.
type Series = Map<(StackId, TraceIds), Vec<(u64, u64)>>;

pub struct Period {
    measures: Vec<(Measure, u64)>,
    resources: Set<Resource>,
    /// The stacks of all measures. Its weights are not used.
    stacks: Profile,
    series: Map<(ResourceId, usize), Series>,
    samples: u64,
    frames: usize,
}

impl Period {
    /// Each measure comes with its interval, or 0.
    pub fn new(measures: Vec<(Measure, u64)>) -> Self {
        Self {
            measures,
            resources: Set::default(),
            stacks: Profile::new(Measure::Unknown),
            series: Map::default(),
            samples: 0,
            frames: 0,
        }
    }

    /// From now on it has a profile of each measure, though perhaps an empty one.
    pub fn resource(&mut self, resource: Resource) -> ResourceId {
        ResourceId(self.resources.insert_full(resource).0)
    }

    /// The sample must have a frame.
    pub fn stack(&mut self, sample: Sample) -> StackId {
        self.frames += sample.frames.len();
        StackId(self.stacks.place(sample))
    }

    /// A measure that it does not have is left out.
    pub fn add(&mut self, resource: ResourceId, measure: &Measure, seen: Observation) {
        if let Some(index) = self.measures.iter().position(|it| it.0 == *measure) {
            let series = self.series.entry((resource, index)).or_default();
            series.entry((seen.stack, seen.ids)).or_default().push((seen.time, seen.weight.total));
            self.samples += seen.weight.samples;
        }
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn is_full(&self) -> bool {
        self.samples >= MAX_OBSERVATIONS as u64 || self.frames >= MAX_FRAMES
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    /// `times` are the period's on the samples' clock, and it began `start` nanoseconds after the
    /// epoch. `lost` is the sum so far.
    pub fn encode(
        &self,
        (methods, output): (&Methods, &Output),
        (start, times): (u64, Range<u64>),
        host: &str,
        lost: Loss,
    ) -> Vec<u8> {
        let new = Message::default;
        let style = Style { lines: false, ..output.style };
        let view = View::new(&self.stacks, methods, style, &output.filter);
        let mut dictionary = Dictionary::new(&view);
        let heads = self.sample_heads(&view, &mut dictionary);
        let losses =
            [("tierone.lost_profiles", lost.profiles), ("tierone.lost_samples", lost.samples)]
                .map(|(key, count)| dictionary.attribute(key, number(count)));
        let duration = times.end.saturating_sub(times.start).max(1);
        // A wait is counted when it ends, and may have begun in an earlier period.
        let moment = |time: u64| start + time.saturating_sub(times.start).min(duration - 1);

        let mut request = new();
        for (place, resource) in self.resources.iter().enumerate() {
            let mut scope = dictionary::scope();
            for (index, (measure, interval)) in self.measures.iter().enumerate() {
                let unit = dictionary.tables.value_type(measure, Counter::Total);
                let mut profile = new().bytes(1, &unit.0).fixed(3, start).int(4, duration);
                profile = profile.bytes(5, &unit.0).int(6, *interval);
                profile = profile.bytes(7, &unique_id()).packed(11, losses);
                let series = self.series.get(&(ResourceId(place), index));
                for ((stack, ids), seen) in series.into_iter().flatten() {
                    let Some(head) = heads.get(stack) else { continue };
                    let moments = seen.iter().flat_map(|it| moment(it.0).to_le_bytes());
                    let sample = Message(head.0.clone()).int(3, dictionary.link(*ids));
                    let sample = sample.packed(4, seen.iter().map(|it| it.1));
                    profile = profile.message(2, sample.bytes(5, &Vec::from_iter(moments)));
                }
                scope = scope.message(2, profile);
            }
            request = request.message(1, new().message(1, resource.encode(host)).message(2, scope));
        }
        request.message(2, dictionary.finish()).0
    }

    /// The stack and the attributes of a `Sample`, for each stack that the filter passes.
    fn sample_heads(&self, view: &View, dictionary: &mut Dictionary) -> Map<StackId, Message> {
        let head = |&(nodes, _): &(&[u32], Weight)| {
            let place = self.stacks.stacks.get_index_of(nodes)?;
            let (thread, stack) = dictionary.stack(nodes);
            let mut head = Message::default().int(1, stack);
            if let Some(thread) = thread {
                let name = dictionary.attribute("thread.name", text(&thread.name));
                head =
                    head.packed(2, [name, dictionary.attribute("thread.id", number(thread.tid))]);
            }
            Some((StackId(place), head))
        };
        view.stacks.iter().filter_map(head).collect()
    }
}

impl Resource {
    fn encode(&self, host: &str) -> Message {
        let attributes = [
            Some(("service.name", text(&self.service))),
            Some(("process.pid", number(self.pid.into()))),
            (!host.is_empty()).then(|| ("host.name", text(host))),
        ];
        attributes.into_iter().flatten().fold(Message::default(), |all, (key, value)| {
            all.message(1, Message::default().bytes(1, key.as_bytes()).message(2, value))
        })
    }
}

/// By it, a backend knows a profile that was sent again after an answer got lost.
fn unique_id() -> Vec<u8> {
    let random = RandomState::new();
    [0, 1].into_iter().flat_map(|half| random.hash_one(half).to_le_bytes()).collect()
}
