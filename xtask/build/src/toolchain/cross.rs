//! A container image of `cross`, which brings the C compiler and the libc.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use fs_err as fs;
use xshell::cmd;

use model::{Arch, Component, GlibcVersion, Libc, Target, Tool};
use sys::{digest, env, files, process};
use tools::tool::cross::VERSION;
use tools::{Status, Tools};

use super::gcc::{self, Gcc};
use super::interface::{Commands, Toolchain};
use super::zig::Zig;
use crate::order::{Build, Promise, in_variable_name};
use crate::settings::Settings;
use crate::workspace::Workspace;

pub const OPTIONS_VARIABLE: &str = "CROSS_CONTAINER_OPTS";

pub struct Cross;

impl Toolchain for Cross {
    /// Only Cargo runs in the container.
    fn commands(&self, build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands> {
        Zig.commands(build, dir, source_dir)
    }

    fn limit(&self, promise: &Promise, tools: &Tools) -> Result<Option<String>> {
        let (cell, target) = (promise.cell, promise.cell.target);
        let refuse = |why: &str| Ok(Some(format!("{cell}: {why}, or build it with zig")));
        if !Arch::X64.is_host() {
            return refuse("cross runs an x64 toolchain in x64 images; use an x64 host");
        }
        let glibc = match (Image::of(promise.workspace, promise.settings, target), target.libc) {
            (Image::Pinned, Libc::Musl) if !target.arch.row().has_cross_musl => {
                return refuse(&format!(
                    "cross {VERSION} has no image for it; name one in `cross-image`"
                ));
            }
            (Image::Pinned, Libc::Musl) if tools.shelf.builds_std_from_source => {
                return refuse(
                    "cross's musl images need the unwinder in rustup's standard library; unset TIERONE_STD",
                );
            }
            (Image::Pinned, Libc::Gnu) => Some(target.arch.row().cross_glibc),
            (Image::Named(name), Libc::Gnu) => glibc_of(tools, &name, target)?,
            _ => None,
        };
        Ok(glibc.and_then(|glibc| promise.above_floor("cross's image", glibc)))
    }

    fn runtime(
        &self,
        tools: &Tools,
        libcs: &BTreeSet<Libc>,
        unwinds: bool,
    ) -> Result<Vec<Component>> {
        let mut components = Gcc.runtime(tools, libcs, unwinds)?;
        let musl = Component {
            only_on: Some(Libc::Musl),
            ..Component::runtime("musl", "system", "MIT", None)
        };
        components.extend(libcs.contains(&Libc::Musl).then_some(musl));
        Ok(components)
    }
}

enum Image {
    /// cross's own, of its version.
    Pinned,
    Named(String),
    /// cross builds it from a Dockerfile that the project's settings name.
    Dockerfile(PathBuf),
}

impl Image {
    /// `cross-image`, or else what cross's own settings say.
    fn of(workspace: Option<&Workspace>, settings: &Settings, target: Target) -> Image {
        let triple = target.rust_triple();
        let tables = workspace.map(own_settings).unwrap_or_default();
        let of_target =
            |key: &str| tables.iter().find_map(|table| table.get("target")?.get(&triple)?.get(key));
        let dockerfile = of_target("dockerfile")
            .or_else(|| tables.iter().find_map(|table| table.get("build")?.get("dockerfile")))
            .and_then(|value| value.get("file").unwrap_or(value).as_str());
        let named = (settings.cross_image.clone())
            .or_else(|| env::text(&image_variable(target)).map(str::to_owned))
            .or_else(|| Some(of_target("image")?.as_str()?.to_owned()));
        match (dockerfile.zip(workspace), named) {
            (Some((file, workspace)), _) => Image::Dockerfile(workspace.root.join(file)),
            (None, Some(name)) => Image::Named(name),
            (None, None) => Image::Pinned,
        }
    }
}

/// `Cross.toml` and `[package.metadata.cross]`, in order of precedence.
fn own_settings(workspace: &Workspace) -> Vec<toml::Value> {
    let read = |file: PathBuf| toml::from_str::<toml::Value>(&fs::read_to_string(file).ok()?).ok();
    let file = env::path("CROSS_CONFIG").unwrap_or(workspace.root.join("Cross.toml"));
    let in_manifest = read(workspace.root.join("Cargo.toml"))
        .and_then(|it| it.get("package")?.get("metadata")?.get("cross").cloned());
    read(file).into_iter().chain(in_manifest).collect()
}

pub fn image_variable(target: Target) -> String {
    format!("CROSS_TARGET_{}_IMAGE", in_variable_name(target).to_uppercase())
}

/// Changes with the container that a build runs in. Cargo would not notice, so it names the folder.
pub fn environment_id(build: Build) -> Result<String> {
    let (shop, shell) = (build.shop, process::shell(".")?);
    let image = match Image::of(shop.workspace, build.settings, build.target) {
        Image::Pinned => VERSION.to_owned(),
        Image::Dockerfile(file) => shop.store.digests.file(&file)?,
        Image::Named(name) => {
            let engine = shop.tools.get(Tool::ContainerEngine)?.path;
            local_id(&engine, &name).or_else(|_| {
                process::output(cmd!(shell, "{engine} pull {name}")).with_context(|| {
                    format!("there is no image {name} here, and it cannot be pulled")
                })?;
                local_id(&engine, &name)
            })?
        }
    };
    let settings = shop.workspace.map(own_settings);
    Ok(digest::of_value(&(image, settings))?[..12].to_owned())
}

fn local_id(engine: &Path, name: &str) -> Result<String> {
    let shell = process::shell(".")?;
    process::read(cmd!(shell, "{engine} image inspect '--format={{.Id}}' {name}"))
}

pub fn users_options() -> Result<Vec<String>> {
    match shlex::split(env::text(OPTIONS_VARIABLE).unwrap_or_default()) {
        Some(words) => Ok(words),
        None => bail!("{OPTIONS_VARIABLE} has a quote that does not close"),
    }
}

/// Asks the compiler of an image that is on this machine. The audit holds any other to the floor.
fn glibc_of(tools: &Tools, name: &str, target: Target) -> Result<Option<GlibcVersion>> {
    let Status::Ready(engine) = tools.status(Tool::ContainerEngine) else {
        return Ok(None);
    };
    let Ok(id) = local_id(&engine.path, name) else {
        return Ok(None);
    };
    let entry = format!("cross-image-{}-{target}", &digest::of_bytes(&id)[..12]);
    let answer = tools.shelf.cache.ensure(&entry, |dir| {
        let linker =
            format!("CARGO_TARGET_{}_LINKER", in_variable_name(target).to_uppercase());
        let script = format!("${{{linker}:-cc}} {}", gcc::PRINT_MACROS.join(" "));
        let mut run = Command::new(&engine.path);
        run.args(["run", "--rm"]).args(users_options()?).args([name, "sh", "-c", &script]);
        let macros = process::output(&mut run).with_context(|| {
            format!("cannot run the C compiler of the image {name}, which is `cc` or what its {linker} names")
        })?;
        files::write(&dir.join("macros"), macros)
    })?;
    Ok(gcc::glibc_in(&fs::read_to_string(answer.join("macros"))?))
}
