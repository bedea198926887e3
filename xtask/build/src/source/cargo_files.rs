//! The files that Cargo reads because a manifest or its configuration leads there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use toml::Value;

use super::listing::Listing;
use super::paths::resolve;
use crate::workspace::Workspace;

/// The keys whose values may be relative paths.
const PATH_KEYS: [&str; 7] =
    ["path", "paths", "workspace", "directory", "local-registry", "linker", "rustc-wrapper"];

/// Every file of Cargo's configuration for a build in `dir`.
pub fn configuration(dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = cargo_config2::Walk::new(dir).collect();
    let mut next = 0;
    while let Some(file) = files.get(next).cloned() {
        let names = read(&file).and_then(|it| it.get("include").cloned());
        for name in names.iter().flat_map(|it| strings(it, true)) {
            let included = resolve(&file.with_file_name(name));
            if !files.contains(&included) {
                files.push(included);
            }
        }
        next += 1;
    }
    files
}

/// The files and folders that a file of the configuration names by relative paths.
pub fn named_by(file: &Path) -> Vec<PathBuf> {
    paths_in(file, file.ancestors().nth(2).unwrap_or(file))
}

/// Adds the lock file, the configuration and the path dependencies, wherever they lie.
/// The copy will be in `home`.
pub fn add(listing: &mut Listing, dir: &Path, workspace: &Workspace, home: &Path) -> Result<()> {
    listing.borrow(&workspace.root.join("Cargo.lock"))?;
    let mut pending: Vec<PathBuf> = workspace.packages.iter().map(|it| it.dir.clone()).collect();
    pending.push(workspace.root.clone());
    // Cargo would join the lists of a file with those of its copy.
    let found_anyway = configuration(home);
    for file in configuration(dir).into_iter().filter(|file| !found_anyway.contains(file)) {
        match file.starts_with(&listing.top) {
            true => listing.borrow(&file)?,
            false if file.is_file() => listing.add_settings(&file)?,
            false => {}
        }
        pending.extend(named_by(&file));
    }

    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let manifest = path.join("Cargo.toml");
        let is_above = listing.top.starts_with(&path) && !manifest.is_file();
        if is_above || !seen.insert(path.clone()) {
            continue;
        }
        listing.borrow(&path)?;
        if manifest.is_file() {
            pending.extend(paths_in(&manifest, &path));
            pending.extend(workspace_of(&path));
        }
    }
    Ok(())
}

/// The workspace that the package in `dir` may inherit from.
fn workspace_of(dir: &Path) -> Option<PathBuf> {
    let is_root =
        |dir: &&Path| read(&dir.join("Cargo.toml")).is_some_and(|it| it.get("workspace").is_some());
    dir.ancestors().find(is_root).map(Path::to_owned)
}

/// What `file` names relative to `base`. An absolute path leads to the same place from anywhere.
fn paths_in(file: &Path, base: &Path) -> Vec<PathBuf> {
    let names = read(file).map(|table| strings(&table, false)).unwrap_or_default();
    let relative = names.iter().filter(|name| Path::new(name).is_relative());
    relative.map(|name| resolve(&base.join(name))).collect()
}

fn strings(value: &Value, is_path: bool) -> Vec<String> {
    match value {
        Value::String(text) if is_path => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(|item| strings(item, is_path)).collect(),
        // An entry of `[env]`.
        Value::Table(table) if table.get("relative") == Some(&Value::Boolean(true)) => {
            table.values().flat_map(|value| strings(value, true)).collect()
        }
        Value::Table(table) => (table.iter())
            .filter(|(key, _)| *key != "metadata")
            .flat_map(|(key, value)| strings(value, PATH_KEYS.contains(&key.as_str())))
            .collect(),
        _ => Vec::new(),
    }
}

fn read(file: &Path) -> Option<Value> {
    toml::from_str(&fs::read_to_string(file).ok()?).ok()
}
