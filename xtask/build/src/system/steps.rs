//! What sets one build system for C, C++ or Go apart from the others.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use model::manifest::TestRecord;
use model::suite::{Ran, Suite, Test};
use model::{Component, Target, Text, Tool};

use super::draft::{Guess, Request};
use super::tree::Tree;
use crate::workshop::Workshop;

/// The type is the system's table in `matrix.toml`, without the keys that they all have.
pub trait Steps: DeserializeOwned + JsonSchema + fmt::Debug + Send + Sync + 'static {
    /// As people write it.
    const NAME: &str;
    /// The key of its table.
    const KEY: &str;
    /// Files that mark a project as one of its own, the most usual first.
    const MARKERS: &[&str];
    /// Whether `files` takes the place of the install step.
    const INSTALLS_ONLY_WITHOUT_FILES: bool = false;

    /// Whether a project may keep it beside another system that builds the same.
    const HAS_RIVALS: bool = true;
    /// Whether only running its tests builds their programs.
    const BUILDS_WHILE_TESTING: bool = false;

    fn tools(&self) -> Vec<Tool>;

    /// The table's own `variables`, if the system takes any.
    fn take_variables(&mut self) -> Option<BTreeMap<Text, String>> {
        None
    }

    fn is_parallel(&self) -> bool {
        true
    }

    /// Configures and compiles. Returns the folder in which the paths of `files` start.
    fn build(&self, tree: &Tree) -> Result<PathBuf>;

    /// Installs below [`Tree::staging`].
    fn install(&self, tree: &Tree) -> Result<()>;

    /// What its tools need in the environment.
    fn tool_variables(_tree: &Tree) -> Result<Vec<(&'static str, PathBuf)>> {
        Ok(Vec::new())
    }

    /// The folder in which a suite's own command starts.
    fn test_folder(&self, tree: &Tree) -> PathBuf {
        tree.source.clone()
    }

    /// Comes before any command that runs or lists the tests. A test's own limit is to grow by `factor`.
    fn prepare_tests(&self, _tree: &Tree, _factor: u64) -> Result<()> {
        Ok(())
    }

    fn test(&self, tree: &Tree, suite: &Suite) -> Result<Ran>;

    /// The tests as commands, and those that cannot be given so.
    fn list_tests(&self, tree: &Tree, suite: &Suite) -> Result<(Vec<Test>, Vec<TestRecord>)>;

    fn links_c(&self) -> bool {
        true
    }

    /// The packages that it links in, for the source in `dir`.
    fn dependencies(&self, _: &Workshop, _dir: &Path, _: &[Target]) -> Result<Vec<Component>> {
        Ok(Vec::new())
    }

    /// What `init` can tell of the project, which has the file `marker`.
    fn draft(request: Request, marker: &Path) -> Result<Guess>;
}
