//! Runs the user's commands, one at a time.

mod continuous;
mod fork;
mod housekeeper;
mod profiler;
mod running;
mod version;

use std::fmt;
use std::fs;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, TryLockError};
use std::time::{Duration, Instant};

use tierone_profile::options::{Action, Options};

use crate::VERSION;
use crate::jvm::{self, Vm};
use crate::output;
use crate::sources;
use crate::sys::guard;
use crate::sys::lock;
use crate::sys::log::{self, Log};
use profiler::Profiler;

const JAVA_PATIENCE: Duration = Duration::from_secs(3);

static PROFILER: Mutex<Profiler> = Mutex::new(Profiler::new());

#[derive(Debug)]
pub(crate) enum Failure {
    Options(String),
    Command(String),
}

impl Failure {
    /// The agent's result, which becomes `asprof`'s exit status.
    pub fn status(&self) -> i32 {
        match self {
            Self::Options(_) => 100,
            Self::Command(_) => 200,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Options(message) | Self::Command(message)) = self;
        formatter.write_str(message)
    }
}

/// Parses a command, and selects its log.
pub(crate) fn parse(text: &str) -> Result<Options, Failure> {
    let parsed = Options::parse(text);
    match &parsed {
        Ok(options) => Log::create(options.log.as_ref(), options.log_level).select(),
        Err(_) => Log::create(Options::log_of(text).as_ref(), Default::default()).select(),
    }
    parsed.map_err(|error| Failure::Options(error.to_string()))
}

/// Runs a command such as `start,event=wall`. What it does not write to a file goes to `reply`.
pub(crate) fn execute(text: &str, reply: &mut dyn Write) -> Result<(), Failure> {
    if fork::was_profiling() {
        let refusal =
            "This process was forked during a profile, and cannot be profiled until it calls exec";
        return Err(Failure::Command(refusal.into()));
    }
    let mut profiler = lock(&PROFILER);
    let options = parse(text)?;
    options.warnings.iter().for_each(|warning| log::warn(warning));
    if options.action.is_none() && !text.trim().is_empty() && options.log.is_none() {
        log::warn("The options name no action: add `start` to begin profiling");
    }
    shielded(|| perform(&mut profiler, options, reply)).map_err(Failure::Command)
}

/// The samples of the current or the last profile.
pub(crate) fn samples() -> u64 {
    let mut profiler = lock(&PROFILER);
    shielded(|| Ok(profiler.store().map_or(0, |store| store.counts.samples.get()))).unwrap_or(0)
}

/// Writes a running profile, as the process is about to end. Nothing can start after it.
pub(crate) fn shut_down() {
    // A call into the JDK's recorder never returns if that has shut down in the meantime.
    let deadline = Instant::now() + JAVA_PATIENCE;
    let mut profiler = loop {
        match PROFILER.try_lock() {
            Ok(profiler) => break profiler,
            Err(TryLockError::Poisoned(error)) => break error.into_inner(),
            Err(_) if Instant::now() > deadline && jvm::get().is_some_and(Vm::is_calling_java) => {
                return log::warn(
                    "The JDK's Flight Recorder does not answer: jfrsync ends without it",
                );
            }
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    if let Err(error) = shielded(|| profiler.shut_down()) {
        log::error(&error);
    }
}

fn tick() -> Option<Duration> {
    let mut profiler = lock(&PROFILER);
    if let Err(error) = shielded(|| profiler.tick()) {
        log::error(&error);
    }
    if !profiler.is_running() {
        sources::hang_up();
    }
    profiler.next_tick()
}

/// A bug of ours fails one command, and not the JVM.
fn shielded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let _faults = guard::unblock_faults();
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|_| Err("The profiler has a bug: see the JVM's standard error".into()))
}

fn perform(profiler: &mut Profiler, options: Options, reply: &mut dyn Write) -> Result<(), String> {
    let say = |reply: &mut dyn Write, text: &str| {
        (reply.write_all(text.as_bytes())).map_err(|error| format!("Could not reply: {error}"))
    };
    let text = match options.action {
        None => return Ok(()),
        Some(action @ (Action::Start | Action::Resume)) => {
            let message = if options.quiet { "" } else { "Profiling started\n" };
            housekeeper::wake(tick)?;
            fork::watch();
            profiler.start(options, action == Action::Resume)?;
            return say(reply, message);
        }
        Some(Action::Stop) if options.format.is_none() => {
            let was_recording = profiler.is_recording();
            let seconds = profiler.stop()?.as_secs();
            let remark = if was_recording { "" } else { ". No dump options specified" };
            let message = format!("Profiling stopped after {seconds} seconds{remark}\n");
            return say(reply, if options.quiet { "" } else { &message });
        }
        Some(Action::Stop) => {
            let stopped = profiler.is_running().then(|| profiler.stop()).transpose();
            let dumped = profiler.dump(&options, reply);
            return stopped.and(dumped);
        }
        Some(Action::Dump) => return profiler.dump(&options, reply),
        Some(Action::Status) => profiler.status(),
        Some(Action::Metrics) => profiler.metrics(),
        Some(Action::List) => sources::list(),
        Some(Action::Version) => version::answer(VERSION),
    };
    match options.file.map(|pattern| pattern.expand(0)) {
        Some(path) => fs::write(&path, text).map_err(|error| output::cannot_write(&path, &error)),
        None => say(reply, &text),
    }
}
