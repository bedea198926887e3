//! Meson: the table `meson`.

mod starter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use schemars::JsonSchema;
use serde::Deserialize;

use model::Tool;
use model::manifest::{Outcome, TestRecord};
use model::suite::{Expectations, Ran, Suite, Test, patience};
use sys::files;

use super::draft::{Guess, Request};
use super::steps::Steps;
use super::tree::{PREFIX, Tree};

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
struct Entry {
    name: String,
    cmd: Vec<String>,
    env: BTreeMap<String, String>,
    workdir: Option<String>,
    timeout: i64,
    is_parallel: bool,
    protocol: String,
}

/// Only Meson's own record says which tests should fail. The field has had two names.
const PRINT_SHOULD_FAIL: &str = "import json, pickle, sys; print(json.dumps([any(map(vars(it).get, ['should_fail', 'expected_fail'])) for it in pickle.load(open(sys.argv[1], 'rb'))]))";
const SKIP_STATUS: i64 = 77;

fn entries(tree: &Tree) -> Result<Vec<Entry>> {
    Ok(serde_json::from_slice(&fs::read(tree.objects().join("meson-info/intro-tests.json"))?)?)
}

/// `meson VERB`, with the Ninja that is set up.
fn command(tree: &Tree, verb: &str) -> Result<Command> {
    let mut meson = tree.command(tree.tool(Tool::Meson)?)?;
    meson.arg(verb).envs(Meson::tool_variables(tree)?);
    Ok(meson)
}

/// Meson takes the machine from the kernel, so only a cross build can have another.
fn machine_file(tree: &Tree) -> Result<PathBuf> {
    let (path, row) = (tree.scratch.join("machine.ini"), tree.build.target.arch.row());
    let (family, cpu, endian) =
        (row.meson, row.machine, if row.is_big_endian { "big" } else { "little" });
    let machine = format!(
        "[host_machine]\nsystem = 'linux'\ncpu_family = '{family}'\ncpu = '{cpu}'\nendian = '{endian}'\n"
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

    fn tool_variables(tree: &Tree) -> Result<Vec<(&'static str, PathBuf)>> {
        Ok(vec![
            // pip has put its modules beside `bin/`.
            ("PYTHONPATH", tree.tool(Tool::Meson)?.with_file_name("..")),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            ("NINJA", tree.tool(Tool::Ninja)?),
        ])
    }

    fn build(&self, tree: &Tree) -> Result<PathBuf> {
        let mut setup = command(tree, "setup")?;
        setup.arg(tree.objects()).arg("--cross-file").arg(machine_file(tree)?);
        // As distributions build. For `release`, projects leave out what their own tests compare with.
        setup
            .args([
                &format!("-Dprefix={PREFIX}"),
                "-Dlibdir=lib",
                "-Dbuildtype=plain",
                "-Doptimization=3",
            ])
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
            format!("--timeout-multiplier={}", tree.test_patience()),
        ]);
        if !suite.skip.is_empty() {
            let listed = entries(tree)?;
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

    fn list_tests(&self, tree: &Tree, _: &Suite) -> Result<(Vec<Test>, Vec<TestRecord>)> {
        if entries(tree)?.is_empty() {
            return Ok(Default::default());
        }
        let mut ninja = tree.command(tree.tool(Tool::Ninja)?)?;
        tree.run(ninja.arg("-C").arg(tree.objects()).arg("meson-test-prereq"))?;
        let mut python = command(tree, "runpython")?;
        python
            .args(["-c", PRINT_SHOULD_FAIL])
            .arg(tree.objects().join("meson-private/meson_test_setup.dat"));
        let should_fail: Vec<bool> = serde_json::from_slice(&tree.ask(&python)?)?;
        let test = |(group, (entry, must_fail)): (usize, (Entry, bool))| Test {
            name: entry.name,
            run: entry.cmd,
            dir: entry.workdir.unwrap_or_else(|| tree.objects().display().to_string()),
            env: entry.env.into_iter().collect(),
            timeout: u64::try_from(entry.timeout)
                .ok()
                .filter(|it| *it > 0)
                .map(|it| it * patience(tree.build.target)),
            group,
            alone: !entry.is_parallel,
            expectations: Some(Expectations {
                must_fail,
                skip_status: Some(SKIP_STATUS),
                fail: Vec::from_iter(
                    (entry.protocol == "tap").then(|| "(^|\n)not ok[^#\n]*\n".to_owned()),
                ),
                ..Expectations::default()
            }),
        };
        Ok((
            entries(tree)?.into_iter().zip(should_fail).enumerate().map(test).collect(),
            Vec::new(),
        ))
    }

    fn draft(request: Request, _: &Path) -> Result<Guess> {
        starter::guess(request)
    }
}
