//! The files that a check runs against.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use model::manifest::{Artifact, CheckRecord};
use model::{Check, Cpu, Program, Target};
use sys::{archive, files};

use crate::job::Job;

/// What a check runs against.
#[derive(Clone)]
pub struct Subject {
    pub tarball: (Artifact, PathBuf),
    /// The product's baseline.
    pub cpu: Cpu,
    pub host_build: Option<(Artifact, PathBuf)>,
    pub test_program: Option<PathBuf>,
    pub fixtures: Option<PathBuf>,
}

impl Subject {
    pub fn of(tarball: (Artifact, PathBuf), cpu: Cpu) -> Subject {
        Subject { tarball, cpu, host_build: None, test_program: None, fixtures: None }
    }

    pub fn target(&self) -> Target {
        self.tarball.0.target
    }

    /// The record of a check that has not run.
    pub fn blank_record(&self, check: &Check, runner: &str) -> CheckRecord {
        CheckRecord {
            level: check.level(),
            ..CheckRecord::blank(&self.tarball.0, &check.name, runner)
        }
    }

    /// Unpacks the files into `scratch`, and returns the job that runs `check` there.
    pub fn job<'a>(&'a self, check: &'a Check, scratch: PathBuf, log: PathBuf) -> Result<Job<'a>> {
        files::empty_dir(&scratch)?;
        files::remove(&log)?;
        let unpack = |(artifact, file): &(Artifact, PathBuf), folder: &str| -> Result<PathBuf> {
            archive::unpack(file, &scratch.join(folder))?;
            Ok(scratch.join(folder).join(artifact.name.trim_end_matches(".tar.gz")))
        };
        let tarball = unpack(&self.tarball, "tarball")?;
        Ok(Job {
            target: self.target(),
            cpu: self.cpu,
            strict: None,
            program: match &check.program {
                Program::Shipped(path) => tarball.join(path),
                Program::Test { .. } => self.test_program.clone().unwrap_or_default(),
            },
            args: &check.args,
            needs: &check.needs,
            time_limit: Duration::from_secs(check.timeout),
            tarball,
            fixtures: self.fixtures.as_deref(),
            host_build: self
                .host_build
                .as_ref()
                .map(|build| unpack(build, "host-build"))
                .transpose()?,
            scratch,
            expect: check.expect.as_deref(),
            may_skip: check.test_bin().is_some(),
            log,
        })
    }
}
