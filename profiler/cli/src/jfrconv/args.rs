//! The command line as checked settings.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use lexopt::Arg::{Long, Short, Value};
use lexopt::{Parser, ValueExt};
use regex_lite::Regex;
use tierone_profile::jfr::{Query, Selection};
use tierone_profile::{Counter, Output, Pattern};

use crate::time;

pub const HELP: &str = include_str!("help.txt");
const DEFAULT_TAIL: f64 = 0.1;

/// Each kind of event and its option.
pub const SELECTIONS: [(Selection, &str); 9] = [
    (Selection::Cpu, "cpu"),
    (Selection::CpuTime, "cpu-time"),
    (Selection::Wall, "wall"),
    (Selection::Alloc, "alloc"),
    (Selection::Live, "live"),
    (Selection::Lock, "lock"),
    (Selection::NativeMemory, "nativemem"),
    (Selection::NativeLock, "nativelock"),
    (Selection::Trace, "trace"),
];

pub enum Command {
    Help,
    Version,
    Convert(Box<Args>),
}

#[derive(Debug, Default)]
pub struct Args {
    pub files: Vec<PathBuf>,
    pub format: Option<String>,
    pub diff: bool,
    pub tree: bool,
    pub classify: bool,
    pub grain: Option<f64>,
    pub query: Query,
    pub output: Output,
    leak: bool,
    tail: Option<f64>,
}

pub fn parse() -> Result<Command> {
    let mut words = std::env::args_os().skip(1).peekable();
    while let Some(word) = words.next_if(|word| word.to_str().is_some_and(is_for_java)) {
        eprintln!("[WARN] {} is ignored, as jfrconv runs no JVM", word.display());
    }
    let mut parser = Parser::from_args(words);
    let mut args = Args::default();
    while let Some(arg) = parser.next()? {
        let name = match arg {
            Short('h') | Long("help") => return Ok(Command::Help),
            Short('v') | Long("version") => return Ok(Command::Version),
            Short('o') => "output",
            Short('I') => "include",
            Short('X') => "exclude",
            Short('t') => "threads",
            Short('s') => "state",
            Short('r') => "reverse",
            Short('i') => "inverted",
            Short(letter) => bail!("Unrecognized option: -{letter}. See jfrconv --help"),
            Long(name) => name,
            Value(file) => {
                args.files.push(file.into());
                continue;
            }
        }
        .to_owned();
        match (args.flag(&name), SELECTIONS.iter().find(|row| row.1 == name)) {
            (Some(flag), _) => *flag = true,
            (_, Some(row)) => args.select(row.0)?,
            _ => args.option(&name, &mut parser)?,
        }
    }
    ensure!(!args.files.is_empty(), "{}", HELP.trim_end());
    args.settle()?;
    Ok(Command::Convert(args.into()))
}

/// async-profiler's converter hands these to its JVM when they come first.
fn is_for_java(word: &str) -> bool {
    word.len() > 2 && ["-D", "-J", "-X", "-agent"].iter().any(|start| word.starts_with(start))
}

impl Args {
    fn flag(&mut self, name: &str) -> Option<&mut bool> {
        let Output { style, flame_graph, .. } = &mut self.output;
        Some(match name {
            "diff" => &mut self.diff,
            "tree" => &mut self.tree,
            "classify" => &mut self.classify,
            "leak" => &mut self.leak,
            "threads" => &mut self.query.threads,
            "lines" => &mut style.lines,
            "bci" => &mut style.bci,
            "simple" => &mut style.simple,
            "norm" => &mut style.normalize,
            "dot" => &mut style.dotted,
            "reverse" => &mut flame_graph.reverse,
            "inverted" => &mut flame_graph.inverted,
            _ => return None,
        })
    }

    fn select(&mut self, selection: Selection) -> Result<()> {
        self.query.selection = match (self.query.selection, selection) {
            (Selection::Alloc, Selection::Live) | (Selection::Live, Selection::Alloc) => {
                Selection::Live
            }
            (earlier, _) if earlier == Selection::Samples || earlier == selection => selection,
            _ => bail!("One output holds one kind of event. Run jfrconv once for each"),
        };
        Ok(())
    }

    fn option(&mut self, name: &str, parser: &mut Parser) -> Result<()> {
        let mut value = || anyhow::Ok(parser.value()?.string()?);
        let (query, output) = (&mut self.query, &mut self.output);
        let mut set = || {
            match name {
                "total" => output.counter = Counter::Total,
                "output" => self.format = Some(value()?),
                "include" => output.filter.include.push(whole_name(&value()?)?),
                "exclude" => output.filter.exclude.push(whole_name(&value()?)?),
                "skip" => output.filter.skip = value()?.parse()?,
                "state" => query.states = value()?.split(',').map(state).collect::<Result<_>>()?,
                "from" => query.from = time::parse(&value()?)?,
                "to" => query.to = time::parse(&value()?)?,
                "tail" => self.tail = Some(share(&value()?, 1.0)?),
                "title" => output.flame_graph.title = Some(value()?),
                "minwidth" => output.flame_graph.min_width = share(&value()?, 100.0)?,
                "highlight" => output.flame_graph.highlight = Some(value()?),
                "latency" => query.latency = Some(time::latency(&value()?)?),
                "tag" => query.tag = Some(value()?),
                "trace-id" => query.trace_id = Some(trace_id(&value()?)?),
                "grain" => self.grain = grain(&value()?)?,
                _ => bail!("unrecognized option. See jfrconv --help"),
            }
            Ok(())
        };
        set().with_context(|| format!("--{name}"))
    }

    fn settle(&mut self) -> Result<()> {
        ensure!(self.leak || self.tail.is_none(), "--tail applies only with --leak");
        if self.leak {
            self.select(Selection::NativeMemory)?;
            self.query.leaks = Some(self.tail.unwrap_or(DEFAULT_TAIL));
        }
        let has_states =
            matches!(self.query.selection, Selection::Samples | Selection::Cpu | Selection::Wall);
        ensure!(
            has_states || self.query.states.is_empty(),
            "--state applies only to CPU and wall clock samples"
        );
        Ok(())
    }
}

fn whole_name(regex: &str) -> Result<Pattern> {
    // Alone first, so that its brackets cannot pair with ours.
    Regex::new(regex)
        .with_context(|| format!("'{regex}' is not a regular expression that is supported"))?;
    let regex = Regex::new(&format!("^(?:{regex})$"))?;
    Ok(Pattern::new(move |name| regex.is_match(name)))
}

/// A state's name may be cut short, as in `-s r`.
fn state(text: &str) -> Result<String> {
    let prefix = text.trim().to_ascii_uppercase();
    let prefix = prefix.trim_start_matches("STATE_");
    let known = ["DEFAULT", "RUNNABLE", "SLEEPING"].iter().any(|name| name.starts_with(prefix));
    ensure!(known && !prefix.is_empty(), "'{text}' is not default, runnable or sleeping");
    Ok(format!("STATE_{prefix}"))
}

fn trace_id(text: &str) -> Result<u128> {
    let is_id = text.len() == 32 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    ensure!(is_id, "'{text}' is not 32 hexadecimal digits");
    Ok(u128::from_str_radix(text, 16)?)
}

/// `None` for 0, which leaves the counts as they are.
fn grain(text: &str) -> Result<Option<f64>> {
    match text.parse() {
        Ok(0.0) => Ok(None),
        Ok(grain @ 1.0..f64::INFINITY) => Ok(Some(grain)),
        _ => bail!("'{text}' is not a number of samples, 1 or more"),
    }
}

/// A number from 0 to `whole`, or a percentage of it.
fn share(text: &str, whole: f64) -> Result<f64> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |n| (n, whole / 100.0));
    (number.parse::<f64>().ok().map(|number| number * scale))
        .filter(|share| (0.0..=whole).contains(share))
        .with_context(|| format!("'{text}' is not a number from 0 to {whole}, or a percentage"))
}
