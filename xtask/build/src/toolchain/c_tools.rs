//! A C and C++ cross toolchain, as scripts with GNU names such as `riscv64-linux-gnu-gcc`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use model::Libc;
use sys::{env, files, process};

use super::interface::Toolchain;
use crate::order::{BUILD_ID, Build};

/// A build whose programs go into the tarball as the compiler links them.
#[derive(Clone, Copy)]
pub struct Shipping<'a> {
    /// The folder of its source.
    pub dir: &'a Path,
    /// Whether the tarball has a `lib/`.
    pub has_libraries: bool,
}

pub struct CTools {
    dir: PathBuf,
    prefix: String,
}

impl CTools {
    /// Writes the scripts into `dir`. Without a `source`, what they build does not ship on its own.
    pub fn write(
        build: Build,
        toolchain: &dyn Toolchain,
        dir: &Path,
        source: Option<Shipping>,
    ) -> Result<CTools> {
        let settings = build.settings;
        let commands = toolchain.commands(build, dir, source.map(|it| it.dir))?;
        let (cflags, ldflags) = (process::join(&settings.cflags), process::join(&settings.ldflags));
        let (questions, link_program) = (&commands.for_questions, link_program(build, source));
        let compiler = |command: &str| {
            format!(
                "ask() {{ exec {command} {questions} \"$@\"; }}\n\
                 compile() {{ exec {command} -g \"$@\" {cflags}; }}\n\
                 link() {{ compile \"$@\" {BUILD_ID} {ldflags}; }}\n\
                 link_program() {{ {link_program}; }}\n\n{}",
                include_str!("c_tools.sh")
            )
        };
        let objcopy = process::join(build.shop.tools.objcopy()?);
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
        files::write_script(&dir.join("ar"), &format!("#!/bin/sh\nexec {} \"$@\"\n", commands.ar))?;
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
        command.env("PATH", env::search_path_with(&self.dir)?);
        command.envs(self.variables());
        Ok(())
    }
}

/// The command that links a program, so that it runs from the tarball with the build's own libraries.
fn link_program(build: Build, source: Option<Shipping>) -> &'static str {
    const PLAIN: &str = r#"link "$@""#;
    let Some(source) = source else { return PLAIN };
    match build.target.libc {
        // Without an archive of each library, the link falls back, and the audit has the last word.
        Libc::Musl => {
            r#"case " $*" in *" -L"*) (link -Wl,-Bstatic "$@") && exit ;; esac; link "$@""#
        }
        Libc::Gnu if source.has_libraries => r#"link "$@" '-Wl,-rpath,$ORIGIN/../lib'"#,
        Libc::Gnu => PLAIN,
    }
}
