//! What setting up any tool takes: the cache, the project's pins, and the user's Rust.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use fs_err as fs;

use model::{Mistake, suggest};
use sys::{Cache, env, files, process};

use crate::lock::Lock;
use crate::rustc::Rust;

#[derive(Clone, Debug)]
pub struct Installed {
    /// The program, or the folder of a tool that is no program.
    pub path: PathBuf,
    pub version: String,
}

pub enum Status {
    Ready(Installed),
    /// Tierone can set it up, from the source named.
    Installable(String),
    /// The user has to act first.
    Missing {
        cause: String,
        remedy: String,
    },
    /// No source has it, so the checks that need it are skipped.
    Absent(String),
}

const VERSION_FILE: &str = ".tierone-version";

pub struct Shelf {
    pub cache: Cache,
    pub lock: Option<Lock>,
    /// Where rustup looks for the project's choice of toolchain.
    pub(crate) project: PathBuf,
    pub builds_std_from_source: bool,
    rust: OnceLock<Result<Rust, String>>,
}

impl Shelf {
    pub fn new(project: &Path) -> Result<Shelf> {
        Ok(Shelf {
            cache: Cache::locate()?,
            lock: Lock::read(project)?,
            project: project.to_owned(),
            builds_std_from_source: builds_std_from_source()?,
            rust: OnceLock::new(),
        })
    }

    pub fn rust(&self) -> Result<&Rust> {
        let found = self
            .rust
            .get_or_init(|| Rust::find(&self.project).map_err(|error| format!("{error:#}")));
        found.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))
    }

    pub(crate) fn pinned_version(&self, name: &str) -> Option<&str> {
        self.lock.as_ref()?.tools.get(name).map(String::as_str)
    }

    /// The tool at `path` in a finished cache entry.
    pub(crate) fn cached(&self, entry: &str, path: &str) -> Option<Installed> {
        let dir = self.cache.get(entry)?;
        let version = fs::read_to_string(dir.join(VERSION_FILE)).ok()?;
        let path = if path.is_empty() { dir } else { dir.join(path) };
        path.exists().then_some(Installed { path, version })
    }

    /// Fills a cache entry. `fill` takes the folder and a log, and returns the tool's version.
    pub(crate) fn fill(
        &self,
        entry: &str,
        path: &str,
        fill: impl FnOnce(&Path, &Path) -> Result<String>,
    ) -> Result<Installed> {
        let dir = self.cache.ensure(entry, |dir| {
            let log = self.cache.log(entry);
            files::remove(&log)?;
            let version = fill(dir, &log)?;
            files::write(&dir.join(VERSION_FILE), version)
        })?;
        self.cached(entry, path)
            .with_context(|| format!("the cache is damaged; run `rm -r {}`", process::quote(&dir)))
    }
}

fn builds_std_from_source() -> Result<bool, Mistake> {
    match env::text("TIERONE_STD").unwrap_or("auto").trim().to_lowercase().as_str() {
        "auto" => Ok(false),
        "source" => Ok(true),
        other => Err(Mistake(format!(
            "TIERONE_STD is `{other}`; {}",
            suggest(other, ["auto", "source"])
        ))),
    }
}
