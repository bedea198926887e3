//! Runs jobs on a board, through the user's own `ssh` and its configuration.
//!
//! The board needs only a POSIX shell, `tar`, `timeout` and `setsid`. It keeps each file under its
//! digest, so that only what changed crosses the network.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use duct::Expression;
use fs_err as fs;

use sys::archive::{self, Entries, Entry};
use sys::process::{self, CappedLog, Supervised, quote, supervisor};
use sys::{digest, files};

use super::parcel::{JOB_SCRIPT, Parcel};
use crate::job::{Breakdown, Finished, Job};
use crate::machine::{Machine, PROBE};

/// Our folder on the board.
const HOME: &str = "\"${XDG_CACHE_HOME:-$HOME/.cache}/tierone/board\"";
/// Drops files unused for two weeks and the jobs of a board that lost power, and lists the rest.
const SURVEY: &str = "find files -type f -mtime +14 -exec rm -f {} +\n\
    find jobs -mindepth 1 -maxdepth 1 -mtime +1 -exec rm -rf {} +\n\
    ls files | sed 's/^/file=/'\n";
/// What a board gets for its own work, on top of a job's time limit.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_COPY: Duration = Duration::from_secs(3600);
/// The status with which ssh reports its own failure.
const SSH_FAILED: i32 = 255;

pub struct Board {
    host: String,
    pub machine: Machine,
    /// The digests of the files that are there.
    files: HashSet<String>,
}

impl Board {
    pub fn connect(host: &str) -> Result<Board> {
        let text = format!(
            "{PROBE}\nmkdir -p {HOME} && cd {HOME} && mkdir -p files jobs || exit\n{SURVEY}"
        );
        let done = answer(ssh(host, "sh", PATIENCE).stdin_bytes(text))?;
        if !done.status.success() {
            return Err(breakdown(host, "cannot be reached", done.status, &done.stderr).into());
        }
        let printed = String::from_utf8_lossy(&done.stdout);
        let files = printed.lines().filter_map(|line| line.strip_prefix("file="));
        Ok(Board {
            host: host.to_owned(),
            machine: Machine::parse(&printed),
            files: files.map(str::to_owned).collect(),
        })
    }

    pub fn run(&mut self, job: &Job) -> Result<Finished> {
        let parcel = Parcel::of(job, self.machine.emulated, |version| {
            let home = self.machine.jvm(version, job.target.libc);
            home.map(PathBuf::from).with_context(|| format!("the board has no JDK {version}"))
        })?;
        let unique =
            digest::of_bytes(format!("{:?}", (SystemTime::now(), std::process::id(), &job.log)));
        let folder = format!("{HOME}/jobs/{}", &unique[..12]);
        self.send(&parcel, &folder, &job.scratch)?;

        let start = format!("exec sh {folder}/job.sh {folder} {}", job.time_limit.as_secs());
        let (mut log, errors) =
            (CappedLog::open(&job.log, job.expect)?, job.scratch.join("verdict"));
        // The board ends the job when this closes, as it does if we are killed.
        let (input, _lifeline) = io::pipe()?;
        let session = ssh(&self.host, &start, job.time_limit + PATIENCE)
            .stdin_file(input)
            .stderr_file(process::open_log(&errors)?);
        let status = log.follow(&session).context("cannot start ssh")?;
        let (said, place) = (fs::read(errors)?, format!("on {}", self.host));
        let finished = parcel.finished(&String::from_utf8_lossy(&said), &place, log.finish()?);
        Ok(finished.ok_or_else(|| breakdown(&self.host, "vanished", status, &said))?)
    }

    /// Sends the job's scripts and the files that the board lacks.
    fn send(&mut self, parcel: &Parcel, folder: &str, scratch: &Path) -> Result<()> {
        let (mut entries, mut sent) = (Entries::new(), Vec::new());
        let mut unpack = String::new();
        let mut last_parent = Path::new("");
        for (place, entry) in &parcel.files {
            if let Some(parent) = place.parent().filter(|parent| *parent != last_parent) {
                unpack += &format!("mkdir -p {}\n", quote(Path::new(".").join(parent)));
                last_parent = parent;
            }
            let place = quote(place);
            match entry {
                Entry::Link(destination) => {
                    unpack += &format!("ln -s -- {} {place}\n", quote(destination))
                }
                Entry::File { source, executable } => {
                    let name = digest::of_file(source)? + if *executable { "x" } else { "" };
                    unpack +=
                        &format!("touch -c ../../files/{name}\ncp ../../files/{name} {place}\n");
                    if !self.files.contains(&name) {
                        entries.insert(Path::new("new").join(&name), entry.clone());
                        sent.push(name);
                    }
                }
            }
        }
        let scripts =
            [("job.sh", JOB_SCRIPT), ("unpack.sh", &unpack), ("command.sh", &parcel.script)];
        for (name, text) in scripts {
            files::write(&scratch.join(name), text)?;
            entries.insert(name.into(), Entry::like(&scratch.join(name)));
        }
        let tarball = scratch.join("for-the-board.tar.gz");
        archive::write_tar_gz(&tarball, &entries, 0)?;

        // A file gets its final name only once the whole copy has arrived.
        let keep = if sent.is_empty() { "true" } else { "mv new/* ../../files/" };
        let receive = format!(
            "mkdir {folder} && cd {folder} && tar -xmozf - && {keep} || {{ rm -rf {folder}; exit 1; }}"
        );
        let done = answer(ssh(&self.host, &receive, LONGEST_COPY).stdin_path(tarball))?;
        if !done.status.success() {
            return Err(breakdown(&self.host, "vanished", done.status, &done.stderr).into());
        }
        self.files.extend(sent);
        Ok(())
    }
}

/// `script` is one line without single quotes, which any login shell passes on as it is.
fn ssh(host: &str, script: &str, limit: Duration) -> Expression {
    let mut command = Command::new("ssh");
    for option in
        ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=10", "ServerAliveCountMax=3"]
    {
        command.args(["-o", option]);
    }
    command.args(["-T", "--", host]).arg(format!("sh -c '{script}'"));
    Supervised::new(&command, Some(limit)).expression
}

fn answer(ssh: Expression) -> Result<Output> {
    ssh.stdout_capture().stderr_capture().run().context("cannot start ssh")
}

/// `lost` words a failure of the connection, as opposed to one of a command on the board.
fn breakdown(host: &str, lost: &str, status: ExitStatus, stderr: &[u8]) -> Breakdown {
    let reason = match status.code() {
        Some(supervisor::TIMED_OUT) => "stopped answering",
        Some(SSH_FAILED | 129..) | None => lost,
        Some(_) => "could not be prepared",
    };
    let said: String =
        String::from_utf8_lossy(stderr).lines().map(|line| format!("  | {line}\n")).collect();
    Breakdown {
        blames_job: false,
        reason: format!("the board {reason}"),
        details: format!(
            "{said}  this says nothing about the product; see that `ssh {} true` works without a prompt",
            quote(host)
        ),
    }
}
