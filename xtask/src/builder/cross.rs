//! Cargo builds in a container, through `cross`. The image brings the C compiler and the libc.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use anyhow::{Context, Result, bail};

use super::{Build, gcc};
use crate::config::{Config, Product, Recipe};
use crate::target::{Arch, GlibcVersion, Libc, Target};
use crate::tools::cross::{ENGINE_VARIABLE, VERSION};
use crate::tools::{Status, Tool, Tools};
use crate::workspace::Workspace;
use crate::{digest, files, process};

const OPTIONS_VARIABLE: &str = "CROSS_CONTAINER_OPTS";
/// Where cross mounts the workspace and the build folder.
pub const PROJECT_MOUNT: &str = "/project";
pub const TARGET_MOUNT: &str = "/target";

enum Image {
    /// cross's own, of its version.
    Pinned,
    Named(String),
    /// cross builds it from a Dockerfile that the project's settings name.
    Dockerfile(PathBuf),
}

impl Image {
    /// `cross-image`, or else what cross's own settings say.
    fn of(config: &Config, product: &Product, target: Target) -> Image {
        let triple = target.rust_triple();
        let tables = config.workspace.as_ref().map(own_settings).unwrap_or_default();
        let of_target =
            |key: &str| tables.iter().find_map(|table| table.get("target")?.get(&triple)?.get(key));
        let dockerfile = of_target("dockerfile")
            .or_else(|| tables.iter().find_map(|table| table.get("build")?.get("dockerfile")))
            .and_then(|value| value.get("file").unwrap_or(value).as_str());
        let named = (product.settings(target).cross_image.clone())
            .or_else(|| env::var(image_variable(target)).ok())
            .or_else(|| Some(of_target("image")?.as_str()?.to_owned()));
        match (dockerfile.zip(config.workspace.as_ref()), named) {
            (Some((file, workspace)), _) => Image::Dockerfile(workspace.root.join(file)),
            (None, Some(name)) => Image::Named(name),
            (None, None) => Image::Pinned,
        }
    }
}

/// `Cross.toml` and `[package.metadata.cross]`, in order of precedence.
fn own_settings(workspace: &Workspace) -> Vec<toml::Value> {
    let read = |file: PathBuf| toml::from_str::<toml::Value>(&fs::read_to_string(file).ok()?).ok();
    let file = env::var_os("CROSS_CONFIG").map_or(workspace.root.join("Cross.toml"), PathBuf::from);
    let in_manifest = read(workspace.root.join("Cargo.toml"))
        .and_then(|it| it.get("package")?.get("metadata")?.get("cross").cloned());
    read(file).into_iter().chain(in_manifest).collect()
}

fn image_variable(target: Target) -> String {
    format!("CROSS_TARGET_{}_IMAGE", super::in_variable_name(target).to_uppercase())
}

/// Changes with the container that a build runs in. Cargo would not notice, so it names the folder.
pub fn environment_id(build: Build) -> Result<String> {
    let Build { project, product, target } = build;
    let image = match Image::of(&project.config, product, target) {
        Image::Pinned => VERSION.to_owned(),
        Image::Dockerfile(file) => project.store.digests.file(&file)?,
        Image::Named(name) => {
            let engine = project.tools.get(Tool::ContainerEngine)?.path;
            local_id(&engine, &name).or_else(|_| {
                process::output(process::supervised(&engine).args(["pull", &name])).with_context(
                    || format!("there is no image {name} here, and it cannot be pulled"),
                )?;
                local_id(&engine, &name)
            })?
        }
    };
    let settings = project.config.workspace.as_ref().map(own_settings);
    Ok(digest::of_value(&(image, settings))?[..12].to_owned())
}

fn local_id(engine: &Path, name: &str) -> Result<String> {
    process::output(process::command(engine).args(["image", "inspect", "--format={{.Id}}", name]))
}

/// `cross VERB` for the target. It passes the `CARGO_` variables on by itself.
pub fn cargo(build: Build, verb: &str) -> Result<Command> {
    let Build { project, product, target } = build;
    let (tools, settings) = (&project.tools, build.settings());
    let mut cross = process::supervised(tools.get(Tool::Cross)?.path);
    cross.arg(verb).arg(format!("--target={}", target.rust_triple()));

    let mut options: Vec<String> = Vec::new();
    let std = tools.get(Tool::Std(target))?.path;
    if std != tools.rust()?.sysroot {
        options.push(format!("--volume={0}:{0}:z,ro", std.display()));
    }
    options.extend(
        project.source.git_objects().map(|dir| format!("--volume={0}:{0}:z,ro", dir.display())),
    );
    let defaults = build.default_variables().into_iter().map(|(name, _)| name);
    let ours = ["SOURCE_DATE_EPOCH", "TIERONE_VERSION"].into_iter().chain(defaults);
    let names = ours.chain(settings.env.keys().map(String::as_str));
    options.extend(names.map(|name| format!("--env={name}")));
    if !settings.cflags.is_empty() {
        super::native_flag::refuse(&settings.cflags, "cflags")?;
        options.push("--env=CC_SHELL_ESCAPED_FLAGS=1".to_owned());
        let (triple, flags) = (super::in_variable_name(target), process::join(&settings.cflags));
        options.extend(["CFLAGS", "CXXFLAGS"].map(|name| format!("--env={name}_{triple}={flags}")));
    }

    let path = env::var_os("PATH").unwrap_or_default();
    let path = iter::once(write_rustup(build)?).chain(env::split_paths(&path));
    cross
        .env("PATH", env::join_paths(path)?)
        .env("CROSS_CUSTOM_TOOLCHAIN", "1")
        .env(ENGINE_VARIABLE, tools.get(Tool::ContainerEngine)?.path)
        .env(OPTIONS_VARIABLE, process::join(options.into_iter().chain(users_options()?)))
        .env("XARGO_HOME", build.dir().join("xargo"))
        .envs(product.settings(target).cross_image.iter().map(|it| (image_variable(target), it)));
    Ok(cross)
}

fn users_options() -> Result<Vec<String>> {
    match shlex::split(&env::var(OPTIONS_VARIABLE).unwrap_or_default()) {
        Some(words) => Ok(words),
        None => bail!("{OPTIONS_VARIABLE} has a quote that does not close"),
    }
}

/// cross misreads the list that a current rustup prints, and would then update the user's toolchain.
/// Returns the folder of a `rustup` that names the toolchain in use, and does nothing else.
fn write_rustup(build: Build) -> Result<PathBuf> {
    let dir = build.dir().join("tools");
    let toolchain = build.project.tools.rust()?.sysroot.file_name().unwrap_or_default();
    let script =
        format!("#!/bin/sh\n[ \"$*\" = 'toolchain list' ] && echo {}\n", process::quote(toolchain));
    files::write_script(&dir.join("rustup"), &script)?;
    Ok(dir)
}

/// The container's folders, each with the host's folder that it shows.
pub fn mounts(workspace: &Workspace, cargo_dir: &Path) -> Vec<(PathBuf, PathBuf)> {
    vec![(PROJECT_MOUNT.into(), workspace.root.clone()), (TARGET_MOUNT.into(), cargo_dir.into())]
}

/// Why cross cannot serve the product on `target`, if that is known without a download.
pub fn limit(
    config: &Config,
    tools: &Tools,
    product: &Product,
    target: Target,
) -> Result<Option<String>> {
    let cell = product.cell(target);
    let refuse = |why: &str| Ok(Some(format!("{cell}: {why}, or build it with zig")));
    if Arch::host() != Some(Arch::X64) {
        return refuse("cross runs an x64 toolchain in x64 images; use an x64 host");
    }
    let has_library = matches!(&product.recipe, Recipe::Cargo(recipe) if recipe.has_library);
    if target.libc == Libc::Musl && has_library {
        return refuse("cross cannot link a musl cdylib to libc alone; exclude the target");
    }
    let image = Image::of(config, product, target);
    let glibc = match (&image, target.libc, target.arch) {
        (Image::Pinned, Libc::Musl, Arch::Riscv64) => {
            return refuse(&format!(
                "cross {VERSION} has no image for it; name one in `cross-image`"
            ));
        }
        (Image::Pinned, Libc::Musl, _) if tools.builds_std_from_source() => {
            return refuse(
                "cross's musl images need the unwinder in rustup's standard library; unset TIERONE_STD",
            );
        }
        (Image::Pinned, Libc::Gnu, Arch::Riscv64) => "2.27".parse().ok(),
        (Image::Pinned, Libc::Gnu, _) => "2.23".parse().ok(),
        (Image::Named(name), Libc::Gnu, _) => glibc_of(tools, name, target)?,
        _ => None,
    };
    Ok(glibc.and_then(|glibc| super::above_floor("cross's image", glibc, product, target)))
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
    let answer = tools.cache.ensure(&entry, |dir| {
        let linker =
            format!("CARGO_TARGET_{}_LINKER", super::in_variable_name(target).to_uppercase());
        let script = format!("${{{linker}:-cc}} {}", gcc::PRINT_MACROS.join(" "));
        let mut run = process::supervised(&engine.path);
        run.args(["run", "--rm"]).args(users_options()?).args([name, "sh", "-c", &script]);
        let macros = process::output(&mut run).with_context(|| {
            format!("cannot run the C compiler of the image {name}, which is `cc` or what its {linker} names")
        })?;
        files::write(&dir.join("macros"), macros)
    })?;
    Ok(gcc::glibc_in(&fs::read_to_string(answer.join("macros"))?))
}
