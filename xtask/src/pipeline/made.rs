//! Gathers the results of the steps into a manifest, in the order of the plan and not of their ends.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use board::terminal;
use model::manifest::{CheckRecord, Failure, Image, Manifest, Outcome};
use model::{Cell, Check};
use run::{Checked, Subject, baseline};
use sys::process;

use super::output::{BuiltImage, Checks, Output, Packaged};
use crate::config::{CARGO_TEST, SUITE};
use crate::plan::Step;

/// What a run made.
#[derive(Default)]
pub struct Made {
    pub manifest: Manifest,
    /// The files of the release, by their path in the output folder.
    pub files: BTreeMap<String, PathBuf>,
    /// A message for each step that failed.
    pub errors: Vec<String>,
    /// Each check with the files that it runs against.
    pub subjects: Vec<(Check, Subject)>,
}

/// How a step ended, if not with an output that others can use.
pub enum Stop {
    /// With the message for the user, and the record for the manifest.
    Error(String, Failure),
    Checks(Box<Checks>),
    /// Its tool could not be set up, for this reason.
    Tool(String),
    /// Another step has ended the run.
    NotStarted,
}

impl Made {
    pub fn gather(manifest: Manifest, ended: Vec<(&Step, Result<Output, Stop>)>) -> Made {
        let mut made = Made { manifest, ..Made::default() };
        let mut repeats = Vec::new();
        for (step, result) in ended {
            match result {
                Ok(Output::Packaged(Packaged { artifacts, sbom: (sbom, file), .. })) => {
                    made.files.insert(sbom.name.clone(), file);
                    made.manifest.extras.push(sbom);
                    for (artifact, file) in artifacts {
                        made.files.insert(artifact.name.clone(), file);
                        made.manifest.artifacts.push(artifact);
                    }
                }
                Ok(Output::Image(built)) => {
                    let BuiltImage { image, dir, .. } = *built;
                    made.files.extend(
                        image.digests().map(|blob| (image.place(blob), dir.join(blob.place()))),
                    );
                    made.manifest.images.push(image);
                }
                Ok(Output::Checked(checks)) => repeats.extend(made.add_checks(step, checks)),
                Err(Stop::Checks(checks)) => repeats.extend(made.add_checks(step, *checks)),
                Err(Stop::Error(message, failure)) => {
                    let look = step.cell().filter(|_| matches!(step, Step::Build(_)));
                    let look =
                        look.map(|cell| format!("\n  look around: {}", command("run", cell, &[])));
                    made.errors.push(message + &look.unwrap_or_default());
                    made.manifest.failures.push(failure);
                }
                _ => {}
            }
        }
        let manifest = &mut made.manifest;
        manifest.checks.extend(repeats);
        mark_failures_of_the_host(&mut manifest.checks);
        manifest.artifacts.sort_by_key(|it| (it.cell(), it.kind));
        manifest.images.sort_by_key(Image::cell);
        manifest.extras.sort();
        manifest.extras.dedup();
        made
    }

    /// Returns the records of the repeats, which follow those of all the checks.
    fn add_checks(&mut self, step: &Step, checks: Checks) -> Vec<CheckRecord> {
        let (mut records, mut messages) = (Vec::new(), Vec::new());
        let count = checks.results.len();
        for Checked { record, details, breakdown } in
            checks.results.into_iter().chain(checks.repeats)
        {
            let (cell, name, reason) =
                (record.cell(), &record.name, record.reason.as_deref().unwrap_or_default());
            if let Some(breakdown) = breakdown {
                messages.push(format!("check {cell} {name} has no result: {breakdown}"));
                self.manifest.failures.push(Failure {
                    step: "runner".to_owned(),
                    cell: Some(cell.clone()),
                    reason: breakdown.reason,
                });
            }
            if let Some(details) = details {
                let hint = ways_to_repeat(step, &record).unwrap_or_default();
                messages.push(format!("check {cell} {name} failed: {reason}\n{details}{hint}"));
            }
            records.push(record);
        }
        self.errors.extend((!messages.is_empty()).then(|| messages.join("\n\n")));
        self.subjects.extend(checks.portable);
        self.manifest.baseline_passes.extend(checks.baseline_pass.map(|it| *it));
        self.manifest.checks.extend(records.drain(..count));
        records
    }
}

/// The lines that say how to repeat a check, as far as `test` and `run` can.
fn ways_to_repeat(step: &Step, record: &CheckRecord) -> Option<String> {
    let name = match step {
        Step::Check { name, .. } => name,
        Step::CargoTest(_) => CARGO_TEST,
        Step::Suite(_) => SUITE,
        _ => return None,
    };
    let line = |verb, cpu: Option<&String>| {
        let cpu = cpu.into_iter().flat_map(|cpu| ["--cpu", cpu]);
        command(verb, &record.cell(), &Vec::from_iter(cpu.chain(["--check", name])))
    };
    let mut lines = format!("\n  run it alone: {}", line("test", record.named_cpu.as_ref()));
    if name != CARGO_TEST {
        let of_baseline = record.cpu.as_ref().filter(|_| record.name.ends_with(baseline::SUFFIX));
        let run = line("run", record.named_cpu.as_ref().or(of_baseline));
        lines += &format!("\n  reproduce it, or with --gdb debug it: {run}");
    }
    Some(lines)
}

fn command(verb: &str, cell: &Cell, more: &[&str]) -> String {
    let words = [verb, "--product", &cell.product, "--target", &cell.target.to_string()];
    format!("{} {}", terminal::own_name(), process::join(words.iter().chain(more)))
}

/// A test that fails on the host's own CPU too is no fault of the port.
fn mark_failures_of_the_host(checks: &mut [CheckRecord]) {
    let mut on_host = BTreeMap::new();
    for check in checks.iter().filter(|it| it.target.arch.is_host() && it.named_cpu.is_none()) {
        let failed = check.tests.iter().filter(|test| test.outcome == Outcome::Failed);
        on_host
            .extend(failed.map(|test| ((check.product.clone(), test.name.clone()), check.target)));
    }
    for check in checks.iter_mut().filter(|check| !check.target.arch.is_host()) {
        for test in check.tests.iter_mut().filter(|test| test.outcome == Outcome::Failed) {
            let host = on_host.get(&(check.product.clone(), test.name.clone()));
            test.reason = host.map(|host| format!("it fails on {host} too"));
        }
    }
}
