//! When each thread was inside a traced call or a span that the query asks for.
//!
//! A span is written when it ends, perhaps chunks after its samples, so all are read first.

use super::input::{Input, Result};
use super::pools::Pools;
use super::schema::{Type, Values};
use super::ticks::Ticks;
use super::{Chunk, Query};
use crate::{Map, Set};

const EVENTS: [&str; 2] = ["jdk.MethodTrace", "profiler.Span"];

/// A thread across chunks, whose keys may differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    System(u64),
    /// By Java's id, as it moves between carriers.
    Virtual(u64),
}

/// Nanoseconds since the epoch, both ends included.
type Period = (i64, i64);

#[derive(Default)]
pub(super) struct Spans {
    /// In order, and apart from each other.
    periods: Map<Owner, Vec<Period>>,
    /// By chunk, the owners of the spans that can hold each thread key's events.
    owners: Vec<Map<u64, [Owner; 2]>>,
    /// How many the recording holds, wanted or not.
    pub count: u64,
    pub wanted: u64,
}

/// One chunk's threads, with their periods.
pub(super) struct Busy<'a>(Map<u64, &'a [Period]>);

impl Spans {
    pub fn read(input: &mut Input, chunks: &[Chunk], query: &Query) -> Result<Self> {
        let mut spans = Self::default();
        chunks.iter().try_for_each(|chunk| spans.read_chunk(input, chunk, query))?;
        spans.periods.values_mut().for_each(merge);
        Ok(spans)
    }

    fn read_chunk(&mut self, input: &mut Input, chunk: &Chunk, query: &Query) -> Result<()> {
        let schema = chunk.schema(input)?;
        let plan = |declared: &Type| {
            let fields = ["startTime", "duration", "eventThread", "tag"];
            EVENTS.contains(&declared.name.as_str()).then(|| schema.plan(declared, &fields))
        };
        let mut plans = schema.types.iter().map(|(&id, declared)| (id, plan(declared))).collect();
        let shortest = query.latency.unwrap_or_default().as_nanos();
        let (mut found, mut inline_tags) = (Vec::new(), Set::default());
        let pool_records = chunk.events(input, &mut plans, |input, plan| {
            let mut values = Values::default();
            schema.values(input, plan, &mut values)?;
            let [start, duration, thread, pooled_tag, ..] = values.ints;
            let (start, duration) = (chunk.header.time(start), chunk.header.nanos(duration as i64));
            self.count += 1;
            if u128::try_from(duration).is_ok_and(|nanos| nanos >= shortest) {
                let inline_tag = inline_tags.insert_full(std::mem::take(&mut values.texts[3])).0;
                found.push((
                    thread,
                    pooled_tag,
                    inline_tag,
                    (start, start.saturating_add(duration)),
                ));
            }
            Ok(())
        })?;

        let mut pools = Pools::default();
        pools.read_all(input, chunk, &pool_records, &schema, query)?;
        for (thread, pooled_tag, inline_tag, period) in found {
            let tag = pools.strings.get(&pooled_tag).unwrap_or(&inline_tags[inline_tag]);
            if query.tag.as_ref().is_none_or(|wanted| wanted == tag) {
                self.wanted += 1;
                self.periods.entry(owners(&pools, thread)[0]).or_default().push(period);
            }
        }
        self.owners.push(pools.threads.keys().map(|&key| (key, owners(&pools, key))).collect());
        Ok(())
    }

    pub fn in_chunk(&self, index: usize) -> Busy<'_> {
        let periods = |owners: &[Owner; 2]| owners.iter().find_map(|it| self.periods.get(it));
        let threads = self.owners[index].iter();
        Busy(threads.filter_map(|(&key, owners)| Some((key, &periods(owners)?[..]))).collect())
    }
}

/// The thread itself, then its carrier.
fn owners(pools: &Pools, key: u64) -> [Owner; 2] {
    let (tid, java_id) = pools.threads.get(&key).map_or((key, 0), |it| (it.tid, it.java_id));
    let is_virtual = pools.virtual_threads.contains(&key);
    [if is_virtual { Owner::Virtual(java_id) } else { Owner::System(tid) }, Owner::System(tid)]
}

/// Calls nest, and a sample inside two of them counts once.
fn merge(periods: &mut Vec<Period>) {
    periods.sort_unstable();
    periods.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        if overlaps {
            earlier.1 = earlier.1.max(later.1);
        }
        overlaps
    });
}

impl Busy<'_> {
    /// The parts of `ticks` that fall in the thread's periods.
    pub fn parts(&self, thread: u64, ticks: Ticks) -> impl Iterator<Item = Ticks> {
        let periods = self.0.get(&thread).copied().unwrap_or_default();
        (periods[periods.partition_point(|period| period.1 < ticks.first)..].iter())
            .take_while(move |period| period.0 <= ticks.last)
            .filter_map(move |&period| ticks.within(period))
    }
}
