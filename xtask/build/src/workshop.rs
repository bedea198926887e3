//! What all the builds of a run share.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use sys::{Environment, Store};
use tools::Tools;
use tools::rustc::cargo_home;

use crate::source::Snapshot;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub struct Workshop<'a> {
    /// The folder of `matrix.toml`, in the snapshot.
    pub root: &'a Path,
    /// That folder in the project itself.
    pub home: &'a Path,
    /// The Cargo workspace in `root`, if there is one.
    pub workspace: Option<&'a Workspace>,
    pub source: &'a Snapshot,
    pub environment: &'a Environment,
    pub tools: &'a Tools,
    pub store: &'a Store,
    /// Keeps the builds that run side by side from starting a compiler per core each.
    pub jobs: &'a jobserver::Client,
    /// How many jobs a program runs at once if it cannot share those.
    pub width: usize,
    /// The time on what is built, in seconds since 1970.
    pub epoch: u64,
}

impl Workshop<'_> {
    /// Lets a build in `dir` see only the variables and the repository that its key holds.
    pub fn confine(&self, command: &mut Command, dir: &Path) {
        self.enter(command, dir);
        self.environment.apply_to(command);
    }

    /// Runs `command` in `dir`, from where git finds no repository but the snapshot's.
    pub fn enter(&self, command: &mut Command, dir: &Path) {
        let above = [self.source.dir(), self.store.root()];
        command.current_dir(dir).env("PWD", dir.components().as_path());
        command.envs(std::env::join_paths(above).map(|above| ("GIT_CEILING_DIRECTORIES", above)));
    }

    /// This machine's folders that a compiler sees, each with the name that binaries get instead.
    ///
    /// Compilers take the last match, so a folder comes after any folder that holds it.
    pub fn path_map(&self) -> Vec<(PathBuf, String)> {
        let root = self.workspace.map_or(self.root, |it| it.root.as_path());
        let mut map = vec![
            (cargo_home(), "/cargo".to_owned()),
            (self.tools.shelf.cache.root().to_owned(), "/tierone-cache".to_owned()),
            (root.to_owned(), ".".to_owned()),
            // Flags may name the project's own folder.
            (self.source.live(root), ".".to_owned()),
            (self.source.dir().to_owned(), "/source".to_owned()),
            (self.store.root().to_owned(), "/tierone-work".to_owned()),
        ];
        if let Ok(rust) = self.tools.shelf.rust() {
            map.push((rust.source_dir(), rust.virtual_source_dir()));
        }
        // A path dependency or a source file can lie anywhere in the repository.
        map.extend(
            self.source.top().filter(|top| top != root).map(|top| (top, "/repository".to_owned())),
        );
        map.retain(|(dir, _)| dir.parent().is_some());
        map.sort_by_key(|(dir, _)| dir.components().count());
        map
    }

    pub fn cargo_workspace(&self) -> Result<&Workspace> {
        self.workspace.context("there is no Cargo workspace")
    }
}
