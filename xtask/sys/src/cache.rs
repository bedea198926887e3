//! The user's tool cache, shared by every project and every run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err::File;
use rustix::fs::Access;

use crate::{env, files};

const COMPLETE: &str = ".tierone-complete";

#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn locate() -> Result<Cache> {
        let base = env::path("XDG_CACHE_HOME")
            .filter(|path| path.is_absolute())
            .or_else(|| std::env::home_dir().map(|home| home.join(".cache")))
            .context("there is no home folder for the tool cache; set XDG_CACHE_HOME")?;
        Ok(Cache { root: base.join("tierone") })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The cause and the remedy, if this user cannot write to the cache.
    pub fn obstacle(&self) -> Option<String> {
        // One run under sudo leaves these to root, in a cache that is otherwise the user's.
        let always_written = ["", "locks", "logs", "projects"].map(|name| self.root.join(name));
        always_written.iter().find_map(|dir| {
            let nearest = dir.ancestors().find(|it| it.exists())?;
            let cause = rustix::fs::access(nearest, Access::WRITE_OK).err()?;
            Some(format!(
                "the tool cache is read-only ({}: {cause}); make it writable, or set XDG_CACHE_HOME to a folder that is",
                nearest.display()
            ))
        })
    }

    /// The entry's folder, if it was filled to the end.
    pub fn get(&self, name: &str) -> Option<PathBuf> {
        let dir = self.root.join(name);
        dir.join(COMPLETE).exists().then_some(dir)
    }

    /// Returns the entry's folder, calling `fill` on an empty one first if need be.
    ///
    /// Entries are filled in place because some tools record where they were installed.
    pub fn ensure(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        if let Some(dir) = self.get(name) {
            return Ok(dir);
        }
        let _lock = self.lock(name)?;
        let dir = self.root.join(name);
        if self.get(name).is_none() {
            files::empty_dir(&dir)?;
            fill(&dir)?;
            files::write(&dir.join(COMPLETE), "")?;
        }
        Ok(dir)
    }

    /// Keeps other threads and processes away from `name` until the result is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        files::lock(&self.root.join("locks").join(name), None)
    }

    /// Where the set-up of `name` writes its output.
    pub fn log(&self, name: &str) -> PathBuf {
        self.root.join("logs").join(format!("{name}.log"))
    }
}
