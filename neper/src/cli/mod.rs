//! The command line, under GNU getopt's rules.

mod check;
mod flags;
mod help;
mod loopback;
mod values;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use lexopt::{Arg, ValueExt};

use crate::program::Program;
use crate::report::{Echo, INTERFACE_VERSION, Value};
use crate::settings::Settings;
use flags::Flag;
use values::{Kind, Setting};

pub enum Request {
    Print(String),
    Compare([PathBuf; 2]),
    Run { settings: Box<Settings>, flags: Vec<Echo> },
}

pub fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Request> {
    let invoked_as = arguments.next().unwrap_or_default();
    let link = Path::new(&invoked_as).file_name().and_then(|name| Program::named(name.to_str()?));
    let program = match link {
        Some(program) => program,
        None => match &*arguments.next().unwrap_or_default().to_string_lossy() {
            "-h" | "--help" => return Ok(Request::Print(help::overview())),
            "-v" | "--version" => return Ok(Request::Print(help::version())),
            "compare" => return parse_compare(arguments.collect()),
            "" => bail!("name a workload\n\n{}", help::overview()),
            name => Program::named(name)
                .with_context(|| format!("unknown workload `{name}`\n\n{}", help::overview()))?,
        },
    };
    parse_flags(program, arguments).map_err(|error| anyhow!("{error:#} (see `{program} --help`)"))
}

fn parse_compare(arguments: Vec<OsString>) -> Result<Request> {
    if arguments.iter().any(|argument| argument == "-h" || argument == "--help") {
        return Ok(Request::Print(help::COMPARE.to_owned()));
    }
    let files = <[OsString; 2]>::try_from(arguments).ok();
    let files = files.context("`neper compare` takes two files (see `neper compare --help`)")?;
    Ok(Request::Compare(files.map(PathBuf::from)))
}

fn parse_flags(program: Program, arguments: impl Iterator<Item = OsString>) -> Result<Request> {
    let mut given = Given::defaults(program)?;
    let mut parser = lexopt::Parser::from_args(arguments);
    parser.set_short_equals(false);
    while let Some(argument) = parser.next()? {
        let name = match argument {
            Arg::Short('h') => "help",
            Arg::Short('v') => "version",
            Arg::Short(letter) => {
                let flag = flags::of(program).find(|flag| flag.short == Some(letter));
                flag.with_context(|| format!("unknown flag -{letter}"))?.name
            }
            Arg::Long(prefix) => complete(program, prefix)?,
            Arg::Value(value) => bail!(
                "unexpected argument {value:?}; an optional value is attached to its flag, as in --all-samples=FILE"
            ),
        };
        match name {
            "help" => return Ok(Request::Print(help::of(program))),
            "version" => return Ok(Request::Print(INTERFACE_VERSION.to_owned())),
            name => given.read(name, &mut parser)?,
        }
    }
    let loopback = given.on("loopback");
    if loopback {
        loopback::aim(&mut given)?;
    }
    given.imply(program);
    let mut settings = Box::new(check::settings(program, &given)?);
    if loopback {
        settings.own_server = Some(Box::new(check::settings(program, &loopback::server(&given)?)?));
    }
    Ok(Request::Run { settings, flags: given.echo() })
}

/// Expands a unique prefix. The original's flags come first, so no extra makes one of its
/// abbreviations ambiguous.
fn complete(program: Program, prefix: &str) -> Result<&'static str> {
    let names = |extra: bool| {
        flags::of(program).filter(move |flag| flag.extra == extra).map(|flag| flag.name)
    };
    let original: Vec<_> = names(false).chain(["help", "version"]).collect();
    for mut candidates in [original, names(true).collect()] {
        candidates.retain(|name| name.starts_with(prefix));
        match candidates[..] {
            [] => {}
            [name] => return Ok(name),
            _ => {
                let exact = candidates.iter().copied().find(|name| *name == prefix);
                return exact.with_context(|| {
                    format!("--{prefix} could be --{}", candidates.join(" or --"))
                });
            }
        }
    }
    bail!("unknown flag --{prefix}")
}

/// The value of each of a program's flags. Another program's flag reads as off, zero or unset.
#[derive(Clone)]
struct Given(Vec<(&'static Flag, Setting)>);

impl Given {
    fn defaults(program: Program) -> Result<Given> {
        let settings = flags::of(program).map(|flag| Ok((flag, flag.kind.parse(flag.default)?)));
        Ok(Given(settings.collect::<Result<_>>()?))
    }

    fn read(&mut self, name: &str, parser: &mut lexopt::Parser) -> Result<()> {
        let (flag, current) =
            self.0.iter_mut().find(|(flag, _)| flag.name == name).context("unknown flag")?;
        let text = match flag.kind {
            Kind::Switch => "1".to_owned(),
            Kind::OptionalPath(bare) => parser.optional_value().unwrap_or(bare.into()).string()?,
            _ => parser.value()?.string()?,
        };
        let setting =
            flag.kind.parse(&text).with_context(|| format!("bad value `{text}` for --{name}"))?;
        match (current, setting) {
            (Setting::Percentiles(list), Setting::Percentiles(more)) => {
                list.extend(more);
                list.sort_by(f64::total_cmp);
                list.dedup();
            }
            (current, setting) => *current = setting,
        }
        Ok(())
    }

    /// Applies what `tcp_stream`'s direction flags imply, which the echo shows.
    fn imply(&mut self, program: Program) {
        if program != Program::TcpStream {
            return;
        }
        let (client, split) = (self.on("client"), self.on("split-bidir"));
        let (reads, writes) = if self.on("enable-tcp-maerts") {
            (client, !client)
        } else {
            (!client || split || self.on("enable-read"), client || split || self.on("enable-write"))
        };
        for (flag, setting) in &mut self.0 {
            match (flag.name, setting) {
                ("enable-read", Setting::Switch(on)) => *on = reads,
                ("enable-write", Setting::Switch(on)) => *on = writes,
                ("num-flows", Setting::Number(flows)) if split => *flows *= 2,
                _ => {}
            }
        }
    }

    /// Overrides a flag, if this program has it.
    fn set(&mut self, name: &str, text: &str) -> Result<()> {
        if let Some((flag, setting)) = self.0.iter_mut().find(|(flag, _)| flag.name == name) {
            *setting = flag.kind.parse(text)?;
        }
        Ok(())
    }

    fn is_default(&self, name: &str) -> bool {
        let mut named = self.0.iter().filter(|(flag, _)| flag.name == name);
        named.all(|(flag, setting)| flag.kind.parse(flag.default).is_ok_and(|it| it == *setting))
    }

    fn get(&self, name: &str) -> Option<&Setting> {
        debug_assert!(
            Program::ALL
                .iter()
                .flat_map(|&program| flags::of(program))
                .any(|flag| flag.name == name)
        );
        self.0.iter().find(|(flag, _)| flag.name == name).map(|(_, setting)| setting)
    }

    fn on(&self, name: &str) -> bool {
        self.get(name) == Some(&Setting::Switch(true))
    }

    fn number(&self, name: &str) -> i128 {
        match self.get(name) {
            Some(&Setting::Number(number)) => number,
            Some(&Setting::Interval(nanoseconds)) => nanoseconds.into(),
            _ => 0,
        }
    }

    fn text(&self, name: &str) -> Option<&str> {
        match self.get(name) {
            Some(Setting::Text(text)) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    fn percentiles(&self) -> Vec<f64> {
        match self.get("percentiles") {
            Some(Setting::Percentiles(list)) => list.clone(),
            _ => Vec::new(),
        }
    }

    fn echo(&self) -> Vec<Echo> {
        let echo = |(flag, setting): &(&Flag, Setting)| Echo {
            key: flag.name.replace('-', "_"),
            // The original's libnuma build, the only one with this flag, echoes it.
            json_only: flag.extra && !(flag.name == "pin-numa" && self.on("pin-numa")),
            value: match (flag.kind, setting) {
                (_, &Setting::Switch(on)) => Value::Switch(on),
                (Kind::Seconds, &Setting::Number(nanoseconds)) => {
                    Value::seconds(nanoseconds as u64, 9)
                }
                (Kind::Percent, &Setting::Number(millionths)) => {
                    Value::decimal(millionths as f64 / 1e4, 4)
                }
                (_, &Setting::Number(number)) => number.into(),
                (_, &Setting::Interval(nanoseconds)) => Value::seconds(nanoseconds, 6),
                (_, Setting::Text(text)) => text.as_str().into(),
                (_, Setting::Percentiles(list)) => Value::List(list.clone()),
            },
        };
        self.0.iter().rev().map(echo).collect()
    }
}
