//! The project's own `cargo test`, built for a target and run on its CPU or under qemu-user.

use std::path::{Path, PathBuf};

use anyhow::Result;

use sys::{Slot, files, process};

use super::command;
use super::folder::Folder;
use crate::order::{Build, in_variable_name};
use crate::settings::Builder;

/// `emulator` has the words that start a program of the target, unless the host can.
pub fn run(build: Build, selection: &[String], emulator: &[PathBuf], slot: &Slot) -> Result<()> {
    let target = build.target;
    slot.begin()?;
    let folder = Folder::of(build)?;
    folder.prepare()?;
    let config = command::configuration(build)?;
    let mut doc_flags = config.rustdocflags(target.rust_triple())?.unwrap_or_default().flags;
    doc_flags.extend(command::target_flags(build)?);

    let mut cargo = command::of(build, "test", &folder, &config)?;
    cargo.arg("--no-fail-fast").args(selection);
    cargo.env("CARGO_ENCODED_RUSTDOCFLAGS", doc_flags.join("\x1f")).env_remove("LD_LIBRARY_PATH");
    // cross's images bring a runner of their own.
    if build.settings.builder != Builder::Cross {
        let programs = folder.target_dir().join(target.rust_triple()).join("debug");
        let runner = slot.scratch().join("runner");
        files::write_script(&runner, &runner_script(emulator, &programs))?;
        // Cargo splits a variable at spaces, and a list it leaves alone.
        let list = toml::Value::from(vec![runner.display().to_string()]);
        cargo.arg(format!("--config=target.{}.runner={list}", target.rust_triple()));
        cargo
            .env_remove(format!("CARGO_TARGET_{}_RUNNER", in_variable_name(target).to_uppercase()));
    }
    process::run_capped(command::supervised(build, &cargo), &slot.log())
}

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
