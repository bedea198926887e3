//! `Cargo.lock`. A tracked one is obeyed, and any other is brought up to date in the snapshot alone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;
use serde::Deserialize;
use xshell::cmd;

use model::Target;
use sys::{Store, files, process};

use crate::source::{self, Snapshot};
use crate::workspace::Workspace;

/// What to do when Cargo refuses to change the file.
pub const REMEDY: &str = "Cargo.lock does not match the manifests, and a release never rewrites it; \
                          run `cargo update --workspace`, and commit Cargo.lock";

/// Resolves the dependencies once for all targets, unless git tracks the answer. It takes only the
/// crates of `target` to do so. `root` is the folder of `matrix.toml`.
pub fn settle(
    root: &Path,
    workspace: &Workspace,
    target: Target,
    snapshot: &mut Snapshot,
    store: &Store,
) -> Result<()> {
    let lock = file(workspace);
    if snapshot.is_tracked(&lock) {
        return Ok(());
    }
    let decides = |file: &Path| file.ends_with("Cargo.toml") || file == lock;
    let configuration = source::cargo_configuration(root).into_iter();
    let configuration: Vec<_> = configuration.map(|it| store.digests.file(&it).ok()).collect();
    let slot = store.slot("cargo-lock".to_owned());
    slot.reuse_or(&(snapshot.digest_of(decides), configuration), |out| {
        // Cargo would write through a link.
        if lock.is_symlink() && lock.exists() {
            files::copy(&lock, &lock)?;
        } else if lock.is_symlink() {
            files::remove(&lock)?;
        }
        let (shell, triple) = (process::shell(root)?, target.rust_triple());
        process::run_logged(cmd!(shell, "cargo fetch --target {triple}"), &slot.log())?;
        files::copy(&lock, &out.join("Cargo.lock"))
    })?;
    snapshot.add(&lock, &slot.dir().join("Cargo.lock"))?;

    let (name, inputs) = (source::relative(&lock, root), &mut snapshot.revision);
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
