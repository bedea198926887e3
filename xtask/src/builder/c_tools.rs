//! A C and C++ cross toolchain, as scripts with GNU names such as `riscv64-linux-gnu-gcc`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::Result;

use super::{BUILD_ID, Build, gcc, zig};
use crate::config::{Builder, Recipe};
use crate::target::Libc;
use crate::tools::rust;
use crate::{files, process};

/// Each tool as the words of a shell command.
pub struct Commands {
    pub cc: String,
    pub cxx: String,
    pub ar: String,
    pub ranlib: String,
    /// Flags for a call that only asks the compiler about itself.
    pub for_questions: String,
}

pub struct CTools {
    dir: PathBuf,
    prefix: String,
}

impl CTools {
    /// Writes the scripts into `dir`, for a build in `source_dir`.
    pub fn write(build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<CTools> {
        let settings = build.settings();
        let commands = match settings.builder {
            Builder::Zig | Builder::Cross => zig::commands(build, dir, source_dir)?,
            Builder::Gcc => gcc::commands(build, dir, source_dir)?,
        };
        let (cflags, ldflags) = (process::join(&settings.cflags), process::join(&settings.ldflags));
        let (questions, link_program) = (&commands.for_questions, link_program(build, source_dir));
        let compiler = |command: &str| {
            format!(
                "ask() {{ exec {command} {questions} \"$@\"; }}\n\
                 compile() {{ exec {command} -g \"$@\" {cflags}; }}\n\
                 link() {{ compile \"$@\" {BUILD_ID} {ldflags}; }}\n\
                 link_program() {{ {link_program}; }}\n\n{}",
                include_str!("c_tools.sh")
            )
        };
        let objcopy = process::join(rust::objcopy(&build.project.tools)?);
        let scripts = [
            ("cc", compiler(&commands.cc)),
            ("gcc", compiler(&commands.cc)),
            ("c++", compiler(&commands.cxx)),
            ("g++", compiler(&commands.cxx)),
            ("ar", format!("exec {} \"$@\"", commands.ar)),
            ("ranlib", format!("exec {} \"$@\"", commands.ranlib)),
            ("objcopy", format!("exec {objcopy} \"$@\"")),
            ("strip", "exit 0".to_owned()),
        ];
        let tools =
            CTools { dir: dir.to_owned(), prefix: format!("{}-", build.target.gnu_triple()) };
        for (name, body) in scripts {
            files::write_script(&tools.path(name), &format!("#!/bin/sh\n{body}\n"))?;
        }
        Ok(tools)
    }

    /// The script for `name`, such as `gcc`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{}{name}", self.prefix))
    }

    /// The usual variables. Their values are bare names, as Makefiles split paths at spaces.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let names = [
            ("CC", "gcc"),
            ("CXX", "g++"),
            ("AR", "ar"),
            ("RANLIB", "ranlib"),
            ("OBJCOPY", "objcopy"),
            ("STRIP", "strip"),
            ("CROSS_COMPILE", ""),
        ];
        names.map(|(variable, name)| (variable, format!("{}{name}", self.prefix))).to_vec()
    }

    /// Puts the tools on the command's `PATH` and in its environment.
    pub fn offer_to(&self, command: &mut Command) -> Result<()> {
        let path = env::var_os("PATH").unwrap_or_default();
        command.env(
            "PATH",
            env::join_paths(iter::once(self.dir.clone()).chain(env::split_paths(&path)))?,
        );
        command.envs(self.variables());
        Ok(())
    }
}

/// The command that links a program, so that it runs from the tarball with the build's own libraries.
fn link_program(build: Build, source_dir: Option<&Path>) -> &'static str {
    const PLAIN: &str = r#"link "$@""#;
    // Fixtures have no source folder, and are not shipped.
    let (Recipe::Make(recipe), Some(_)) = (&build.product.recipe, source_dir) else { return PLAIN };
    match build.target.libc {
        // Without an archive of each library, the link falls back, and the audit has the last word.
        Libc::Musl => {
            r#"case " $*" in *" -L"*) (link -Wl,-Bstatic "$@") && exit ;; esac; link "$@""#
        }
        Libc::Gnu if recipe.outputs.keys().any(|place| place.starts_with("lib")) => {
            r#"link "$@" '-Wl,-rpath,$ORIGIN/../lib'"#
        }
        Libc::Gnu => PLAIN,
    }
}
