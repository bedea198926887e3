//! The program `cross`, and the container engine that it drives.

use std::path::PathBuf;

use anyhow::Result;
use xshell::cmd;

use sys::{env, files, process};

use crate::packages::system::{self, Package};
use crate::shelf::{Installed, Shelf, Status};

/// This also pins the default images, which carry it as their tag.
pub const VERSION: &str = "0.2.5";
pub const ENGINE_VARIABLE: &str = "CROSS_CONTAINER_ENGINE";
const PROGRAM: &str = "bin/cross";

fn entry() -> String {
    format!("cross-{VERSION}")
}

pub fn status(shelf: &Shelf) -> Status {
    let installable = Status::Installable(format!("cargo install, cross {VERSION}"));
    shelf.cached(&entry(), PROGRAM).map_or(installable, Status::Ready)
}

pub fn install(shelf: &Shelf) -> Result<Installed> {
    shelf.fill(&entry(), PROGRAM, |dir, log| {
        let shell = process::shell(dir)?;
        // It only starts containers, so optimizing it would cost more than it saves.
        let cargo =
            cmd!(shell, "cargo install --locked --debug --bin=cross --root {dir} cross@{VERSION}")
                .env("CARGO_TARGET_DIR", dir.join("build"))
                .env("CARGO_PROFILE_DEV_DEBUG", "false");
        process::run_logged(cargo.env("RUSTC", shelf.rust()?.sysroot.join("bin/rustc")), log)?;
        files::remove(&dir.join("build"))?;
        Ok(VERSION.to_owned())
    })
}

/// The user's choice, or else Docker if its daemon answers, or else Podman.
pub fn engine_status() -> Status {
    let chosen = env::text(ENGINE_VARIABLE);
    let answers = |path: &PathBuf| system::ask(path, "version").is_ok();
    let found = match chosen {
        Some(name) => {
            process::which(name).or(Some(name.into()).filter(|it: &PathBuf| it.is_file()))
        }
        None => process::which("docker").filter(answers).or_else(|| process::which("podman")),
    };
    match (found, chosen) {
        (Some(path), _) => Status::Ready(system::describe(path, "--version")),
        (None, Some(name)) => Status::Missing {
            cause: format!("{ENGINE_VARIABLE} names `{name}`, which is not on PATH"),
            remedy: format!("unset {ENGINE_VARIABLE}"),
        },
        (None, None) => Status::Missing {
            cause: "cross needs Podman, or Docker with its daemon running".to_owned(),
            remedy: Package::Named("podman").remedy(),
        },
    }
}
