//! The distribution's cross compilers. They link against its glibc, which is then the floor.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::c_tools::{CTools, Commands};
use super::reads::Log;
use super::{Build, native_flag};
use crate::config::Product;
use crate::files;
use crate::process::{self, quote};
use crate::target::{GlibcVersion, Target};
use crate::tools::system::Package;
use crate::tools::{Status, Tool, Tools};

pub const PRINT_MACROS: [&str; 6] = ["-E", "-dM", "-include", "features.h", "-xc", "/dev/null"];

pub fn commands(build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands> {
    let gcc = build.project.tools.get(Tool::Gcc(build.target.arch))?.path;
    let sibling =
        |name: &str| quote(gcc.with_file_name(format!("{}-{name}", build.target.gnu_triple())));
    let flags = build.c_path_flags(source_dir);
    let (log, noting) = (Log::in_dir(dir), dir.join("noting"));
    let notes = [native_flag::guard(), log.note_arguments(), log.for_gcc()].join("\n");
    let script = format!("#!/bin/sh\ncompiler=$1; shift\n{notes}\nexec \"$compiler\" \"$@\"\n");
    files::write_script(&noting, &script)?;
    Ok(Commands {
        for_questions: String::new(),
        cc: format!("{} {} {flags}", quote(&noting), quote(&gcc)),
        cxx: format!("{} {} {flags}", quote(&noting), sibling("g++")),
        ar: sibling("ar"),
        ranlib: sibling("ranlib"),
    })
}

/// `cargo VERB` for the target, with these compilers for linking and for build scripts.
pub fn cargo(build: Build, verb: &str, dir: &Path) -> Result<Command> {
    let tools = CTools::write(build, dir, None)?;
    let triple = build.target.rust_triple();
    let name = super::in_variable_name(build.target);
    let mut cargo = process::supervised("cargo");
    cargo.arg(verb).arg(format!("--target={triple}"));
    cargo.env(format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), tools.path("gcc"));
    for (variable, tool) in [("CC", "gcc"), ("CXX", "g++"), ("AR", "ar"), ("RANLIB", "ranlib")] {
        cargo.env(format!("{variable}_{name}"), tools.path(tool));
    }
    Ok(cargo)
}

/// Why the installed compiler cannot keep the product's glibc floor, if it cannot.
pub fn limit(tools: &Tools, product: &Product, target: Target) -> Result<Option<String>> {
    let Status::Ready(gcc) = tools.status(Tool::Gcc(target.arch)) else {
        return Ok(None);
    };
    let macros = process::output(process::command(&gcc.path).args(PRINT_MACROS));
    let glibc = glibc_in(&macros.unwrap_or_default()).with_context(|| {
        let remedy = Package::Gcc(target.arch).remedy();
        format!("{} has no glibc; run `{remedy}`, or build with zig", gcc.path.display())
    })?;
    Ok(super::above_floor("gcc", glibc, product, target))
}

/// The version in what a compiler printed for [`PRINT_MACROS`].
pub fn glibc_in(macros: &str) -> Option<GlibcVersion> {
    let value = |name: &str| {
        macros.lines().find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name))
    };
    format!("{}.{}", value("__GLIBC__ ")?, value("__GLIBC_MINOR__ ")?).parse().ok()
}
