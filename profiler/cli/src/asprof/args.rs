//! Turns the command line into a request, and its options into the agent's items.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use lexopt::{Arg, Parser, ValueExt};
use tierone_profile::options::{self, Options};

use crate::{BAD_OPTIONS, Failure};

pub const HELP: &str = include_str!("help.txt");
const DEFAULT_DURATION: Duration = Duration::from_secs(60);

pub enum Command {
    Help,
    Version,
    Profile(Request),
    /// `--ebpf`. Without a target, it profiles every JVM.
    Outside(Request),
    /// One of the JVM's own attach commands.
    Attach {
        target: String,
        command: String,
        arguments: Vec<String>,
    },
}

#[derive(Debug, Default)]
pub struct Request {
    /// The agent's action. `None` is `collect`.
    pub action: Option<String>,
    pub target: String,
    pub file: Option<String>,
    pub library: Option<String>,
    /// The agent's options, without the action and the file.
    pub items: Vec<String>,
    pub duration: Option<Duration>,
}

impl Request {
    pub fn duration(&self) -> Duration {
        self.duration.unwrap_or(DEFAULT_DURATION)
    }

    /// The options as the agent will understand them.
    pub fn options(&self) -> Result<Options> {
        // A comma would end the item. The real name is checked where it is sent.
        let file = (self.file.as_ref()).map(|file| format!("file={}", file.replace(',', "_")));
        let action = self.action.as_deref().unwrap_or("start");
        let items = self.items.iter().chain(&file).map(String::as_str);
        check(&[action].into_iter().chain(items).collect::<Vec<_>>().join(","))
    }
}

fn check(text: &str) -> Result<Options> {
    Options::parse(text).map_err(|error| {
        let (status, message) = (BAD_OPTIONS, format!("[ERROR] {error}"));
        Failure { status, message }.into()
    })
}

pub fn parse() -> Result<Command> {
    if std::env::args_os().len() < 2 {
        bail!("{}", HELP.trim_end());
    }
    let mut parser = Parser::from_env();
    let mut request = Request::default();
    let (mut target, mut attach_command, mut ebpf) = (None, None, false);
    while let Some(arg) = parser.next()? {
        match arg {
            Arg::Short('h') | Arg::Long("help") => return Ok(Command::Help),
            Arg::Long("ebpf") => ebpf = true,
            Arg::Short(letter) => {
                option(&format!("-{letter}"), long_name(letter), &mut parser, &mut request)?;
            }
            Arg::Long(name) => {
                let name = name.to_owned();
                option(&format!("--{name}"), &name, &mut parser, &mut request)?;
            }
            Arg::Value(word) => match word.string()?.as_str() {
                "collect" => request.action = None,
                word @ ("start" | "resume" | "stop" | "dump" | "status" | "metrics" | "list") => {
                    request.action = Some(word.into());
                }
                word @ ("jcmd" | "load" | "threaddump" | "dumpheap" | "inspectheap") => {
                    attach_command = Some(word.to_owned());
                }
                word => {
                    if let Some(first) = target.replace(word.to_owned()) {
                        bail!(
                            "'{first}' is not an action, and only one target is allowed: see asprof --help"
                        );
                    }
                }
            },
        }
        if let (Some(command), true) = (&attach_command, ebpf) {
            bail!("{command} attaches to the JVM, which --ebpf never does. Leave one of them out");
        }
        if let (Some(target), Some(command)) = (&target, &attach_command) {
            let arguments = parser.raw_args()?.map(ValueExt::string);
            return Ok(Command::Attach {
                target: target.clone(),
                command: command.clone(),
                arguments: arguments.collect::<Result<_, _>>()?,
            });
        }
    }
    if target.is_none() && request.action.as_deref() == Some("version") {
        return Ok(Command::Version);
    }
    if ebpf {
        return outside(request, target);
    }
    request.target =
        target.context("No target: give a process id, an application's name or jps")?;
    settle_action(&mut request);
    Ok(Command::Profile(request))
}

/// With `--ebpf`, `--all` stands for every JVM, and not for every event.
fn outside(mut request: Request, target: Option<String>) -> Result<Command> {
    let all = request.items.extract_if(.., |item| item == "all").count() > 0;
    request.target = match (target, all) {
        (Some(target), false) if !target.is_empty() => target,
        (None, true) => String::new(),
        (Some(_), true) => bail!("With --ebpf, --all profiles every JVM: give it or a target"),
        _ => bail!("No target: give a process id, an application's name, jps or --all"),
    };
    Ok(Command::Outside(request))
}

fn settle_action(request: &mut Request) {
    let timed = |item: &String| item.starts_with("loop=") || item.starts_with("timeout=");
    let is_endless =
        request.duration.is_none() && request.items.iter().any(|it| it.starts_with("otlp="));
    if request.action.is_none() && (is_endless || request.items.iter().any(timed)) {
        request.action = Some("start".into());
    }
    if request.action.is_some() && request.duration.is_some() {
        say!("[WARN] -d applies only to collect, and is ignored: --timeout ends a started profile");
    }
}

fn long_name(letter: char) -> &'static str {
    match letter {
        'a' => "ann",
        'd' => "duration",
        'e' => "event",
        'f' => "file",
        'g' => "sig",
        'i' => "interval",
        'j' => "jstackdepth",
        'l' => "lib",
        'n' => "norm",
        'o' => "output",
        's' => "simple",
        't' => "threads",
        'v' => "version",
        'F' => "features",
        'I' => "include",
        'L' => "loglevel",
        'X' => "exclude",
        _ => "",
    }
}

fn option(typed: &str, name: &str, parser: &mut Parser, request: &mut Request) -> Result<()> {
    let mut value = || anyhow::Ok(parser.value()?.string()?);
    let items = match name {
        "version" => {
            request.action = Some("version".into());
            return Ok(());
        }
        "duration" => {
            request.duration = Some(seconds(&value()?)?);
            return Ok(());
        }
        "file" => {
            request.file = Some(value()?);
            return Ok(());
        }
        "libpath" => {
            request.library = Some(value()?);
            return Ok(());
        }
        "event" => event_items(&value()?),
        "output" => value()?.split(',').map(format_item).collect::<Result<_>>()?,
        "all-user" => vec!["alluser".into()],
        "filter" => vec![format!("filter={}", value()?.replace(',', ";"))],
        "title" | "include" | "exclude" | "otlp" | "service" => {
            vec![format!("{name}={}", options::escape(&value()?))]
        }
        "threads" | "simple" | "norm" | "sig" | "ann" | "lib" | "dot" | "reverse" | "inverted"
        | "total" | "samples" | "live" | "nofree" | "all" | "tlab" | "nobatch" | "sched"
        | "ttsp" | "nostop" | "fdtransfer" | "record-cpu" => vec![name.into()],
        "interval" | "jstackdepth" | "loglevel" | "minwidth" | "loop" | "period" | "timeout"
        | "alloc" | "lock" | "wall" | "nativemem" | "cstack" | "chunksize" | "chunktime"
        | "jfrsync" | "features" | "signal" | "clock" | "begin" | "end" | "trace"
        | "nativelock" | "proc" | "memlimit" | "ratelimit" | "jfropts" | "target-cpu" => {
            vec![format!("{name}={}", value()?.replace(',', "+"))]
        }
        _ => bail!("Unrecognized option: {typed}. See asprof --help"),
    };
    for item in items {
        // What the agent would ignore is reported once here, and not sent.
        match check(&item)?.warnings.first() {
            Some(warning) => say!("[WARN] {warning}"),
            None => request.items.push(item),
        }
    }
    Ok(())
}

/// The commas in a PMU's `cpu/event=1,umask=2/` separate no events. The agent takes colons there.
fn event_items(list: &str) -> Vec<String> {
    let mut list = list.to_owned();
    let end = list.rfind("/,").or(list.strip_suffix('/').map(str::len));
    if let Some(terms) = end.and_then(|end| Some(list[..end].rfind('/')?..end)) {
        list.replace_range(terms.clone(), &list[terms].replace(',', ":"));
    }
    list.split(',').map(|event| format!("event={event}")).collect()
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: u32 = (text.strip_suffix('s').unwrap_or(text).parse().ok())
        .with_context(|| format!("-d takes a whole number of seconds, not '{text}'"))?;
    Ok(Duration::from_secs(seconds.into()))
}

/// `-o` also takes the counter, as in `-o collapsed,total`.
fn format_item(item: &str) -> Result<String> {
    if item != "total" && item != "samples" && check(item)?.format.is_none() {
        bail!(
            "Unknown output format '{item}': \
             expected flat, traces, collapsed, flamegraph, tree, jfr, pprof or otlp"
        );
    }
    Ok(item.into())
}
