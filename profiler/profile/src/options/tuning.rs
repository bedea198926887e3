//! The options that narrow what is sampled, add to each stack, or tune a recording.

use std::time::Duration;

use super::{CStack, Options, units};

const DEFAULT_PROCESS_INTERVAL: Duration = Duration::from_secs(30);

/// `trace=METHOD[:TIME]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// As it was typed. The agent decides what it matches.
    pub method: String,
    /// Shorter calls are left out.
    pub threshold: Duration,
}

/// Samples are kept from a call of the native function `begin` until one of `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub begin: Option<String>,
    pub end: Option<String>,
    /// Record each window, but keep the samples outside it too.
    pub no_stop: bool,
}

/// `None` leaves the choice to the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signals {
    pub cpu: Option<i32>,
    pub wall: Option<i32>,
}

/// Frames that are added to a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// `sched`: the thread's scheduling policy, as the root.
    pub policy: bool,
    /// `record-cpu`: the CPU that ran it, as the root.
    pub cpu: bool,
    /// `comptask`: the method that a compiler's thread compiles.
    pub compile_task: bool,
    /// `vtable`: the receiver's class, above a dispatch stub.
    pub receiver: bool,
    /// `pcaddr`: the interrupted instruction's address, as the leaf.
    pub address: bool,
    /// `stats`: no frame, but a line in the log on what the walks cost.
    pub stats: bool,
}

/// Events that share one rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Cpu,
    Alloc,
    Lock,
    Wall,
    NativeMemory,
    NativeLock,
    Trace,
    Span,
}

/// Events a second, by the value of [`Category`].
pub type RateLimits = [Option<u32>; CATEGORIES.len()];

const CATEGORIES: [&str; 8] =
    ["cpu", "alloc", "lock", "wall", "nativemem", "nativelock", "trace", "span"];

/// `jfropts`, by async-profiler's bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JfrOptions(u32);

impl JfrOptions {
    pub const NO_SYSTEM_INFORMATION: Self = Self(0x1);
    pub const NO_PROPERTIES: Self = Self(0x2);
    pub const NO_LIBRARIES: Self = Self(0x4);
    pub const NO_CPU_LOAD: Self = Self(0x8);
    pub const NO_HEAP_SUMMARY: Self = Self(0x10);
    pub const IN_MEMORY: Self = Self(0x100);

    pub fn has(self, option: Self) -> bool {
        self.0 & option.0 != 0
    }
}

/// Says whether `key` is one of these options.
pub(super) fn item(
    options: &mut Options,
    key: &str,
    value: Option<&str>,
) -> Result<bool, &'static str> {
    let required = || units::required(value);
    match key {
        "trace" => options.events.trace.push(trace(required()?)?),
        "proc" => {
            let interval = value.map(units::duration).transpose()?.filter(|it| !it.is_zero());
            options.events.processes = Some(interval.unwrap_or(DEFAULT_PROCESS_INTERVAL));
        }
        "begin" => set_once(&mut options.window.begin, required()?)?,
        "end" => set_once(&mut options.window.end, required()?)?,
        "ttsp" => {
            set_once(&mut options.window.begin, "SafepointSynchronize::begin")?;
            set_once(&mut options.window.end, "RuntimeService::record_safepoint_synchronized")?;
        }
        "signal" => options.signals = signals(required()?)?,
        "target-cpu" => options.target_cpu = target_cpu(required()?)?,
        "fdtransfer" => options.fd_transfer = Some(value.unwrap_or_default().into()),
        "memlimit" => options.memory_limit = Some(units::bytes(required()?)?).filter(|it| *it > 0),
        "ratelimit" => rate_limits(required()?, &mut options.rate_limits)?,
        "jfropts" => options.jfr = jfr_options(required()?)?,
        "features" => words(value.unwrap_or_default()).for_each(|it| feature(options, &it)),
        "clock" => clock(required()?)?,
        // Names are always kept between dumps, so there is no cache to tune.
        "mcache" => {}
        _ => return Ok(false),
    }
    Ok(true)
}

pub(super) fn enable_all(options: &mut Options) {
    options.events.processes.get_or_insert(DEFAULT_PROCESS_INTERVAL);
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split(['+', ';']).map(|it| it.trim().to_ascii_lowercase()).filter(|it| !it.is_empty())
}

fn trace(text: &str) -> Result<Trace, &'static str> {
    let (method, threshold) = text.rsplit_once(':').unwrap_or((text, "0"));
    Ok(Trace { method: method.into(), threshold: Duration::from_nanos(units::nanos(threshold)?) })
}

fn set_once(place: &mut Option<String>, function: &str) -> Result<(), &'static str> {
    match place.replace(function.into()) {
        Some(earlier) if earlier != function => {
            Err("a profile has one begin and one end, and ttsp sets both")
        }
        _ => Ok(()),
    }
}

fn signals(text: &str) -> Result<Signals, &'static str> {
    let number = |text: &str| match text.trim().parse() {
        Ok(number @ 1..=64) => Ok(number),
        _ => Err("expected a signal's number from 1 to 64, or two as CPU/WALL"),
    };
    let (cpu, wall) = text.split_once('/').map_or((text, None), |(cpu, wall)| (cpu, Some(wall)));
    Ok(Signals { cpu: Some(number(cpu)?), wall: wall.map(number).transpose()? })
}

fn target_cpu(text: &str) -> Result<Option<u32>, &'static str> {
    match text.trim() {
        "-1" => Ok(None),
        number => number.parse().map(Some).map_err(|_| "expected a CPU's number, or -1 for all"),
    }
}

fn rate_limits(text: &str, limits: &mut RateLimits) -> Result<(), &'static str> {
    for pair in words(text) {
        let (name, limit) = pair.split_once(':').ok_or("expected CATEGORY:LIMIT, as in cpu:100")?;
        let index = (CATEGORIES.iter().position(|it| *it == name)).ok_or(
            "the categories are cpu, alloc, lock, wall, nativemem, nativelock, trace and span",
        )?;
        let limit = units::count(limit).ok_or("a limit is a whole number of events a second")?;
        limits[index] = Some(u32::try_from(limit).unwrap_or(u32::MAX));
    }
    Ok(())
}

fn jfr_options(text: &str) -> Result<JfrOptions, &'static str> {
    let bits = |word: String| match word.strip_prefix("0x") {
        _ if word == "mem" => Ok(JfrOptions::IN_MEMORY.0),
        Some(digits) => u32::from_str_radix(digits, 16),
        None => word.parse(),
    };
    let all = words(text).try_fold(0, |all, word| bits(word).map(|it| all | it));
    all.map(JfrOptions).map_err(|_| "expected mem, or a number whose bits leave events out")
}

fn feature(options: &mut Options, name: &str) {
    match name {
        "stats" => options.features.stats = true,
        "vtable" => options.features.receiver = true,
        "comptask" => options.features.compile_task = true,
        "pcaddr" => options.features.address = true,
        "mixed" => options.cstack = CStack::Vmx,
        "agct" | "jnienv" => options.warnings.push(format!(
            "The feature {name} tunes AsyncGetCallTrace, which this profiler does not use"
        )),
        _ => options.warnings.push(format!("Unknown feature: {name}")),
    }
}

/// The kernel's monotonic clock serves for both: it reads the CPU's counter wherever that is sound.
fn clock(name: &str) -> Result<(), &'static str> {
    match name.trim().to_ascii_lowercase().as_str() {
        "tsc" | "monotonic" => Ok(()),
        _ => Err("expected tsc or monotonic"),
    }
}
