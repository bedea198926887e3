//! The GitHub Actions workflows of a project, made from the templates beside this file.
//!
//! They hold no list of products or targets: `plan --github` supplies that in each run.

pub mod install;
pub mod jobs;
pub mod origin;
mod place;
mod template;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};

use model::{Arch, Target};
use sys::files;

use self::origin::Origin;
use self::place::{HEADER, read};
use crate::config::Config;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ci,
    Release,
    Nightly,
    /// For pull requests that ask for a comparison.
    Benchmarks,
    /// The only one of a project that publishes nothing.
    Test,
}

impl Kind {
    fn title(self) -> &'static str {
        match self {
            Kind::Ci => "CI",
            Kind::Release => "Release",
            Kind::Nightly => "Nightly",
            Kind::Benchmarks => "Benchmarks",
            Kind::Test => "Targets",
        }
    }

    fn stem(self) -> String {
        self.title().to_lowercase()
    }
}

/// Writes the files that are out of date, and returns their paths.
pub fn write(config: &Config) -> Result<Vec<PathBuf>> {
    stale(config).into_iter().map(|(path, text)| files::write(&path, text).map(|()| path)).collect()
}

/// The files that differ from what `config` gives, each with its right text.
pub fn stale(config: &Config) -> Vec<(PathBuf, String)> {
    let top = config.root.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&config.root);
    let folder = Path::new(".").join(config.root.strip_prefix(top).unwrap_or(&config.root));
    let action = format!(".github/actions/{}", place::action_name(&top.join(".github/actions")));
    let origin = install::choose(config);
    let has_benchmarks = config.products.values().any(|it| !it.benchmarks.is_empty());
    let shared = context! {
            header => format!("{HEADER} Run that again instead of editing."),
        folder => folder.components().as_path().to_string_lossy(),
        action_folder => &action,
        builder => Arch::X64.row().ci_label,
        has_rust => config.workspace.is_some(),
        has_shards => config.products.values().flat_map(|it| &it.suite).any(|it| it.shards > 1),
        has_benchmarks,
        setup => &config.github.setup,
        nightly => &config.github.nightly,
        tests => Serde(test_targets(config)),
        ..install::values(origin.as_ref())
    };
    let dir = top.join(".github/workflows");
    let kinds: &[Kind] = if config.github.ci_only {
        &[Kind::Test]
    } else if has_benchmarks {
        &[Kind::Ci, Kind::Release, Kind::Nightly, Kind::Benchmarks]
    } else {
        &[Kind::Ci, Kind::Release, Kind::Nightly]
    };
    let mut all = Vec::from_iter(kinds.iter().map(|&kind| {
        let file = place::file_name(&dir, &kind.stem());
        (dir.join(&file), render(kind, &file, &shared))
    }));
    // A copy in the project is pinned by the project's own commit.
    if let Some(Origin::Download { .. }) = origin {
        all.push((top.join(action).join("action.yml"), template::render("action", shared)));
    }
    all.retain(|(path, text)| read(path) != *text);
    all
}

fn render(kind: Kind, file: &str, shared: &Value) -> String {
    // The user's workflow of the usual file name probably has the usual title too.
    let owner = if file.starts_with(&kind.stem()) { "" } else { "Tierone " };
    let values = context! {
        title => format!("{owner}{}", kind.title()),
        // Groups are shared by a repository's workflows, and only the file's name is ours alone.
        group => format!("tierone/{file}"),
        // A release trusts nothing that another run left behind.
        cached => kind != Kind::Release,
        release_flags => match kind {
            Kind::Ci | Kind::Benchmarks | Kind::Test => "",
            Kind::Release => " --tag \"$GITHUB_REF_NAME\"",
            Kind::Nightly => " --nightly",
        },
        ..shared
    };
    template::render(&kind.stem(), values)
}

/// The targets on which the Cargo workspace's own tests run.
fn test_targets(config: &Config) -> BTreeSet<Target> {
    let cells = config.cells();
    let host_target = cells.iter().map(|cell| cell.target).filter(|it| it.arch == Arch::X64).min();
    let with_own_tests =
        cells.iter().filter(|cell| config.products[&cell.product].settings(cell.target).cargo_test);
    let targets = with_own_tests.map(|cell| cell.target).chain(host_target);
    targets.filter(|_| config.workspace.is_some()).collect()
}
