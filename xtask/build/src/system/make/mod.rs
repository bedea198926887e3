//! Make: the table `make`.

mod destdir;
mod dry_run;
mod printed;
mod starter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use model::manifest::TestRecord;
use model::suite::{Ran, Suite, Test};
use model::{Text, Tool};
use sys::{env, files};

use super::draft::{Guess, Request};
use super::steps::Steps;
use super::tree::Tree;
use crate::suite;

pub use self::starter::test_goal;

/// A Make build, in a private copy of the source for each target.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as `{ dir = \"tool\" }`")]
pub struct Make {
    /// Make's goals.
    targets: Vec<String>,
    /// Variables for Make's command line.
    variables: BTreeMap<Text, String>,
    /// Whether Make may run several jobs at once, as it does by default.
    parallel: Option<bool>,
}

/// Make with the product's `variables`.
pub fn command(tree: &Tree) -> Result<Command> {
    // `$(MAKE)` repeats this name, and a shell would split a path at its spaces.
    let mut make = tree.command("make")?;
    make.args(tree.build.settings.variables.iter().map(|(name, value)| format!("{name}={value}")));
    Ok(make)
}

/// On the command line, the compilers also override a Makefile that sets them outright. An `AR`
/// of its own often holds flags, and finds ours under the plain name.
fn with_compilers(tree: &Tree) -> Result<Command> {
    let mut ours = tree.c_tools.variables();
    ours.retain(|(name, _)| *name != "AR" && !tree.build.settings.variables.contains_key(*name));
    let mut make = command(tree)?;
    make.args(ours.iter().map(|(name, value)| format!("{name}={value}")));
    // Go is the one compiler that `CC` does not aim.
    if !tree.build.settings.env.contains_key("GOARCH") {
        make.env("GOARCH", tree.build.target.arch.row().oci);
    }
    Ok(make)
}

/// As [`with_compilers`], for what ships. Go's tests may need their real paths.
fn for_shipping(tree: &Tree) -> Result<Command> {
    let mut make = with_compilers(tree)?;
    let own = tree.build.settings.env.get("GOFLAGS").map(String::as_str).or(env::text("GOFLAGS"));
    make.env("GOFLAGS", format!("-trimpath {}", own.unwrap_or_default()));
    Ok(make)
}

/// Runs `make install`. Unless it is known to obey `DESTDIR`, a dry run has to show that first, as it
/// would otherwise write into this machine's own folders.
pub fn install(tree: &Tree, make: impl Fn() -> Result<Command>, obeys: bool) -> Result<()> {
    let dry_run = |words: &[String]| {
        let printed = tree.supervised(make()?.arg("--dry-run").args(words), None).capture()?.stdout;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    };
    let words = match obeys {
        true => destdir::arguments("DESTDIR", &tree.staging()),
        false => destdir::find(&tree.staging(), &tree.scratch, dry_run)??,
    };
    tree.run(make()?.args(&words))
}

/// Gives `make` the goal `check`, or `test` if the Makefile has only that.
pub fn testing(tree: &Tree, mut make: Command) -> Command {
    let makefile = Make::MARKERS
        .iter()
        .find_map(|name| files::read_text(&tree.source.join(name)))
        .unwrap_or_default();
    // Automake gives every Makefile a `check`, even where the tests are its author's `test`.
    let own =
        files::read_text(&tree.source.join("Makefile.am")).filter(|text| !text.contains("TESTS"));
    let goal = own.and_then(|text| test_goal(&text)).or(test_goal(&makefile)).unwrap_or("check");
    make.args(["--keep-going", goal]);
    make
}

impl Steps for Make {
    const NAME: &str = "Make";
    const KEY: &str = "make";
    const MARKERS: &[&str] = &["Makefile", "GNUmakefile", "makefile"];
    const INSTALLS_ONLY_WITHOUT_FILES: bool = true;
    const BUILDS_WHILE_TESTING: bool = true;

    fn tools(&self) -> Vec<Tool> {
        vec![Tool::Make]
    }

    fn take_variables(&mut self) -> Option<BTreeMap<Text, String>> {
        Some(std::mem::take(&mut self.variables))
    }

    fn is_parallel(&self) -> bool {
        self.parallel.unwrap_or(true)
    }

    fn build(&self, tree: &Tree) -> Result<PathBuf> {
        // Side by side, goals such as `clean` and `all` would undo each other.
        let at_once = if tree.parallel { 1 } else { self.targets.len().max(1) };
        for goals in self.targets.chunks(at_once).chain(self.targets.is_empty().then_some(&[][..]))
        {
            tree.run_sharing(for_shipping(tree)?.arg("--").args(goals))?;
        }
        Ok(tree.source.clone())
    }

    fn install(&self, tree: &Tree) -> Result<()> {
        install(tree, || for_shipping(tree), false)
    }

    fn test(&self, tree: &Tree, suite: &Suite) -> Result<Ran> {
        tree.test_by_lines(&testing(tree, with_compilers(tree)?), suite)
    }

    fn list_tests(&self, tree: &Tree, _: &Suite) -> Result<(Vec<Test>, Vec<TestRecord>)> {
        Ok((vec![suite::as_test(&testing(tree, with_compilers(tree)?))], Vec::new()))
    }

    fn draft(request: Request, marker: &Path) -> Result<Guess> {
        starter::guess(request, marker)
    }
}
