//! A project that is open for a run: its locked work folder, a snapshot of its source, and the tools.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use log::warn;

use build::Workshop;
use build::source::{Snapshot, Wanted};
use build::system::cargo;
use model::Mistake;
use model::nightly::Tag;
use pack::shared::Shared;
use sys::{Cache, Environment, Store, digest, env, files};
use tools::Tools;

use crate::config::{self, Config};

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
    pub source_date_epoch: u64,
}

impl Project {
    /// `outputs` are the folders that this run will write in, which are no source.
    pub fn open(live: &Config, outputs: &[PathBuf]) -> Result<Project> {
        Project::open_in(live, &work_dir(live)?, outputs)
    }

    pub fn workshop<'a>(&'a self, jobs: &'a jobserver::Client, width: usize) -> Workshop<'a> {
        Workshop {
            root: &self.config.root,
            home: &self.config.home,
            workspace: self.config.workspace.as_ref(),
            source: &self.source,
            environment: &self.environment,
            tools: &self.tools,
            store: &self.store,
            jobs,
            width,
            epoch: self.source_date_epoch,
        }
    }

    pub fn shared(&self) -> Shared<'_> {
        Shared {
            tools: &self.tools,
            store: &self.store,
            epoch: self.source_date_epoch,
            commit: self.source.revision.commit.as_deref(),
            is_nightly: Tag::parse(&self.config.publish.tag).is_some(),
        }
    }

    pub fn open_in(live: &Config, work: &Path, outputs: &[PathBuf]) -> Result<Project> {
        let source_date_epoch = source_date_epoch()?;
        let (cache, store) = (Cache::locate()?, Store::open(work)?);
        let home = snapshot_home(&cache, &store);
        fs::create_dir_all(&home)?;
        let mut generated = vec![store.root().to_owned(), cache.root().to_owned()];
        generated.extend(live.workspace.iter().map(|workspace| workspace.target_dir.clone()));
        generated.extend(store.paths().chain([home.clone()]));
        generated.extend_from_slice(outputs);
        let generated: Vec<PathBuf> = generated.iter().flat_map(|dir| dir.canonicalize()).collect();

        let products = || live.products.values();
        let wanted = Wanted {
            root: &live.root,
            matrix: config::FILE_NAME,
            workspace: live.workspace.as_ref(),
            ignored: &live.inputs.ignored,
            named: &live.inputs.named,
            shipped: products().flat_map(|product| product.files.values()).collect(),
            runs_commands: products().any(|product| product.fixtures.is_some()),
        };
        let mut source = Snapshot::take(&wanted, &generated, &home, &store)?;
        let config = Config::load(&source.place(&live.root), &live.root)?;
        let with_cargo = config.products.values().find(|it| !it.recipe.cargo_packages().is_empty());
        if let Some((workspace, product)) = config.workspace.as_ref().zip(with_cargo) {
            cargo::settle(&config.root, workspace, product.targets[0], &mut source, &store)?;
        }
        Ok(Project {
            environment: Environment::read(&config.inputs.env),
            tools: Tools::new(&config.root)?,
            config,
            source,
            store,
            source_date_epoch,
        })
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
        warn!("{} is left, as it may hold files of yours", left.display());
    }
    Ok(store.root().to_owned())
}

fn chosen_work_dir() -> Option<PathBuf> {
    env::path("TIERONE_WORK_DIR")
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

fn source_date_epoch() -> Result<u64, Mistake> {
    match env::text("SOURCE_DATE_EPOCH").unwrap_or_default().trim() {
        "" => Ok(DEFAULT_SOURCE_DATE),
        text => text.parse::<u32>().map(u64::from).map_err(|_| {
            Mistake(format!("SOURCE_DATE_EPOCH is `{text}`; give seconds since 1970, or unset it"))
        }),
    }
}
