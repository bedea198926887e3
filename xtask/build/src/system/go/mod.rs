//! Go, with or without cgo: the table `go`.

mod starter;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use schemars::JsonSchema;
use serde::Deserialize;

use model::manifest::{Outcome, TestRecord};
use model::suite::{Ran, Suite, Test};
use model::{Component, Target, Tool};
use sys::{digest, files, process};

use super::draft::{Guess, Request};
use super::steps::Steps;
use super::tree::Tree;
use crate::workshop::Workshop;
use crate::{documents, key, suite};

/// A Go build, in a private copy of the source for each target.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty: `{}`")]
pub struct Go {
    /// The packages whose programs ship in bin/. By default all of the module's.
    packages: Vec<String>,
    /// Whether packages may use C. Without it, programs are static.
    cgo: bool,
    /// Arguments for `go build` and `go test`, such as "-tags=netgo".
    options: Vec<String>,
}

const EVERY_PACKAGE: &str = "./...";

/// A line of `go test -json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    output: Option<String>,
}

impl Go {
    fn packages(&self) -> Vec<&str> {
        if self.packages.is_empty() {
            vec![EVERY_PACKAGE]
        } else {
            self.packages.iter().map(String::as_str).collect()
        }
    }

    fn aim(&self, go: &mut Command, target: Target) {
        go.env("GOOS", "linux")
            .env("GOARCH", target.arch.row().oci)
            .env("CGO_ENABLED", if self.cgo { "1" } else { "0" });
    }

    fn command(&self, tree: &Tree, verb: &str) -> Result<Command> {
        let (build, mut go) = (tree.build, tree.command(tree.tool(Tool::Go)?)?);
        self.aim(go.arg(verb).arg(format!("-p={}", build.shop.width)), build.target);
        if self.cgo {
            // Go's cache would not notice that the compiler behind the script has changed.
            go.env(
                "GOCACHE",
                build.dir().join(format!("go-{}", &digest::of_value(&key::of(build)?)?[..12])),
            );
        }
        Ok(go)
    }
}

/// Returns each test's result, and what the failed tests and packages printed.
fn results(events: &str) -> (Vec<TestRecord>, String) {
    let (mut tests, mut printed, mut shown) =
        (Vec::new(), BTreeMap::<_, String>::new(), String::new());
    for Event { action, package, test, output } in events.lines().flat_map(serde_json::from_str) {
        // A subtest counts with the test that runs it.
        let top = test.as_deref().and_then(|it| it.split('/').next()).map(str::to_owned);
        let held = printed.entry((package.clone(), top.clone())).or_default();
        held.extend(output);
        let outcome = match action.as_str() {
            "pass" => Outcome::Passed,
            "skip" => Outcome::Skipped,
            "fail" | "build-fail" => Outcome::Failed,
            _ => continue,
        };
        if test != top {
            continue;
        }
        if outcome == Outcome::Failed {
            shown += &std::mem::take(held);
        }
        tests.extend(test.map(|name| TestRecord::new(&name, outcome)));
    }
    (tests, shown)
}

impl Steps for Go {
    const NAME: &str = "Go";
    const KEY: &str = "go";
    const MARKERS: &[&str] = &["go.mod"];
    const HAS_RIVALS: bool = false;

    fn tools(&self) -> Vec<Tool> {
        vec![Tool::Go]
    }

    fn build(&self, tree: &Tree) -> Result<PathBuf> {
        let mut list = self.command(tree, "list")?;
        list.args(&self.options).args(["-f", "{{.Name}}"]).args(self.packages());
        let names = tree.ask(&list)?;
        let mut go = self.command(tree, "build")?;
        // Go refuses a folder for the programs of a library, which has none.
        if String::from_utf8_lossy(&names).lines().any(|name| name == "main") {
            go.arg("-o").arg(tree.objects().join(""));
        }
        fs::create_dir_all(tree.objects())?;
        tree.run(go.arg("-trimpath").args(&self.options).args(self.packages()))?;
        Ok(tree.source.clone())
    }

    fn install(&self, tree: &Tree) -> Result<()> {
        files::copy_all(
            &tree.objects(),
            &files::list(&tree.objects(), |_| true)?,
            &tree.staging().join("bin"),
        )
    }

    fn test(&self, tree: &Tree, suite: &Suite) -> Result<Ran> {
        let (mut go, events) = (self.command(tree, "test")?, tree.scratch.join("events.json"));
        go.args(["-json", "-count=1", "-vet=off", "-timeout=0"])
            .args(suite.skip_pattern().map(|it| format!("-skip={it}")));
        let limit = suite.time_limit(tree.build.target);
        let command = tree.supervised(go.args(&self.options).arg(EVERY_PACKAGE), Some(limit));
        let succeeded = suite::execute_into(command, limit, &events, tree.log)?;
        let (tests, failures) = results(&files::read_text(&events).unwrap_or_default());
        process::open_log(tree.log)?.write_all(failures.as_bytes())?;
        Ok(Ran { succeeded, tests })
    }

    fn list_tests(&self, tree: &Tree, suite: &Suite) -> Result<(Vec<Test>, Vec<TestRecord>)> {
        const TESTED: &str = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.Dir}}{{end}}";
        let listed = tree.ask(self.command(tree, "list")?.args(&self.options).args([
            "-f",
            TESTED,
            EVERY_PACKAGE,
        ]))?;
        let mut tests = Vec::new();
        for (package, dir) in
            String::from_utf8(listed)?.lines().filter_map(|line| line.split_once(' '))
        {
            let program = tree.objects().join(format!("tests/{}", tests.len()));
            tree.run(
                self.command(tree, "test")?
                    .args(["-c", "-vet=off", "-o"])
                    .arg(&program)
                    .args(&self.options)
                    .arg(package),
            )?;
            let mut run = Command::new(program);
            run.current_dir(dir)
                .arg("-test.v")
                .args(suite.skip_pattern().map(|it| format!("-test.skip={it}")));
            tests.push(Test {
                name: package.to_owned(),
                group: tests.len(),
                ..suite::as_test(&run)
            });
        }
        Ok((tests, Vec::new()))
    }

    fn links_c(&self) -> bool {
        self.cgo
    }

    fn dependencies(
        &self,
        shop: &Workshop,
        dir: &Path,
        targets: &[Target],
    ) -> Result<Vec<Component>> {
        const MODULE: &str =
            "{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Version}}\t{{.Dir}}{{end}}{{end}}";
        let ask = |target: Target, words: &[&str]| {
            let mut go = Command::new(shop.tools.get(Tool::Go)?.path);
            shop.confine(&mut go, dir);
            self.aim(go.args(words), target);
            process::output(&go)
        };
        let mut modules = BTreeSet::new();
        for &target in targets {
            let options = Vec::from_iter(self.options.iter().map(String::as_str));
            let listed = ask(
                target,
                &[&["list", "-deps", "-f", MODULE], &options[..], &self.packages()].concat(),
            )?;
            modules.extend(listed.lines().filter(|line| !line.is_empty()).map(str::to_owned));
        }
        let own = ask(targets[0], &["env", "GOVERSION", "GOROOT"])?.replace('\n', "\t");
        let component = |line: &String| {
            let mut fields = line.split('\t');
            let (name, version) = (fields.next()?, fields.next()?);
            let home = fields
                .next()
                .filter(|it| !it.is_empty())
                .map_or(dir.join("vendor").join(name), PathBuf::from);
            let licences = documents::find(&[home], &["README".into()]);
            Some(Component {
                name: name.to_owned(),
                version: version.to_owned(),
                purl: Some(format!("pkg:golang/{name}@{}", version.replace('+', "%2B"))),
                direct: true,
                texts: licences.values().filter_map(|file| files::read_text(file)).collect(),
                ..Component::default()
            })
        };
        Ok(modules.iter().chain([&format!("stdlib\t{own}")]).filter_map(component).collect())
    }

    fn draft(request: Request, marker: &Path) -> Result<Guess> {
        starter::guess(request, marker)
    }
}
