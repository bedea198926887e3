//! What a build sees besides its source: `packages`, `host-packages` and `uses`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use model::{Component, Target};
use sys::process::{self, quote};
use sys::{elf, env, files};
use tools::lock::Lock;
use tools::tool::{host_packages, target_packages};
use tools::{Installed, Shelf};

use crate::order::Build;
use crate::settings::{Builder, Settings};
use crate::uses;

const PKG_CONFIG: &str = "pkgconf";

pub struct Packages {
    target: Target,
    builder: Builder,
    root: Option<Installed>,
    programs: Option<Installed>,
    used: Vec<PathBuf>,
}

impl Packages {
    /// Sets them up first if need be.
    pub fn of(Build { shop, settings, target, uses, .. }: Build) -> Result<Packages> {
        let shelf = &shop.tools.shelf;
        let programs = Some(&settings.host_packages).filter(|names| !names.is_empty());
        Ok(Packages {
            target,
            builder: settings.builder,
            root: root(shelf, settings, target)?,
            used: uses.to_vec(),
            programs: programs.map(|names| host_packages::get(shelf, names)).transpose()?,
        })
    }

    /// The folder that has the target's packages below `usr/`.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_ref().map(|root| &*root.path)
    }

    /// The folder of the host's programs.
    pub fn programs(&self) -> Option<&Path> {
        self.programs.as_ref().map(|programs| &*programs.path)
    }

    /// The host's program for which `script`, of the same name, is to stand.
    pub fn behind(&self, script: &Path) -> Option<PathBuf> {
        let name = script.file_name()?.to_str()?;
        let packaged = self.programs().map(|it| it.join(name)).filter(|it| it.exists());
        // In the shell of `tierone run`, PATH leads to the script itself.
        packaged.or_else(|| process::which(name)).filter(|it| it != script)
    }

    /// The folder in which the host's packages keep source code.
    pub fn sources(&self) -> Option<PathBuf> {
        self.programs().map(host_packages::sources)
    }

    /// Changes with the version of any package.
    pub fn key(&self) -> [Option<String>; 2] {
        [&self.root, &self.programs].map(|it| Some(it.as_ref()?.version.clone()))
    }

    /// The flags that show the used products, and the root to a compiler with a C library of its own.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for dir in self.used.iter().map(|dir| dir.display()) {
            flags.extend(["-isystem".to_owned(), format!("{dir}/include"), format!("-L{dir}/lib")]);
        }
        if let Some(root) = self.root().filter(|_| self.builder != Builder::Debian) {
            let (root, triple) = (root.display(), self.target.gnu_triple());
            flags.extend([
                "-idirafter".to_owned(),
                format!("{root}/usr/include/{triple}"),
                "-idirafter".to_owned(),
                format!("{root}/usr/include"),
                format!("-ffile-prefix-map={root}="),
                format!("-L{root}/usr/lib/{triple}"),
                format!("-L{root}/usr/lib"),
            ]);
        }
        flags
    }

    /// More flags for a link. The libraries may use a newer glibc than the one that is linked with.
    pub fn link_flags(&self) -> Vec<String> {
        let is_foreign = self.root.is_some() && self.builder != Builder::Debian;
        let used = self.used.iter().filter(|_| self.builder != Builder::Zig);
        let used = used.map(|dir| format!("-Wl,-rpath-link,{}/lib", dir.display()));
        used.chain(is_foreign.then(|| "-Wl,--allow-shlib-undefined".to_owned())).collect()
    }

    /// Writes the target's pkg-config to `path`, and says whether it has one.
    pub fn write_pkg_config(&self, shelf: &Shelf, path: &Path) -> Result<bool> {
        let of_used = |dir: &PathBuf| ["lib", "share"].map(|it| dir.join(it).join("pkgconfig"));
        let of_root = |root| target_packages::pkg_config_dirs(root, self.target.arch);
        let dirs = Vec::from_iter(
            self.used.iter().flat_map(of_used).chain(self.root().into_iter().flat_map(of_root)),
        );
        let (program, search) = match (dirs.first(), process::which("pkg-config")) {
            (Some(_), _) => {
                let programs = host_packages::get(shelf, &[PKG_CONFIG.to_owned()])?.path;
                let dirs = quote(std::env::join_paths(dirs)?);
                (
                    programs.join(PKG_CONFIG),
                    format!("unset PKG_CONFIG_SYSROOT_DIR\nPKG_CONFIG_LIBDIR={dirs}"),
                )
            }
            // The distribution's compilers see the distribution's libraries.
            (None, Some(program)) if self.builder != Builder::Gcc => {
                (program, ": \"${PKG_CONFIG_LIBDIR:=/dev/null}\"".to_owned())
            }
            _ => return Ok(false),
        };
        let script = format!(
            "#!/bin/sh\n{search}\nexport PKG_CONFIG_LIBDIR\nexec {} \"$@\"\n",
            quote(program)
        );
        files::write_script(path, &script).map(|()| true)
    }

    /// The variables of a build, whose `PATH` starts with `first`.
    pub fn variables(&self, first: Option<&Path>) -> Result<Vec<(&'static str, PathBuf)>> {
        let mut variables = Vec::new();
        let dirs = Vec::from_iter(first.into_iter().chain(self.programs()));
        if let Some((last, before)) = dirs.split_last() {
            let rest = env::search_path_with(last)?;
            let all = before.iter().map(PathBuf::from).chain(std::env::split_paths(&rest));
            variables.push(("PATH", std::env::join_paths(all)?.into()));
        }
        if self.root.is_some() || !self.used.is_empty() {
            // The caller's leads to the host's libraries. A product's `env` can still set one.
            variables.push(("PKG_CONFIG_PATH", PathBuf::new()));
        }
        if let Some(root) = self.root() {
            let macros = Some(root.join("usr/share/aclocal")).filter(|dir| dir.is_dir());
            variables.extend(macros.map(|dir| ("ACLOCAL_PATH", dir)));
        }
        Ok(variables)
    }
}

/// What the target's root is made of. It has none if this is empty.
fn names(settings: &Settings) -> Vec<String> {
    let mut names = settings.packages.clone();
    match settings.builder {
        Builder::Debian => names
            .extend(["libc6-dev", "linux-libc-dev", "libatomic1", "libgomp1"].map(str::to_owned)),
        // It would take the place of the compiler's own.
        _ => names.retain(|name| name != "libc6-dev"),
    }
    names
}

fn root(shelf: &Shelf, settings: &Settings, target: Target) -> Result<Option<Installed>> {
    let names = names(settings);
    if names.is_empty() {
        return Ok(None);
    }
    let root = target_packages::get(shelf, target.arch, &names)?;
    // Compilers name headers by their real paths.
    Ok(Some(Installed { path: root.path.canonicalize()?, ..root }))
}

/// The shared libraries that a build may link with, each with its package.
pub fn libraries(
    shelf: &Shelf,
    settings: &Settings,
    target: Target,
) -> Result<BTreeMap<String, String>> {
    let root = root(shelf, settings, target)?;
    root.map_or(Ok(BTreeMap::new()), |root| target_packages::libraries(&root.path))
}

/// Copies into `to` the libraries of `packages` that `programs` load, for another machine.
/// That has a C library of its own.
pub fn copy_libraries(build: Build, programs: &[PathBuf], to: &Path) -> Result<()> {
    let (shelf, target) = (&build.shop.tools.shelf, build.target);
    let mut offered = BTreeMap::new();
    if let Some(root) = root(shelf, build.settings, target)? {
        let dirs = [root.path.join("usr/lib").join(target.gnu_triple()), root.path.join("usr/lib")];
        for (name, package) in target_packages::libraries(&root.path)? {
            let file = dirs.iter().map(|dir| dir.join(&name)).find(|file| file.is_file());
            let is_brought = !["libc6", "libgcc-s1"].contains(&&*package);
            offered.extend(file.filter(|_| is_brought).map(|file| (name, file)));
        }
    }
    offered.extend(uses::shared_libraries(build));
    // A project's own library may have the name of one of Debian's.
    offered.retain(|name, _| !programs.iter().any(|own| own.ends_with(name)));
    let needed = elf::needed_among(programs, &offered);
    needed.iter().try_for_each(|(name, file)| files::copy(file, &to.join(name)))
}

/// For the SBOM. One target speaks for all that have the same packages, whichever are being built.
pub fn components(shelf: &Shelf, all: &BTreeMap<Target, Settings>) -> Result<Vec<Component>> {
    let speakers = BTreeMap::from_iter(all.iter().map(|it| (&it.1.packages, it)));
    let mut components = BTreeMap::new();
    for (named, (&target, settings)) in speakers.into_iter().filter(|(named, _)| !named.is_empty())
    {
        if let Some(root) = root(shelf, settings, target)? {
            let found = target_packages::components(&root.path, named)?;
            components.extend(found.into_iter().map(|it| (it.id(), it)));
        }
    }
    Ok(components.into_values().collect())
}

/// Records in `lock` today's versions of all that a build sets up.
pub fn pin(shelf: &Shelf, settings: &Settings, target: Target, lock: &mut Lock) -> Result<()> {
    let names = names(settings);
    if !names.is_empty() {
        target_packages::packages(target.arch, &names).pin(shelf, lock)?;
    }
    if !names.is_empty() || !settings.uses.is_empty() {
        host_packages::packages(&[PKG_CONFIG.to_owned()]).pin(shelf, lock)?;
    }
    if !settings.host_packages.is_empty() {
        host_packages::packages(&settings.host_packages).pin(shelf, lock)?;
    }
    Ok(())
}
