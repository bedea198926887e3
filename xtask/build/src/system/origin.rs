//! Where the source of a build in a private tree comes from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use xshell::cmd;

use model::{Mistake, Text};
use sys::{Git, Slot, files, git, process};

use crate::scope::Scope;
use crate::source::{Listing, WorkCopy};
use crate::workshop::Workshop;

/// The keys that the table of every such build system has.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OriginKeys {
    /// The folder of the build system's top file.
    dir: Option<Text>,
    /// Take the source from this repository.
    git: Option<Text>,
    /// The full commit id in `git`.
    #[schemars(pattern("^([0-9A-Fa-f]{40}|[0-9A-Fa-f]{64})$"))]
    commit: Option<Text>,
    /// Patches for the copy, applied in order.
    patches: Vec<Text>,
    /// Whether what the project's install step installs is shipped, beside `files`.
    pub install: Option<bool>,
}

#[derive(Debug)]
pub struct Origin {
    place: Place,
    /// Applied in order, at the top of the source.
    patches: Vec<PathBuf>,
}

impl OriginKeys {
    pub const NAMES: [&str; 5] = ["dir", "git", "commit", "patches", "install"];
}

impl Origin {
    pub fn check(scope: &Scope, keys: &OriginKeys) -> Result<Origin, Mistake> {
        let patches = keys.patches.iter().map(|patch| scope.project_path(patch));
        Ok(Origin { place: place(scope, keys)?, patches: patches.collect::<Result<_, _>>()? })
    }

    /// The build's folder, if the source is the project's own.
    pub fn own_folder(&self) -> Option<&Path> {
        match &self.place {
            Place::Folder(dir) => Some(dir),
            Place::Git { .. } => None,
        }
    }

    /// The build's folder before any patch, to read in.
    pub fn folder(&self, shop: &Workshop) -> Result<PathBuf> {
        Ok(match &self.place {
            Place::Folder(dir) => dir.clone(),
            Place::Git { url, commit, dir } => {
                git::checkout(&shop.tools.shelf.cache, url, commit)?.join(dir)
            }
        })
    }

    pub fn uses_git(&self) -> bool {
        self.own_folder().is_none() || !self.patches.is_empty()
    }

    /// The digests of the patches. A commit's id is in the `Debug` form.
    pub fn digests(&self, shop: &Workshop) -> Result<Vec<String>> {
        self.patches.iter().map(|patch| shop.store.digests.file(patch)).collect()
    }

    /// Returns the patched copy, and the build's folder in it.
    pub fn fresh_copy(&self, shop: &Workshop, slot: &Slot) -> Result<(WorkCopy, PathBuf)> {
        let to = slot.scratch().join("source");
        files::remove(&to)?;
        let (copy, dir) = match &self.place {
            Place::Folder(dir) => (shop.source.copy_for_build(dir, &to, shop.epoch)?, None),
            Place::Git { url, commit, dir } => {
                let top = git::checkout(&shop.tools.shelf.cache, url, commit)?.canonicalize()?;
                (
                    WorkCopy::of(&Listing::of(&top, &[])?, Path::new("/"), &top, &to, shop.epoch)?,
                    Some(to.join(dir)),
                )
            }
        };
        // It becomes `$PWD`, which scripts expect to end without a slash.
        let dir = PathBuf::from_iter(dir.as_ref().unwrap_or(&copy.dir));
        // Outside a repository, a patch's paths start at the folder that it is applied in.
        let git = Git::unconfigured(&copy.dir)?;
        for patch in &self.patches {
            let apply = cmd!(git, "apply {patch}").env("GIT_CEILING_DIRECTORIES", slot.scratch());
            process::run_logged(apply, &slot.log())
                .with_context(|| format!("{} does not apply", patch.display()))?;
        }
        ensure!(
            dir.is_dir(),
            "the source has no folder {}; correct `dir` in matrix.toml",
            dir.display()
        );
        copy.add_git()?;
        Ok((copy, dir))
    }
}

#[derive(Debug)]
enum Place {
    Folder(PathBuf),
    /// `dir` is the build's folder in the repository.
    Git {
        url: String,
        commit: String,
        dir: PathBuf,
    },
}

fn place(scope: &Scope, keys: &OriginKeys) -> Result<Place, Mistake> {
    let source = scope.source;
    let dir = keys.dir.as_ref().filter(|dir| dir.get_ref() != ".");
    let (url, commit) = match (&keys.git, &keys.commit) {
        (None, None) => {
            return Ok(Place::Folder(
                dir.map_or(Ok(scope.root.to_owned()), |dir| scope.project_path(dir))?,
            ));
        }
        (Some(url), Some(commit)) => (url, commit),
        (Some(url), None) => {
            return Err(
                source.mistake(url.span(), "pin the source: add `commit`, with a full commit id")
            );
        }
        (None, Some(commit)) => {
            return Err(source.mistake(commit.span(), "`commit` needs `git`, the repository's URL"));
        }
    };
    let id = commit.get_ref().to_lowercase();
    if ![40, 64].contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(source.mistake(
            commit.span(),
            "tags and short ids can move; give the full id that `git rev-parse` prints",
        ));
    }
    let plain_host = url
        .get_ref()
        .to_lowercase()
        .strip_prefix("http://")
        .map(|rest| rest.split(['/', ':']).next().unwrap_or_default().to_owned());
    if plain_host.is_some_and(|host| host != "localhost" && host != "127.0.0.1") {
        return Err(source.mistake(url.span(), "plain HTTP is for loopback only; use `https://`"));
    }
    let is_local = !url.get_ref().contains(':');
    Ok(Place::Git {
        url: if is_local {
            scope.home.join(url.get_ref()).display().to_string()
        } else {
            url.get_ref().clone()
        },
        commit: id,
        dir: dir
            .map(|dir| source.inner_path(dir, "the repository"))
            .transpose()?
            .unwrap_or_default(),
    })
}
