//! The folder that Cargo builds in, kept free of anything that was built from other inputs.
//!
//! Cargo goes by modification times, and by what build scripts and macros admit to reading. So
//! whatever a change could have reached is removed before Cargo is called.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use xshell::cmd;

use model::{Target, Tool};
use sys::{digest, files, process};

use super::lock_file;
use crate::order::Build;
use crate::reads::{Log, Reads};
use crate::settings::Builder;
use crate::toolchain::cross;
use crate::workspace::{Package, Workspace};
use crate::{key, source};

/// The tools of a Cargo build, besides the C compiler.
pub fn tools(builder: Builder, target: Target) -> Vec<Tool> {
    let adapter = match builder {
        Builder::Zig => Some(Tool::CargoZigbuild),
        Builder::Debian | Builder::Gcc => None,
        Builder::Cross => Some(Tool::ContainerEngine),
    };
    [Tool::Rust, Tool::Std(target)].into_iter().chain(adapter).collect()
}

pub struct Folder<'a> {
    build: Build<'a>,
    workspace: &'a Workspace,
    /// Holds the compiler scripts and Cargo's target folder.
    pub dir: PathBuf,
    /// A digest of what every package may depend on.
    foundation: String,
}

/// What everything in the folder was built from.
#[derive(Serialize, Deserialize)]
pub struct Record {
    foundation: String,
    reads: Reads,
    /// When the last build began.
    started: SystemTime,
    /// What any of the project's own packages may depend on.
    shared: String,
    /// The Rust files of each member of the workspace.
    members: BTreeMap<String, String>,
    generation: String,
}

impl<'a> Folder<'a> {
    pub fn of(build: Build<'a>) -> Result<Folder<'a>> {
        let Build { shop, target, .. } = build;
        let workspace = shop.cargo_workspace()?;
        let settings = build.settings;
        let mut name = match settings.builder {
            Builder::Cross => cross::environment_id(build)?,
            _ if build.shared_libc => "dynamic".to_owned(),
            _ => "static".to_owned(),
        };
        // Cargo would not notice that these differ between products.
        let packages = [&settings.packages, &settings.host_packages, &settings.uses];
        if packages.iter().any(|names| !names.is_empty()) {
            name += &format!("-{}", &digest::of_value(&packages)?[..12]);
        }
        if !settings.env.is_empty() || !settings.cflags.is_empty() {
            name += &format!("-{}", &digest::of_value(&(&settings.env, &settings.cflags))?[..12]);
        }

        let tools = tools(settings.builder, target).into_iter();
        let tools = tools.chain([settings.builder.compiler(target)]);
        let versions: Vec<String> =
            tools.map(|tool| Ok(shop.tools.get(tool)?.version)).collect::<Result<_>>()?;
        let files = source::cargo_configuration(shop.root);
        let configuration: Vec<_> =
            files.iter().map(|file| (shop.store.digests.file(file).ok(), file)).collect();
        // Vendored crates, and what `[env]` shows to the build script of any dependency.
        let named: Vec<PathBuf> =
            files.iter().flat_map(|file| source::named_by_cargo(file)).collect();
        let shown = shop.source.digest_of(|file| named.iter().any(|it| file.starts_with(it)));
        let foundation = digest::of_value(&(
            versions,
            key::of_libraries(build)?,
            configuration,
            shown,
            &shop.environment.general,
            shop.epoch,
        ))?;
        Ok(Folder { build, workspace, dir: build.dir().join(name), foundation })
    }

    pub fn target_dir(&self) -> PathBuf {
        self.dir.join("target")
    }

    /// What a build here depends on, besides the source and its own settings.
    pub fn key(&self) -> impl Serialize {
        (&self.dir, &self.foundation)
    }

    /// Removes what may be out of date. The result goes to [`Folder::finish`].
    pub fn prepare(&self) -> Result<Record> {
        let shop = self.build.shop;
        let (source, log) = (&shop.source, Log::in_dir(&self.dir));
        let members = self.workspace.packages.iter().map(|package| {
            let is_own = |file: &Path| self.owner(file).is_some_and(|it| it.name == package.name);
            (package.name.clone(), source.digest_of(is_own))
        });
        let mut record = Record {
            foundation: self.foundation.clone(),
            reads: Reads::default(),
            started: SystemTime::now(),
            shared: digest::of_value(&(
                source.digest_without(|file| self.owner(file).is_some())?,
                &shop.environment.of_commit,
                self.build.version,
            ))?,
            members: members.collect(),
            generation: source.generation.clone(),
        };

        let json = fs::read(self.record_file()).unwrap_or_default();
        let old = serde_json::from_slice::<Record>(&json).ok();
        let kept = old.filter(|old| old.foundation == record.foundation).and_then(|mut old| {
            // A build that failed or was interrupted has left its notes.
            let is_steady = old.reads.extend(shop, log.paths(shop), old.started);
            (is_steady && self.clean(&old, &record).is_ok()).then_some(old.reads)
        });
        match kept {
            Some(reads) => record.reads = reads,
            None => {
                files::remove(&self.record_file())?;
                files::empty_dir(&self.dir)?;
            }
        }
        files::write(&self.record_file(), serde_json::to_vec(&record)?)?;
        log.clear()?;
        Ok(record)
    }

    /// Notes what the build read, of which Cargo named `reported`. There is no answer if one of
    /// those files changed meanwhile.
    pub fn finish(&self, mut record: Record, reported: BTreeSet<PathBuf>) -> Result<Option<Reads>> {
        let mut paths = Log::in_dir(&self.dir).paths(self.build.shop);
        paths.extend(reported);
        if !record.reads.extend(self.build.shop, paths, record.started) {
            return files::remove(&self.record_file()).map(|()| None);
        }
        files::write(&self.record_file(), serde_json::to_vec(&record)?)?;
        Ok(Some(record.reads))
    }

    fn record_file(&self) -> PathBuf {
        self.dir.join("record.json")
    }

    /// The member whose Rust file this is.
    fn owner(&self, file: &Path) -> Option<&Package> {
        file.extension().filter(|it| *it == "rs")?;
        let around = self.workspace.packages.iter().filter(|it| file.starts_with(&it.dir));
        around.max_by_key(|package| package.dir.as_os_str().len())
    }

    /// Removes those of the project's own packages that the change from `old` to `new` may reach.
    fn clean(&self, old: &Record, new: &Record) -> Result<()> {
        let is_stale = |name: &String| {
            let runs_code = self.workspace.package(name).is_none_or(|it| it.has_build_script);
            old.shared != new.shared
                || old.members.get(name) != new.members.get(name)
                || runs_code && old.generation != new.generation
        };
        let mut stale = lock_file::local_packages(self.workspace)?;
        stale.retain(|(name, _)| is_stale(name));
        let (triple, target_dir) = (self.build.target.rust_triple(), self.target_dir());
        for (profile, folder) in [("release", "release"), ("dev", "debug")] {
            if stale.is_empty() || !target_dir.join(&triple).join(folder).exists() {
                continue;
            }
            let shell = process::shell(self.build.shop.root)?;
            let packages =
                stale.iter().map(|(name, version)| format!("--package={name}@{version}"));
            let cargo = cmd!(
                shell,
                "cargo clean --locked --profile {profile} --target {triple} {packages...}"
            )
            .env("CARGO_TARGET_DIR", &target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &target_dir);
            process::output(cargo)?;
        }
        Ok(())
    }
}
