//! One benchmark on one target, run under the meter.

use std::path::Path;

use anyhow::{Context, Result, bail};
use fs_err as fs;

use model::bench::{Better, Method, Record};
use model::manifest::Outcome;
use model::{Check, Program, Runner};
use sys::{Slot, files, process};

use crate::job::Job;
use crate::subject::Subject;
use crate::verdict::Verdict;

/// In the unpacked tarball, as every runner takes that along.
const OWN_FOLDER: &str = ".tierone";
const METER_LINE: &str = "\ntierone-meter ";

pub struct Trial<'a> {
    pub check: &'a Check,
    pub method: &'a Method,
    pub subject: &'a Subject,
    pub meter: &'a Path,
    pub slot: &'a Slot<'a>,
}

/// The result, or why the benchmark cannot run there.
pub type Measured<T> = std::result::Result<T, String>;

/// What one run took, and printed.
pub(super) struct Reading {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
    pub output: String,
    /// The number that `per` names, or 1.
    pub work: f64,
}

impl Trial<'_> {
    /// The meter's arguments.
    pub(super) fn words(&self) -> Vec<String> {
        let program = match &self.check.program {
            Program::Shipped(path) => Path::new(".").join(path),
            _ => Path::new(OWN_FOLDER).join("program"),
        };
        [program.to_string_lossy().into_owned()]
            .into_iter()
            .chain(self.check.args.clone())
            .collect()
    }

    /// Unpacks the files. All runs share them.
    pub(super) fn job<'a>(&'a self, words: &'a [String]) -> Result<Job<'a>> {
        self.slot.begin()?;
        let job = self.subject.job(self.check, self.slot.scratch(), self.slot.log())?;
        let program = job.tarball.join(OWN_FOLDER).join("meter");
        files::copy(self.meter, &program)?;
        if !matches!(self.check.program, Program::Shipped(_)) {
            files::copy(&job.program, &job.tarball.join(&words[0]))?;
        }
        Ok(Job { program, args: words, ..job })
    }

    /// Runs `job` through `attempt`. A run that fails is an error.
    pub(super) fn run(
        &self,
        job: &Job,
        attempt: impl FnOnce() -> Result<Verdict>,
    ) -> Result<Measured<Reading>> {
        files::remove(&job.log)?;
        let verdict = attempt()?;
        let reason = verdict.reason.unwrap_or_default();
        match verdict.outcome {
            Outcome::Passed => {}
            Outcome::Skipped => return Ok(Err(reason)),
            _ => bail!("{reason}\n{}", verdict.details.unwrap_or_default()),
        }
        let log = String::from_utf8_lossy(&fs::read(&job.log)?).into_owned();
        let (output, line) = log.rsplit_once(METER_LINE).context("the meter gave no reading")?;
        let numbers =
            Vec::from_iter(line.split_whitespace().map_while(|it| it.parse::<f64>().ok()));
        let [nanos, cpu_nanos, peak_kib] = numbers[..] else {
            bail!("the meter's reading is damaged")
        };
        let work = self.method.per.as_ref().map(|name| self.figure(name, output)).transpose()?;
        if let Some((name, ..=0.0)) = self.method.per.as_ref().zip(work) {
            bail!("it printed no `{name}` above 0, which `per` divides by");
        }
        Ok(Ok(Reading {
            seconds: nanos / 1e9,
            cpu_seconds: cpu_nanos / 1e9,
            peak_bytes: peak_kib * 1024.0,
            output: output.to_owned(),
            work: work.unwrap_or(1.0),
        }))
    }

    pub(super) fn figure(&self, name: &str, output: &str) -> Result<f64> {
        let explain =
            |cause| anyhow::anyhow!("{cause}\n{}", process::log_excerpt(&self.slot.log()));
        self.method.read(name, output).map_err(explain)
    }

    /// `unit`, for each piece of work if there is a `per`.
    pub fn unit_of_work(&self, unit: &str) -> String {
        self.method.per.as_ref().map_or(unit.to_owned(), |per| format!("{unit}/{per}"))
    }

    pub fn record(&self, runner: &Runner, metric: &str, unit: String, value: f64) -> Record {
        Record {
            product: self.subject.tarball.0.product.clone(),
            target: self.subject.target(),
            name: self.check.name.clone(),
            runner: runner.name().to_owned(),
            emulated: runner.is_emulator(),
            metric: metric.to_owned(),
            value,
            unit,
            better: Better::Lower,
            interval: None,
            samples: Vec::new(),
            tolerance: self.method.tolerance,
            machine: None,
            cpu: None,
            kernel_instructions: None,
            functions: Vec::new(),
        }
    }
}
