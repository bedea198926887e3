//! Decides every step of a run from the configuration and the flags, and does none of them.

mod draft;
mod selection;
mod step;

use std::collections::BTreeSet;

use anyhow::Result;

use model::{Cell, Check, Cpu, Mistake, Need, Target, Tool};

use self::draft::Draft;
use crate::config::{Config, Product};

pub use self::draft::host_jvms;
pub use self::selection::Selection;
pub use self::step::{Planned, Step};

/// How far a run goes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Goal {
    Package,
    /// A person or a command gets to work in a build and its tarball.
    Visit,
    Check,
    Seal,
}

pub struct Plan {
    pub cells: Vec<Cell>,
    pub goal: Goal,
    /// Those of `--cpu`.
    pub cpus: Vec<Cpu>,
    pub steps: Vec<Planned>,
}

impl Plan {
    pub fn new(config: &Config, selection: &Selection, goal: Goal) -> Result<Plan, Mistake> {
        let mut cells = selection.cells(config)?;
        cells.retain(|cell| {
            let product = &config.products[&cell.product];
            selection.checks.is_empty()
                || selection.has_suite(product)
                || selection.has_cargo_test(product, cell.target)
                || !selection.checks(product, cell.target).is_empty()
        });
        if goal == Goal::Check && !selection.cpus.is_empty() {
            cells
                .retain(|cell| selection.cpus.iter().any(|cpu| cpu.row().arch == cell.target.arch));
        }
        // What a tarball carries is part of its release, and has to pass its own checks.
        let carried = cells.iter().flat_map(|cell| config.products[&cell.product].carries.values());
        let carried = BTreeSet::from_iter(carried.flat_map(|key| config.products[key].cells()));
        if goal == Goal::Seal {
            cells = config
                .cells()
                .into_iter()
                .filter(|it| cells.contains(it) || carried.contains(it))
                .collect();
        }

        let mut draft = Draft::new(config);
        for cell in &cells {
            draft.package(&config.products[&cell.product], cell);
        }
        for cell in cells.iter().filter(|_| goal >= Goal::Check) {
            let product = &config.products[&cell.product];
            // A release holds only what was selected; a test run can build a partner on the side.
            let may_build = |target: Target| {
                goal == Goal::Check
                    || selection.targets.is_empty()
                    || selection.targets.contains(&target)
            };
            for check in selection.checks(product, cell.target) {
                draft.check(product, cell, check, host_build(product, cell, check, may_build));
            }
            if selection.has_suite(product) {
                draft.own_tests(Step::Suite(cell.clone()), product, cell);
            }
            // These tests do not run the tarball, so they are no part of a release's evidence.
            if goal == Goal::Check && selection.has_cargo_test(product, cell.target) {
                draft.own_tests(Step::CargoTest(cell.clone()), product, cell);
            }
        }
        if goal == Goal::Seal {
            for cell in &cells {
                draft.installations(&config.products[&cell.product], cell);
                draft.image(&config.products[&cell.product], cell);
            }
            draft.add(Step::Seal, [], Vec::new());
        }
        Ok(Plan { cells, goal, cpus: selection.cpus.clone(), steps: draft.finish() })
    }

    /// What a visit needs. The last step is the visit itself, with the inputs of `check`.
    pub fn for_visit(config: &Config, cell: &Cell, check: Option<&Check>) -> Plan {
        let mut draft = Draft::new(config);
        let product = &config.products[&cell.product];
        if let Some(check) = check {
            draft.check(product, cell, check, host_build(product, cell, check, |_| true));
        } else {
            draft.own_tests(Step::Suite(cell.clone()), product, cell);
        }
        Plan {
            cells: vec![cell.clone()],
            goal: Goal::Visit,
            cpus: Vec::new(),
            steps: draft.finish(),
        }
    }

    /// What the benchmarks of `cells` need, as far as `wants` their names.
    pub fn for_benchmarks(config: &Config, cells: Vec<Cell>, wants: impl Fn(&str) -> bool) -> Plan {
        let mut draft = Draft::new(config);
        for cell in &cells {
            let product = &config.products[&cell.product];
            let checks = product.benchmarks.iter().map(|it| &it.check);
            for check in checks.filter(|it| it.targets.contains(&cell.target) && wants(&it.name)) {
                let after = draft.subject(product, cell, check, None);
                let step = Step::PrepareBench { cell: cell.clone(), name: check.name.clone() };
                draft.add(step, [Tool::Zig], after);
            }
        }
        Plan { cells, goal: Goal::Package, cpus: Vec::new(), steps: draft.finish() }
    }

    /// Its cells, and those that it builds only for their sake.
    pub fn built(&self) -> Vec<Cell> {
        let builds = self.steps.iter().filter(|it| matches!(it.step, Step::Build(_)));
        builds.filter_map(|it| it.step.cell().cloned()).collect()
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.steps
            .iter()
            .filter_map(|it| if let Step::Provision(tool) = it.step { Some(tool) } else { None })
            .collect()
    }
}

/// The target of the build for the host's CPU, if `check` needs one.
fn host_build(
    product: &Product,
    cell: &Cell,
    check: &Check,
    may_build: impl Fn(Target) -> bool,
) -> Option<Target> {
    let hosts = product.targets.iter().copied().filter(|&it| it.arch.is_host() && may_build(it));
    let nearest = hosts.min_by_key(|target| target.libc != cell.target.libc);
    nearest.filter(|_| check.needs.contains(&Need::HostBuild))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::{SMALLEST, load};

    fn plan(products: &[&str], targets: &[&str]) -> Result<Plan, Mistake> {
        let selection = Selection {
            products: products.iter().map(|it| it.to_string()).collect(),
            targets: targets.iter().map(|it| it.parse().unwrap()).collect(),
            ..Selection::default()
        };
        Plan::new(&load(SMALLEST).unwrap(), &selection, Goal::Seal)
    }

    #[test]
    fn every_step_comes_once_and_after_those_it_needs() {
        let plan = plan(&[], &[]).unwrap();
        let ids: BTreeSet<String> = plan.steps.iter().map(|it| it.step.id()).collect();
        assert_eq!(ids.len(), plan.steps.len());
        assert_eq!(ids.iter().filter(|id| id.starts_with("package/")).count(), 12);
        for (index, planned) in plan.steps.iter().enumerate() {
            let is_own =
                |earlier: &Step| earlier.cell().is_none_or(|it| Some(it) == planned.step.cell());
            assert!(
                planned
                    .after
                    .iter()
                    .all(|&earlier| earlier < index && is_own(&plan.steps[earlier].step))
            );
        }
    }

    #[test]
    fn a_narrowed_plan_sets_up_only_what_it_uses() {
        let plan = plan(&["TOOL"], &["riscv64-musl"]).unwrap();
        let steps: Vec<String> = plan.steps.iter().map(|it| it.step.to_string()).collect();
        let expected = [
            "provision objcopy",
            "provision make",
            "provision zig",
            "build tool riscv64-musl",
            "audit tool riscv64-musl",
            "package tool riscv64-musl",
            "seal",
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn an_unknown_product_gets_a_suggestion() {
        assert!(plan(&["helo"], &[]).err().unwrap().0.contains("did you mean `hello`?"));
    }
}
