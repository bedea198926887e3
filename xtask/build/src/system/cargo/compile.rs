//! `cargo build`, and the files that it leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use cargo_metadata::{Artifact, Message};
use fs_err as fs;

use sys::{Slot, env, files, process};

use super::folder::Folder;
use super::mounts::Mounts;
use super::{command, container, lock_file};
use crate::order::Build;
use crate::settings::Builder;
use crate::source::Sight;
use crate::workspace::Workspace;
use crate::{key, reads, uses};

/// Builds what `selection` names, as arguments of `cargo build`, unless nothing changed.
///
/// The slot then holds the programs in `bin/` and the `cdylib`s of `packages` in `lib/`.
/// `generated` has paths below their build scripts' folders, by their place in the tarball.
pub fn build(
    build: Build,
    packages: &[String],
    generated: &BTreeMap<PathBuf, PathBuf>,
    selection: &[String],
    slot: &Slot,
) -> Result<()> {
    let shop = build.shop;
    let workspace = shop.cargo_workspace()?;
    let folder = Folder::of(build)?;
    let extra_files = build.files;
    let key = (extra_files, generated, packages, selection, folder.key(), key::of(build)?);
    let Some(key) = build.key_if_stale(slot, key)? else { return Ok(()) };

    let (out, record) = (slot.begin()?, folder.prepare()?);
    let config = command::configuration(build)?;
    let mut cargo = command::of(build, "build", &folder, &config)?;
    as_released(cargo.arg("--message-format=json-render-diagnostics"), workspace);
    let printed =
        process::output_logged(command::supervised(build, cargo.args(selection)), &slot.log())
            .map_err(|error| explain(error, workspace, &slot.log()))?;
    let mounts = match build.settings.builder {
        Builder::Cross => Mounts(container::mounts(workspace, &folder.target_dir())),
        _ => Mounts(Vec::new()),
    };
    let messages = Message::parse_stream(printed.as_slice()).map(|it| Ok(mounts.message(it?)));
    let messages: Vec<Message> = messages.collect::<Result<_>>()?;

    let mut read = named_in(&messages, command::rustflags(build, &config)?);
    for (place, file) in shipped(&messages, workspace, packages) {
        files::copy(&file, &out.join(place))?;
        // Cargo documents this list beside each final artifact.
        let rule = fs::read_to_string(file.with_extension("d")).unwrap_or_default();
        read.extend(reads::prerequisites(&rule).iter().map(|path| mounts.on_host(path)));
    }
    for (place, below) in generated {
        let from = out_dirs(&messages, workspace, packages)
            .map(|dir| dir.join(below))
            .find(|it| it.exists());
        let from = from.with_context(|| format!("no build script of the product wrote `{}` into $OUT_DIR; correct `files` in matrix.toml", below.display()))?;
        files::copy_whole(&from, &out.join(place))?;
    }
    // A build script may write these, and the next run's snapshot will not have its work.
    for (place, source) in extra_files {
        let mut written = files::list(source, |_| true)?;
        written.retain(|file| shop.source.was_written(file, &shop.store.digests));
        for file in written {
            let below = file.strip_prefix(source)?.components();
            files::copy(&file, &out.join(place.components().chain(below).collect::<PathBuf>()))?;
        }
    }
    uses::ship(build, &out)?;
    // The key holds only the meaning of this file.
    let matrix = &shop.source.matrix;
    let includes_matrix = read.iter().any(|it| it.canonicalize().is_ok_and(|it| it == *matrix));
    let Some(mut reads) = folder.finish(record, read)? else { return Ok(()) };
    if includes_matrix {
        reads.add(matrix, &shop.store.digests);
    }
    slot.keep(&key, &(reads, None::<Sight>))
}

/// Gives Cargo the profile of what ships.
pub fn as_released(cargo: &mut Command, workspace: &Workspace) {
    // Packaging strips, and keeps what it removes.
    cargo
        .arg("--release")
        .env("CARGO_PROFILE_RELEASE_STRIP", "none")
        .env("CARGO_PROFILE_RELEASE_SPLIT_DEBUGINFO", "off");
    if !asks_for_debug_info(workspace) {
        cargo.env("CARGO_PROFILE_RELEASE_DEBUG", "limited");
    }
}

/// Where the build scripts of `packages` wrote.
fn out_dirs(
    messages: &[Message],
    workspace: &Workspace,
    packages: &[String],
) -> impl Iterator<Item = PathBuf> {
    let own = Vec::from_iter(messages.iter().filter_map(|message| match message {
        Message::CompilerArtifact(it) if is_of(it, workspace, packages) => Some(&it.package_id),
        _ => None,
    }));
    messages.iter().filter_map(move |message| match message {
        Message::BuildScriptExecuted(it) if own.contains(&&it.package_id) => {
            Some(it.out_dir.clone().into())
        }
        _ => None,
    })
}

fn is_of(artifact: &Artifact, workspace: &Workspace, packages: &[String]) -> bool {
    let dir = artifact.manifest_path.parent().map(|dir| dir.as_std_path());
    packages.iter().filter_map(|name| workspace.package(name)).any(|it| Some(&*it.dir) == dir)
}

/// The folders of local packages, and the libraries that rustc is told to look for.
fn named_in(messages: &[Message], mut flags: Vec<String>) -> BTreeSet<PathBuf> {
    let mut packages = BTreeSet::new();
    for message in messages {
        match message {
            Message::CompilerArtifact(it) if it.package_id.repr.starts_with("path+") => {
                packages.extend(it.manifest_path.parent().map(PathBuf::from));
            }
            Message::BuildScriptExecuted(script) => {
                flags.extend(script.linked_paths.iter().map(|dir| format!("-L{dir}")));
                flags.extend(script.linked_libs.iter().map(|name| format!("-l{name}")));
            }
            _ => {}
        }
    }
    packages.extend(reads::named_by(flags.iter().map(String::as_str)));
    packages
}

/// An old lock file is the usual reason why a project does not build for a newer target.
fn explain(error: anyhow::Error, workspace: &Workspace, log: &Path) -> anyhow::Error {
    let lines = process::last_lines(log, 200);
    if lines.iter().any(|line| line.contains("--locked was passed")) {
        return anyhow!("{}\n{error:#}", lock_file::REMEDY);
    }
    let failed = lines.iter().find_map(|line| {
        let rest = line.strip_prefix("error: could not compile `");
        rest.or(line.strip_prefix("error: failed to run custom build command for `"))?
            .split(['`', ' '])
            .next()
    });
    // The remedy for a missing library is a package.
    let lacks_library = lines.iter().any(|line| line.contains("pkg-config"));
    match failed.filter(|name| workspace.package(name).is_none()) {
        Some(name) if lacks_library => anyhow!(
            "{error:#}\n  note: `{name}` needs a library for the target; name it in `packages` or `uses`, or turn on the crate's `vendored` feature if it has one"
        ),
        None => error,
        Some(name) => anyhow!(
            "{error:#}\n  note: if this version of the dependency `{name}` predates the target, run `cargo update {name}`; or else `exclude` the target"
        ),
    }
}

fn asks_for_debug_info(workspace: &Workspace) -> bool {
    let manifest = fs::read_to_string(workspace.root.join("Cargo.toml")).unwrap_or_default();
    let manifest: toml::Table = toml::from_str(&manifest).unwrap_or_default();
    let level = manifest.get("profile").and_then(|it| it.get("release")?.get("debug"));
    let is_off =
        |level: &toml::Value| ["false", "0", "\"none\""].contains(&level.to_string().as_str());
    env::is_set("CARGO_PROFILE_RELEASE_DEBUG") || level.is_some_and(|level| !is_off(level))
}

/// The programs and libraries among Cargo's messages, by their place in a tarball.
fn shipped(
    messages: &[Message],
    workspace: &Workspace,
    packages: &[String],
) -> Vec<(PathBuf, PathBuf)> {
    let mut found = Vec::new();
    for message in messages {
        let Message::CompilerArtifact(artifact) = message else {
            continue;
        };
        if !is_of(artifact, workspace, packages) {
            continue;
        }
        let libraries = artifact
            .filenames
            .iter()
            .filter(|file| artifact.target.is_cdylib() && file.extension() == Some("so"));
        for (folder, file) in artifact
            .executable
            .iter()
            .map(|file| ("bin", file))
            .chain(libraries.map(|file| ("lib", file)))
        {
            found.push((Path::new(folder).join(file.file_name().unwrap_or_default()), file.into()));
        }
    }
    found
}
