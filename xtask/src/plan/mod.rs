//! Decides every step of a run from the configuration and the flags, and does none of them.

mod selection;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use anyhow::Result;

use build::Builder;
use build::system::cargo;
use model::{Arch, Cell, Check, Cpu, Mistake, Need, Program, Runner, Target, Tool};

use crate::config::{Config, Product};

pub use self::selection::Selection;
pub use self::step::Step;

/// How far a run goes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Goal {
    Package,
    /// A person or a command gets to work in a build and its tarball.
    Visit,
    Check,
    Seal,
}

pub struct Planned {
    pub step: Step,
    /// Indexes of the earlier steps that it needs, its tools among them. Sealing comes after every
    /// step without listing any.
    pub after: Vec<usize>,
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

        let mut draft = Draft { config, steps: Vec::new(), indexes: BTreeMap::new() };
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
        let mut draft = Draft { config, steps: Vec::new(), indexes: BTreeMap::new() };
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
        let mut draft = Draft { config, steps: Vec::new(), indexes: BTreeMap::new() };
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

/// Steps in the order they were first asked for, each only once.
struct Draft<'a> {
    config: &'a Config,
    /// Each with its tools, and with the other steps that it needs.
    steps: Vec<(Step, BTreeSet<Tool>, Vec<usize>)>,
    indexes: BTreeMap<Step, usize>,
}

impl Draft<'_> {
    fn add(
        &mut self,
        step: Step,
        tools: impl IntoIterator<Item = Tool>,
        after: Vec<usize>,
    ) -> usize {
        *self.indexes.entry(step.clone()).or_insert_with(|| {
            self.steps.push((step, tools.into_iter().collect(), after));
            self.steps.len() - 1
        })
    }

    fn build(&mut self, product: &Product, cell: &Cell) -> usize {
        let builder = product.settings(cell.target).builder;
        let tools = compilers(builder, cell.target)
            .into_iter()
            .chain(product.recipe.tools(builder, cell.target));
        let after = self.used(product, cell);
        self.add(Step::Build(cell.clone()), tools, after)
    }

    /// The builds that a product's compilers see.
    fn used(&mut self, product: &Product, cell: &Cell) -> Vec<usize> {
        let products = &self.config.products;
        let used = product.settings(cell.target).uses.iter().map(|key| &products[key]);
        used.map(|used| self.build(used, &used.cell(cell.target))).collect()
    }

    fn package(&mut self, product: &Product, cell: &Cell) -> usize {
        let build = self.build(product, cell);
        let mut after = vec![self.add(Step::Audit(cell.clone()), [], vec![build])];
        for carried in product.carries.values().map(|key| &self.config.products[key]) {
            after.extend(carried.cells().map(|cell| self.package(carried, &cell)));
        }
        // The SBOM is that of all the product's targets, and zig has the licences of its runtime.
        let uses_zig = product.settings.values().any(|it| it.builder == Builder::Zig);
        let tools = iter::once(Tool::Objcopy).chain(uses_zig.then_some(Tool::Zig));
        self.add(Step::Package(cell.clone()), tools, after)
    }

    fn check(
        &mut self,
        product: &Product,
        cell: &Cell,
        check: &Check,
        host_build: Option<Target>,
    ) -> usize {
        let after = self.subject(product, cell, check, host_build);
        let step = Step::Check { cell: cell.clone(), name: check.name.clone(), host_build };
        self.add(step, self.config.runners.tools(cell.target, &check.needs), after)
    }

    /// The steps that make what `check` runs against.
    fn subject(
        &mut self,
        product: &Product,
        cell: &Cell,
        check: &Check,
        host_build: Option<Target>,
    ) -> Vec<usize> {
        let (target, builder) = (cell.target, product.settings(cell.target).builder);
        let mut after = vec![self.package(product, cell)];
        after.extend(
            host_build
                .filter(|&host| host != target)
                .map(|host| self.package(product, &product.cell(host))),
        );
        if let Program::Test { package, bin } = &check.program {
            let step = Step::TestProgram {
                cell: cell.clone(),
                package: package.clone(),
                bin: bin.clone(),
            };
            let tools = compilers(builder, target).into_iter().chain(cargo::tools(builder, target));
            let used = self.used(product, cell);
            after.push(self.add(step, tools, used));
        }
        if let Some(fixtures) = &product.fixtures {
            let tools = compilers(builder.on_host(), target)
                .into_iter()
                .chain([builder.compiler(target)])
                .chain(host_jvms(&fixtures.needs));
            let used = self.used(product, cell);
            after.push(self.add(Step::Fixtures(cell.clone()), tools, used));
        }
        after
    }

    fn own_tests(&mut self, step: Step, product: &Product, cell: &Cell) {
        let mut tools = match step {
            Step::Suite(_) => self.config.runners.tools(cell.target, &[]),
            _ => Runner::for_target(cell.target).tools(cell.target, &[]),
        };
        tools.retain(|_| product.settings(cell.target).builder != Builder::Cross);
        let package = self.package(product, cell);
        self.add(step, tools, vec![package]);
    }

    fn installations(&mut self, product: &Product, cell: &Cell) {
        for format in product.formats_on(cell.target).iter().filter(|it| it.manager().is_some()) {
            let mut after = vec![self.package(product, cell)];
            for check in product.checks_on(cell.target).filter(|check| check.is_plain_smoke()) {
                after.push(self.check(product, cell, check, None));
            }
            self.add(Step::CheckInstalled(cell.clone(), format.kind()), [], after);
        }
    }

    fn image(&mut self, product: &Product, cell: &Cell) {
        if product.image.is_some() {
            let package = self.package(product, cell);
            let image = self.add(Step::Image(cell.clone()), [], vec![package]);
            self.add(
                Step::CheckImage(cell.clone()),
                self.config.runners.tools(cell.target, &[]),
                vec![image],
            );
        }
    }

    /// Puts a step for each tool in front.
    fn finish(self) -> Vec<Planned> {
        let all = BTreeSet::from_iter(self.steps.iter().flat_map(|(_, tools, _)| tools).copied());
        let provisions =
            all.iter().map(|&tool| Planned { step: Step::Provision(tool), after: Vec::new() });
        let others = self.steps.into_iter().map(|(step, tools, after)| {
            let tools = tools.iter().map(|tool| all.range(..tool).count());
            Planned {
                step,
                after: tools.chain(after.iter().map(|index| index + all.len())).collect(),
            }
        });
        provisions.chain(others).collect()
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

/// What compiling and linking take with any build system.
fn compilers(builder: Builder, target: Target) -> [Tool; 2] {
    [builder.compiler(target), Tool::Objcopy]
}

/// The host's JDKs that `needs` ask for.
pub fn host_jvms(needs: &[Need]) -> Vec<Tool> {
    needs.iter().filter_map(|need| Some(Tool::Jvm(Arch::host()?, need.jvm_version()?))).collect()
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
