//! Carries out one request. Each step is one attach that loads the agent with new options.

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tierone_profile::Format;
use tierone_profile::options::{Action, Options};

use crate::args::Request;
use crate::destination::Destination;
use crate::fdtransfer::Offer;
use crate::jvm::{self, Jvm, TempFile};
use crate::wait::{Ending, wait};
use crate::{BAD_OPTIONS, COMMAND_FAILED, Failure, interrupt, library};

/// A JVM answers before it has finished starting. JDK 21 then refuses an agent, and older ones
/// load it and deny it JVMTI.
const TOO_EARLY: [&str; 2] = ["only permitted in the live phase", "does not offer JVMTI"];
const STARTUP: Duration = Duration::from_secs(30);

pub fn run(request: &Request) -> Result<()> {
    let options = request.options()?;
    let jvm = Jvm::open(jvm::find(&request.target)?)?;
    interrupt::catch();
    let file = request.file.as_deref();
    let agent = || Agent::new(&jvm, request, &options);
    match (request.action.as_deref(), options.action) {
        (None, _) if options.export.is_on() => send_for_a_while(&agent()?, request),
        (None, _) => {
            let destination = Destination::delivered(&jvm, file)?;
            collect(&agent()?, request, destination)
        }
        (Some(action), Some(Action::Start | Action::Resume)) => {
            if options.repeat.is_some() && file.is_none() {
                bail!("--loop needs a file to write, such as -f profile-%t.jfr");
            }
            let file = file.map(|file| Destination::unattended(&jvm, file));
            let file = file.transpose()?;
            agent()?.send(&format!("{action},quiet"), file.as_ref())?;
            Ok(writeln!(io::stdout(), "Profiling started")?)
        }
        (Some(action), _) => {
            let destination = Destination::delivered(&jvm, file)?;
            agent()?.send(action, Some(&destination))?;
            destination.deliver()
        }
    }
}

fn collect(agent: &Agent, request: &Request, destination: Destination) -> Result<()> {
    // With the file at start, a JVM that exits meanwhile still writes its profile.
    agent.send("start,quiet", Some(&destination))?;
    let process = &agent.jvm.process;
    if wait(request.duration(), || process.is_alive()) != Ending::Exited {
        let stopped = agent.send("stop,quiet", Some(&destination));
        if let (Err(error), true) = (stopped, process.is_alive()) {
            say!("The JVM keeps the samples: asprof dump -f FILE {}", process.pid);
            return Err(error);
        }
    }
    if !process.is_alive() && destination.is_unwritten() {
        bail!("The JVM ended without writing the profile; it may have been killed");
    }
    destination.deliver()
}

/// The agent sends the profiles, and says so if any are lost.
fn send_for_a_while(agent: &Agent, request: &Request) -> Result<()> {
    agent.send("start,quiet", None)?;
    match wait(request.duration(), || agent.jvm.process.is_alive()) {
        Ending::Exited => Ok(()),
        _ => agent.send("stop,quiet", None),
    }
}

/// Sends one of the JVM's own commands, and prints its answer.
pub fn pass_through(target: &str, command: &str, arguments: &[String]) -> Result<()> {
    let jvm = Jvm::open(jvm::find(target)?)?;
    interrupt::catch();
    let joined = arguments.join(" ");
    let arguments = match command {
        "jcmd" if joined.is_empty() => vec!["help"],
        "jcmd" => vec![joined.as_str()],
        _ => arguments.iter().map(String::as_str).collect(),
    };
    let reply = jvm.send(command, &arguments)?;
    if reply.status != 0 {
        bail!("The JVM refused {command}: {}", reply.text.trim());
    }
    Ok(io::stdout().write_all(reply.text.as_bytes())?)
}

struct Agent<'a> {
    jvm: &'a Jvm,
    library: String,
    items: Vec<String>,
    _offer: Option<Offer<'a>>,
}

impl<'a> Agent<'a> {
    fn new(jvm: &'a Jvm, request: &Request, options: &Options) -> Result<Self> {
        let mut items = request.items.clone();
        // The JVM may be given a temporary file, whose name does not tell the format.
        items.extend(options.format.and_then(format_key).map(String::from));
        let library = library::locate(jvm, request.library.as_deref())?;
        let offer = Offer::make(jvm, options)?;
        items.extend(offer.as_ref().map(Offer::item));
        Ok(Self { jvm, library, items, _offer: offer })
    }

    fn send(&self, action: &str, destination: Option<&Destination>) -> Result<()> {
        let is_early = |error: &anyhow::Error| {
            let message = error.to_string();
            TOO_EARLY.iter().any(|words| message.contains(words))
        };
        let started = Instant::now();
        loop {
            match self.load(action, destination) {
                Err(error)
                    if is_early(&error)
                        && started.elapsed() < STARTUP
                        && interrupt::count() == 0 =>
                {
                    thread::sleep(Duration::from_millis(100));
                }
                outcome => return outcome,
            }
        }
    }

    fn load(&self, action: &str, destination: Option<&Destination>) -> Result<()> {
        let log = TempFile::create(self.jvm, "log")?;
        let mut items = vec![action.to_owned()];
        items.extend(destination.map(|destination| format!("file={}", destination.pattern())));
        items.extend(self.items.iter().cloned());
        items.push(format!("log={}", log.path()));
        let reply = self.jvm.send("load", &[&self.library, "true", &items.join(",")])?;

        let logged = io::read_to_string(log.open()?).context("Cannot read the agent's log")?;
        let logged = logged.trim_end();
        let status = match agent_status(&reply.text) {
            Some(0) if logged.is_empty() => return Ok(()),
            Some(0) => {
                say!("{logged}");
                return Ok(());
            }
            Some(code) if code == BAD_OPTIONS.into() => BAD_OPTIONS,
            Some(_) => COMMAND_FAILED,
            None => bail!(self.load_failure(reply.text.trim())),
        };
        let message = match logged {
            "" => format!("The agent failed with status {status}: see the JVM's output"),
            logged => logged.into(),
        };
        Err(Failure { status, message }.into())
    }

    fn load_failure(&self, reason: &str) -> String {
        let remedy = if reason.contains("EnableDynamicAgentLoading") {
            "Restart it with -XX:+EnableDynamicAgentLoading, or profile with -agentpath or --ebpf."
        } else {
            "Put the library where the JVM may execute it (not on a noexec mount), \
             and name it with --libpath."
        };
        let (pid, library) = (self.jvm.process.pid, &self.library);
        format!("JVM {pid} could not load {library}: {reason}\n{remedy}")
    }
}

/// JDK 8 answers a load with the agent's bare number, later ones with `return code: N`.
fn agent_status(reply: &str) -> Option<i32> {
    let line = reply.lines().next()?;
    line.trim_start_matches("return code:").trim().parse().ok()
}

fn format_key(format: Format) -> Option<&'static str> {
    Some(match format {
        Format::Collapsed => "collapsed",
        Format::FlameGraph => "flamegraph",
        Format::Tree => "tree",
        Format::Jfr => "jfr",
        Format::Pprof => "pprof",
        Format::Otlp => "otlp",
        // Either `-o` spelled it out, or it is what any name gets.
        Format::Text { .. } => return None,
    })
}
