//! What Cargo says about the project's own packages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use xshell::cmd;

use model::{About, Mistake, license};
use sys::process;

pub struct Workspace {
    pub root: PathBuf,
    pub target_dir: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Serialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub dir: PathBuf,
    pub bins: Vec<String>,
    pub cdylib: Option<String>,
    /// Features without which Cargo leaves out some of the binaries.
    pub features_for_bins: Vec<String>,
    pub has_build_script: bool,
    pub about: About,
}

impl Workspace {
    /// The workspace of the `Cargo.toml` in `dir`, if there is one.
    pub fn load(dir: &Path) -> Result<Option<Workspace>> {
        if !dir.join("Cargo.toml").exists() {
            return Ok(None);
        }
        process::which("cargo")
            .context("cargo is not on PATH; install Rust with `rustup default stable`")?;
        let shell = process::shell(dir)?;
        let json = process::read(cmd!(shell, "cargo metadata --no-deps --format-version 1"))
            .map_err(|error| Mistake(format!("{error:#}")))?;
        let metadata = cargo_metadata::MetadataCommand::parse(json)?;
        Ok(Some(Workspace {
            packages: metadata.packages.iter().map(Package::of).collect(),
            root: metadata.workspace_root.into(),
            target_dir: metadata.target_directory.into(),
        }))
    }

    /// The argument that selects the package `name`, even if a dependency has that name.
    pub fn package_flag(&self, name: &str) -> String {
        let version = self.package(name).map(|package| format!("@{}", package.version));
        format!("--package={name}{}", version.unwrap_or_default())
    }

    pub fn package(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }
}

impl Package {
    fn of(package: &cargo_metadata::Package) -> Package {
        let targets = || package.targets.iter();
        let required =
            targets().filter(|it| it.is_bin()).flat_map(|it| it.required_features.clone());
        Package {
            name: package.name.to_string(),
            features_for_bins: Vec::from_iter(required.collect::<BTreeSet<_>>()),
            has_build_script: targets().any(|it| it.is_custom_build()),
            version: package.version.to_string(),
            dir: package.manifest_path.with_file_name("").components().as_path().into(),
            about: About {
                description: package.description.clone(),
                license: package.license.as_deref().map(license::normalize),
                repository: package.repository.clone(),
            },
            bins: targets().filter(|it| it.is_bin()).map(|it| it.name.clone()).collect(),
            cdylib: targets().find(|it| it.is_cdylib()).map(|it| it.name.replace('-', "_")),
        }
    }

    /// The places in a tarball of what this package builds.
    pub fn shipped(&self) -> impl Iterator<Item = PathBuf> {
        let bins = self.bins.iter().map(|name| format!("bin/{name}"));
        bins.chain(self.cdylib.iter().map(|name| format!("lib/lib{name}.so"))).map(PathBuf::from)
    }
}
