//! One command for a target, and how it ended.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use model::{Cpu, GlibcVersion, Need, Target};
use tools::world::Emulation;

/// One command to run on a target.
pub struct Job<'a> {
    pub target: Target,
    /// What an emulator is limited to.
    pub cpu: Cpu,
    /// Takes the place of that under qemu-user.
    pub emulation: Option<&'a Emulation>,
    /// Makes qemu-user run every program of the tarball, even those that a script starts. This file
    /// appears if any of them ran.
    pub witness: Option<PathBuf>,
    pub program: PathBuf,
    pub args: &'a [String],
    pub needs: &'a [Need],
    pub time_limit: Duration,
    /// The unpacked tarball, which is the working folder.
    pub tarball: PathBuf,
    pub fixtures: Option<&'a Path>,
    pub libraries: Option<&'a Path>,
    /// The archive of a suite's tree, and the newest glibc that its programs need.
    pub tree: Option<&'a Path>,
    pub glibc: Option<GlibcVersion>,
    pub host_build: Option<PathBuf>,
    /// An empty folder for the runner's own files.
    pub scratch: PathBuf,
    /// Text to look for in all the output, of which the log may keep only a part.
    pub expect: Option<&'a str>,
    /// Whether the program can say by its status that it cannot run here.
    pub may_skip: bool,
    /// Gets both output streams.
    pub log: PathBuf,
}

pub struct Finished {
    /// The command as it ran, for a message.
    pub command: String,
    /// Absent if the time limit ended it.
    pub status: Option<std::process::ExitStatus>,
    /// Whether the output held the job's `expect`, if it has one.
    pub printed_expected: bool,
}

/// A runner broke down, so the job has no exit status.
#[derive(Clone, Debug)]
pub struct Breakdown {
    /// Whether the job may be the cause. It can hang a VM, but a lost connection proves nothing.
    pub blames_job: bool,
    /// For the manifest, so without paths and host names.
    pub reason: String,
    pub details: String,
}

impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n{}", self.reason, self.details)
    }
}

impl std::error::Error for Breakdown {}
