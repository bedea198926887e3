//! What a build system has to do.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use schemars::{Schema, SchemaGenerator};

use model::suite::{Ran, Suite};
use model::{About, Component, Mistake, Spanned, Target, Text, Tool, Unread};
use sys::Slot;
use tools::{Tools, World};

use super::draft::{Draft, Request};
use crate::order::{Build, Promise};
use crate::scope::Scope;
use crate::settings::{Builder, Layer, Settings};
use crate::suite::Listed;
use crate::toolchain::Toolchain;
use crate::workshop::Workshop;

/// The keys of a product that each build system understands in its own way.
pub struct Keys<'a> {
    /// Where the system's own key has its value.
    pub span: Range<usize>,
    pub files: &'a BTreeMap<Text, Text>,
    pub has_suite: bool,
    pub default_features: Option<&'a Spanned<bool>>,
    /// The product's own settings, and those of its `target` tables.
    pub layers: Vec<&'a Layer>,
}

/// What a build system makes of a product's table.
pub struct Declared {
    pub recipe: Box<dyn Recipe>,
    /// For a product that names none.
    pub version: Option<String>,
    pub about: About,
    /// Files of the project that ship, by their place in the tarball.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// The places in the tarball that the build fills without being told by `files`.
    pub built: Vec<PathBuf>,
    /// Whether an install step fills places that only the build will show.
    pub installs: bool,
    /// Where to look for a README and licences, in order.
    pub documents: Vec<PathBuf>,
    /// The start of [`Settings::variables`].
    pub variables: BTreeMap<Text, String>,
}

/// A build that is done, and whose tree is kept.
#[derive(Clone, Copy)]
pub struct Built<'a> {
    pub build: Build<'a>,
    pub toolchain: &'a dyn Toolchain,
    pub slot: &'a Slot<'a>,
}

pub trait BuildSystem: Sync {
    /// As people write it.
    fn name(&self) -> &'static str;

    /// The key that chooses it in a product's table.
    fn key(&self) -> &'static str;

    /// The JSON Schema of that key's value.
    fn schema(&self, generator: &mut SchemaGenerator) -> Schema;

    fn read(&self, value: Unread, keys: &Keys, scope: &Scope) -> Result<Declared, Mistake>;

    /// Files that mark a project as one of its own, the most usual first.
    fn markers(&self) -> &'static [&'static str];

    /// What `init` would write, if the project is one of its own.
    fn detect(&self, request: Request) -> Result<Option<Draft>>;
}

/// How one product is built. Its `Debug` form goes into keys, so it must say everything.
pub trait Recipe: fmt::Debug + Send + Sync {
    /// The tools of a build, besides the C compiler.
    fn tools(&self, builder: Builder, target: Target) -> Vec<Tool>;

    /// Why it cannot keep `promise`, whatever this machine has.
    fn limit(&self, _: &Promise) -> Option<String> {
        None
    }

    /// Whether it needs [`Build::shared_libc`] on musl.
    fn needs_shared_libc(&self) -> bool {
        false
    }

    /// Builds and installs the product unless nothing changed. The slot then holds its files in their places.
    fn build(&self, build: Build, toolchain: &dyn Toolchain, slot: &Slot) -> Result<()>;

    /// Runs the project's own tests on the target.
    fn test(&self, _: Build, _: &Slot) -> Result<()> {
        bail!("this build system runs no tests")
    }

    /// Runs the project's own tests, with their output in `log`.
    fn suite(&self, built: Built, suite: &Suite, log: &Path) -> Result<Ran>;

    /// Builds their programs, and lists them as commands for another machine.
    fn list_tests(&self, built: Built, suite: &Suite, log: &Path) -> Result<Listed>;

    /// Whether only running the suite builds its programs.
    fn builds_while_testing(&self, suite: &Suite) -> bool;

    /// A command for `program` with the build's compilers, which starts where its tests do, and the
    /// world of those tests.
    fn visit(&self, built: Built, program: &OsStr) -> Result<(Command, World)>;

    /// The folder of its source, to read in.
    fn folder(&self, shop: &Workshop) -> Result<PathBuf> {
        Ok(shop.root.to_owned())
    }

    /// Whether the C toolchain leaves its runtime in the programs.
    fn links_c(&self) -> bool {
        true
    }

    /// The packages of the Cargo workspace that it builds.
    fn cargo_packages(&self) -> &[String] {
        &[]
    }

    /// The packages that it links in with these settings.
    fn dependencies(&self, _: &Workshop, _: &BTreeMap<Target, Settings>) -> Result<Vec<Component>> {
        Ok(Vec::new())
    }

    /// The standard library of its language, which then needs an unwinder.
    fn runtime(&self, _: &Tools) -> Result<Option<Component>> {
        Ok(None)
    }
}
