//! The results of a project's steps, each kept with a key made of its inputs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use fs_err as fs;
use fs_err::File;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::digest::{self, Digests};
use crate::files;

const DIGESTS: &str = "digests.json";
const NAMES: [&str; 4] = ["steps", "logs", "build", DIGESTS];
/// Lists the names that the store made itself, as the user may choose a folder with other files.
const LEDGER: &str = ".tierone-work";

pub struct Store {
    root: PathBuf,
    /// Part of every key, as another Tierone may do a step differently.
    own_identity: String,
    pub digests: Digests,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Stamp<T> {
    key: String,
    outputs: String,
    result: T,
}

/// One step's place in the store.
pub struct Slot<'a> {
    store: &'a Store,
    name: String,
    fills: Arc<AtomicUsize>,
}

impl Store {
    /// Opens the work folder, waiting for any other run that uses it.
    pub fn open(root: &Path) -> Result<Store> {
        let lock = files::lock(&root.join("lock"), Some(root))?;
        if !root.join(LEDGER).exists() {
            let free = NAMES.into_iter().filter(|name| root.join(name).symlink_metadata().is_err());
            files::write(&root.join(LEDGER), free.collect::<Vec<_>>().join("\n"))?;
        }
        let digests = Digests::load(root.join(DIGESTS));
        Ok(Store {
            root: root.canonicalize()?,
            own_identity: digests.file(Path::new("/proc/self/exe"))?,
            digests,
            _lock: lock,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where builds keep their intermediate files.
    pub fn build_dir(&self) -> PathBuf {
        self.root.join("build")
    }

    /// All that the store keeps in its folder.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        NAMES.iter().map(|name| self.root.join(name))
    }

    /// Those of [`Store::paths`] that held nothing of the user's when the store was first opened.
    pub fn own_paths(&self) -> impl Iterator<Item = PathBuf> {
        let ledger = fs::read_to_string(self.root.join(LEDGER)).unwrap_or_default();
        self.paths().filter(move |path| ledger.lines().any(|name| path.ends_with(name)))
    }

    /// `name` is a relative path that no other step's name starts with.
    pub fn slot(&self, name: String) -> Slot<'_> {
        Slot { store: self, name, fills: Arc::default() }
    }
}

impl Slot<'_> {
    /// Another place for the same step, whose work counts as this one's.
    pub fn beside(&self, name: String) -> Slot<'_> {
        Slot { store: self.store, name, fills: Arc::clone(&self.fills) }
    }

    /// The folder of the step's output files.
    pub fn dir(&self) -> PathBuf {
        self.store.root.join("steps").join(&self.name).join("out")
    }

    pub fn log(&self) -> PathBuf {
        self.store.root.join("logs").join(format!("{}.log", self.name))
    }

    /// A folder that the step may use and that is no part of its result.
    pub fn scratch(&self) -> PathBuf {
        self.dir().with_file_name("scratch")
    }

    /// Whether the step did its work in this run, where it could have reused a result.
    pub fn worked(&self) -> bool {
        self.fills.load(Ordering::Relaxed) > 0
    }

    /// The result of an earlier run with the same inputs, or else of `work` in an empty folder.
    pub fn reuse_or<T: Serialize + DeserializeOwned>(
        &self,
        inputs: &impl Serialize,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        if let Some(result) = self.reuse(inputs)? {
            return Ok(result);
        }
        let result = work(&self.begin()?)?;
        self.keep(inputs, &result)?;
        Ok(result)
    }

    /// The kept result, if its inputs were the same and its files still hold the same.
    pub fn reuse<T: DeserializeOwned>(&self, inputs: &impl Serialize) -> Result<Option<T>> {
        let json = fs::read(self.stamp()).unwrap_or_default();
        let Ok(stamp) = serde_json::from_slice::<Stamp<T>>(&json) else {
            return Ok(None);
        };
        let current = stamp.key == self.key(inputs)?
            && self.outputs().is_ok_and(|outputs| outputs == stamp.outputs);
        Ok(current.then_some(stamp.result))
    }

    /// Changes with the kept result, its inputs and its files.
    pub fn kept_digest(&self) -> Option<String> {
        fs::read(self.stamp()).ok().map(digest::of_bytes)
    }

    /// Forgets the kept result and returns the emptied output folder.
    pub fn begin(&self) -> Result<PathBuf> {
        self.fills.fetch_add(1, Ordering::Relaxed);
        files::remove(&self.stamp())?;
        files::remove(&self.log())?;
        files::empty_dir(&self.dir())?;
        Ok(self.dir())
    }

    pub fn keep(&self, inputs: &impl Serialize, result: &impl Serialize) -> Result<()> {
        let stamp = Stamp { key: self.key(inputs)?, outputs: self.outputs()?, result };
        files::write(&self.stamp(), serde_json::to_vec(&stamp)?)
    }

    fn stamp(&self) -> PathBuf {
        self.dir().with_file_name("stamp.json")
    }

    /// A digest of `inputs` and of this very Tierone.
    pub fn key(&self, inputs: &impl Serialize) -> Result<String> {
        digest::of_value(&(&self.store.own_identity, inputs))
    }

    fn outputs(&self) -> Result<String> {
        self.store.digests.tree(&self.dir())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn works(store: &Store, input: &str) -> bool {
        let slot = store.slot("step".to_owned());
        let result: String = slot
            .reuse_or(&input, |dir| {
                files::write(&dir.join("file"), input).map(|()| input.to_owned())
            })
            .unwrap();
        assert_eq!(result, input);
        assert_eq!(fs::read_to_string(slot.dir().join("file")).unwrap(), input);
        slot.worked()
    }

    #[test]
    fn a_step_runs_again_only_when_an_input_or_its_output_changed() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        assert!(works(&store, "a"));
        assert!(!works(&store, "a"));
        assert!(works(&store, "b"));
        fs::write(store.slot("step".to_owned()).dir().join("file"), "damaged").unwrap();
        assert!(works(&store, "b"));
    }

    #[test]
    fn an_interrupted_step_leaves_no_result() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        assert!(works(&store, "a"));
        store.slot("step".to_owned()).begin().unwrap();
        assert!(works(&store, "a"));
    }
}
