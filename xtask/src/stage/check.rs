//! Runs one check against a freshly unpacked tarball, and judges it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;

use crate::config::{Check, Need, Program, Runners};
use crate::cpu::Cpu;
use crate::digest::{self, Digests};
use crate::environment::Environment;
use crate::manifest::{Artifact, CheckRecord, Level, Outcome};
use crate::runner::{Breakdown, Finished, Fleet, Job, Machine, Runner};
use crate::store::Slot;
use crate::target::Target;
use crate::tools::{Status, Tool, Tools};
use crate::{archive, files, process};

/// A test program exits with this status when it cannot run, and its last line says why.
const SKIP_STATUS: i32 = 77;
/// The runner of a check that is left to another machine.
pub const NO_RUNNER: &str = "none";

/// A check on this machine inherits it.
static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| Environment::read(&[]));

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

pub struct Checked {
    pub record: CheckRecord,
    /// The command and the end of the log, for a check that failed.
    pub details: Option<String>,
    /// What became of a runner, if that is why the check was skipped.
    pub breakdown: Option<Breakdown>,
}

/// Gives the check to the first runner that meets its needs. Only a pass is remembered.
pub fn run(bench: Bench, check: &Check, subject: &Subject, slot: &Slot) -> Result<Checked> {
    let target = subject.tarball.0.target;
    let runners = bench.runners.of(target);
    let checked = |record, breakdown| Checked { record, details: None, breakdown };
    let skipped = |reason| {
        let runner = runners.first().map_or(NO_RUNNER, Runner::name);
        CheckRecord {
            reason: Some(reason),
            required: check.required,
            ..blank_record(check, subject, runner)
        }
    };
    if runners.is_empty() {
        return Ok(checked(skipped("it is left to a bundle".to_owned()), None));
    }
    if check.needs.contains(&Need::HostBuild) && subject.host_build.is_none() {
        return Ok(checked(skipped("this run has no build for the host's CPU".to_owned()), None));
    }
    // Before any runner starts, so that an unchanged run boots nothing and logs in nowhere.
    for runner in runners.iter().filter(|_| !bench.again) {
        if let Some(record) = slot.reuse::<CheckRecord>(&key(bench, check, subject, runner)?)? {
            // The manifest lists the tools behind a result, whenever it was made.
            for (tool, _) in ready_tools(bench, check, target, runner) {
                bench.tools.get(tool)?;
            }
            return Ok(checked(record, None));
        }
    }

    let (mut reasons, mut breakdown) = (Vec::new(), None);
    for runner in &runners {
        let attempt = bench
            .fleet
            .lacks(runner, bench.tools, target, subject.cpu, &check.needs)
            .and_then(|lack| match lack {
                Some(reason) => Ok(Err(reason)),
                None => run_on(bench, check, subject, runner, slot).map(Ok),
            });
        match attempt {
            Ok(Ok(checked)) => {
                // A pass on a stand-in is not kept: the better runner may be back next time.
                if let Some(Breakdown { reason, .. }) = breakdown {
                    eprintln!("warning: {reason}, so {} on {target} ran on {runner}", check.name);
                } else if checked.record.outcome == Outcome::Passed {
                    slot.keep(&key(bench, check, subject, runner)?, &checked.record)?;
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
    Ok(checked(skipped(reasons.join("; ")), breakdown))
}

/// The record of a check that has not run.
pub(super) fn blank_record(check: &Check, subject: &Subject, runner: &str) -> CheckRecord {
    CheckRecord { level: check.level(), ..record_of(&subject.tarball.0, &check.name, runner) }
}

pub(super) fn record_of(artifact: &Artifact, name: &str, runner: &str) -> CheckRecord {
    CheckRecord {
        product: artifact.product.clone(),
        target: artifact.target,
        name: name.to_owned(),
        level: Level::Smoke,
        required: false,
        runner: runner.to_owned(),
        emulated: [Runner::QemuUser.name(), Runner::Vm.name()].contains(&runner),
        kernel: None,
        cpu: None,
        outcome: Outcome::Skipped,
        reason: None,
        artifact_sha256: artifact.sha256.clone(),
    }
}

/// The runner's tools that are set up, with their versions.
fn ready_tools(
    bench: Bench,
    check: &Check,
    target: Target,
    runner: &Runner,
) -> Vec<(Tool, String)> {
    let ready = |tool| match bench.tools.status(tool) {
        Status::Ready(installed) => Some((tool, installed.version)),
        _ => None,
    };
    runner.tools(target, &check.needs).into_iter().filter_map(ready).collect()
}

pub(super) fn key(
    bench: Bench,
    check: &Check,
    subject: &Subject,
    runner: &Runner,
) -> Result<String> {
    let artifact = &subject.tarball.0;
    let helpers = subject.test_program.iter().chain(&subject.fixtures);
    let tools = ready_tools(bench, check, artifact.target, runner);
    let is_local = matches!(runner, Runner::Native | Runner::QemuUser);
    digest::of_value(&(
        check,
        (&artifact.sha256, subject.cpu),
        subject.host_build.as_ref().map(|(build, _)| &build.sha256),
        helpers.map(|path| bench.digests.tree(path)).collect::<Result<Vec<_>>>()?,
        (bench.runners.of(artifact.target), runner),
        Vec::from_iter(tools.into_iter().map(|(_, version)| version)),
        is_local.then(|| (&Machine::local().kernel, &Machine::local().cpu, ENVIRONMENT.key())),
    ))
}

fn run_on(
    bench: Bench,
    check: &Check,
    subject: &Subject,
    runner: &Runner,
    slot: &Slot,
) -> Result<Checked> {
    let machine = bench.fleet.machine(runner, bench.tools, subject.cpu)?;
    slot.begin()?;
    let job = job(check, subject, slot.scratch(), slot.log())?;
    let ((outcome, reason), story) = match bench.fleet.run(runner, bench.tools, &job) {
        Ok(finished) => (
            judge(check, &finished, &job.log)?,
            format!("  command: {}\n  in: {}", finished.command, job.tarball.display()),
        ),
        Err(error) => match error.downcast::<Breakdown>()? {
            breakdown if breakdown.blames_job => {
                ((Outcome::Failed, Some(breakdown.reason)), breakdown.details)
            }
            breakdown => return Err(breakdown.into()),
        },
    };
    let details = (outcome == Outcome::Failed)
        .then(|| format!("{story}\n{}", process::log_excerpt(&job.log)));
    if details.is_none() {
        files::remove(&slot.scratch())?;
    }
    let record = CheckRecord {
        required: check.required,
        emulated: machine.emulated,
        kernel: Some(machine.kernel),
        cpu: Some(machine.cpu),
        outcome,
        reason,
        ..blank_record(check, subject, runner.name())
    };
    Ok(Checked { record, details, breakdown: None })
}

/// Unpacks the subject into `scratch`.
pub(super) fn job<'a>(
    check: &'a Check,
    subject: &'a Subject,
    scratch: PathBuf,
    log: PathBuf,
) -> Result<Job<'a>> {
    files::empty_dir(&scratch)?;
    let unpack = |(artifact, file): &(Artifact, PathBuf), folder: &str| -> Result<PathBuf> {
        archive::unpack(file, &scratch.join(folder))?;
        Ok(scratch.join(folder).join(artifact.name.trim_end_matches(".tar.gz")))
    };
    let tarball = unpack(&subject.tarball, "tarball")?;
    Ok(Job {
        target: subject.tarball.0.target,
        cpu: subject.cpu,
        program: match &check.program {
            Program::Shipped(path) => tarball.join(path),
            Program::Test { .. } => subject.test_program.clone().unwrap_or_default(),
        },
        args: &check.args,
        needs: &check.needs,
        time_limit: Duration::from_secs(check.timeout),
        tarball,
        fixtures: subject.fixtures.as_deref(),
        host_build: subject
            .host_build
            .as_ref()
            .map(|build| unpack(build, "host-build"))
            .transpose()?,
        scratch,
        expect: check.expect.as_deref(),
        log,
    })
}

pub(super) fn judge(
    check: &Check,
    finished: &Finished,
    log: &Path,
) -> Result<(Outcome, Option<String>)> {
    let failed = |reason| Ok((Outcome::Failed, Some(reason)));
    let Some(status) = finished.status else {
        return failed(format!("timed out after {} s", check.timeout));
    };
    if status.code() == Some(SKIP_STATUS) && matches!(check.program, Program::Test { .. }) {
        let reason = process::last_lines(log, 1)
            .pop()
            .unwrap_or("the test program gave no reason".to_owned());
        return Ok((Outcome::Skipped, Some(reason)));
    }
    match &check.expect {
        _ if !status.success() => failed(process::describe_status(status)),
        Some(text) if !finished.printed_expected => {
            failed(format!("did not print the expected `{text}`"))
        }
        _ => Ok((Outcome::Passed, None)),
    }
}

/// Whether the part of the output that the log keeps holds `text`.
pub(super) fn holds(log: &Path, text: &str) -> Result<bool> {
    Ok(memchr::memmem::find(&std::fs::read(log)?, text.as_bytes()).is_some())
}
