//! Reads the items of an option string, then settles what they mean together.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::units::required;
use super::{
    Action, CStack, CpuEvent, Deadline, FilePattern, JfrOptions, LogLevel, OptionError, Options,
    StackDepth, export, tuning, units,
};
use crate::{Counter, Format, Pattern};

const DEFAULT_WALL_NANOS: u64 = 50_000_000;
const DEFAULT_ALLOC_BYTES: u64 = 524_287;
const DEFAULT_LOCK_NANOS: u64 = 10_000;
const MAX_DEPTH: usize = 65_535;

/// What a value should have been.
type Expected = &'static str;

/// Events that were asked for, each with its own interval if it was given one.
#[derive(Default)]
struct Requested {
    wall: Option<Option<u64>>,
    alloc: Option<Option<u64>>,
    lock: Option<Option<u64>>,
    native_memory: Option<Option<u64>>,
    native_lock: Option<Option<u64>>,
    all: bool,
}

#[derive(Default)]
struct Parser {
    options: Options,
    requested: Requested,
}

impl Options {
    pub fn parse(text: &str) -> Result<Self, OptionError> {
        let mut parser = Parser::default();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let (key, value) = match item.split_once('=') {
                Some((key, value)) => (key, Some(value)),
                None => (item, None),
            };
            let key = key.trim().to_ascii_lowercase();
            let known = parser
                .item(&key, value)
                .map_err(|expected| OptionError(format!("Invalid option '{item}': {expected}")))?;
            if !known {
                let value = value.map(|it| format!("={it}")).unwrap_or_default();
                parser.options.warnings.push(format!("Unknown argument: {key}{value}"));
            }
        }
        parser.finish().map_err(|text| OptionError(text.into()))
    }

    /// The `log` of a string that [`Options::parse`] refuses, which is where the error should go.
    pub fn log_of(text: &str) -> Option<FilePattern> {
        let mut values = text.split(',').filter_map(|item| item.strip_prefix("log="));
        FilePattern::parse(values.next_back()?).ok()
    }
}

impl Parser {
    fn item(&mut self, key: &str, value: Option<&str>) -> Result<bool, Expected> {
        if let Some(action) = action(key) {
            self.options.action = Some(action);
            return Ok(true);
        }
        if let Some(flag) = flag(&mut self.options, key) {
            *flag = match value {
                None | Some("true") => true,
                Some("false") => false,
                Some(_) => return Err("it takes no value"),
            };
            return Ok(true);
        }
        Ok(self.sampling(key, value)?
            || export::item(&mut self.options.export, key, value, text)?
            || self.output(key, value)?
            || tuning::item(&mut self.options, key, value)?)
    }

    fn sampling(&mut self, key: &str, value: Option<&str>) -> Result<bool, Expected> {
        let (options, requested) = (&mut self.options, &mut self.requested);
        match key {
            "event" => self.event(required(value)?)?,
            "cpu" => self.event("cpu")?,
            "all" => requested.all = true,
            "wall" => requested.wall = Some(value.map(units::nanos).transpose()?),
            "alloc" => requested.alloc = Some(value.map(units::bytes).transpose()?),
            "lock" => requested.lock = Some(value.map(units::nanos).transpose()?),
            "nativemem" => requested.native_memory = Some(value.map(units::bytes).transpose()?),
            "nativelock" => requested.native_lock = Some(value.map(units::nanos).transpose()?),
            "interval" => options.events.interval = Some(units::interval(required(value)?)?),
            "timeout" => options.timeout = Some(Deadline::parse(required(value)?)?),
            "loop" => options.repeat = Some(Deadline::parse(required(value)?)?),
            "jstackdepth" => options.depth = depth(required(value)?)?,
            "cstack" => options.cstack = cstack(required(value)?)?,
            "filter" => options.thread_filter = Some(thread_ids(value.unwrap_or_default())?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn event(&mut self, name: &str) -> Result<(), Expected> {
        let requested = &mut self.requested;
        let beside = match name {
            "wall" => &mut requested.wall,
            "alloc" => &mut requested.alloc,
            "lock" => &mut requested.lock,
            "nativemem" => &mut requested.native_memory,
            "nativelock" => &mut requested.native_lock,
            _ => return self.cpu_event(name),
        };
        beside.get_or_insert(None);
        Ok(())
    }

    fn cpu_event(&mut self, name: &str) -> Result<(), Expected> {
        let event = match name {
            "cpu" => CpuEvent::Cpu,
            "itimer" => CpuEvent::Itimer,
            "ctimer" => CpuEvent::Ctimer,
            // Tracepoints and probes have a colon, and a PMU's descriptor ends in a slash.
            _ if name.contains('.') && !name.contains(':') && !name.ends_with('/') => {
                CpuEvent::Method(name.into())
            }
            _ => CpuEvent::Perf(name.into()),
        };
        match self.options.events.cpu.replace(event.clone()) {
            Some(earlier) if earlier != event => Err("only one CPU or perf event runs at a time"),
            _ => Ok(()),
        }
    }

    fn output(&mut self, key: &str, value: Option<&str>) -> Result<bool, Expected> {
        let options = &mut self.options;
        let output = &mut options.output;
        match key {
            "collapsed" | "folded" => options.format = Some(Format::Collapsed),
            "flamegraph" | "html" => options.format = Some(Format::FlameGraph),
            "tree" => options.format = Some(Format::Tree),
            "jfr" => options.format = Some(Format::Jfr),
            "pprof" => options.format = Some(Format::Pprof),
            "otlp" => options.format = Some(Format::Otlp),
            "traces" | "flat" => options.format = Some(text_format(options.format, key, value)?),
            "samples" => output.counter = Counter::Samples,
            "total" => output.counter = Counter::Total,
            "file" => options.file = Some(FilePattern::parse(required(value)?)?),
            "log" => options.log = Some(FilePattern::parse(required(value)?)?),
            "loglevel" => options.log_level = log_level(required(value)?)?,
            "chunksize" => options.chunk.size = units::bytes(required(value)?)?,
            "chunktime" => options.chunk.time = units::duration(required(value)?)?,
            "jfrsync" => options.jfr_sync = Some(value.unwrap_or("default").into()),
            "include" => (output.filter.include).push(Pattern::wildcard(&text(value)?)),
            "exclude" => (output.filter.exclude).push(Pattern::wildcard(&text(value)?)),
            "title" => output.flame_graph.title = Some(text(value)?),
            "minwidth" => output.flame_graph.min_width = units::percent(required(value)?)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn finish(mut self) -> Result<Options, &'static str> {
        self.settle_events();
        let mut options = self.options;
        if options.jfr_sync.is_some() && *options.format.get_or_insert(Format::Jfr) != Format::Jfr {
            return Err("jfrsync writes JFR and no other format");
        }
        if let (None, Some(file)) = (options.format, &options.file) {
            if file.as_str().to_ascii_lowercase().ends_with(".svg") {
                return Err("SVG output is not supported: name the file .html for a flame graph");
            }
            let other =
                if options.jfr == JfrOptions::default() { Format::SUMMARY } else { Format::Jfr };
            options.format = Format::from_extension(file.as_str()).or(Some(other));
        }
        if options.action.is_none() && options.format.is_some() {
            options.action = Some(Action::Dump);
        }
        if matches!(options.action, Some(Action::Start | Action::Resume)) {
            export::settle(&mut options)?;
            let jfr = options.format == Some(Format::Jfr);
            if !options.keeps_times() && options.events.measures().len() > 1 {
                return Err("Only JFR output supports multiple events: give a .jfr file");
            }
            let is_limited = options.rate_limits.iter().any(Option::is_some);
            if !jfr && (is_limited || options.events.processes.is_some()) {
                options
                    .warnings
                    .push("ratelimit and proc apply only to JFR: give a .jfr file".into());
            }
            if jfr && options.file.is_none() {
                return Err("JFR is written while profiling: give a file at start");
            }
        }
        Ok(options)
    }

    fn settle_events(&mut self) {
        let (events, asked) = (&mut self.options.events, &mut self.requested);
        events.live_is_implied = asked.all && !events.live;
        events.live |= asked.all;
        if events.live {
            asked.alloc.get_or_insert(None);
        }
        let mut others = [
            &mut asked.wall,
            &mut asked.alloc,
            &mut asked.lock,
            &mut asked.native_memory,
            &mut asked.native_lock,
        ];
        if asked.all {
            others.iter_mut().for_each(|own| **own = Some(own.flatten()));
        }
        let count = others.iter().filter(|own| own.is_some()).count();
        if (count == 0 && events.trace.is_empty()) || asked.all {
            events.cpu.get_or_insert(CpuEvent::Cpu);
        }
        // Without a CPU event, `interval` belongs to the wall clock, or else to the only event.
        let spare = events.interval.filter(|_| events.cpu.is_none());
        let sole = spare.filter(|_| count == 1);
        let positive = |own: Option<u64>| own.filter(|&value| value > 0);
        events.wall = (asked.wall)
            .map(|own| Duration::from_nanos(positive(own).or(spare).unwrap_or(DEFAULT_WALL_NANOS)));
        events.alloc =
            (asked.alloc).map(|own| positive(own).or(sole).unwrap_or(DEFAULT_ALLOC_BYTES));
        events.lock = (asked.lock)
            .map(|own| Duration::from_nanos(own.or(sole).unwrap_or(DEFAULT_LOCK_NANOS)));
        events.native_memory = asked.native_memory.map(|own| own.or(sole).unwrap_or(0));
        events.native_lock = (asked.native_lock)
            .map(|own| Duration::from_nanos(own.or(sole).unwrap_or(DEFAULT_LOCK_NANOS)));
        if asked.all {
            tuning::enable_all(&mut self.options);
        }
    }
}

/// async-profiler's own `asprof` writes these in a title. The ampersand must stay last.
const ESCAPES: [(&str, &str); 4] = [("&#44;", ","), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];

/// Makes any text fit to be the value of `title`, `include` or `exclude`.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace(',', "&#44;")
}

fn text(value: Option<&str>) -> Result<String, Expected> {
    let unescape = |text: String, (escaped, plain): (&str, &str)| text.replace(escaped, plain);
    Ok(ESCAPES.into_iter().fold(required(value)?.into(), unescape))
}

fn action(key: &str) -> Option<Action> {
    Some(match key {
        "start" => Action::Start,
        "resume" => Action::Resume,
        "stop" => Action::Stop,
        "dump" => Action::Dump,
        "status" => Action::Status,
        "metrics" => Action::Metrics,
        "list" => Action::List,
        "version" => Action::Version,
        _ => return None,
    })
}

fn flag<'a>(options: &'a mut Options, key: &str) -> Option<&'a mut bool> {
    Some(match key {
        "threads" => &mut options.threads,
        "alluser" => &mut options.all_user,
        "quiet" => &mut options.quiet,
        "live" => &mut options.events.live,
        "nofree" => &mut options.events.no_free,
        "tlab" => &mut options.events.tlab,
        "nobatch" => &mut options.events.no_batch,
        "nostop" => &mut options.window.no_stop,
        "sched" => &mut options.features.policy,
        "record-cpu" => &mut options.features.cpu,
        "simple" => &mut options.output.style.simple,
        "sig" => &mut options.output.style.signatures,
        "ann" => &mut options.output.style.annotate,
        "lib" => &mut options.output.style.libraries,
        "norm" => &mut options.output.style.normalize,
        "dot" => &mut options.output.style.dotted,
        "reverse" => &mut options.output.flame_graph.reverse,
        "inverted" => &mut options.output.flame_graph.inverted,
        _ => return None,
    })
}

fn text_format(so_far: Option<Format>, key: &str, value: Option<&str>) -> Result<Format, Expected> {
    let count = value.map_or(Ok(usize::MAX), str::parse);
    let count = count.map_err(|_| "expected a whole number")?;
    let (traces, flat) = match so_far {
        Some(Format::Text { traces, flat }) => (traces, flat),
        _ => (0, 0),
    };
    let (traces, flat) = if key == "flat" { (traces, count) } else { (count, flat) };
    Ok(Format::Text { traces, flat })
}

fn depth(text: &str) -> Result<StackDepth, Expected> {
    let (limit, keep) = text.split_once('/').unwrap_or((text, text));
    match (limit.parse(), keep.parse()) {
        (Ok(limit @ 1..=MAX_DEPTH), Ok(keep @ 1..)) if keep <= limit => {
            Ok(StackDepth { limit, keep })
        }
        _ => Err("expected a depth from 1 to 65535, or LIMIT/KEEP with KEEP at most LIMIT"),
    }
}

fn cstack(text: &str) -> Result<CStack, Expected> {
    match text.to_ascii_lowercase().as_str() {
        "vm" | "dwarf" => Ok(CStack::Vm),
        "vmx" => Ok(CStack::Vmx),
        "fp" => Ok(CStack::FramePointers),
        "no" => Ok(CStack::No),
        _ => Err("expected vm, vmx, fp, dwarf or no"),
    }
}

fn log_level(text: &str) -> Result<LogLevel, Expected> {
    match text.to_ascii_lowercase().as_str() {
        "trace" | "debug" => Ok(LogLevel::Debug),
        "info" => Ok(LogLevel::Info),
        "warn" => Ok(LogLevel::Warn),
        "error" => Ok(LogLevel::Error),
        "none" => Ok(LogLevel::None),
        _ => Err("expected debug, info, warn, error or none"),
    }
}

fn thread_ids(text: &str) -> Result<Vec<RangeInclusive<u32>>, Expected> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match (first.parse(), last.parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
            _ => Err("expected thread ids and ranges, such as 120-127;132"),
        }
    };
    text.split_terminator(';').map(range).collect()
}
