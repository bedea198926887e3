//! One build in a private copy of the source, and the commands that run there.

use std::cell::Cell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use model::suite::{Ran, Suite, patience};
use model::{Libc, Tool};
use sys::files;
use sys::process::{self, Supervised};
use tools::World;

use crate::order::Build;
use crate::suite;
use crate::toolchain::c_tools::CTools;

/// Where projects are told that they will be installed.
pub const PREFIX: &str = "/usr/local";
const USUAL_TARGETS: usize = 6;

pub struct Tree<'a> {
    pub build: Build<'a>,
    /// The folder of the build system's top file, in which commands start.
    pub source: PathBuf,
    /// Holds the copy, and anything else that the build needs.
    pub scratch: PathBuf,
    pub c_tools: CTools,
    pub world: World,
    pub log: &'a Path,
    /// Whether Make may run several jobs at once.
    pub parallel: bool,
    /// Whether it has.
    pub shared_jobs: Cell<bool>,
}

impl Tree<'_> {
    /// For a build system that builds outside the source.
    pub fn objects(&self) -> PathBuf {
        self.scratch.join("objects")
    }

    /// What stands for `/` when the project installs itself.
    pub fn staging(&self) -> PathBuf {
        self.scratch.join("staging")
    }

    pub fn tool(&self, tool: Tool) -> Result<PathBuf> {
        Ok(self.build.shop.tools.get(tool)?.path)
    }

    /// By how much to stretch the limit that a project sets for one test. It expects a machine of
    /// its own, but each target's suite takes every core, and they run at once.
    pub fn test_patience(&self) -> u64 {
        patience(self.build.target) * self.build.shop.width.min(USUAL_TARGETS) as u64
    }

    /// musl programs must be static, so their own libraries have to be.
    pub fn is_static(&self) -> bool {
        self.build.target.libc == Libc::Musl
    }

    /// A command that finds the target's compilers, and sees only what the build's key holds.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let (build, mut command) = (self.build, Command::new(program));
        build.shop.confine(&mut command, &self.source);
        self.c_tools.offer_to(&mut command)?;
        command
            .env("SOURCE_DATE_EPOCH", build.shop.epoch.to_string())
            .env("TIERONE_TARGET", build.target.to_string())
            .env("TIERONE_VERSION", build.version)
            .envs(&build.settings.env);
        Ok(command)
    }

    /// Every command of a build or a suite starts here.
    pub fn supervised(&self, command: &Command, limit: Option<Duration>) -> Supervised {
        self.world.enter(command, limit)
    }

    pub fn run(&self, command: &Command) -> Result<()> {
        process::run_logged(self.supervised(command, None), self.log)
    }

    /// As [`Tree::run`], for Make, which takes its further jobs from the run's.
    pub fn run_sharing(&self, command: &Command) -> Result<()> {
        if !self.parallel {
            return self.run(command);
        }
        self.shared_jobs.set(true);
        process::run_logged(
            self.supervised(command, None).sharing_with_make(self.build.shop.jobs),
            self.log,
        )
    }

    /// Runs the command of a suite. Returns what [`model::suite::Ran::succeeded`] holds.
    pub fn test(&self, command: &Command, suite: &Suite) -> Result<Option<bool>> {
        let limit = suite.time_limit(self.build.target);
        suite::execute(self.supervised(command, Some(limit)), limit, self.log)
    }

    /// Runs the command of a suite whose output names its tests, or that is one test itself.
    pub fn test_by_lines(&self, command: &Command, suite: &Suite) -> Result<Ran> {
        let succeeded = self.test(command, suite)?;
        let printed = files::read_text(self.log).unwrap_or_default();
        Ok(model::suite::read(&printed, &suite::as_test(command).name, succeeded, suite))
    }

    /// Returns what a command prints.
    pub fn ask(&self, command: &Command) -> Result<Vec<u8>> {
        process::output_logged(self.supervised(command, None), self.log)
    }
}
