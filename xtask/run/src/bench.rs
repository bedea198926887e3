//! Gives a check to a runner, against a freshly unpacked tarball, and judges it.

use std::sync::LazyLock;

use anyhow::Result;
use log::warn;

use model::manifest::{CheckRecord, Outcome};
use model::{Arch, Check, Cpu, Need, Runner, Runners, Target, Tool};
use sys::{Digests, Environment, Slot, digest, files, process};
use tools::{Status, Tools};

use crate::fleet::Fleet;
use crate::job::{Breakdown, Job};
use crate::machine::Machine;
use crate::subject::Subject;
use crate::suite;
use crate::verdict::{Checked, Verdict};

/// A check on this machine inherits it.
static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| Environment::read(&[]));

/// What all the checks of a run share.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub tools: &'a Tools,
    pub digests: &'a Digests,
    pub fleet: &'a Fleet,
    pub runners: &'a Runners,
    /// Whether to run a check that passed before.
    pub again: bool,
}

impl Bench<'_> {
    /// Gives the check to the first runner that meets its needs. Only a pass is remembered.
    pub fn check(self, check: &Check, subject: &Subject, slot: &Slot) -> Result<Checked> {
        let target = subject.target();
        let runners = self.runners.of(target);
        let skipped = |reason| {
            let runner = runners.first().map_or(CheckRecord::NO_RUNNER, Runner::name);
            CheckRecord {
                reason: Some(reason),
                required: check.required,
                ..subject.blank_record(check, runner)
            }
        };
        if runners.is_empty() {
            return Ok(skipped("it is left to a bundle".to_owned()).into());
        }
        if check.needs.contains(&Need::HostBuild) && subject.host_build.is_none() {
            return Ok(skipped("this run has no build for the host's CPU".to_owned()).into());
        }
        // Before any runner starts, so that an unchanged run boots nothing and logs in nowhere.
        for runner in runners.iter().filter(|_| !self.again) {
            if let Some(record) = slot.reuse::<CheckRecord>(&self.key(check, subject, runner)?)? {
                // The manifest lists the tools behind a result, whenever it was made.
                for (tool, _) in self.ready_tools(check, target, runner) {
                    self.tools.get(tool)?;
                }
                return Ok(record.into());
            }
        }

        let (mut reasons, mut breakdown) = (Vec::new(), None);
        for runner in &runners {
            let attempt = self
                .fleet
                .lacks(runner, self.tools, target, subject.cpu, &check.needs)
                .and_then(|lack| match lack {
                    Some(reason) => Ok(Err(reason)),
                    None => self.run_on(check, subject, runner, slot).map(Ok),
                });
            match attempt {
                Ok(Ok(checked)) => {
                    // A pass on a stand-in is not kept: the better runner may be back next time.
                    if let Some(Breakdown { reason, .. }) = breakdown {
                        warn!("{reason}, so {} on {target} ran on {runner}", check.name);
                    } else if checked.record.outcome == Outcome::Passed {
                        slot.keep(&self.key(check, subject, runner)?, &checked.record)?;
                    }
                    return Ok(checked);
                }
                Ok(Err(reason)) => reasons.push(reason),
                Err(error) => {
                    let gone = breakdown.insert(error.downcast::<Breakdown>()?);
                    reasons.push(gone.reason.clone());
                }
            }
        }
        reasons.dedup();
        Ok(Checked { breakdown, ..skipped(reasons.join("; ")).into() })
    }

    /// The runner's tools that are set up, with their versions.
    fn ready_tools(self, check: &Check, target: Target, runner: &Runner) -> Vec<(Tool, String)> {
        let ready = |tool| match self.tools.status(tool) {
            Status::Ready(installed) => Some((tool, installed.version)),
            _ => None,
        };
        runner.tools(target, &check.needs).into_iter().filter_map(ready).collect()
    }

    pub fn key(self, check: &Check, subject: &Subject, runner: &Runner) -> Result<String> {
        let artifact = &subject.tarball.0;
        let helpers =
            subject.test_program.iter().chain(&subject.fixtures).chain(&subject.libraries);
        let tools = self.ready_tools(check, artifact.target, runner);
        let is_local = matches!(runner, Runner::Native | Runner::QemuUser);
        digest::of_value(&(
            check,
            (&artifact.sha256, subject.cpu),
            subject.host_build.as_ref().map(|(build, _)| &build.sha256),
            helpers.map(|path| self.digests.tree(path)).collect::<Result<Vec<_>>>()?,
            (self.runners.of(artifact.target), runner),
            Vec::from_iter(tools.into_iter().map(|(_, version)| version)),
            is_local.then(|| (&Machine::local().kernel, &Machine::local().cpu, ENVIRONMENT.key())),
        ))
    }

    /// The runner that a check would have to wait its turn for, as far as that is known ahead.
    pub fn queue(self, needs: &[Need], target: Target, cpu: Cpu) -> Option<Runner> {
        let runners = self.runners.of(target);
        let takes_it = |runner: &&Runner| match runner.is_exclusive() {
            true => runner.rules_out(target, needs).is_none(),
            false => {
                matches!(self.fleet.lacks(runner, self.tools, target, cpu, needs), Ok(None))
            }
        };
        runners
            .iter()
            .any(Runner::is_exclusive)
            .then(|| runners.iter().find(takes_it))?
            .filter(|it| it.is_exclusive())
            .cloned()
    }

    /// Runs a job and judges it. Only a breakdown that is not the job's fault is an error.
    pub fn attempt(self, runner: &Runner, job: &Job) -> Result<Verdict> {
        match self.fleet.execute(runner, self.tools, job) {
            Ok(finished) => Ok(Verdict::of(job, finished)),
            Err(error) => match error.downcast::<Breakdown>()? {
                Breakdown { blames_job: true, reason, details } => Ok(Verdict::failed(
                    reason,
                    format!("{details}\n{}", process::log_excerpt(&job.log)),
                )),
                breakdown => Err(breakdown.into()),
            },
        }
    }

    /// The record of a check that is about to run on `runner`, which is started for this.
    pub fn record_on(
        self,
        runner: &Runner,
        check: &Check,
        subject: &Subject,
    ) -> Result<CheckRecord> {
        let machine = self.fleet.machine(runner, self.tools, subject.cpu)?;
        Ok(machine.describe(subject.blank_record(check, runner.name())))
    }

    fn run_on(
        self,
        check: &Check,
        subject: &Subject,
        runner: &Runner,
        slot: &Slot,
    ) -> Result<Checked> {
        let record =
            CheckRecord { required: check.required, ..self.record_on(runner, check, subject)? };
        slot.begin()?;
        let is_local = matches!(runner, Runner::Native | Runner::QemuUser);
        if is_local && check.suite().and_then(|it| it.passed_on).is_some_and(Arch::is_host) {
            let reason = "it has passed on such a machine where it was built".to_owned();
            return Ok(Verdict::skipped(reason).enter(record));
        }
        let verdict = self.attempt(runner, &subject.job(check, slot.scratch(), slot.log())?)?;
        let (verdict, tests) = match check.suite() {
            Some(portable) => suite::judge(portable, subject.target(), verdict, &slot.log())?,
            None => (verdict, Vec::new()),
        };
        if verdict.outcome != Outcome::Failed {
            files::remove(&slot.scratch())?;
        }
        Ok(verdict.enter(CheckRecord { tests, ..record }))
    }
}
