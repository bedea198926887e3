//! A project that is open for a run: its locked work folder, a snapshot of its source, and the tools.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::builder::cargo_lock;
use crate::cache::Cache;
use crate::config::Config;
use crate::environment::Environment;
use crate::mistake::Mistake;
use crate::runner::Fleet;
use crate::source::Snapshot;
use crate::store::Store;
use crate::tools::Tools;
use crate::{digest, files};

/// 2000-01-01. The commit's time would change every tarball with every commit.
const DEFAULT_SOURCE_DATE: u64 = 946_684_800;

/// A name that no folder of the user's has, as each run removes whatever else is in it.
const SNAPSHOT: &str = "tierone-snapshot";

pub struct Project {
    /// As the snapshot has it, and so with every path leading there.
    pub config: Config,
    pub source: Snapshot,
    pub environment: Environment,
    pub tools: Tools,
    pub store: Store,
    pub fleet: Fleet,
    /// Keeps the Cargo builds that run side by side from starting a compiler per core each.
    pub jobs: jobserver::Client,
    /// How many steps run at once.
    pub width: usize,
    /// Whether each step's log is printed.
    pub verbose: bool,
    pub source_date_epoch: u64,
}

impl Project {
    /// `outputs` are the folders that this run will write in, which are no source.
    pub fn open(live: &Config, outputs: &[PathBuf]) -> Result<Project> {
        Project::open_in(live, &work_dir(live)?, outputs)
    }

    pub fn open_in(live: &Config, work: &Path, outputs: &[PathBuf]) -> Result<Project> {
        let source_date_epoch = source_date_epoch()?;
        let (cache, store) = (Cache::locate()?, Store::open(work)?);
        let home = snapshot_home(&cache, &store);
        files::create_dir(&home)?;
        let mut generated = vec![store.root().to_owned(), cache.root().to_owned()];
        generated.extend(live.workspace.iter().map(|workspace| workspace.target_dir.clone()));
        generated.extend(store.paths().chain([home.clone()]));
        generated.extend_from_slice(outputs);
        let generated: Vec<PathBuf> = generated.iter().flat_map(|dir| dir.canonicalize()).collect();

        let mut source = Snapshot::take(live, &generated, &home, &store)?;
        let config = Config::load(&source.place(&live.root), &live.root)?;
        cargo_lock::settle(&config, &mut source, &store)?;
        Ok(Project {
            environment: Environment::read(&config.inputs.env),
            tools: Tools::new(&config.root)?,
            config,
            source,
            store,
            fleet: Fleet::default(),
            jobs: jobserver::Client::new(cores() - 1)?,
            width: cores().max(2),
            verbose: false,
            source_date_epoch,
        })
    }

    /// Lets a build in `dir` see only the variables and the repository that its key holds.
    pub fn confine(&self, command: &mut Command, dir: &Path) {
        self.enter(command, dir);
        self.environment.apply_to(command);
    }

    /// Runs `command` in `dir`, from where git finds no repository but the snapshot's.
    pub fn enter(&self, command: &mut Command, dir: &Path) {
        let above = [self.source.dir(), self.store.root()];
        command.current_dir(dir).env("PWD", dir);
        command.envs(env::join_paths(above).map(|above| ("GIT_CEILING_DIRECTORIES", above)));
    }
}

/// Removes all that runs have kept for the project. Returns the work folder.
pub fn clean(live: &Config) -> Result<PathBuf> {
    let store = Store::open(&work_dir(live)?)?;
    files::remove(&snapshot_home(&Cache::locate()?, &store))?;
    let ours: Vec<PathBuf> = if chosen_work_dir().is_some() {
        store.own_paths().collect()
    } else {
        store.paths().collect()
    };
    ours.iter().try_for_each(|path| files::remove(path))?;
    for left in store.paths().filter(|path| path.exists()) {
        eprintln!("warning: {} is left, as it may hold files of yours", left.display());
    }
    Ok(store.root().to_owned())
}

fn chosen_work_dir() -> Option<OsString> {
    env::var_os("TIERONE_WORK_DIR").filter(|dir| !dir.is_empty())
}

fn work_dir(live: &Config) -> Result<PathBuf> {
    Ok(match (chosen_work_dir(), &live.workspace) {
        (Some(dir), _) => std::path::absolute(dir)?,
        (None, Some(workspace)) => workspace.target_dir.join("tierone"),
        (None, None) => place_in(&Cache::locate()?, &live.root),
    })
}

/// Cargo searches the folders above a project, and must not find the project itself there.
fn snapshot_home(cache: &Cache, store: &Store) -> PathBuf {
    match store.root().ancestors().any(|dir| dir.join("Cargo.toml").exists()) {
        true => place_in(cache, store.root()).join(SNAPSHOT),
        false => store.root().join(SNAPSHOT),
    }
}

/// A folder in the cache that belongs to `dir`.
fn place_in(cache: &Cache, dir: &Path) -> PathBuf {
    let id = digest::of_bytes(dir.as_os_str().as_encoded_bytes());
    cache.root().join("projects").join(&id[..16])
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn source_date_epoch() -> Result<u64, Mistake> {
    match env::var("SOURCE_DATE_EPOCH").unwrap_or_default().trim() {
        "" => Ok(DEFAULT_SOURCE_DATE),
        text => text.parse::<u32>().map(u64::from).map_err(|_| {
            Mistake(format!("SOURCE_DATE_EPOCH is `{text}`; give seconds since 1970, or unset it"))
        }),
    }
}
