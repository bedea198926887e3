//! The project's own `cargo test`, built for a target and run on its CPU or under qemu-user.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;

use sys::{Slot, files, process};
use tools::World;

use super::command;
use super::folder::Folder;
use crate::order::{Build, TOOLS, in_variable_name};
use crate::settings::Builder;
use crate::toolchain::c_tools::CTools;
use crate::{toolchain, world};

pub fn run(build: Build, selection: &[String], slot: &Slot) -> Result<()> {
    slot.begin()?;
    let (mut cargo, folder) = prepare(build, selection)?;
    // cross's images bring a runner of their own.
    if build.settings.builder == Builder::Cross {
        return process::run_capped(&cargo, &slot.log());
    }
    let world = enter(build, &mut cargo, &folder, "debug", &slot.scratch())?;
    process::run_capped(world.enter(&cargo, None).sharing(build.shop.jobs), &slot.log())
        .map_err(|error| world.explain(error))
}

/// `cargo test` for the target, and the folder that it builds in.
pub fn prepare<'a>(build: Build<'a>, selection: &[String]) -> Result<(Command, Folder<'a>)> {
    let folder = Folder::of(build)?;
    folder.prepare()?;
    let config = command::configuration(build)?;
    let mut doc_flags = config.rustdocflags(build.target.rust_triple())?.unwrap_or_default().flags;
    doc_flags.extend(command::target_flags(build)?);
    doc_flags.extend(command::link_flags(build, &folder));
    let mut cargo = command::of(build, "test", &folder, &config)?;
    cargo.arg("--no-fail-fast").args(selection);
    cargo.env("CARGO_ENCODED_RUSTDOCFLAGS", doc_flags.join("\x1f")).env_remove("LD_LIBRARY_PATH");
    Ok((cargo, folder))
}

/// Has `cargo` start its tests in the world that this returns. `profile` names their folder.
pub fn enter(
    build: Build,
    cargo: &mut Command,
    folder: &Folder,
    profile: &str,
    scratch: &Path,
) -> Result<World> {
    let (target, runner) = (build.target, scratch.join("runner"));
    let built = folder.target_dir().join(target.rust_triple());
    fs::create_dir_all(&built)?;
    let world = world::for_tests(build, scratch)?.including(&built);
    let needs_emulator = world.obstacle().is_some() && !target.arch.is_host();
    let emulator = if needs_emulator { world.launcher() } else { Vec::new() };
    files::write_script(&runner, &runner_script(&emulator, &built.join(profile)))?;
    // Cargo splits a variable at spaces, and a list it leaves alone.
    let list = toml::Value::from(vec![runner.display().to_string()]);
    cargo.arg(format!("--config=target.{}.runner={list}", target.rust_triple()));
    cargo.env_remove(format!("CARGO_TARGET_{}_RUNNER", in_variable_name(target).to_uppercase()));
    // rustdoc builds its programs in a temporary folder, which has to count as the target's.
    fs::create_dir_all(scratch.join("tmp"))?;
    cargo.envs(target.arch.is_host().then(|| ("TMPDIR", scratch.join("tmp"))));
    Ok(world)
}

/// A command in the folder of the target's programs, with the target's C compilers.
pub fn visit(build: Build, program: &OsStr, scratch: &Path) -> Result<(Command, World)> {
    let built = Folder::of(build)?.target_dir().join(build.target.rust_triple());
    fs::create_dir_all(&built)?;
    let (mut command, toolchain) =
        (Command::new(program), toolchain::of(build.settings.builder.on_host()));
    CTools::write(build, toolchain, &scratch.join(TOOLS), None)?.offer_to(&mut command)?;
    command.envs(&build.settings.env).env("TIERONE_SOURCE", build.shop.root).current_dir(&built);
    Ok((command, world::for_tests(build, scratch)?.including(&built)))
}

/// `emulator` has words only where the target's programs do not start by themselves.
fn runner_script(emulator: &[PathBuf], programs: &Path) -> String {
    if emulator.is_empty() {
        return "#!/bin/sh\nexec \"$@\"\n".to_owned();
    }
    let start = format!("#!/bin/sh\nexec {}", process::join(emulator));
    format!(
        "#!/bin/sh\nstart={}\nprograms={}\n{}exec {} \"$@\"\n",
        process::quote(start),
        process::quote(programs),
        include_str!("test.sh"),
        process::join(emulator)
    )
}
