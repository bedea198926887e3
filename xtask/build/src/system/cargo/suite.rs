//! `cargo test` as a suite: with the flags, the profile and the folder of what ships.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use cargo_metadata::{Artifact, Message};

use model::manifest::{Outcome, TestRecord};
use model::suite::{Ran, Suite, Test};
use sys::files;
use sys::process::{self, Supervised};

use super::folder::Folder;
use super::{command, compile, test};
use crate::order::Build;
use crate::settings::Builder;
use crate::suite::{self, Listed};

pub fn run(
    build: Build,
    selection: &[String],
    suite: &Suite,
    scratch: &Path,
    log: &Path,
) -> Result<Ran> {
    let (mut cargo, folder) = prepare(build, selection, suite)?;
    files::empty_dir(scratch)?;
    let world = (build.settings.builder != Builder::Cross)
        .then(|| test::enter(build, &mut cargo, &folder, "release", scratch))
        .transpose()?;
    cargo.arg("--").args(skips(suite));
    let (limit, results) = (suite.time_limit(build.target), scratch.join("results"));
    let command = match world {
        Some(world) => world.enter(&cargo, Some(limit)).sharing(build.shop.jobs),
        None => Supervised::new(&cargo, Some(limit)),
    };
    let succeeded = suite::execute_into(command, limit, &results, log)?;
    let printed = files::read_text(&results).unwrap_or_default();
    let failures = printed.split("\nrunning ").filter_map(|it| it.split_once("\nfailures:\n"));
    process::open_log(log)?.write_all(String::from_iter(failures.map(|it| it.1)).as_bytes())?;
    let mut ran = model::suite::read(&printed, "cargo test", succeeded, suite);
    // Cargo's own success is no test.
    ran.tests.retain(|it| it.name != "cargo test");
    Ok(ran)
}

pub fn list(build: Build, selection: &[String], suite: &Suite, log: &Path) -> Result<Listed> {
    ensure!(
        build.settings.builder != Builder::Cross,
        "cross runs a suite only in its own container; choose another `builder`"
    );
    let (mut cargo, folder) = prepare(build, selection, suite)?;
    cargo.args(["--no-run", "--message-format=json-render-diagnostics"]);
    let printed = process::output_logged(command::supervised(build, &cargo), log)?;
    let (mut tests, mut has_doc_tests) = (Vec::new(), false);
    for message in Message::parse_stream(printed.as_slice()) {
        if let Message::CompilerArtifact(artifact) = message?
            && artifact.profile.test
        {
            has_doc_tests |= artifact.target.doctest;
            tests.extend(as_test(&artifact, suite));
        }
    }
    // Cargo reports them as they finish.
    tests.sort_by(|a, b| a.run.cmp(&b.run));
    tests.iter_mut().enumerate().for_each(|(group, test)| test.group = group);
    let reason = Some("only rustdoc runs them".to_owned());
    let doc_tests = TestRecord { reason, ..TestRecord::new("doc-tests", Outcome::Skipped) };
    let source = build.shop.source.top().unwrap_or(build.shop.cargo_workspace()?.root.clone());
    Ok(Listed {
        tests,
        unsent: Vec::from_iter(has_doc_tests.then_some(doc_tests)),
        folders: vec![source, folder.target_dir().join(build.target.rust_triple())],
        is_needed: |path| {
            let is_for_rustc = path
                .extension()
                .is_some_and(|it| ["rlib", "rmeta", "o", "d"].iter().any(|kind| it == *kind));
            !(path.starts_with("release") && is_for_rustc || path.starts_with("debug/deps"))
        },
    })
}

fn prepare<'a>(
    build: Build<'a>,
    selection: &[String],
    suite: &Suite,
) -> Result<(Command, Folder<'a>)> {
    let (mut cargo, folder) = test::prepare(build, selection)?;
    compile::as_released(&mut cargo, build.shop.cargo_workspace()?);
    match Vec::from_iter(suite.run.iter().flatten().map(String::as_str))[..] {
        [] => {}
        ["cargo", "test", ref more @ ..] if !more.contains(&"--") => drop(cargo.args(more)),
        _ => bail!(
            "a Cargo product's `suite.run` is `cargo test` with more of Cargo's options, as in [\"cargo\", \"test\", \"--lib\"]"
        ),
    }
    Ok((cargo, folder))
}

fn skips(suite: &Suite) -> Vec<String> {
    let skips = suite.skip.keys().map(|name| format!("--skip={name}"));
    skips.chain((!suite.skip.is_empty()).then(|| "--exact".to_owned())).collect()
}

fn as_test(artifact: &Artifact, suite: &Suite) -> Option<Test> {
    let dir = artifact.manifest_path.parent()?.to_string();
    Some(Test {
        name: artifact.target.name.clone(),
        run: [vec![artifact.executable.as_ref()?.to_string()], skips(suite)].concat(),
        env: vec![("CARGO_MANIFEST_DIR".to_owned(), dir.clone())],
        dir,
        // Its tests already run side by side.
        alone: true,
        ..Test::default()
    })
}
