//! Cargo builds, with any of the builders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use cargo_config2::Config as CargoConfig;
use cargo_metadata::Message;

use super::cargo_folder::Folder;
use super::mounts::Mounts;
use super::reads;
use super::{BUILD_ID, Build, cargo_lock, cross, gcc, native_flag, path_map, zig};
use crate::config::{Builder, Recipe};
use crate::store::Slot;
use crate::target::Libc;
use crate::tools::Tool;
use crate::workspace::Workspace;
use crate::{files, process};

/// Builds what `selection` names, as arguments of `cargo build`, unless nothing changed.
///
/// The slot then holds the programs in `bin/` and the `cdylib`s of `packages` in `lib/`.
pub fn build(build: Build, packages: &[String], selection: &[String], slot: &Slot) -> Result<()> {
    let project = build.project;
    let workspace = project.config.workspace.as_ref().context("there is no Cargo workspace")?;
    let folder = Folder::of(build)?;
    let extra_files = &build.product.files;
    let key =
        (&project.source.digest, extra_files, packages, selection, folder.key(), build.key()?);
    if build.is_kept(slot, &key)? {
        return Ok(());
    }

    let (out, record) = (slot.begin()?, folder.prepare()?);
    let config = configuration(build)?;
    let mut cargo = command(build, "build", &folder, &config)?;
    cargo
        .args(["--release", "--message-format=json-render-diagnostics"])
        // Packaging strips, and keeps what it removes.
        .env("CARGO_PROFILE_RELEASE_STRIP", "none")
        .env("CARGO_PROFILE_RELEASE_SPLIT_DEBUGINFO", "off");
    if !asks_for_debug_info(workspace) {
        cargo.env("CARGO_PROFILE_RELEASE_DEBUG", "limited");
    }
    let printed = process::output_logged(cargo.args(selection), &slot.log())
        .map_err(|error| explain(error, workspace, &slot.log()))?;
    let mounts = match build.settings().builder {
        Builder::Cross => Mounts(cross::mounts(workspace, &folder.target_dir())),
        _ => Mounts(Vec::new()),
    };
    let messages = Message::parse_stream(printed.as_slice()).map(|it| Ok(mounts.message(it?)));
    let messages: Vec<Message> = messages.collect::<Result<_>>()?;

    let mut read = named_in(&messages, rustflags(build, &config)?);
    for (place, file) in shipped(&messages, workspace, packages) {
        files::copy(&file, &out.join(place))?;
        // Cargo documents this list beside each final artifact.
        let rule = fs::read_to_string(file.with_extension("d")).unwrap_or_default();
        read.extend(reads::prerequisites(&rule).iter().map(|path| mounts.on_host(path)));
    }
    // A build script may write these, and the next run's snapshot will not have its work.
    for (place, source) in extra_files {
        let mut written = files::list(source, |_| true)?;
        written.retain(|file| project.source.was_written(file, &project.store.digests));
        for file in written {
            let below = file.strip_prefix(source)?.components();
            files::copy(&file, &out.join(place.components().chain(below).collect::<PathBuf>()))?;
        }
    }
    match folder.finish(record, read)? {
        Some(reads) => slot.keep(&key, &reads),
        None => Ok(()),
    }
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
        return anyhow!("{}\n{error:#}", cargo_lock::REMEDY);
    }
    let failed = lines.iter().find_map(|line| {
        let rest = line.strip_prefix("error: could not compile `");
        rest.or(line.strip_prefix("error: failed to run custom build command for `"))?
            .split(['`', ' '])
            .next()
    });
    match failed.filter(|name| workspace.package(name).is_none()) {
        None => error,
        Some(name) => anyhow!(
            "{error:#}\n  note: if this version of the dependency `{name}` predates the target, run `cargo update {name}`; or else `exclude` the target"
        ),
    }
}

/// Rust makes no `cdylib` for a static musl. zig still links the programs of such a build
/// statically, and the audit holds it to that.
pub(super) fn links_dynamically(build: Build) -> bool {
    build.target.libc == Libc::Gnu
        || matches!(&build.product.recipe, Recipe::Cargo(recipe) if recipe.has_library)
}

/// `cargo VERB` for the target, in any profile.
pub(super) fn command(
    build: Build,
    verb: &str,
    folder: &Folder,
    config: &CargoConfig,
) -> Result<Command> {
    let Build { project, product, .. } = build;
    let (builder, cargo_dir) = (build.settings().builder, &folder.target_dir());
    let mut defaults = build.default_variables();
    defaults.retain(|(name, _)| !config.env.contains_key(*name));
    let mut cargo = match builder {
        Builder::Zig => zig::cargo(build, verb, &folder.dir)?,
        Builder::Gcc => gcc::cargo(build, verb, &folder.dir)?,
        Builder::Cross => cross::cargo(build, verb)?,
    };
    match verb {
        "build" => project.confine(&mut cargo, &project.config.root),
        // Nothing that tests make is kept, and they may need a terminal or a display.
        _ => project.enter(&mut cargo, &project.config.root),
    }
    cargo
        .arg("--locked")
        .envs(defaults)
        .envs(&build.settings().env)
        .env("CARGO_TARGET_DIR", cargo_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags(build, config)?.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        .env("SOURCE_DATE_EPOCH", project.source_date_epoch.to_string())
        .env("TIERONE_VERSION", &product.version);
    if builder == Builder::Cross {
        // The job server's pipe does not reach into a container.
        cargo.env("CARGO_BUILD_BUILD_DIR", cross::TARGET_MOUNT).env_remove("CARGO_MAKEFLAGS");
    } else {
        project.jobs.configure(cargo.env("CARGO_BUILD_BUILD_DIR", cargo_dir));
    }
    Ok(cargo)
}

pub(super) fn configuration(build: Build) -> Result<CargoConfig> {
    CargoConfig::load_with_cwd(&build.project.config.root)
        .context("cannot read Cargo's configuration")
}

fn asks_for_debug_info(workspace: &Workspace) -> bool {
    let manifest = fs::read_to_string(workspace.root.join("Cargo.toml")).unwrap_or_default();
    let manifest: toml::Table = toml::from_str(&manifest).unwrap_or_default();
    let level = manifest.get("profile").and_then(|it| it.get("release")?.get("debug"));
    let is_off =
        |level: &toml::Value| ["false", "0", "\"none\""].contains(&level.to_string().as_str());
    env::var_os("CARGO_PROFILE_RELEASE_DEBUG").is_some()
        || level.is_some_and(|level| !is_off(level))
}

/// The project's flags and then ours. Cargo takes flags from one place only, so we merge them.
fn rustflags(build: Build, config: &CargoConfig) -> Result<Vec<String>> {
    let Build { project, target, .. } = build;
    let mut flags = config.rustflags(target.rust_triple())?.map(|it| it.flags).unwrap_or_default();
    let settings = build.settings();
    flags.extend_from_slice(&settings.rustflags);
    native_flag::refuse(&flags, "rustflags")?;
    flags.extend(settings.ldflags.iter().map(|flag| format!("-Clink-arg={flag}")));
    flags.extend(target_flags(build)?);
    flags.push(format!("-Clink-arg={BUILD_ID}"));
    let mut map = path_map(project);
    if settings.builder == Builder::Cross {
        map.push((cross::PROJECT_MOUNT.into(), ".".to_owned()));
    }
    flags.extend(
        map.iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())),
    );
    Ok(flags)
}

/// The flags without which nothing links for the target.
pub(super) fn target_flags(build: Build) -> Result<Vec<String>> {
    let tools = &build.project.tools;
    let sysroot = tools.get(Tool::Std(build.target))?.path;
    let is_from_source = sysroot != tools.rust()?.sysroot;
    let mut flags =
        Vec::from_iter(is_from_source.then(|| format!("--sysroot={}", sysroot.display())));
    if build.target.libc == Libc::Musl {
        let sign = if links_dynamically(build) { '-' } else { '+' };
        flags.push(format!("-Ctarget-feature={sign}crt-static"));
        // zig brings musl. So does rustup's library, and cross's images count on that.
        if is_from_source || build.settings().builder != Builder::Cross {
            flags.push("-Clink-self-contained=no".to_owned());
        }
    }
    Ok(flags)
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
        let dir = artifact.manifest_path.parent().map(|dir| dir.as_std_path());
        if !packages
            .iter()
            .filter_map(|name| workspace.package(name))
            .any(|package| Some(&*package.dir) == dir)
        {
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
