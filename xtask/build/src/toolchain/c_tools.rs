//! A C and C++ cross toolchain, as scripts with GNU names such as `riscv64-linux-gnu-gcc`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use model::Libc;
use sys::{env, files, process};

use super::assemblers;
use super::interface::Toolchain;
use crate::compile_cache::CompileCache;
use crate::order::{BUILD_ID, Build};
use crate::packages::Packages;

const PLAIN: &str = r#"link "$@""#;

/// A build whose programs go into the tarball as the compiler links them.
#[derive(Clone, Copy)]
pub struct Shipping<'a> {
    /// The folder of its source.
    pub dir: &'a Path,
    /// Whether the tarball has a `lib/`.
    pub has_libraries: bool,
    pub cache: &'a CompileCache,
}

pub struct CTools {
    dir: PathBuf,
    prefix: String,
    packages: Packages,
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
        let packages = Packages::of(build)?;
        let cflags = process::join(settings.cflags.iter().chain(&packages.flags()));
        let ldflags = process::join(settings.ldflags.iter().chain(&packages.link_flags()));
        let root = process::quote(packages.root().unwrap_or(Path::new("")));
        let (questions, link_program) = (&commands.for_questions, link_program(build, source));
        let has_siblings =
            source.is_some_and(|it| it.has_libraries) && build.target.libc == Libc::Gnu;
        let link_library = if has_siblings { link_program } else { PLAIN };
        let cached =
            source.map(|it| it.cache.launcher(dir, build.shop)).transpose()?.unwrap_or_default();
        let first = process::join(["-g".to_owned()].into_iter().chain(settings.march()));
        let compiler = |command: &str| {
            format!(
                "root={root}\n\
                 ask() {{ exec {command} {questions} \"$@\"; }}\n\
                 compile() {{ exec {cached} {command} {first} \"$@\" {cflags}; }}\n\
                 link() {{ exec {command} {first} \"$@\" {BUILD_ID} {ldflags} {cflags}; }}\n\
                 link_library() {{ {link_library}; }}\n\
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
        let others = commands.others.iter().map(|(name, it)| (*name, format!("exec {it} \"$@\"")));
        let prefix = format!("{}-", build.target.gnu_triple());
        let tools = CTools { dir: dir.to_owned(), prefix, packages };
        for (name, body) in scripts.into_iter().chain(others) {
            files::write_script(&tools.path(name), &format!("#!/bin/sh\n{body}\n"))?;
        }
        // Makefiles call these by their plain names, and so does `install -s`.
        for name in ["ar", "strip"] {
            files::copy(&tools.path(name), &dir.join(name))?;
        }
        // Makefiles and scripts ask for it by its plain names too.
        for path in [tools.path("pkg-config"), dir.join("pkg-config"), dir.join("pkgconf")] {
            tools.packages.write_pkg_config(&build.shop.tools.shelf, &path)?;
        }
        assemblers::write(&tools.packages, dir)?;
        tools.write_libtool(build.target.libc)?;
        Ok(tools)
    }

    /// An installed libtool links with the plain `gcc`, whichever compiler it is given.
    fn write_libtool(&self, libc: Libc) -> Result<()> {
        let script = self.dir.join("libtool");
        let Some(real) = self.packages.behind(&script) else { return Ok(()) };
        let (plain, real) = (process::quote(self.plain_names()?), process::quote(real));
        let tag = if libc == Libc::Musl { "--tag=disable-shared" } else { "" };
        files::write_script(
            &script,
            &format!("#!/bin/sh\nPATH={plain}:$PATH exec {real} {tag} \"$@\"\n"),
        )
    }

    /// The folder that has the target's Debian packages below `usr/`, if the build has any.
    pub fn root(&self) -> Option<&Path> {
        self.packages.root()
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

    /// A folder that has each tool without its prefix.
    fn plain_names(&self) -> Result<PathBuf> {
        let plain = self.dir.join("plain");
        for name in files::names_in(&self.dir) {
            if let Some(short) =
                name.strip_prefix(&self.prefix).filter(|it| !plain.join(it).exists())
            {
                files::symlink(&Path::new("..").join(&name), &plain.join(short))?;
            }
        }
        Ok(plain)
    }

    /// Makes `gcc` and its like the target's too, for a command that [`CTools::offer_to`] has had.
    pub fn offer_plain_names_to(&self, command: &mut Command) -> Result<()> {
        let path = env::set_for(command, "PATH");
        let dirs =
            [self.plain_names()?].into_iter().chain(path.iter().flat_map(std::env::split_paths));
        command.env("PATH", std::env::join_paths(Vec::from_iter(dirs))?);
        Ok(())
    }

    /// Puts the tools on the command's `PATH` and in its environment.
    pub fn offer_to(&self, command: &mut Command) -> Result<()> {
        command.envs(self.packages.variables(Some(&self.dir))?).envs(self.variables());
        // Not every toolchain has these.
        let optional = [
            ("NM", "nm"),
            ("OBJDUMP", "objdump"),
            ("READELF", "readelf"),
            ("PKG_CONFIG", "pkg-config"),
        ];
        for (variable, name) in optional.into_iter().filter(|(_, name)| self.path(name).exists()) {
            command.env(variable, format!("{}{name}", self.prefix));
        }
        Ok(())
    }
}

/// The command that links a program, so that it runs from the tarball with the build's own libraries.
fn link_program(build: Build, source: Option<Shipping>) -> &'static str {
    let Some(source) = source else { return PLAIN };
    match build.target.libc {
        Libc::Musl if !build.uses.is_empty() => r#"(link -Wl,-Bstatic "$@") && exit; link "$@""#,
        // Without an archive of each library, the link falls back, and the audit has the last word.
        Libc::Musl => {
            r#"case " $*" in *" -L"*) (link -Wl,-Bstatic "$@") && exit ;; esac; link "$@""#
        }
        Libc::Gnu if source.has_libraries => r#"link "$@" '-Wl,-rpath,$ORIGIN/../lib'"#,
        Libc::Gnu => PLAIN,
    }
}
