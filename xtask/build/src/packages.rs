//! A build's `packages` and `host-packages`, and the pkg-config that knows only the former.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use model::{Component, Target};
use sys::process::{self, quote};
use sys::{env, files};
use tools::lock::Lock;
use tools::tool::{host_packages, target_packages};
use tools::{Installed, Shelf};

use crate::settings::{Builder, Settings};

const PKG_CONFIG: &str = "pkgconf";

pub struct Packages {
    target: Target,
    builder: Builder,
    root: Option<Installed>,
    programs: Option<Installed>,
}

impl Packages {
    /// Sets them up first if need be.
    pub fn of(shelf: &Shelf, settings: &Settings, target: Target) -> Result<Packages> {
        let programs = Some(&settings.host_packages).filter(|names| !names.is_empty());
        Ok(Packages {
            target,
            builder: settings.builder,
            root: root(shelf, settings, target)?,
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

    /// Changes with the version of any package.
    pub fn key(&self) -> [Option<String>; 2] {
        [&self.root, &self.programs].map(|it| Some(it.as_ref()?.version.clone()))
    }

    /// The flags that show the root to a compiler which has a C library of its own.
    pub fn flags(&self) -> Vec<String> {
        let Some(root) = self.root().filter(|_| self.builder != Builder::Debian) else {
            return Vec::new();
        };
        let (root, triple) = (root.display(), self.target.gnu_triple());
        vec![
            "-idirafter".to_owned(),
            format!("{root}/usr/include/{triple}"),
            "-idirafter".to_owned(),
            format!("{root}/usr/include"),
            format!("-ffile-prefix-map={root}="),
            format!("-L{root}/usr/lib/{triple}"),
            format!("-L{root}/usr/lib"),
        ]
    }

    /// More flags for a link. The libraries may use a newer glibc than the one that is linked with.
    pub fn link_flags(&self) -> Vec<String> {
        let is_foreign = self.root.is_some() && self.builder != Builder::Debian;
        Vec::from_iter(is_foreign.then(|| "-Wl,--allow-shlib-undefined".to_owned()))
    }

    /// Writes the target's pkg-config to `path`, and says whether it has one.
    pub fn write_pkg_config(&self, shelf: &Shelf, path: &Path) -> Result<bool> {
        let (program, search) = match (self.root(), process::which("pkg-config")) {
            (Some(root), _) => {
                let dirs = target_packages::pkg_config_dirs(root, self.target.arch);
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
        if let Some(root) = self.root() {
            // The caller's leads to the host's libraries. A product's `env` can still set one.
            variables.push(("PKG_CONFIG_PATH", PathBuf::new()));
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
        host_packages::packages(&[PKG_CONFIG.to_owned()]).pin(shelf, lock)?;
    }
    if !settings.host_packages.is_empty() {
        host_packages::packages(&settings.host_packages).pin(shelf, lock)?;
    }
    Ok(())
}
