//! Meson: the table `meson`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use schemars::JsonSchema;
use serde::Deserialize;

use model::Tool;
use model::manifest::{Outcome, TestRecord};
use sys::files;

use super::draft::{self, Guess};
use super::steps::Steps;
use super::tree::{PREFIX, Tree};
use crate::suite::{self, Ran, Suite};

/// A Meson build, in a private copy of the source for each target.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty: `{}`")]
pub struct Meson {
    /// Arguments for `meson setup`, such as "-Dtests=true".
    options: Vec<String>,
}

/// A line of `testlog.json`.
#[derive(Deserialize)]
struct Logged {
    name: String,
    result: String,
    is_fail: bool,
}

/// An entry of `intro-tests.json`.
#[derive(Deserialize)]
struct Listed {
    name: String,
}

/// `meson VERB`, with the Ninja that is set up.
fn command(tree: &Tree, verb: &str) -> Result<Command> {
    let program = tree.tool(Tool::Meson)?;
    let mut meson = tree.command(&program)?;
    // pip has put its modules beside `bin/`.
    meson
        .arg(verb)
        .env("PYTHONPATH", program.with_file_name(".."))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("NINJA", tree.tool(Tool::Ninja)?);
    Ok(meson)
}

/// Meson takes the machine from the kernel, so only a cross build can have another.
fn machine_file(tree: &Tree) -> Result<PathBuf> {
    let (path, cpu) = (tree.scratch.join("machine.ini"), tree.build.target.arch.row().machine);
    let machine = format!(
        "[host_machine]\nsystem = 'linux'\ncpu_family = '{cpu}'\ncpu = '{cpu}'\nendian = 'little'\n"
    );
    files::write(&path, machine + "[properties]\nneeds_exe_wrapper = false\n")?;
    Ok(path)
}

fn result(line: &str) -> Option<TestRecord> {
    let Logged { name, result, is_fail } = serde_json::from_str(line).ok()?;
    let outcome = match result.as_str() {
        _ if is_fail => Outcome::Failed,
        "SKIP" | "IGNORED" => Outcome::Skipped,
        _ => Outcome::Passed,
    };
    // The project's name and the test's suites stand in front.
    let short = name.rsplit_once(" / ").or(name.split_once(':')).map_or(&*name, |(_, short)| short);
    Some(TestRecord::new(short, outcome))
}

impl Steps for Meson {
    const NAME: &str = "Meson";
    const KEY: &str = "meson";
    const MARKERS: &[&str] = &["meson.build"];

    fn tools(&self) -> Vec<Tool> {
        vec![Tool::Meson, Tool::Ninja]
    }

    fn build(&self, tree: &Tree) -> Result<PathBuf> {
        let mut setup = command(tree, "setup")?;
        setup.arg(tree.objects()).arg("--cross-file").arg(machine_file(tree)?);
        setup
            .args([&format!("-Dprefix={PREFIX}"), "-Dlibdir=lib", "-Dbuildtype=release"])
            .args(tree.is_static().then_some("-Ddefault_library=static"));
        // Generators are built like the rest and run like it, so the host needs no compiler.
        setup
            .env("CC_FOR_BUILD", tree.c_tools.path("gcc"))
            .env("CXX_FOR_BUILD", tree.c_tools.path("g++"))
            .env("AR_FOR_BUILD", tree.c_tools.path("ar"));
        tree.run(setup.args(&self.options))?;
        tree.run(
            command(tree, "compile")?
                .arg("-C")
                .arg(tree.objects())
                .arg(format!("-j{}", tree.build.shop.width)),
        )?;
        Ok(tree.objects())
    }

    fn install(&self, tree: &Tree) -> Result<()> {
        tree.run(
            command(tree, "install")?
                .arg("--no-rebuild")
                .arg("-C")
                .arg(tree.objects())
                .arg("--destdir")
                .arg(tree.staging()),
        )
    }

    fn test_folder(&self, tree: &Tree) -> PathBuf {
        tree.objects()
    }

    fn test(&self, tree: &Tree, suite: &Suite) -> Result<Ran> {
        let (mut meson, results) =
            (command(tree, "test")?, tree.objects().join("meson-logs/testlog.json"));
        files::remove(&results)?;
        meson.arg("--print-errorlogs").arg("-C").arg(tree.objects());
        meson.args([
            format!("--num-processes={}", tree.build.shop.width),
            format!("--timeout-multiplier={}", suite::patience(tree.build.target)),
        ]);
        if !suite.skip.is_empty() {
            let listed: Vec<Listed> = serde_json::from_slice(&fs::read(
                tree.objects().join("meson-info/intro-tests.json"),
            )?)?;
            let wanted =
                Vec::from_iter(listed.iter().filter(|it| !suite.skip.contains_key(&it.name)));
            if wanted.is_empty() {
                return Ok(Ran { succeeded: Some(true), tests: Vec::new() });
            }
            meson.arg("--").args(wanted.iter().map(|it| format!(":{}", it.name)));
        }
        let succeeded = tree.test(&meson, suite)?;
        Ok(Ran {
            succeeded,
            tests: files::read_text(&results)
                .unwrap_or_default()
                .lines()
                .filter_map(result)
                .collect(),
        })
    }

    fn draft(dir: &Path, _: &Path) -> Result<String> {
        let text = draft::texts(dir, |name| name == "meson.build")?;
        Ok(Guess { has_suite: draft::arguments(&text, "test").is_some(), ..draft::project(&text) }
            .product(dir, Self::KEY))
    }
}
