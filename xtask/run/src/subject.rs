//! The files that a check runs against.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use model::manifest::{Artifact, CheckRecord};
use model::{Check, Cpu, Program, Target};
use sys::{archive, files};

use crate::job::Job;
use crate::suite;

/// What a check runs against.
#[derive(Clone)]
pub struct Subject {
    pub tarball: (Artifact, PathBuf),
    /// The product's baseline, or the CPU that a check names.
    pub cpu: Cpu,
    pub host_build: Option<(Artifact, PathBuf)>,
    pub test_program: Option<PathBuf>,
    pub fixtures: Option<PathBuf>,
    /// A folder of shared libraries that neither the tarball nor a runner has.
    pub libraries: Option<PathBuf>,
    /// The tarball's `-debug` twin.
    pub debug_files: Option<PathBuf>,
}

impl Subject {
    pub fn of(tarball: (Artifact, PathBuf), cpu: Cpu) -> Subject {
        Subject {
            tarball,
            cpu,
            host_build: None,
            test_program: None,
            fixtures: None,
            libraries: None,
            debug_files: None,
        }
    }

    pub fn target(&self) -> Target {
        self.tarball.0.target
    }

    /// The record of a check that has not run.
    pub fn blank_record(&self, check: &Check, runner: &str) -> CheckRecord {
        CheckRecord {
            level: check.level(),
            named_cpu: check.named_cpu.map(|cpu| cpu.to_string()),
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
        let script = |text: String| {
            let file = scratch.join("script/check");
            files::write_script(&file, &text).map(|()| file)
        };
        let helper = self.test_program.clone().unwrap_or_default();
        Ok(Job {
            target: self.target(),
            cpu: self.cpu,
            emulation: None,
            // On the host's architecture, a script's programs would get past the emulator.
            witness: check
                .named_cpu
                .filter(|it| it.row().arch.is_host())
                .map(|_| scratch.join("emulated")),
            program: match &check.program {
                Program::Shipped(path) => tarball.join(path),
                Program::Test { .. } => helper,
                Program::Script(_) => {
                    script(files::read_text(&helper).context("cannot read the script")? + "\n")?
                }
                Program::Suite(portable) => script(suite::script(portable))?,
            },
            tree: check.suite().and(self.test_program.as_deref()),
            glibc: check.suite().and_then(|it| it.glibc),
            args: &check.args,
            needs: &check.needs,
            time_limit: Duration::from_secs(check.timeout),
            tarball,
            fixtures: self.fixtures.as_deref(),
            libraries: self.libraries.as_deref(),
            host_build: self
                .host_build
                .as_ref()
                .map(|build| unpack(build, "host-build"))
                .transpose()?,
            scratch,
            expect: check.expect.as_deref(),
            may_skip: matches!(check.program, Program::Test { .. } | Program::Script(_)),
            log,
        })
    }
}
