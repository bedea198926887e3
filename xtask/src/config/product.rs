//! One product, as the rest of a run asks about it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use build::fixtures::Fixtures;
use build::system::Recipe;
use build::{Builder, Settings};
use model::bench::Benchmark;
use model::suite::Suite;
use model::{About, Arch, Cell, Check, Cpu, GlibcVersion, Identity, Libc, Target};
use pack::contents::Places;
use pack::format::Format;
use pack::format::image::Definition;

#[derive(Debug)]
pub struct Product {
    pub key: String,
    pub name: String,
    pub version: String,
    pub about: About,
    pub targets: Vec<Target>,
    pub recipe: Box<dyn Recipe>,
    /// For each of `targets`.
    pub settings: BTreeMap<Target, Settings>,
    pub formats: Vec<Box<dyn Format>>,
    /// Files of the project, by their place in the tarball.
    pub files: Places,
    /// Symbolic links, by their place in the tarball.
    pub links: Places,
    /// The keys of other products, by the folder that gets all their tarballs.
    pub carries: BTreeMap<PathBuf, String>,
    /// Shared libraries that programs may need besides the C library's own.
    pub libraries: Vec<String>,
    pub(super) glibc: BTreeMap<Arch, GlibcVersion>,
    pub(super) baselines: BTreeMap<Arch, Cpu>,
    /// The CPU of a further build, which is a product of its own under the key `KEY-CPU`.
    pub profile: Option<Cpu>,
    /// Whether its vector code is tried on more CPUs without being asked.
    pub sweeps: bool,
    pub fixtures: Option<Fixtures>,
    pub checks: Vec<Check>,
    pub benchmarks: Vec<Benchmark>,
    pub suite: Option<Suite>,
    pub image: Option<Definition>,
}

impl Product {
    pub fn identity(&self) -> Identity<'_> {
        let Product { key, name, version, about, profile, .. } = self;
        Identity { key, name, version, about, profile: *profile }
    }

    /// Whether it is the product under `key`, or a further build of that.
    pub fn is_from(&self, key: &str) -> bool {
        self.key == key || self.key == format!("{key}{}", self.identity().profile_suffix())
    }

    pub fn cell(&self, target: Target) -> Cell {
        Cell { product: self.key.clone(), target }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.targets.iter().map(|&target| self.cell(target))
    }

    pub fn formats_on(&self, target: Target) -> Vec<&dyn Format> {
        self.formats.iter().map(Box::as_ref).filter(|format| format.serves(target)).collect()
    }

    pub fn file_names(&self, target: Target) -> Vec<String> {
        self.formats_on(target).iter().map(|it| it.file_name(self.identity(), target)).collect()
    }

    /// `target` is one of the product's.
    pub fn settings(&self, target: Target) -> &Settings {
        &self.settings[&target]
    }

    /// With Debian's GCC there is none unless the file sets one, and the audit finds it out.
    pub fn glibc_floor(&self, target: Target) -> Option<GlibcVersion> {
        let is_open = self.settings.get(&target).is_some_and(|it| it.builder == Builder::Debian);
        let usual = (!is_open).then_some(target.arch.row().glibc_floor);
        self.glibc.get(&target.arch).copied().or(usual).filter(|_| target.libc == Libc::Gnu)
    }

    /// The oldest CPU that the product must run on.
    pub fn baseline(&self, arch: Arch) -> Cpu {
        self.baselines.get(&arch).copied().unwrap_or(Cpu::oldest(arch))
    }

    pub fn benchmark(&self, name: &str) -> Option<&Benchmark> {
        self.benchmarks.iter().find(|it| it.check.name == name)
    }

    pub fn checks_on(&self, target: Target) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.targets.contains(&target))
    }
}
