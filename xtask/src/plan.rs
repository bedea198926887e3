//! Decides every step of a run from the configuration and the flags, and does none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::builder;
use crate::config::{
    Builder, CARGO_TEST, Check, Config, MakeSource, Need, Product, Program, Recipe,
};
use crate::manifest::ArtifactKind;
use crate::mistake::{Mistake, suggest};
use crate::runner::Runner;
use crate::target::{Arch, Cell, Target};
use crate::tools::Tool;

/// The part of the matrix that a run covers. An empty list stands for everything.
#[derive(Default)]
pub struct Selection {
    pub products: Vec<String>,
    pub targets: Vec<Target>,
    pub checks: Vec<String>,
}

/// How far a run goes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Goal {
    Package,
    Check,
    Seal,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Provision(Tool),
    Build(Cell),
    Audit(Cell),
    Package(Cell),
    TestProgram { cell: Cell, package: String, bin: String },
    Fixtures(Cell),
    Check { cell: Cell, name: String, host_build: Option<Target> },
    CargoTest(Cell),
    CheckDeb(Cell),
    Image(Cell),
    CheckImage(Cell),
    Seal,
}

pub struct Planned {
    pub step: Step,
    /// Indexes of the earlier steps that it needs. All provisioning comes before any other step,
    /// and sealing after every one, without being listed here.
    pub after: Vec<usize>,
}

pub struct Plan {
    pub cells: Vec<Cell>,
    pub steps: Vec<Planned>,
}

impl Selection {
    /// The selected cells, product by product.
    pub fn cells(&self, config: &Config) -> Result<Vec<Cell>, Mistake> {
        let mut products = Vec::new();
        for name in &self.products {
            let exact = config.products.get(name);
            let found = exact.or_else(|| {
                config
                    .products
                    .values()
                    .find(|it| [&it.key, &it.name].iter().any(|it| it.eq_ignore_ascii_case(name)))
            });
            let unknown = || {
                Mistake(format!(
                    "unknown product `{name}`; {}",
                    suggest(name, config.products.keys())
                ))
            };
            products.push(&found.ok_or_else(unknown)?.key);
        }
        let mut cells = config.cells();
        cells.retain(|cell| products.is_empty() || products.contains(&&cell.product));
        let offered: BTreeSet<String> = cells.iter().map(|cell| cell.target.to_string()).collect();
        cells.retain(|cell| self.targets.is_empty() || self.targets.contains(&cell.target));
        if cells.is_empty() {
            let offered = Vec::from_iter(offered).join(", ");
            return Err(Mistake(format!(
                "matrix.toml does not build for that target; choose from {offered}"
            )));
        }
        let checks =
            cells.iter().flat_map(|cell| config.products[&cell.product].checks_on(cell.target));
        let mut known: BTreeSet<&str> = checks.map(|check| check.name.as_str()).collect();
        if cells.iter().any(|cell| config.products[&cell.product].settings(cell.target).cargo_test)
        {
            known.insert(CARGO_TEST);
        }
        match self.checks.iter().find(|name| !known.contains(name.as_str())) {
            Some(name) => Err(Mistake(format!("unknown check `{name}`; {}", suggest(name, known)))),
            None => Ok(cells),
        }
    }

    fn has_cargo_test(&self, product: &Product, target: Target) -> bool {
        product.settings(target).cargo_test
            && (self.checks.is_empty() || self.checks.iter().any(|name| name == CARGO_TEST))
    }

    fn checks<'a>(&self, product: &'a Product, target: Target) -> Vec<&'a Check> {
        product
            .checks_on(target)
            .filter(|check| self.checks.is_empty() || self.checks.contains(&check.name))
            .collect()
    }
}

impl Plan {
    pub fn new(config: &Config, selection: &Selection, goal: Goal) -> Result<Plan, Mistake> {
        let mut cells = selection.cells(config)?;
        cells.retain(|cell| {
            let product = &config.products[&cell.product];
            selection.checks.is_empty()
                || selection.has_cargo_test(product, cell.target)
                || !selection.checks(product, cell.target).is_empty()
        });
        let mut draft = Draft::default();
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
            let hosts = product
                .targets
                .iter()
                .copied()
                .filter(|&target| target.arch.is_host() && may_build(target));
            let host_build = hosts.min_by_key(|target| target.libc != cell.target.libc);
            for check in selection.checks(product, cell.target) {
                draft.tools.extend(config.runners.tools(cell.target, &check.needs));
                draft.check(
                    product,
                    cell,
                    check,
                    host_build.filter(|_| check.needs.contains(&Need::HostBuild)),
                );
            }
            // These tests do not run the tarball, so they are no part of a release's evidence.
            if goal == Goal::Check && selection.has_cargo_test(product, cell.target) {
                draft.cargo_test(product, cell);
            }
        }
        if goal == Goal::Seal {
            for cell in &cells {
                draft.deb(&config.products[&cell.product], cell);
                draft.image(config, cell);
            }
            draft.add(Step::Seal, Vec::new());
        }
        Ok(Plan { cells, steps: draft.finish() })
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.steps
            .iter()
            .filter_map(|it| if let Step::Provision(tool) = it.step { Some(tool) } else { None })
            .collect()
    }
}

/// Steps in the order they were first asked for, each only once.
#[derive(Default)]
struct Draft {
    tools: BTreeSet<Tool>,
    steps: Vec<Planned>,
    indexes: BTreeMap<Step, usize>,
}

impl Draft {
    fn add(&mut self, step: Step, after: Vec<usize>) -> usize {
        *self.indexes.entry(step.clone()).or_insert_with(|| {
            self.steps.push(Planned { step, after });
            self.steps.len() - 1
        })
    }

    fn need_cargo(&mut self, product: &Product, target: Target) {
        self.tools.extend(builder::cargo_tools(product.settings(target).builder, target));
    }

    fn package(&mut self, product: &Product, cell: &Cell) -> usize {
        self.tools.extend([
            builder::c_compiler(product.settings(cell.target).builder, cell.target),
            Tool::Objcopy,
        ]);
        match &product.recipe {
            Recipe::Cargo(_) => self.need_cargo(product, cell.target),
            Recipe::Make(recipe) => {
                let uses_git =
                    matches!(recipe.source, MakeSource::Git { .. }) || !recipe.patches.is_empty();
                self.tools.extend([Tool::Make].into_iter().chain(uses_git.then_some(Tool::Git)));
            }
        }
        let build = self.add(Step::Build(cell.clone()), Vec::new());
        let audit = self.add(Step::Audit(cell.clone()), vec![build]);
        self.add(Step::Package(cell.clone()), vec![audit])
    }

    fn check(
        &mut self,
        product: &Product,
        cell: &Cell,
        check: &Check,
        host_build: Option<Target>,
    ) -> usize {
        let mut after = vec![self.package(product, cell)];
        after.extend(
            host_build
                .filter(|&host| host != cell.target)
                .map(|host| self.package(product, &product.cell(host))),
        );
        if let Program::Test { package, bin } = &check.program {
            self.need_cargo(product, cell.target);
            after.push(self.add(
                Step::TestProgram {
                    cell: cell.clone(),
                    package: package.clone(),
                    bin: bin.clone(),
                },
                Vec::new(),
            ));
        }
        if let Some(fixtures) = &product.fixtures {
            self.tools.extend(host_jvms(&fixtures.needs));
            self.tools.insert(builder::fixture_compiler(
                product.settings(cell.target).builder,
                cell.target,
            ));
            after.push(self.add(Step::Fixtures(cell.clone()), Vec::new()));
        }
        self.add(Step::Check { cell: cell.clone(), name: check.name.clone(), host_build }, after)
    }

    fn cargo_test(&mut self, product: &Product, cell: &Cell) {
        if product.settings(cell.target).builder != Builder::Cross {
            self.tools.extend(Runner::for_target(cell.target).tools(cell.target, &[]));
        }
        let package = self.package(product, cell);
        self.add(Step::CargoTest(cell.clone()), vec![package]);
    }

    fn deb(&mut self, product: &Product, cell: &Cell) {
        if product.kinds(cell.target).contains(&ArtifactKind::Deb) {
            let mut after = vec![self.package(product, cell)];
            for check in product.checks_on(cell.target).filter(|check| check.is_plain_smoke()) {
                after.push(self.check(product, cell, check, None));
            }
            self.add(Step::CheckDeb(cell.clone()), after);
        }
    }

    fn image(&mut self, config: &Config, cell: &Cell) {
        let product = &config.products[&cell.product];
        if product.image.is_some() {
            self.tools.extend(config.runners.tools(cell.target, &[]));
            let package = self.package(product, cell);
            let image = self.add(Step::Image(cell.clone()), vec![package]);
            self.add(Step::CheckImage(cell.clone()), vec![image]);
        }
    }

    fn finish(mut self) -> Vec<Planned> {
        for index in self.steps.iter_mut().flat_map(|planned| &mut planned.after) {
            *index += self.tools.len();
        }
        let provisions = self
            .tools
            .into_iter()
            .map(|tool| Planned { step: Step::Provision(tool), after: Vec::new() });
        provisions.chain(self.steps).collect()
    }
}

/// The host's JDKs that `needs` ask for.
pub fn host_jvms(needs: &[Need]) -> Vec<Tool> {
    needs.iter().filter_map(|need| Some(Tool::Jvm(Arch::host()?, need.jvm_version()?))).collect()
}

impl Step {
    pub fn stage(&self) -> &'static str {
        match self {
            Step::Provision(_) => "provision",
            Step::Build(_) => "build",
            Step::Audit(_) => "audit",
            Step::Package(_) => "package",
            Step::TestProgram { .. } => "test-program",
            Step::Fixtures(_) => "fixtures",
            Step::Check { .. } => "check",
            Step::CargoTest(_) => CARGO_TEST,
            Step::CheckDeb(_) => "check-deb",
            Step::Image(_) => "image",
            Step::CheckImage(_) => "check-image",
            Step::Seal => "seal",
        }
    }

    pub fn cell(&self) -> Option<&Cell> {
        match self {
            Step::Build(cell) | Step::Audit(cell) | Step::Package(cell) | Step::Fixtures(cell) => {
                Some(cell)
            }
            Step::TestProgram { cell, .. } | Step::Check { cell, .. } => Some(cell),
            Step::CargoTest(cell) | Step::CheckDeb(cell) => Some(cell),
            Step::Image(cell) | Step::CheckImage(cell) => Some(cell),
            Step::Provision(_) | Step::Seal => None,
        }
    }

    /// The tool, test program or check, for stages that have several steps to a cell.
    pub fn name(&self) -> Option<String> {
        match self {
            Step::Provision(tool) => Some(tool.to_string()),
            Step::TestProgram { bin: name, .. } | Step::Check { name, .. } => Some(name.clone()),
            _ => None,
        }
    }

    /// Such as `check/hello/x64-gnu/version`. It also names the step's log and stored result.
    pub fn id(&self) -> String {
        self.words().join("/")
    }

    fn words(&self) -> Vec<String> {
        let cell = self
            .cell()
            .into_iter()
            .flat_map(|cell| [cell.product.clone(), cell.target.to_string()]);
        [self.stage().to_owned()].into_iter().chain(cell).chain(self.name()).collect()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.words().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::{SMALLEST, load};

    fn plan(products: &[&str], targets: &[&str]) -> Result<Plan, Mistake> {
        let selection = Selection {
            products: products.iter().map(|it| it.to_string()).collect(),
            targets: targets.iter().map(|it| it.parse().unwrap()).collect(),
            checks: Vec::new(),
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
            assert!(planned.after.iter().all(|&earlier| earlier < index
                && plan.steps[earlier].step.cell() == planned.step.cell()));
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
