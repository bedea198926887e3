//! Debian 13's GCC and binutils, from the tool cache. The target's packages are their whole system.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use model::{Component, Libc, Tool};
use sys::process::{self, quote};
use tools::Tools;
use tools::tool::debian_gcc::{self, binutil, compiler};

use super::gcc;
use super::interface::{Commands, Toolchain};
use crate::order::Build;
use crate::packages::Packages;

const COMPANIONS: [&str; 4] = ["gcc-ar", "gcc-nm", "gcc-ranlib", "gcov"];
const BINUTILS: [&str; 9] =
    ["addr2line", "as", "c++filt", "nm", "objcopy", "objdump", "readelf", "size", "strings"];

pub struct Debian;

impl Toolchain for Debian {
    fn commands(&self, build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands> {
        let arch = build.target.arch;
        let home = &build.shop.tools.get(Tool::DebianGcc(arch))?.path.canonicalize()?;
        let packages = Packages::of(build)?;
        let root = packages.root().context("the target has no packages")?;
        let sysroot = quote(format!("--sysroot={}", root.display()));
        // The names of these folders differ with the lock that was in force when they were filled.
        let maps = [(&**home, "/tierone-cache/gcc"), (root, "")]
            .map(|(from, to)| format!("-ffile-prefix-map={}={to}", from.display()));
        let flags = format!("{sysroot} {} {}", build.c_path_flags(source_dir), process::join(maps));
        let noting = quote(gcc::write_noting(dir)?);
        let driver = |name| format!("{noting} {} {flags}", quote(compiler(home, arch, name)));

        let mut others = vec![
            ("cpp", driver("cpp")),
            ("ld", format!("{} {sysroot}", quote(binutil(home, arch, "ld")))),
        ];
        others.extend(COMPANIONS.map(|name| (name, quote(compiler(home, arch, name)))));
        others.extend(BINUTILS.map(|name| (name, quote(binutil(home, arch, name)))));
        Ok(Commands {
            for_questions: String::new(),
            cc: driver("gcc"),
            cxx: driver("g++"),
            // These also index objects that were compiled with `-flto`.
            ar: quote(compiler(home, arch, "gcc-ar")),
            ranlib: quote(compiler(home, arch, "gcc-ranlib")),
            others,
        })
    }

    fn runtime(&self, _: &Tools, _: &BTreeSet<Libc>, _: bool) -> Result<Vec<Component>> {
        Ok(vec![gcc::libgcc(debian_gcc::MAJOR)])
    }
}
