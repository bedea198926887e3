//! Gathers steps with what each needs first.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use build::Builder;
use build::system::cargo;
use model::{Arch, Cell, Check, Need, Program, Runner, Target, Tool};

use super::step::{Planned, Step};
use crate::config::{Config, Product};

/// Steps in the order they were first asked for, each only once.
pub(super) struct Draft<'a> {
    config: &'a Config,
    /// Each with its tools, and with the other steps that it needs.
    steps: Vec<(Step, BTreeSet<Tool>, Vec<usize>)>,
    indexes: BTreeMap<Step, usize>,
}

impl<'a> Draft<'a> {
    pub fn new(config: &'a Config) -> Self {
        Draft { config, steps: Vec::new(), indexes: BTreeMap::new() }
    }

    pub fn add(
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

    pub fn package(&mut self, product: &Product, cell: &Cell) -> usize {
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

    pub fn check(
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
    pub fn subject(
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

    pub fn own_tests(&mut self, step: Step, product: &Product, cell: &Cell) {
        let mut tools = match step {
            Step::Suite(_) => self.config.runners.tools(cell.target, &[]),
            _ => Runner::for_target(cell.target).tools(cell.target, &[]),
        };
        tools.retain(|_| product.settings(cell.target).builder != Builder::Cross);
        let package = self.package(product, cell);
        self.add(step, tools, vec![package]);
    }

    pub fn installations(&mut self, product: &Product, cell: &Cell) {
        for format in product.formats_on(cell.target).iter().filter(|it| it.manager().is_some()) {
            let mut after = vec![self.package(product, cell)];
            for check in product.checks_on(cell.target).filter(|check| check.is_plain_smoke()) {
                after.push(self.check(product, cell, check, None));
            }
            self.add(Step::CheckInstalled(cell.clone(), format.kind()), [], after);
        }
    }

    pub fn image(&mut self, product: &Product, cell: &Cell) {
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
    pub fn finish(self) -> Vec<Planned> {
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

/// What compiling and linking take with any build system.
fn compilers(builder: Builder, target: Target) -> [Tool; 2] {
    [builder.compiler(target), Tool::Objcopy]
}

/// The host's JDKs that `needs` ask for.
pub fn host_jvms(needs: &[Need]) -> Vec<Tool> {
    needs.iter().filter_map(|need| Some(Tool::Jvm(Arch::host()?, need.jvm_version()?))).collect()
}
