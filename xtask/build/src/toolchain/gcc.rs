//! The distribution's cross compilers. They link against its glibc, which is then the floor.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::cmd;

use model::{Component, GlibcVersion, Libc, Tool};
use sys::files;
use sys::process::{self, quote};
use tools::packages::system;
use tools::{Installed, Status, Tools};

use super::interface::{Commands, Toolchain};
use super::native_flag;
use crate::order::{Build, Promise};
use crate::reads::Log;

pub const PRINT_MACROS: [&str; 6] = ["-E", "-dM", "-include", "features.h", "-xc", "/dev/null"];

pub struct Gcc;

impl Toolchain for Gcc {
    fn commands(&self, build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands> {
        let gcc = build.shop.tools.get(Tool::Gcc(build.target.arch))?.path;
        let sibling =
            |name: &str| quote(gcc.with_file_name(format!("{}-{name}", build.target.gnu_triple())));
        let flags = build.c_path_flags(source_dir);
        let noting = write_noting(dir)?;
        Ok(Commands {
            for_questions: String::new(),
            cc: format!("{} {} {flags}", quote(&noting), quote(&gcc)),
            cxx: format!("{} {} {flags}", quote(&noting), sibling("g++")),
            ar: sibling("ar"),
            ranlib: sibling("ranlib"),
            others: Vec::new(),
        })
    }

    fn limit(&self, promise: &Promise, tools: &Tools) -> Result<Option<String>> {
        let arch = promise.cell.target.arch;
        let Status::Ready(Installed { path, .. }) = tools.status(Tool::Gcc(arch)) else {
            return Ok(None);
        };
        let shell = process::shell(".")?;
        let macros = process::read(cmd!(shell, "{path} {PRINT_MACROS...}"));
        let glibc = glibc_in(&macros.unwrap_or_default()).with_context(|| {
            let remedy = system::Package::Gcc(arch).remedy();
            format!("{} has no glibc; run `{remedy}`, or build with zig", path.display())
        })?;
        Ok(promise.above_floor("gcc", glibc))
    }

    fn runtime(&self, _: &Tools, _: &BTreeSet<Libc>, _: bool) -> Result<Vec<Component>> {
        Ok(vec![libgcc("system")])
    }
}

pub fn libgcc(version: &str) -> Component {
    let license = "GPL-3.0-or-later WITH GCC-exception-3.1";
    Component { only_on: Some(Libc::Gnu), ..Component::runtime("libgcc", version, license, None) }
}

/// Writes a script that runs the GCC in its first argument, and notes what that reads.
pub fn write_noting(dir: &Path) -> Result<PathBuf> {
    let (log, noting) = (Log::in_dir(dir), dir.join("noting"));
    let notes = [native_flag::guard(), log.note_arguments(), log.for_gcc()].join("\n");
    let script = format!("#!/bin/sh\ncompiler=$1; shift\n{notes}\nexec \"$compiler\" \"$@\"\n");
    files::write_script(&noting, &script)?;
    Ok(noting)
}

/// The version in what a compiler printed for [`PRINT_MACROS`].
pub fn glibc_in(macros: &str) -> Option<GlibcVersion> {
    let value = |name: &str| {
        macros.lines().find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name))
    };
    format!("{}.{}", value("__GLIBC__ ")?, value("__GLIBC_MINOR__ ")?).parse().ok()
}
