//! When each of a profile's samples was taken.

use crate::{Counter, Weight};

/// Belongs to the one [`Profile`](crate::Profile) that was filled along with it.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub(crate) counter: Counter,
    /// From the earliest recording's start to the latest one's end, in nanoseconds since the epoch.
    pub(crate) period: Option<(i64, i64)>,
    pub(crate) marks: Vec<Mark>,
}

/// One event. A recording has millions, so it is small.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    /// Nanoseconds since the epoch.
    pub time: i64,
    pub value: u64,
    /// The stack's place in the profile.
    pub stack: u32,
    /// If not 0, `value` counts evenly spaced samples, of which the last came this much later.
    pub span_millis: u32,
}

impl Timeline {
    /// It keeps only that one of each event's two weights.
    pub fn new(counter: Counter) -> Self {
        Self { counter, period: None, marks: Vec::new() }
    }

    pub(crate) fn add(&mut self, stack: u32, (first, last): (i64, i64), weight: Weight) {
        let span_millis = u32::try_from(last.abs_diff(first) / 1_000_000).unwrap_or(u32::MAX);
        self.marks.push(Mark { time: first, value: self.counter.of(weight), stack, span_millis });
    }

    /// Gives each mark from `first` on the place that its stack indexes, or drops it.
    pub(crate) fn place(&mut self, first: usize, places: &[Option<u32>]) {
        let unplaced =
            |mark: &mut Mark| places[mark.stack as usize].map(|place| mark.stack = place).is_none();
        self.marks.extract_if(first.., unplaced).for_each(drop);
    }

    pub(crate) fn cover(&mut self, start: i64, end: i64) {
        let (earliest, latest) = self.period.unwrap_or((start, end));
        self.period = Some((earliest.min(start), latest.max(end)));
    }
}
