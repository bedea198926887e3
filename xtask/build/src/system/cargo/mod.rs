//! Cargo: the key `package`.

mod command;
mod compile;
mod container;
mod crates;
mod folder;
mod lock_file;
mod mounts;
mod starter;
mod suite;
mod test;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use model::suite::{Ran, Suite};
use model::{Component, Libc, Mistake, Target, Text, Tool, Unread, suggest};
use sys::Slot;
use tools::Tools;
use tools::World;

use super::draft::{Draft, Rank, Request};
use super::interface::{BuildSystem, Built, Declared, Keys, Recipe};
use crate::order::{Build, Promise};
use crate::scope::Scope;
use crate::settings::{Builder, Settings};
use crate::suite::Listed;
use crate::toolchain::Toolchain;
use crate::workshop::Workshop;
use crate::workspace::{Package, Workspace};

pub use self::folder::tools;
pub use self::lock_file::settle;

/// Starts the path of a file that a build script writes.
const OUT_DIR: &str = "$OUT_DIR/";

pub struct Cargo;

/// A Cargo package, or a list of them. Binaries go to bin/, cdylibs to lib/.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name or a list of names")]
enum PackageNames {
    One(String),
    More(#[schemars(length(min = 1))] Vec<String>),
}

#[derive(Debug)]
struct CargoRecipe {
    packages: Vec<String>,
    default_features: bool,
    has_cdylib: bool,
    /// Paths below a build script's folder, by their place in the tarball.
    generated: BTreeMap<PathBuf, PathBuf>,
}

impl BuildSystem for Cargo {
    fn name(&self) -> &'static str {
        "Cargo"
    }

    fn key(&self) -> &'static str {
        "package"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<PackageNames>()
    }

    fn read(&self, value: Unread, keys: &Keys, scope: &Scope) -> Result<Declared, Mistake> {
        let source = scope.source;
        let mistake = |text: &str| source.mistake(keys.span.clone(), text);
        let names = match source.read(value, &[]) {
            Ok(PackageNames::One(name)) => vec![name],
            Ok(PackageNames::More(names)) if !names.is_empty() => names,
            _ => return Err(mistake("expected a name or a list of names")),
        };
        let workspace = scope.workspace.ok_or_else(|| {
            mistake("there is no Cargo.toml beside matrix.toml; move the file, or use `make`")
        })?;
        let packages: Vec<&Package> = names
            .iter()
            .map(|name| {
                shipping_package(workspace, name, keys.has_suite).map_err(|text| mistake(&text))
            })
            .collect::<Result<_, _>>()?;
        if let Some(name) = keys.layers.iter().find_map(|layer| layer.variables.keys().next()) {
            return Err(
                source.mistake(name.span(), "`variables` are for Make; give Cargo `env` instead")
            );
        }
        let (mut files, mut generated) = (BTreeMap::new(), BTreeMap::new());
        for (place, from) in keys.files {
            let place = source.inner_path(place, "the tarball")?;
            match from.get_ref().strip_prefix(OUT_DIR) {
                Some(below) => {
                    let below = Text::new(from.span(), below.to_owned());
                    generated.insert(place, source.inner_path(&below, "$OUT_DIR")?)
                }
                None => files.insert(place, scope.project_path(from)?),
            };
        }
        Ok(Declared {
            // Semver's `+` cannot stand in an image tag or an asset's name.
            version: Some(packages[0].version.replace('+', "_")),
            about: packages[0].about.clone(),
            files,
            built: packages.iter().flat_map(|package| package.shipped()).collect(),
            installs: false,
            documents: vec![packages[0].dir.clone(), scope.root.to_owned()],
            variables: BTreeMap::new(),
            recipe: Box::new(CargoRecipe {
                packages: names,
                generated,
                default_features: keys.default_features.is_none_or(|it| *it.get_ref()),
                has_cdylib: packages.iter().any(|package| package.cdylib.is_some()),
            }),
        })
    }

    fn markers(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    fn detect(&self, request: Request) -> Result<Option<Draft>> {
        // `package` takes no folder.
        let workspace = Workspace::load(request.top)?;
        let text = workspace.map(|it| starter::products(&it, request)).transpose()?;
        Ok(text.map(|text| Draft { text, rank: Rank::Final }))
    }
}

fn shipping_package<'a>(
    workspace: &'a Workspace,
    name: &str,
    has_suite: bool,
) -> Result<&'a Package, String> {
    match workspace.package(name) {
        Some(package) if has_suite || package.shipped().next().is_some() => Ok(package),
        Some(_) => Err(format!(
            "`{name}` has no binary and no cdylib; name a package that has one, or add `suite = true`"
        )),
        None => {
            let known = workspace.packages.iter().map(|package| &package.name);
            Err(format!("the workspace has no package `{name}`; {}", suggest(name, known)))
        }
    }
}

impl CargoRecipe {
    /// The arguments that choose the product's packages and features.
    fn selection<'a>(
        &self,
        workspace: &Workspace,
        features: impl IntoIterator<Item = &'a String>,
    ) -> Vec<String> {
        let packages = self.packages.iter().map(|name| workspace.package_flag(name));
        let features = features.into_iter().map(|name| format!("--features={name}"));
        let defaults = (!self.default_features).then(|| "--no-default-features".to_owned());
        packages.chain(features).chain(defaults).collect()
    }
}

impl Recipe for CargoRecipe {
    fn tools(&self, builder: Builder, target: Target) -> Vec<Tool> {
        tools(builder, target)
    }

    fn limit(&self, Promise { cell, settings, .. }: &Promise) -> Option<String> {
        let why = "cross cannot link a musl cdylib to libc alone; exclude the target";
        (self.has_cdylib && settings.builder == Builder::Cross && cell.target.libc == Libc::Musl)
            .then(|| format!("{cell}: {why}, or build it with zig"))
    }

    /// Rust makes no `cdylib` for a static musl. zig still links the programs of such a build
    /// statically, and the audit holds it to that.
    fn needs_shared_libc(&self) -> bool {
        self.has_cdylib
    }

    fn build(&self, build: Build, _: &dyn Toolchain, slot: &Slot) -> Result<()> {
        let workspace = build.shop.cargo_workspace()?;
        compile::build(
            build,
            &self.packages,
            &self.generated,
            &self.selection(workspace, &build.settings.features),
            slot,
        )?;
        // A package may keep some binaries behind features, but one that gives nothing is a slip.
        for package in self.packages.iter().filter_map(|name| workspace.package(name)) {
            ensure!(
                package.shipped().next().is_none()
                    || package.shipped().any(|place| slot.dir().join(place).exists()),
                "Cargo did not build {}; add the features that it requires to `features`",
                package.shipped().next().unwrap_or_default().display()
            );
        }
        Ok(())
    }

    fn test(&self, build: Build, slot: &Slot) -> Result<()> {
        let selection = self.selection(build.shop.cargo_workspace()?, &build.settings.features);
        test::run(build, &selection, slot)
    }

    fn suite(&self, Built { build, slot, .. }: Built, suite: &Suite, log: &Path) -> Result<Ran> {
        let selection = self.selection(build.shop.cargo_workspace()?, &build.settings.features);
        suite::run(build, &selection, suite, &slot.scratch(), log)
    }

    fn list_tests(&self, Built { build, .. }: Built, suite: &Suite, log: &Path) -> Result<Listed> {
        let selection = self.selection(build.shop.cargo_workspace()?, &build.settings.features);
        suite::list(build, &selection, suite, log)
    }

    fn builds_while_testing(&self, _: &Suite) -> bool {
        false
    }

    fn visit(&self, Built { build, slot, .. }: Built, program: &OsStr) -> Result<(Command, World)> {
        test::visit(build, program, &slot.scratch())
    }

    fn cargo_packages(&self) -> &[String] {
        &self.packages
    }

    fn dependencies(
        &self,
        shop: &Workshop,
        settings: &BTreeMap<Target, Settings>,
    ) -> Result<Vec<Component>> {
        let features = BTreeSet::from_iter(settings.values().flat_map(|it| &it.features));
        let targets = Vec::from_iter(settings.keys().copied());
        crates::linked(shop, &self.selection(shop.cargo_workspace()?, features), &targets)
    }

    fn runtime(&self, tools: &Tools) -> Result<Option<Component>> {
        // Not every way to install Rust brings its licence files, and the tarball must not differ.
        let terms = include_str!("rust-license.txt").trim_end().to_owned();
        let version = tools.get(Tool::Rust)?.version;
        Ok(Some(Component::runtime("rust-std", &version, "MIT OR Apache-2.0", Some(terms))))
    }
}

/// Returns the path of the test program `bin`.
pub fn test_program(build: Build, package: &str, bin: &str, slot: &Slot) -> Result<PathBuf> {
    // Link-time optimization would take longer than most tests run.
    let selection = [
        build.shop.cargo_workspace()?.package_flag(package),
        format!("--bin={bin}"),
        "--config=profile.release.lto=false".to_owned(),
    ];
    compile::build(build, &[package.to_owned()], &BTreeMap::new(), &selection, slot)?;
    Ok(slot.dir().join("bin").join(bin))
}
