//! `matrix.toml` as checked types. Nothing past this module meets a mistake in that file.

mod bench_table;
mod check_table;
mod cpus;
mod file;
mod github;
mod image;
mod inputs;
mod product;
mod product_table;
mod publish;
mod raw;
mod runners;
pub mod schema;
mod suite;
#[cfg(test)]
pub mod tests;
mod uses;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use build::{Promise, Scope, Workspace};
use model::{Arch, Cell, Libc, Mistake, Need, Runners, Source, Target};
use tools::Tools;

pub use self::github::Github;
pub use self::product::Product;
pub use self::suite::SUITE;

pub const FILE_NAME: &str = "matrix.toml";

pub struct Config {
    /// The folder of `matrix.toml`.
    pub root: PathBuf,
    /// That folder in the project itself, where `root` is in a snapshot of it.
    pub home: PathBuf,
    pub inputs: inputs::Inputs,
    /// The Cargo workspace there, if there is one.
    pub workspace: Option<Workspace>,
    pub products: BTreeMap<String, Product>,
    /// What the workspace's own tests are given.
    pub test_needs: Vec<Need>,
    pub publish: publish::Publish,
    pub runners: Runners,
    /// The targets that `publish` wants checked on hardware.
    pub hardware: Vec<Target>,
    pub github: Github,
}

impl Config {
    /// Loads the `matrix.toml` in `start` or the nearest folder above it.
    pub fn find(start: &Path) -> Result<Config> {
        let Some(root) = start.ancestors().find(|dir| dir.join(FILE_NAME).exists()) else {
            let start = start.display();
            return Err(Mistake(format!(
                "there is no {FILE_NAME} in {start} or a folder above it"
            ))
            .into());
        };
        Config::load(root, root)
    }

    /// Loads the `matrix.toml` in `root`, which is the project's folder `home` or a copy of it.
    pub fn load(root: &Path, home: &Path) -> Result<Config> {
        let source = file::read(&root.join(FILE_NAME))?;
        let raw = raw::split(&source)?;
        Ok(Config::check(root, home, &source, raw, Workspace::load(root)?)?)
    }

    fn check(
        root: &Path,
        home: &Path,
        source: &Source,
        (raw, tables): (raw::File, raw::Products),
        workspace: Option<Workspace>,
    ) -> Result<Config, Mistake> {
        let arches = source.choices(raw.matrix.arch, &Vec::from_iter(Arch::usual()))?;
        let libcs = source.choices(raw.matrix.libc, &Libc::ALL)?;
        let targets: Vec<Target> = Target::all()
            .filter(|it| arches.contains(&it.arch) && libcs.contains(&it.libc))
            .collect();
        let named = RefCell::new(vec![root.join(FILE_NAME), root.join(tools::lock::FILE_NAME)]);
        let scope = Scope { root, home, source, workspace: workspace.as_ref(), named };
        let glibc = product_table::glibc_floors(source, &raw.matrix.glibc)?;

        let mut products = BTreeMap::new();
        let mut stems = BTreeMap::new();
        let carried =
            Vec::from_iter(tables.values().flat_map(|it| it.raw.carries.values().cloned()));
        let (mut used, mut profiles) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (key, table) in tables {
            let layers = table.raw.target.values().chain([&table.settings]);
            used.insert(key.get_ref().clone(), layers.flat_map(|it| it.uses.clone()).collect());
            profiles.extend(table.raw.profiles.iter().map(|cpu| (key.clone(), cpu.clone())));
            let product = product_table::check(&scope, &key, table, &targets, &glibc)?;
            if let Some(other) = stems.insert(product.name.to_lowercase(), product.key.clone()) {
                let text = format!(
                    "`{other}` is also named `{}`; give one of them another `name`",
                    product.name
                );
                return Err(source.mistake(key.span(), text));
            }
            products.insert(key.into_inner(), product);
        }
        if products.is_empty() {
            let text = "there is no product; add `[product.NAME]` with the key of a build system, such as `package` or `cmake`";
            return Err(source.mistake(0..0, text));
        }
        product_table::check_carried(source, &carried, &products)?;
        for (key, cpu) in profiles {
            cpus::check_profile(source, &cpu, &products[key.get_ref()])?;
            let table = raw::split(source)?.1.remove(&key).expect("it was there the first time");
            let again = product_table::check(&scope, &key, table, &targets, &glibc)?;
            let further = cpus::for_profile(again, *cpu.get_ref());
            used.insert(further.key.clone(), used[key.get_ref()].clone());
            if let Some(other) = products.insert(further.key.clone(), further) {
                let text = format!(
                    "this build has the key `{}`, which is taken; rename or remove one",
                    other.key
                );
                return Err(source.mistake(cpu.span(), text));
            }
        }
        uses::resolve(source, &used, &mut products)?;
        Ok(Config {
            publish: publish::check(&scope, raw.publish, &products)?,
            inputs: inputs::check(&scope, raw.inputs)?,
            root: root.to_owned(),
            home: home.to_owned(),
            workspace,
            products,
            test_needs: raw.test.needs,
            runners: runners::check(source, raw.runners)?,
            hardware: raw.policy.hardware(source, &targets)?,
            github: raw.github.check(source)?,
        })
    }

    /// Fails if this machine's builders cannot keep the promises of `cells`.
    pub fn require_servable(&self, tools: &Tools, cells: &[Cell]) -> Result<()> {
        let mut limits = Vec::new();
        for cell in cells {
            let product = &self.products[&cell.product];
            let promise = Promise {
                cell,
                settings: product.settings(cell.target),
                glibc_floor: product.glibc_floor(cell.target),
                workspace: self.workspace.as_ref(),
            };
            limits.extend(build::product::limit(&*product.recipe, &promise, tools)?);
        }
        if limits.is_empty() { Ok(()) } else { Err(Mistake(limits.join("\n")).into()) }
    }

    /// Every product on each of its targets.
    pub fn cells(&self) -> Vec<Cell> {
        self.products.values().flat_map(Product::cells).collect()
    }
}

/// The name under which `cargo test` on a target stands among the checks.
pub const CARGO_TEST: &str = "cargo-test";
