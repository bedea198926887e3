//! What to take from a recording.

use std::time::Duration;

/// A kind of event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    /// CPU and wall clock samples together.
    #[default]
    Samples,
    Cpu,
    /// The samples of JDK 25's CPU time sampler.
    CpuTime,
    Wall,
    Alloc,
    Live,
    Lock,
    NativeMemory,
    NativeLock,
    /// Calls of traced methods.
    Trace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    SinceEpoch(Duration),
    AfterStart(Duration),
    BeforeEnd(Duration),
}

impl Moment {
    /// In nanoseconds since the epoch, like the recording's `start` and `end`.
    pub(super) fn nanos(self, start: i64, end: i64) -> i64 {
        let nanos = |span: Duration| span.as_nanos().try_into().unwrap_or(i64::MAX);
        match self {
            Self::SinceEpoch(span) => nanos(span),
            Self::AfterStart(span) => start.saturating_add(nanos(span)),
            Self::BeforeEnd(span) => end.saturating_sub(nanos(span)),
        }
    }
}

/// Each detail that is left out lets more stacks merge.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub selection: Selection,
    /// Keep only samples whose thread state starts like one of these, as in `STATE_RUNNABLE`.
    pub states: Vec<String>,
    /// Keep only native memory that was never freed, apart from this last share of the recording.
    pub leaks: Option<f64>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// Keep only what a thread did inside a traced call or a span that took this long or longer.
    pub latency: Option<Duration>,
    /// Keep only what a thread did inside a span with this tag.
    pub tag: Option<String>,
    /// Keep only the samples that were taken in this trace's context.
    pub trace_id: Option<u128>,
    pub threads: bool,
    pub lines: bool,
    pub bci: bool,
}
