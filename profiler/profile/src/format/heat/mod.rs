//! The heat map: the flame graph's page, with a map of time that chooses the samples it shows.

mod bits;
mod samples;

use std::io::{self, BufWriter, Write};

use super::html::{self, Template};
use super::{Output, View};
use crate::{Methods, Profile, Style, Timeline};

const MILLI: u64 = 1_000_000;
/// The page's unit of time is the first of these in which the recording has few enough ticks.
const TICKS: [u64; 3] = [10 * MILLI, 100 * MILLI, 1000 * MILLI];
const MAX_TICKS: u64 = 10_000_000;

const TEMPLATE: Template = Template {
    style: include_str!("heat.css"),
    section: include_str!("heat.html"),
    decoder: include_str!("samples.js"),
    controls: concat!(include_str!("clock.js"), include_str!("map.js"), include_str!("ranges.js")),
};

/// Times are nanoseconds since the epoch.
#[derive(Clone, Copy)]
struct Clock {
    start: i64,
    tick: u64,
    ticks: u64,
}

impl Clock {
    fn new((start, end): (i64, i64)) -> io::Result<Self> {
        let clock = |tick| Self { start, tick, ticks: end.abs_diff(start).div_ceil(tick).max(1) };
        TICKS.map(clock).into_iter().find(|clock| clock.ticks <= MAX_TICKS).ok_or_else(|| {
            io::Error::other("a heat map holds at most 115 days. Choose some with --from and --to")
        })
    }

    /// A wait may have begun before the recording did.
    fn tick_of(self, time: i64) -> u64 {
        (time.max(self.start).abs_diff(self.start) / self.tick).min(self.ticks - 1)
    }
}

/// Writes `profile`, which was read along with `timeline`. With `tree`, the page opens on its tree
/// view. Buffers and flushes `out` itself.
pub fn write_heat_map(
    profile: &Profile,
    timeline: Timeline,
    methods: &Methods,
    output: &Output,
    tree: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let clock = Clock::new(timeline.period.unwrap_or_default())?;
    let view = View::named(profile, methods, Style { annotate: false, ..output.style });
    let kept = view.kept(&output.filter);
    let samples = samples::encode(&view, &kept, timeline.marks, clock);
    let more = format!(
        r#""tree":{tree},"start":{},"tick":{},"ticks":{},"nodes":{},"events":{}"#,
        clock.start / MILLI as i64,
        clock.tick / MILLI,
        clock.ticks,
        samples.nodes,
        samples.events,
    );
    let settings = html::settings(profile, kept.iter().map(|stack| stack.1), output, &more);
    let mut out = BufWriter::with_capacity(1 << 16, out);
    TEMPLATE.fill(profile, output, &settings, &mut out, |out| {
        out.write_all(&samples.text).map(|()| samples.names)
    })?;
    out.flush()
}
