//! What is the same for a product of any build system.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow};

use model::manifest::{Linkage, TestRecord};
use model::suite::{Portable, Suite};
use model::{Component, Identity, Libc, Target};
use sys::{Slot, files, process};
use tools::{Tools, World};

use crate::order::{Build, Promise};
use crate::settings::{Builder, Settings};
use crate::system::{Built, Recipe};
use crate::workshop::Workshop;
use crate::{documents, key, missing, packages, source, suite, toolchain};

/// Returns a folder with the outputs in their places.
pub fn build(recipe: &dyn Recipe, build: Build, slot: &Slot) -> Result<PathBuf> {
    let built = recipe.build(build, toolchain::of(build.settings.builder), slot);
    built.map_err(|error| {
        explain_ignored(missing::explain(error, build, &slot.log()), build, slot)
    })?;
    Ok(slot.dir())
}

/// Why this machine cannot keep `promise`, if it cannot.
pub fn limit(recipe: &dyn Recipe, promise: &Promise, tools: &Tools) -> Result<Option<String>> {
    match recipe.limit(promise) {
        None => toolchain::of(promise.settings.builder).limit(promise, tools),
        limit => Ok(limit),
    }
}

/// What the compilers link into every program, and the libraries of `packages`.
pub fn runtime(
    recipe: &dyn Recipe,
    settings: &BTreeMap<Target, Settings>,
    tools: &Tools,
) -> Result<Vec<Component>> {
    let mut libcs: BTreeMap<Builder, BTreeSet<Libc>> = BTreeMap::new();
    for (target, settings) in settings {
        libcs.entry(settings.builder).or_default().insert(target.libc);
    }
    let (language, mut components) = (recipe.runtime(tools)?, Vec::new());
    for (&builder, libcs) in libcs.iter().filter(|_| recipe.links_c()) {
        components.extend(toolchain::of(builder).runtime(tools, libcs, language.is_some())?);
    }
    components.dedup_by_key(|component| component.id());
    components.extend(language);
    components.extend(packages::components(&tools.shelf, settings)?);
    Ok(components)
}

/// A product as a part of one that uses it.
pub fn as_component(recipe: &dyn Recipe, product: Identity, shop: &Workshop) -> Result<Component> {
    let licences = documents::find(&[recipe.folder(shop)?], &["README".into()]);
    Ok(Component {
        name: product.name.to_owned(),
        version: product.version.to_owned(),
        license: product.about.license.clone(),
        direct: true,
        texts: licences.values().filter_map(|file| files::read_text(file)).collect(),
        ..Component::default()
    })
}

/// Returns a folder with the libraries of `packages` that a tarball's `programs` load.
pub fn libraries(
    build: Build,
    programs: &[PathBuf],
    linkage: &Linkage,
    slot: &Slot,
) -> Result<PathBuf> {
    let key = (key::of_libraries(build)?, linkage);
    slot.reuse_or(&key, |out| packages::copy_libraries(build, programs, out))?;
    Ok(slot.dir())
}

/// A build that works in the project's folder may lean on a file that the snapshot leaves out.
fn explain_ignored(error: anyhow::Error, build: Build, slot: &Slot) -> anyhow::Error {
    let signs = ["No such file", "not found", "No rule to make", "cannot find", "cannot open"];
    let mut complaints = process::last_lines(&slot.log(), 200);
    complaints.retain(|line| signs.iter().any(|sign| line.contains(sign)));
    let complaints = complaints.join("\n").replace(&*build.shop.source.dir().to_string_lossy(), "");
    let is_apart = |c: char| c.is_whitespace() || "/:'\"`‘’,".contains(c);
    let mut words: BTreeSet<OsString> = complaints.split(is_apart).map(OsString::from).collect();
    for (link, destination) in build.shop.source.broken_links() {
        if link.file_name().is_some_and(|name| words.contains(name)) {
            words.extend(destination.file_name().map(OsString::from));
        }
    }
    let is_named = |path: &PathBuf| {
        let mut below = walkdir::WalkDir::new(path).into_iter().flatten().take(5000);
        let is_output = files::is_cache_dir(path) || files::is_release_dir(path);
        !is_output && below.any(|entry| words.contains(entry.file_name()))
    };
    let ignored = if complaints.is_empty() { Vec::new() } else { build.shop.source.ignored() };
    match ignored.into_iter().find(is_named) {
        None => error,
        Some(path) => {
            let name = source::relative(&path, build.shop.home);
            anyhow!(
                "{error:#}\n  note: git ignores {name}, so builds do not get it; if this one needs it, commit it, or add `[inputs]` with `ignored = [{name:?}]` to matrix.toml"
            )
        }
    }
}

/// Runs the suite of the build in `built`. Returns its tests, and why it failed if it did.
pub fn suite(
    recipe: &dyn Recipe,
    build: Build,
    suite: &Suite,
    built: &Slot,
    log: &Path,
) -> Result<(Vec<TestRecord>, Option<String>)> {
    let built = Built { build, toolchain: toolchain::of(build.settings.builder), slot: built };
    Ok(suite.judge(build.target, recipe.suite(built, suite, log)?))
}

/// The end of a failed suite's log, and what would bring the things that it lacked.
pub fn suite_failure(build: Build, log: &Path) -> String {
    process::log_excerpt(log) + &missing::notes(build, log)
}

/// Packs that suite into `slot`, which has just begun.
pub fn pack_suite(
    recipe: &dyn Recipe,
    build: Build,
    suite: &Suite,
    built: &Slot,
    slot: &Slot,
) -> Result<Portable> {
    let built = Built { build, toolchain: toolchain::of(build.settings.builder), slot: built };
    let listed = recipe.list_tests(built, suite, &slot.log())?;
    suite::pack(build, suite, listed, &slot.scratch(), &slot.dir())
}

/// A command for `program` in the tree of the build in `built`, and the world to run it in.
pub fn visit(
    recipe: &dyn Recipe,
    build: Build,
    built: &Slot,
    program: &OsStr,
) -> Result<(Command, World)> {
    let toolchain = toolchain::of(build.settings.builder);
    recipe.visit(Built { build, toolchain, slot: built }, program)
}
