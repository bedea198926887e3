//! A process between Tierone and a command, which ends the command's whole family.
//!
//! A process group is not enough: a daemon leaves it, and nobody signals it once Tierone is
//! killed. As a subreaper, the supervisor inherits every orphan below it.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fs_err as fs;
use rustix::process as kernel;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::detour::{self, Detour, Route};
use super::interrupts::Interrupts;

pub const VERB: &str = "__supervise";

/// The exit status after the time limit, as that of `timeout`.
pub const TIMED_OUT: i32 = 124;
pub const CANNOT_RUN: i32 = 127;
const PARENT_POLL: Duration = Duration::from_millis(50);
const TERMINAL: &str = "terminal";

pub enum Leash {
    /// In a process group of its own, with this time limit.
    Apart(Option<Duration>),
    /// In the group that has the terminal.
    Terminal,
}

/// The supervisor's own arguments, which the command follows.
pub fn arguments(leash: Leash, detour: Option<&Detour>) -> [String; 4] {
    let limit = match leash {
        Leash::Apart(limit) => limit.map_or("none".to_owned(), |it| it.as_millis().to_string()),
        Leash::Terminal => TERMINAL.to_owned(),
    };
    // The supervisor reports what cannot be written, as it cannot read that either.
    let detour = serde_json::to_string(&detour).unwrap_or_default();
    [VERB.to_owned(), std::process::id().to_string(), limit, detour]
}

/// Takes the arguments after [`VERB`], and returns the exit status.
pub fn supervise(arguments: &[OsString]) -> Result<i32> {
    let [parent, limit, detour, program, arguments @ ..] = arguments else {
        bail!("too few arguments")
    };
    let parent = Pid::from_raw(parent.to_string_lossy().parse()?);
    let at_terminal = limit == TERMINAL;
    let limit = limit.to_string_lossy().parse().ok().map(Duration::from_millis);
    // Refused under qemu-user, where direct children are still found.
    let _ = kernel::set_child_subreaper(Some(kernel::getpid()));
    let detour: Option<Detour> = serde_json::from_slice(detour.as_encoded_bytes())
        .context("the paths of the work folder and the tool cache must be UTF-8")?;
    detour.iter().try_for_each(detour::set_up)?;
    // Behind a filter that nobody answers, a server could start no program.
    let spares_servers =
        limit.is_none() && !at_terminal && detour.is_none_or(|it| it.route != Route::Seccomp);

    let started = Instant::now();
    let mut command = Command::new(program);
    let _interrupts = at_terminal.then(Interrupts::outlast);
    if !at_terminal {
        // So that its `kill 0` spares us.
        command.process_group(0);
    }
    let child = spawn(command.args(arguments))
        .with_context(|| format!("cannot run {}", program.display()))?;
    let (sender, ended) = mpsc::channel();
    let reaper = std::thread::spawn(move || {
        while kernel::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).is_ok() {
            let _waiting = detour::WAITING.lock();
            if let Ok(Some((pid, status))) = kernel::wait(WaitOptions::NOHANG)
                && pid == child
                && !status.stopped()
            {
                let _ = sender.send(ExitStatus::from_raw(status.as_raw()));
            }
        }
    });

    let status = loop {
        if let Ok(status) = ended.recv_timeout(PARENT_POLL) {
            let status = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
            if spares_servers {
                return Ok(status);
            }
            break status;
        }
        if kernel::getppid() != parent || limit.is_some_and(|limit| started.elapsed() >= limit) {
            break TIMED_OUT;
        }
    };
    // Killing a child hands us its children, and the reaper ends when there are none.
    while !reaper.is_finished() {
        for child in children() {
            let _ = kernel::kill_process(child, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(status)
}

/// A program that was just written stays busy while a forked thread of ours still holds it open.
fn spawn(command: &mut Command) -> std::io::Result<Pid> {
    let mut tries = 0;
    loop {
        match command.spawn() {
            Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy && tries < 100 => {
                tries += 1;
                std::thread::sleep(Duration::from_millis(20));
            }
            started => return started.map(|child| Pid::from_child(&child)),
        }
    }
}

fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let as_child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name in parentheses may hold anything; the state and the parent follow it.
        let stat = String::from_utf8_lossy(&stat);
        (stat.rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(as_child).collect()
}
