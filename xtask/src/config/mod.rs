//! `matrix.toml` as checked types. Nothing past this module meets a mistake in that file.

mod checks;
mod deb;
mod github;
mod github_server;
pub mod image;
mod inputs;
mod make;
mod need;
mod product;
mod publish;
mod raw;
mod runners;
pub mod schema;
mod settings;
mod source;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::deb::Deb;
pub use self::github::Github;
pub use self::github_server::GithubServer;
pub use self::image::Image;
pub use self::make::{MakeRecipe, MakeSource};
pub use self::need::Need;
pub use self::publish::GithubRepo;
pub use self::runners::Runners;
pub use self::settings::{Builder, Settings};
pub use self::source::{Source, resolve_inside};
use crate::cpu::Cpu;
use crate::manifest::{ArtifactKind, Level};
use crate::mistake::Mistake;
use crate::target::{Arch, Cell, GlibcVersion, Libc, Target};
use crate::workspace::{About, Workspace};

pub const FILE_NAME: &str = "matrix.toml";
/// The name under which `cargo test` on a target stands among the checks.
pub const CARGO_TEST: &str = "cargo-test";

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

#[derive(Debug)]
pub struct Product {
    pub key: String,
    pub name: String,
    pub version: String,
    pub targets: Vec<Target>,
    pub recipe: Recipe,
    settings: BTreeMap<Target, Settings>,
    pub deb: Option<Deb>,
    /// Files of the project, by their place in the tarball.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// Symbolic links, by their place in the tarball.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Shared libraries that programs may need besides the C library's own.
    pub libraries: Vec<String>,
    glibc: BTreeMap<Arch, GlibcVersion>,
    baselines: BTreeMap<Arch, Cpu>,
    pub fixtures: Option<Fixtures>,
    pub checks: Vec<Check>,
    pub about: About,
    pub image: Option<Image>,
}

#[derive(Debug, Serialize)]
pub enum Recipe {
    Cargo(CargoRecipe),
    Make(MakeRecipe),
}

#[derive(Debug, Serialize)]
pub struct CargoRecipe {
    pub packages: Vec<String>,
    pub default_features: bool,
    /// Whether a `cdylib` is among the outputs, which on musl changes how everything is linked.
    pub has_library: bool,
}

/// A command that runs on the host and makes files for one target's checks.
#[derive(Debug, Serialize)]
pub struct Fixtures {
    pub run: Vec<String>,
    pub inputs: Vec<PathBuf>,
    pub needs: Vec<Need>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub program: Program,
    pub args: Vec<String>,
    pub expect: Option<String>,
    pub needs: Vec<Need>,
    #[serde(skip)]
    pub targets: Vec<Target>,
    /// In seconds.
    pub timeout: u64,
    /// Whether a skip stops `publish`. Older bundles lack it.
    #[serde(default)]
    pub required: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program {
    /// A path in the tarball.
    Shipped(PathBuf),
    /// A binary of the Cargo workspace that is built for the checks alone.
    Test { package: String, bin: String },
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
        let source = Source::read(&root.join(FILE_NAME))?;
        let raw: raw::File = source.parse()?;
        let workspace = Workspace::load(root)?;
        Ok(Config::check(root, home, &source, raw, workspace)?)
    }

    fn check(
        root: &Path,
        home: &Path,
        source: &Source,
        raw: raw::File,
        workspace: Option<Workspace>,
    ) -> Result<Config, Mistake> {
        let arches = source.choices(raw.matrix.arch, &Arch::ALL)?;
        let libcs = source.choices(raw.matrix.libc, &Libc::ALL)?;
        let targets: Vec<Target> = Target::all()
            .filter(|it| arches.contains(&it.arch) && libcs.contains(&it.libc))
            .collect();
        let named = RefCell::new(vec![root.join(FILE_NAME), root.join(crate::lock::FILE_NAME)]);
        let scope =
            Scope { root, home, source, workspace: workspace.as_ref(), targets: &targets, named };
        let glibc = product::glibc_floors(source, &raw.matrix.glibc)?;

        let mut products = BTreeMap::new();
        let mut stems = BTreeMap::new();
        for (key, product) in raw.product {
            let product = product::check(&scope, &key, product, &glibc)?;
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
            let text = "there is no product; add `[product.NAME]` with a `package` or `make`";
            return Err(source.mistake(0..0, text));
        }
        Ok(Config {
            publish: publish::check(&scope, raw.publish, &products)?,
            inputs: inputs::check(&scope, raw.inputs)?,
            root: root.to_owned(),
            home: home.to_owned(),
            workspace,
            products,
            test_needs: raw.test.needs,
            runners: Runners::check(source, raw.runners)?,
            hardware: raw.policy.hardware(source, &targets)?,
            github: raw.github.check(source)?,
        })
    }

    /// The argument that selects the workspace's package `name`, even if a dependency has that name.
    pub fn package_flag(&self, name: &str) -> String {
        match self.workspace.as_ref().and_then(|workspace| workspace.package(name)) {
            Some(package) => format!("--package={name}@{}", package.version),
            None => format!("--package={name}"),
        }
    }

    /// Every product on each of its targets.
    pub fn cells(&self) -> Vec<Cell> {
        self.products
            .values()
            .flat_map(|it| it.targets.iter().map(|&target| it.cell(target)))
            .collect()
    }
}

/// What the parts of the file are checked against.
struct Scope<'a> {
    root: &'a Path,
    source: &'a Source,
    workspace: Option<&'a Workspace>,
    targets: &'a [Target],
    home: &'a Path,
    /// The paths that the file names.
    named: RefCell<Vec<PathBuf>>,
}

impl Product {
    pub fn cell(&self, target: Target) -> Cell {
        Cell { product: self.key.clone(), target }
    }

    /// The name of the tarball's one folder.
    pub fn stem(&self, target: Target) -> String {
        format!("{}-{}-linux-{}{}", self.name, self.version, target.arch, target.libc.suffix())
    }

    /// The kinds of artifact that a target gets.
    pub fn kinds(&self, target: Target) -> Vec<ArtifactKind> {
        let deb = (self.deb.is_some() && target.libc == Libc::Gnu).then_some(ArtifactKind::Deb);
        [ArtifactKind::Tarball, ArtifactKind::Debug].into_iter().chain(deb).collect()
    }

    pub fn file_name(&self, target: Target, kind: ArtifactKind) -> String {
        match kind {
            ArtifactKind::Tarball => format!("{}.tar.gz", self.stem(target)),
            ArtifactKind::Debug => format!("{}-debug.tar.gz", self.stem(target)),
            ArtifactKind::Deb => {
                format!("{}_{}_{}.deb", self.name, self.version, target.arch.row().debian)
            }
            ArtifactKind::Unknown => unreachable!("only a stored manifest has this kind"),
        }
    }

    pub fn file_names(&self, target: Target) -> Vec<String> {
        self.kinds(target).into_iter().map(|kind| self.file_name(target, kind)).collect()
    }

    /// `target` is one of the product's.
    pub fn settings(&self, target: Target) -> &Settings {
        &self.settings[&target]
    }

    pub fn glibc_floor(&self, target: Target) -> Option<GlibcVersion> {
        let floor = self.glibc.get(&target.arch).copied().unwrap_or(target.arch.row().glibc_floor);
        (target.libc == Libc::Gnu).then_some(floor)
    }

    /// The oldest CPU that the product must run on.
    pub fn baseline(&self, arch: Arch) -> Cpu {
        self.baselines.get(&arch).copied().unwrap_or(Cpu::oldest(arch))
    }

    pub fn checks_on(&self, target: Target) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.targets.contains(&target))
    }
}

impl Check {
    pub fn test_bin(&self) -> Option<&str> {
        match &self.program {
            Program::Shipped(_) => None,
            Program::Test { bin, .. } => Some(bin),
        }
    }

    /// Whether it takes nothing but the product's files, so that it can be repeated anywhere.
    pub fn is_plain_smoke(&self) -> bool {
        self.level() == Level::Smoke && self.needs.is_empty()
    }

    pub fn level(&self) -> Level {
        match self.program {
            Program::Shipped(_) => Level::Smoke,
            Program::Test { .. } => Level::Integration,
        }
    }
}

#[cfg(test)]
pub mod tests;
