//! Builds a product for one target, and apart from it what its checks need.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};

use crate::builder::c_tools::CTools;
use crate::builder::{Build, TOOLS, cargo, cargo_test, make};
use crate::config::{CargoRecipe, Fixtures, Recipe};
use crate::store::Slot;
use crate::target::Arch;
use crate::tools::Tool;
use crate::{dist, files, process, source};

/// Returns a folder with the outputs in their places.
pub fn product(build: Build, slot: &Slot) -> Result<PathBuf> {
    let explain = |error| explain_ignored(error, build, slot);
    match &build.product.recipe {
        Recipe::Make(recipe) => make::build(build, recipe, slot).map_err(explain)?,
        Recipe::Cargo(recipe) => {
            cargo::build(build, &recipe.packages, &selection(build, recipe), slot)
                .map_err(explain)?;
            let packages = recipe
                .packages
                .iter()
                .filter_map(|name| build.project.config.workspace.as_ref()?.package(name));
            // A package may keep some binaries behind features, but one that gives nothing is a slip.
            for package in packages {
                let first = package.shipped().next().unwrap_or_default();
                ensure!(
                    package.shipped().any(|place| slot.dir().join(place).exists()),
                    "Cargo did not build {}; add the features that it requires to `features`",
                    first.display()
                );
            }
        }
    }
    Ok(slot.dir())
}

/// A build that works in the project's folder may lean on a file that the snapshot leaves out.
fn explain_ignored(error: anyhow::Error, build: Build, slot: &Slot) -> anyhow::Error {
    let signs = ["No such file", "not found", "No rule to make", "cannot find", "cannot open"];
    let mut complaints = process::last_lines(&slot.log(), 200);
    complaints.retain(|line| signs.iter().any(|sign| line.contains(sign)));
    let complaints =
        complaints.join("\n").replace(&*build.project.source.dir().to_string_lossy(), "");
    let is_apart = |c: char| c.is_whitespace() || "/:'\"`‘’,".contains(c);
    let mut words: BTreeSet<OsString> = complaints.split(is_apart).map(OsString::from).collect();
    for (link, destination) in build.project.source.broken_links() {
        if link.file_name().is_some_and(|name| words.contains(name)) {
            words.extend(destination.file_name().map(OsString::from));
        }
    }
    let is_named = |path: &PathBuf| {
        let mut below = walkdir::WalkDir::new(path).into_iter().flatten().take(5000);
        let is_output = files::is_cache_dir(path) || dist::is_output(path);
        !is_output && below.any(|entry| words.contains(entry.file_name()))
    };
    let ignored = if complaints.is_empty() { Vec::new() } else { build.project.source.ignored() };
    match ignored.into_iter().find(is_named) {
        None => error,
        Some(path) => {
            let name = source::relative(&path, &build.project.config.home);
            anyhow!(
                "{error:#}\n  note: git ignores {name}, so builds do not get it; if this one needs it, commit it, or add `[inputs]` with `ignored = [{name:?}]` to matrix.toml"
            )
        }
    }
}

/// The arguments that choose the product's packages and features.
fn selection(build: Build, recipe: &CargoRecipe) -> Vec<String> {
    let packages = recipe.packages.iter().map(|name| build.project.config.package_flag(name));
    let features = build.settings().features.iter().map(|name| format!("--features={name}"));
    let defaults = (!recipe.default_features).then(|| "--no-default-features".to_owned());
    packages.chain(features).chain(defaults).collect()
}

/// Runs the tests of the product's packages, through `emulator` if it has any words.
pub fn cargo_test(build: Build, emulator: &[PathBuf], slot: &Slot) -> Result<()> {
    let Recipe::Cargo(recipe) = &build.product.recipe else { bail!("it is no Cargo product") };
    cargo_test::run(build, &selection(build, recipe), emulator, slot)
}

/// Returns the path of the test program `bin`.
pub fn test_program(build: Build, package: &str, bin: &str, slot: &Slot) -> Result<PathBuf> {
    // Link-time optimization would take longer than most tests run.
    let selection = [
        build.project.config.package_flag(package),
        format!("--bin={bin}"),
        "--config=profile.release.lto=false".to_owned(),
    ];
    cargo::build(build, &[package.to_owned()], &selection, slot)?;
    Ok(slot.dir().join("bin").join(bin))
}

/// Returns the folder that the `fixtures` command filled.
pub fn fixtures(build: Build, fixtures: &Fixtures, slot: &Slot) -> Result<PathBuf> {
    let project = build.project;
    let java = fixtures.needs.iter().find_map(|need| need.jvm_version()).zip(Arch::host());
    let jdk =
        java.map(|(version, host)| project.tools.get(Tool::Jvm(host, version))).transpose()?;
    let inputs = fixtures
        .inputs
        .iter()
        .map(|path| project.store.digests.tree(path))
        .collect::<Result<Vec<_>>>()?;
    let jdk_version = jdk.as_ref().map(|jdk| &jdk.version);
    let key = (fixtures, &project.source.digest, inputs, jdk_version, build.key()?);

    build.reuse_or(slot, &key, |out| {
        let mut command = process::supervised(&fixtures.run[0]);
        project.confine(&mut command, &project.config.root);
        CTools::write(build, &slot.scratch().join(TOOLS), None)?.offer_to(&mut command)?;
        command
            .args(&fixtures.run[1..])
            .env("TIERONE_TARGET", build.target.to_string())
            .env("TIERONE_FIXTURES", out)
            .envs(jdk.as_ref().map(|jdk| ("JAVA_HOME", &jdk.path)));
        process::run_logged(&mut command, &slot.log())
    })?;
    Ok(slot.dir())
}
