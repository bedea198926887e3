//! gdb on an emulated process: to describe a crash, or for a person to work with.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use log::{info, warn};

use sys::files;
use sys::process::{Interrupts, Supervised};
use tools::Tools;
use tools::tool::gdb;
use tools::world::Emulation;

use super::crash::{self, Crash};
use super::inferior::{self, Event, Inferior};

const LONGEST_REPORT: Duration = Duration::from_secs(120);
/// A JVM lives through thousands of faults, and aborts if one is real.
const MOST_SURVIVED: usize = 6;
/// Otherwise the stub would go on to report forks after gdb has left.
const NO_FORKS: [&str; 2] =
    ["set remote fork-event-feature-packet off", "set remote vfork-event-feature-packet off"];

#[derive(Clone, Copy, PartialEq)]
pub enum Halt {
    AtMain,
    AtCrash,
}

/// Calls `work` with an emulation like this one. Returns the crashes that its processes failed of.
pub fn crashes(
    tools: &Tools,
    emulation: &Emulation,
    work: impl FnOnce(&Emulation) -> Result<bool>,
) -> Result<Vec<Crash>> {
    let found = Mutex::new(Vec::new());
    let serve = |mut inferior: Inferior| {
        let (mut last, mut survived, mut event) = (None, 0, inferior.resume(None));
        while let Event::Signal(signal) = event {
            if let Some(name) = crash::signal_name(signal) {
                survived += 1;
                let is_due = survived <= MOST_SURVIVED || name == crash::ABORT;
                last = is_due.then(|| describe(tools, &mut inferior, name)).or(last);
            }
            event = inferior.resume(Some(signal));
        }
        found.lock().unwrap().extend(last.filter(|_| event == Event::Failed));
    };
    let passed = inferior::attend(serve, |dir| work(&watched(emulation, dir)))?;
    let found = found.into_inner().unwrap().into_iter().filter(|_| !passed);
    found.collect()
}

/// Calls `work` likewise, and opens gdb at the terminal on the first process to reach `halt`.
/// `source` is where the paths in its debug information start.
pub fn session<T>(
    tools: &Tools,
    emulation: &Emulation,
    halt: Halt,
    source: &Path,
    work: impl FnOnce(&Emulation) -> Result<T>,
) -> Result<T> {
    let (gdb, is_taken) = (gdb::get(&tools.shelf)?.gdb, AtomicBool::new(false));
    let open = |inferior: &mut Inferior, first: &[&str]| {
        let scratch = tempfile::tempdir()?;
        let (mut command, socket) = attaching(&gdb, inferior, scratch.path())?;
        command.arg("--directory").arg(source).args(first.iter().flat_map(|it| ["-ex", it]));
        let _interrupts = Interrupts::outlast();
        inferior.lend(&socket, || Supervised::at_terminal(&command, None).expression.start())
    };
    let serve = |mut inferior: Inferior| {
        let take = || !is_taken.swap(true, Ordering::Relaxed);
        let opened = if halt == Halt::AtMain && take() {
            open(&mut inferior, &["tbreak main", "continue"])
        } else {
            let mut passed_on = None;
            loop {
                let Event::Signal(signal) = inferior.resume(passed_on) else { return };
                if let Some(name) = crash::signal_name(signal).filter(|_| take()) {
                    info!("{} got {name}", inferior.program.display());
                    break open(&mut inferior, &["backtrace"]);
                }
                passed_on = Some(signal);
            }
        };
        opened.map(drop).unwrap_or_else(|error| warn!("cannot open gdb: {error:#}"));
    };
    let result = inferior::attend(serve, |dir| work(&watched(emulation, dir)));
    if !is_taken.into_inner() {
        warn!("gdb did not open, as no program of the target crashed");
    }
    result
}

fn watched(emulation: &Emulation, sockets: &Path) -> Emulation {
    Emulation { sockets: Some(sockets.to_owned()), ..emulation.clone() }
}

fn describe(tools: &Tools, inferior: &mut Inferior, signal: &'static str) -> Result<Crash> {
    static TRIED: Mutex<Option<String>> = Mutex::new(None);
    // Without a network, each further try would only take time.
    let debugger = match &mut *TRIED.lock().unwrap() {
        Some(cause) => Err(anyhow!("{cause}")),
        cause => gdb::get(&tools.shelf).inspect_err(|error| *cause = Some(format!("{error:#}"))),
    }?;
    let scratch = tempfile::tempdir()?;
    let (mut command, socket) = attaching(&debugger.gdb, inferior, scratch.path())?;
    command.args(["-nx", "-batch"]).args(NO_FORKS.iter().flat_map(|it| ["-iex", it]));
    command.args(crash::QUESTIONS.iter().flat_map(|it| ["-ex", it]));
    let gdb = Supervised::new(command.args(["-ex", "disconnect"]), Some(LONGEST_REPORT)).expression;
    let done =
        inferior.lend(&socket, || gdb.stdin_null().stdout_capture().stderr_null().start())?;
    let mut crash = Crash::read(&inferior.program, signal, &String::from_utf8_lossy(&done.stdout));
    if let Some(objdump) = &debugger.objdump {
        crash.decode(objdump, scratch.path());
    }
    Ok(crash)
}

/// gdb with the program's symbols, and the socket in `scratch` that it will connect to.
fn attaching(gdb: &Path, inferior: &Inferior, scratch: &Path) -> Result<(Command, PathBuf)> {
    let (view, socket) = (scratch.join("root"), scratch.join("socket"));
    // As the emulator sees it: the system's libraries are the target's, and the rest is the host's.
    for name in ["lib", "lib64", "usr"] {
        files::symlink(&inferior.root.join(name), &view.join(name))?;
    }
    for name in files::names_in(Path::new("/")) {
        if view.join(&name).symlink_metadata().is_err() {
            files::symlink(&Path::new("/").join(&name), &view.join(name))?;
        }
    }
    let mut command = Command::new(gdb);
    command.args(["-q", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off"]);
    command.arg("-iex").arg(format!("set sysroot {}", view.display())).arg(&inferior.program);
    command.arg("-ex").arg(format!("target remote {}", socket.display()));
    Ok((command, socket))
}
