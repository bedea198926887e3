//! Gathers the results of the steps into a manifest, in the order of the plan and not of their ends.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use board::terminal;
use model::manifest::{CheckRecord, Failure, Image, Manifest, Outcome};
use model::{Cell, Check};
use run::{Checked, Subject};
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
                Ok(Output::Image(BuiltImage { image, dir, .. })) => {
                    made.files.extend(
                        image.digests().map(|blob| (image.place(blob), dir.join(blob.place()))),
                    );
                    made.manifest.images.push(image);
                }
                Ok(Output::Checked(checks)) => repeats.extend(made.add_checks(step, checks)),
                Err(Stop::Checks(checks)) => repeats.extend(made.add_checks(step, *checks)),
                Err(Stop::Error(message, failure)) => {
                    made.errors.push(message);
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
        for Checked { record, details, breakdown } in checks.results {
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
                let hint = run_alone(step, &cell).unwrap_or_default();
                messages.push(format!("check {cell} {name} failed: {reason}\n{details}{hint}"));
            }
            records.push(record);
        }
        self.errors.extend((!messages.is_empty()).then(|| messages.join("\n\n")));
        self.subjects.extend(checks.portable);
        self.manifest.baseline_passes.extend(checks.baseline_pass);
        self.manifest.checks.extend(records.drain(..1));
        records
    }
}

/// The line that says how to repeat a check, if `test` can.
fn run_alone(step: &Step, cell: &Cell) -> Option<String> {
    let name = match step {
        Step::Check { name, .. } => name,
        Step::CargoTest(_) => CARGO_TEST,
        Step::Suite(_) => SUITE,
        _ => return None,
    };
    let target = cell.target.to_string();
    let words = ["test", "--product", &cell.product, "--target", &target, "--check", name];
    Some(format!("\n  run it alone: {} {}", terminal::own_name(), process::join(words)))
}

/// A test that fails on the host's own CPU too is no fault of the port.
fn mark_failures_of_the_host(checks: &mut [CheckRecord]) {
    let mut on_host = BTreeMap::new();
    for check in checks.iter().filter(|check| check.target.arch.is_host()) {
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
