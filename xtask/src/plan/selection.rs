//! The part of the matrix that a run covers.

use std::collections::BTreeSet;

use anyhow::Result;

use model::{Cell, Check, Cpu, Mistake, Target, suggest};

use crate::config::{CARGO_TEST, Config, Product, SUITE};

/// An empty list stands for everything.
#[derive(Default)]
pub struct Selection {
    pub products: Vec<String>,
    pub targets: Vec<Target>,
    pub checks: Vec<String>,
    pub cpus: Vec<Cpu>,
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
        let is_named =
            |cell: &Cell| products.iter().any(|key| config.products[&cell.product].is_from(key));
        cells.retain(|cell| products.is_empty() || is_named(cell));
        let offered: BTreeSet<String> = cells.iter().map(|cell| cell.target.to_string()).collect();
        cells.retain(|cell| self.targets.is_empty() || self.targets.contains(&cell.target));
        for cpu in &self.cpus {
            let arch = cpu.row().arch;
            if cells.iter().all(|cell| cell.target.arch != arch) {
                return Err(Mistake(format!(
                    "`{cpu}` is for {arch}, and this run has no such target"
                )));
            }
        }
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
        if cells.iter().any(|cell| config.products[&cell.product].suite.is_some()) {
            known.insert(SUITE);
        }
        match self.checks.iter().find(|name| !known.contains(name.as_str())) {
            Some(name) => Err(Mistake(format!("unknown check `{name}`; {}", suggest(name, known)))),
            None => Ok(cells),
        }
    }

    pub(super) fn has_suite(&self, product: &Product) -> bool {
        product.suite.is_some()
            && (self.checks.is_empty() || self.checks.iter().any(|name| name == SUITE))
    }

    pub(super) fn has_cargo_test(&self, product: &Product, target: Target) -> bool {
        product.settings(target).cargo_test
            && (self.checks.is_empty() || self.checks.iter().any(|name| name == CARGO_TEST))
    }

    pub(super) fn checks<'a>(&self, product: &'a Product, target: Target) -> Vec<&'a Check> {
        product
            .checks_on(target)
            .filter(|check| self.checks.is_empty() || self.checks.contains(&check.name))
            .collect()
    }
}
