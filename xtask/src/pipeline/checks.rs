//! The steps that run checks, and what becomes of their results.

use anyhow::{Context, Result};

use super::Pipeline;
use crate::config::{Check, Product};
use crate::manifest::{ArtifactKind, Failure, Outcome};
use crate::process;
use crate::report::{self, progress::Ending};
use crate::stage::check::{self, Bench, Checked, Subject};
use crate::stage::{baseline, check_deb};
use crate::store::Slot;
use crate::target::{Cell, Target};

impl Pipeline<'_> {
    pub(super) fn check(
        &self,
        index: usize,
        cell: &Cell,
        name: &str,
        host_build: Option<Target>,
        slot: &Slot,
    ) -> Result<Ending> {
        let product = &self.project.config.products[&cell.product];
        let check = product.checks.iter().find(|check| check.name == name);
        let check = check.context("there is no such check")?;
        let test_program =
            |bin: &str| self.results().test_programs[&(cell.clone(), bin.to_owned())].clone();
        let subject = Subject {
            host_build: host_build.map(|host| self.subject(product, host).tarball),
            test_program: check.test_bin().map(test_program),
            ..self.subject(product, cell.target)
        };
        let usual = check::run(self.bench(), check, &subject, slot)?;
        let again =
            self.project.store.slot(format!("baseline/{}/{}/{name}", cell.product, cell.target));
        let on_baseline = baseline::run(self.bench(), check, &subject, &usual.record, &again)?;
        self.results().subjects.insert(index, (check.clone(), subject));

        let mut all = vec![usual];
        match on_baseline {
            // It is the same check, which must not count twice.
            Some(passed) if passed.record.outcome == Outcome::Passed => {
                self.results().baseline_passes.insert(index, passed.record);
            }
            other => all.extend(other),
        }
        let target = cell.target.to_string();
        let alone = ["test", "--product", &cell.product, "--target", &target, "--check", name];
        let hint = format!("\n  run it alone: {} {}", report::own_name(), process::join(alone));
        Ok(self.record(index, all, &hint, slot.worked() || again.worked()))
    }

    /// Runs a check that is no part of `test`.
    pub(super) fn run_check(
        &self,
        index: usize,
        check: &Check,
        subject: Subject,
        slot: &Slot,
    ) -> Result<Ending> {
        let checked = check::run(self.bench(), check, &subject, slot)?;
        self.results().subjects.insert(index, (check.clone(), subject));
        Ok(self.record(index, vec![checked], "", slot.worked()))
    }

    pub(super) fn check_deb(&self, index: usize, cell: &Cell, slot: &Slot) -> Result<Ending> {
        let product = &self.project.config.products[&cell.product];
        let deb = self.results().artifacts[&(cell.clone(), ArtifactKind::Deb)].clone();
        let package = check_deb::Package {
            settings: product.deb.as_ref().context("there is no Debian package")?,
            deb: &deb,
            subject: &self.subject(product, cell.target),
            smoke_checks: product.checks_on(cell.target).filter(|it| it.is_plain_smoke()).collect(),
        };
        let all = check_deb::run(self.bench(), &package, slot)?;
        Ok(self.record(index, all, "", slot.worked()))
    }

    fn bench(&self) -> Bench<'_> {
        Bench {
            tools: &self.project.tools,
            digests: &self.project.store.digests,
            fleet: &self.project.fleet,
            runners: &self.project.config.runners,
            again: self.recheck,
        }
    }

    fn subject(&self, product: &Product, target: Target) -> Subject {
        let (results, cell) = (self.results(), product.cell(target));
        Subject {
            cpu: product.baseline(target.arch),
            host_build: None,
            test_program: None,
            fixtures: results.fixtures.get(&cell).cloned(),
            tarball: results.artifacts[&(cell, ArtifactKind::Tarball)].clone(),
        }
    }

    /// Notes the results of one step, which ends as the worst of them. `hint` follows a failure.
    fn record(&self, index: usize, all: Vec<Checked>, hint: &str, worked: bool) -> Ending {
        let mut results = self.results();
        let (mut ending, mut messages) = (Ending::of(worked), Vec::new());
        for (position, Checked { record, details, breakdown }) in all.into_iter().enumerate() {
            let (cell, name) = (record.cell(), &record.name);
            let reason = record.reason.clone().unwrap_or_default();
            if let Some(breakdown) = breakdown {
                messages.push(format!("check {cell} {name} has no result: {breakdown}"));
                let (step, cell) = ("runner".to_owned(), Some(cell.clone()));
                results.failures.insert(index, Failure { step, cell, reason: breakdown.reason });
            }
            if let Some(details) = details {
                messages.push(format!("check {cell} {name} failed: {reason}\n{details}{hint}"));
            }
            ending = match (record.outcome, ending) {
                (Outcome::Failed, _) => Ending::Failed,
                (Outcome::Skipped, Ending::Done | Ending::Unchanged) if position > 0 => {
                    Ending::Skipped(format!("{name}: {reason}"))
                }
                (Outcome::Skipped, Ending::Done | Ending::Unchanged) => Ending::Skipped(reason),
                (_, ending) => ending,
            };
            if position == 0 {
                results.checks.insert(index, record);
            } else {
                results.repeats.insert((index, position), record);
            }
        }
        if !messages.is_empty() {
            results.errors.insert(index, messages.join("\n\n"));
        }
        ending
    }
}
