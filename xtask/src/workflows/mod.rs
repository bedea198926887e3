//! The GitHub Actions workflows of a project, made from the pieces beside this file.
//!
//! They hold no list of products or targets: `plan --github` supplies that in each run.

pub mod install;
pub mod jobs;
mod place;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::place::{HEADER, read};
use crate::config::Config;
use crate::files;
use crate::target::{Arch, Target};

/// Each action with its commit and the release that this commit is.
const ACTIONS: [(&str, &str, &str); 5] = [
    ("actions/attest-build-provenance", "a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32", "v4.1.0"),
    ("actions/cache", "27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5"),
    ("actions/checkout", "3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    ("actions/download-artifact", "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
    ("actions/upload-artifact", "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ci,
    Release,
    Nightly,
}

impl Kind {
    fn title(self) -> &'static str {
        match self {
            Kind::Ci => "CI",
            Kind::Release => "Release",
            Kind::Nightly => "Nightly",
        }
    }

    fn stem(self) -> String {
        self.title().to_lowercase()
    }
}

/// Writes the workflows that are out of date, and returns their paths.
pub fn write(config: &Config) -> Result<Vec<PathBuf>> {
    stale(config).into_iter().map(|(path, text)| files::write(&path, text).map(|()| path)).collect()
}

/// The workflows whose files differ from what `config` gives, each with its right text.
pub fn stale(config: &Config) -> Vec<(PathBuf, String)> {
    let top = config.root.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&config.root);
    let dir = top.join(".github/workflows");
    let all = [Kind::Ci, Kind::Release, Kind::Nightly].map(|kind| {
        let file = place::file_name(&dir, &kind.stem());
        (dir.join(&file), render(config, top, kind, &file))
    });
    all.into_iter().filter(|(path, text)| read(path) != *text).collect()
}

fn render(config: &Config, top: &Path, kind: Kind, file: &str) -> String {
    let cells = config.cells();
    let host_target = cells.iter().map(|cell| cell.target).filter(|it| it.arch == Arch::X64).min();
    let with_own_tests =
        cells.iter().filter(|cell| config.products[&cell.product].settings(cell.target).cargo_test);
    let mut tests: BTreeSet<Target> =
        with_own_tests.map(|cell| cell.target).chain(host_target).collect();
    tests.retain(|_| kind == Kind::Ci && config.workspace.is_some());
    let template = [
        match kind {
            Kind::Ci => include_str!("ci.yml"),
            Kind::Release => include_str!("release.yml"),
            Kind::Nightly => include_str!("nightly.yml"),
        },
        include_str!("build.yml"),
        if tests.is_empty() { "" } else { include_str!("test.yml") },
        if kind == Kind::Ci { "" } else { include_str!("publish.yml") },
    ];
    let template = template.concat().replace("%prepare%\n", include_str!("prepare.yml"));

    // A line that ends in `# if WORD` is kept, without that ending, only where the word holds.
    let holds = |word: &str| match word {
        // A release trusts nothing that another run left behind.
        "cached" => kind != Kind::Release,
        _ => config.github.setup.is_some(),
    };
    let values = values(config, top, kind, file, &tests);
    let mut text = format!("{HEADER} Run that again instead of editing.\n");
    for line in template.lines() {
        let (line, condition) =
            line.split_once(" # if ").map_or((line, None), |(line, word)| (line, Some(word)));
        if condition.is_none_or(holds) {
            text += &fill(line, &values);
            text += "\n";
        }
    }
    text
}

fn values(
    config: &Config,
    top: &Path,
    kind: Kind,
    file: &str,
    tests: &BTreeSet<Target>,
) -> Vec<(&'static str, String)> {
    let from_top = |dir: &Path| {
        Path::new(".").join(dir.strip_prefix(top).unwrap_or(dir)).components().collect::<PathBuf>()
    };
    // The user's workflow of the usual file name probably has the usual title too.
    let owner = if file.starts_with(&kind.stem()) { "" } else { "Tierone " };
    let release_flags = match kind {
        Kind::Ci => "",
        Kind::Release => " --tag \"$GITHUB_REF_NAME\"",
        Kind::Nightly => " --nightly",
    };
    let mut values = vec![
        ("folder", scalar(&from_top(&config.root).to_string_lossy())),
        ("title", format!("{owner}{}", kind.title())),
        // Groups are shared by a repository's workflows, and only the file's name is ours alone.
        ("group", format!("tierone/{file}")),
        ("install", scalar(&install::script(config))),
        ("setup", scalar(config.github.setup.as_deref().unwrap_or_default())),
        ("builder", Arch::X64.row().ci_label.to_owned()),
        ("release-flags", release_flags.to_owned()),
        ("test-targets", tests.iter().map(|target| format!(" --target {target}")).collect()),
    ];
    values.extend(
        ACTIONS.map(|(name, commit, release)| (name, format!("{name}@{commit} # {release}"))),
    );
    values
}

/// Replaces each `%NAME%`, in one pass, so that a value is never taken for a name.
fn fill(line: &str, values: &[(&str, String)]) -> String {
    let parts = line.split('%').enumerate();
    let value_of = |name: &str| values.iter().find(|it| it.0 == name).map(|it| it.1.as_str());
    parts
        .map(|(index, part)| {
            if index % 2 == 0 {
                part
            } else {
                value_of(part).expect("the templates use known names")
            }
        })
        .collect()
}

/// A user's text as a YAML string in which GitHub finds no expression.
fn scalar(text: &str) -> String {
    let text = text.replace("${{", "${{ '${{' }}");
    if text.contains(char::is_control) {
        serde_json::Value::from(text).to_string()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
