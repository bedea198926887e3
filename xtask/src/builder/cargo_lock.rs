//! `Cargo.lock`. A tracked one is obeyed, and any other is brought up to date in the snapshot alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::config::{Config, Recipe};
use crate::source::{self, Snapshot};
use crate::store::Store;
use crate::workspace::Workspace;
use crate::{files, process};

/// What to do when Cargo refuses to change the file.
pub const REMEDY: &str = "Cargo.lock does not match the manifests, and a release never rewrites it; \
                          run `cargo update --workspace`, and commit Cargo.lock";

/// Resolves the dependencies once for all targets, unless git tracks the answer.
pub fn settle(config: &Config, snapshot: &mut Snapshot, store: &Store) -> Result<()> {
    let built = config.products.values().find(|it| matches!(it.recipe, Recipe::Cargo(_)));
    let (Some(workspace), Some(product)) = (&config.workspace, built) else { return Ok(()) };
    let lock = file(workspace);
    if snapshot.is_tracked(&lock) {
        return Ok(());
    }
    let decides = |file: &Path| file.ends_with("Cargo.toml") || file == lock;
    let configuration = source::cargo_configuration(&config.root).into_iter();
    let configuration: Vec<_> = configuration.map(|it| store.digests.file(&it).ok()).collect();
    let slot = store.slot("cargo-lock".to_owned());
    slot.reuse_or(&(snapshot.digest_of(decides), configuration), |out| {
        // Cargo would write through a link.
        if lock.is_symlink() && lock.exists() {
            files::copy(&lock, &lock)?;
        } else if lock.is_symlink() {
            files::remove(&lock)?;
        }
        let mut cargo = process::supervised("cargo");
        cargo.args(["fetch", "--target", &product.targets[0].rust_triple()]);
        process::run_logged(cargo.current_dir(&config.root), &slot.log())?;
        files::copy(&lock, &out.join("Cargo.lock"))
    })?;
    snapshot.add(&lock, &slot.dir().join("Cargo.lock"))?;

    let (name, inputs) = (source::relative(&lock, &config.root), &mut snapshot.revision);
    if inputs.commit.is_some() && !inputs.uncommitted_inputs.contains(&name) {
        inputs.uncommitted_inputs.push(name);
    }
    Ok(())
}

/// The name and version of each package that comes from a folder.
pub fn local_packages(workspace: &Workspace) -> Result<Vec<(String, String)>> {
    #[derive(Deserialize)]
    struct Lock {
        package: Vec<Locked>,
    }
    #[derive(Deserialize)]
    struct Locked {
        name: String,
        version: String,
        source: Option<String>,
    }
    let lock: Lock =
        toml::from_str(&fs::read_to_string(file(workspace))?).context("cannot read Cargo.lock")?;
    let local = lock.package.into_iter().filter(|package| package.source.is_none());
    Ok(local.map(|package| (package.name, package.version)).collect())
}

fn file(workspace: &Workspace) -> PathBuf {
    workspace.root.join("Cargo.lock")
}
