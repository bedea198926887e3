//! The agent's option string, `start,event=cpu,file=out.html`, as checked types.
//!
//! `asprof` parses the string that it is about to send, so both report the same errors.

mod clock;
mod export;
mod file;
mod parse;
mod tuning;
mod units;

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

pub use clock::{Deadline, LocalTime};
pub use export::{Endpoint, Export};
pub use file::FilePattern;
pub use parse::escape;
pub use tuning::{Category, Features, JfrOptions, RateLimits, Signals, Trace, Window};

use crate::{Format, Measure, Output};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    Resume,
    Stop,
    Dump,
    Status,
    Metrics,
    List,
    Version,
}

/// The event that interrupts running threads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CpuEvent {
    /// perf events, falling back to `Ctimer`.
    Cpu,
    Itimer,
    Ctimer,
    /// Any other name, such as `cpu-clock` or `cache-misses`. The agent decides if it exists.
    Perf(String),
    /// Calls of the Java methods that this matches, such as `java.util.HashMap.resize`.
    Method(String),
}

/// What to sample. At least one is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Events {
    pub cpu: Option<CpuEvent>,
    /// Nanoseconds or occurrences between samples of `cpu`. `None` leaves it to the event.
    pub interval: Option<u64>,
    pub wall: Option<Duration>,
    /// Bytes between allocation samples.
    pub alloc: Option<u64>,
    /// Keep only allocations that are still reachable. Implies `alloc`.
    pub live: bool,
    /// Whether only `all` has asked for that, so that a JVM that lacks it can go on.
    pub live_is_implied: bool,
    /// Accumulated waiting between lock samples.
    pub lock: Option<Duration>,
    /// Bytes between native allocation samples; 0 is every call.
    pub native_memory: Option<u64>,
    /// Do not record `free`.
    pub no_free: bool,
    /// Accumulated waiting between samples of pthread locks.
    pub native_lock: Option<Duration>,
    /// Java methods whose calls are timed.
    pub trace: Vec<Trace>,
    /// Sample allocations where a TLAB is refilled or bypassed.
    pub tlab: bool,
    /// One JFR event for each wall sample, and not one for each run of equal ones.
    pub no_batch: bool,
    /// `proc`: the time between looks at the machine's other processes.
    pub processes: Option<Duration>,
}

impl Events {
    pub const DEFAULT_CPU_INTERVAL: Duration = Duration::from_millis(10);

    /// One measure for each event that is set.
    pub fn measures(&self) -> Vec<Measure> {
        let cpu = self.cpu.as_ref().map(|event| match event {
            CpuEvent::Perf(name) if !name.ends_with("-clock") => Measure::Count(name.clone()),
            CpuEvent::Method(name) => Measure::Calls(name.clone()),
            _ => Measure::Cpu,
        });
        let alloc = if self.live { Measure::Live } else { Measure::Alloc };
        let others = [
            self.wall.map(|_| Measure::Wall),
            self.alloc.map(|_| alloc),
            self.lock.map(|_| Measure::Lock),
            self.native_memory.map(|_| Measure::NativeMemory),
            self.native_lock.map(|_| Measure::NativeLock),
            self.trace.first().map(|_| Measure::Trace),
        ];
        cpu.into_iter().chain(others.into_iter().flatten()).collect()
    }
}

/// How native frames are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CStack {
    /// Native frames above the last Java frame. `dwarf` means the same.
    #[default]
    Vm,
    /// Native and Java frames interleaved.
    Vmx,
    FramePointers,
    No,
}

/// A stack that reaches `limit` frames is cut to `keep`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackDepth {
    pub limit: usize,
    pub keep: usize,
}

impl Default for StackDepth {
    fn default() -> Self {
        Self { limit: 2048, keep: 2048 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Debug,
    #[default]
    Info,
    Warn,
    Error,
    None,
}

/// When a JFR chunk ends: at either limit. Zero turns a limit off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkLimits {
    pub size: u64,
    pub time: Duration,
}

impl Default for ChunkLimits {
    fn default() -> Self {
        Self { size: 100 << 20, time: Duration::from_secs(3600) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `Dump` when only a format or a file is given.
    pub action: Option<Action>,
    pub events: Events,
    pub threads: bool,
    /// Sample only these thread ids. Empty means only threads added through the Java API.
    pub thread_filter: Option<Vec<RangeInclusive<u32>>>,
    pub depth: StackDepth,
    pub cstack: CStack,
    pub all_user: bool,
    pub window: Window,
    pub signals: Signals,
    /// Sample only while a thread runs on this CPU.
    pub target_cpu: Option<u32>,
    /// The socket on which a privileged `asprof` opens perf events. Empty until it has chosen one.
    pub fd_transfer: Option<String>,
    pub features: Features,
    /// The most bytes that stored stacks may take.
    pub memory_limit: Option<u64>,
    pub rate_limits: RateLimits,
    pub jfr: JfrOptions,
    /// Stop and write the profile then.
    pub timeout: Option<Deadline>,
    /// `loop`: write the profile and start a new one, each time this passes.
    pub repeat: Option<Deadline>,
    pub file: Option<FilePattern>,
    /// As named, or else from the file's extension. `None` when there is neither.
    pub format: Option<Format>,
    pub output: Output,
    pub export: Export,
    pub chunk: ChunkLimits,
    /// The JDK recorder's settings: a name, a `.jfc` path, or `+EVENT+EVENT`.
    pub jfr_sync: Option<String>,
    pub log: Option<FilePattern>,
    pub log_level: LogLevel,
    pub quiet: bool,
    /// One message for each option that is ignored. The caller must show them.
    pub warnings: Vec<String>,
}

impl Options {
    /// Whether each sample is kept with its time, and not only added to its stack's sum.
    pub fn keeps_times(&self) -> bool {
        self.format == Some(Format::Jfr) || self.export.is_on()
    }
}

/// Why an option string was refused, as a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OptionError(String);

impl fmt::Display for OptionError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for OptionError {}
