//! Cargo in a container, through `cross`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use model::Tool;
use sys::{env, files, process};
use tools::tool::cross::ENGINE_VARIABLE;

use crate::order::{Build, in_variable_name};
use crate::toolchain::{cross, native_flag};
use crate::workspace::Workspace;

/// Where cross mounts the workspace and the build folder.
pub const PROJECT_MOUNT: &str = "/project";

pub const TARGET_MOUNT: &str = "/target";

/// `cross VERB` for the target. It passes the `CARGO_` variables on by itself.
pub fn cargo(build: Build, verb: &str) -> Result<Command> {
    let Build { shop, target, .. } = build;
    let (tools, settings) = (shop.tools, build.settings);
    let mut command = Command::new(tools.get(Tool::Cross)?.path);
    command.arg(verb).arg(format!("--target={}", target.rust_triple()));

    let mut options: Vec<String> = Vec::new();
    let std = tools.get(Tool::Std(target))?.path;
    if std != tools.shelf.rust()?.sysroot {
        options.push(format!("--volume={0}:{0}:z,ro", std.display()));
    }
    options.extend(
        shop.source.git_objects().map(|dir| format!("--volume={0}:{0}:z,ro", dir.display())),
    );
    let defaults = build.default_variables().into_iter().map(|(name, _)| name);
    let ours = ["SOURCE_DATE_EPOCH", "TIERONE_VERSION"].into_iter().chain(defaults);
    let names = ours.chain(settings.env.keys().map(String::as_str));
    options.extend(names.map(|name| format!("--env={name}")));
    if !settings.cflags.is_empty() {
        native_flag::refuse(&settings.cflags, "cflags")?;
        options.push("--env=CC_SHELL_ESCAPED_FLAGS=1".to_owned());
        let (triple, flags) = (in_variable_name(target), process::join(&settings.cflags));
        options.extend(["CFLAGS", "CXXFLAGS"].map(|name| format!("--env={name}_{triple}={flags}")));
    }

    command
        .env("PATH", env::search_path_with(&write_rustup(build)?)?)
        .env("CROSS_CUSTOM_TOOLCHAIN", "1")
        .env(ENGINE_VARIABLE, tools.get(Tool::ContainerEngine)?.path)
        .env(
            cross::OPTIONS_VARIABLE,
            process::join(options.into_iter().chain(cross::users_options()?)),
        )
        .env("XARGO_HOME", build.dir().join("xargo"))
        .envs(settings.cross_image.iter().map(|it| (cross::image_variable(target), it)));
    Ok(command)
}

/// cross misreads the list that a current rustup prints, and would then update the user's toolchain.
/// Returns the folder of a `rustup` that names the toolchain in use, and does nothing else.
fn write_rustup(build: Build) -> Result<PathBuf> {
    let dir = build.dir().join("tools");
    let toolchain = build.shop.tools.shelf.rust()?.sysroot.file_name().unwrap_or_default();
    let script =
        format!("#!/bin/sh\n[ \"$*\" = 'toolchain list' ] && echo {}\n", process::quote(toolchain));
    files::write_script(&dir.join("rustup"), &script)?;
    Ok(dir)
}

/// The container's folders, each with the host's folder that it shows.
pub fn mounts(workspace: &Workspace, cargo_dir: &Path) -> Vec<(PathBuf, PathBuf)> {
    vec![(PROJECT_MOUNT.into(), workspace.root.clone()), (TARGET_MOUNT.into(), cargo_dir.into())]
}
