//! SHA-256 digests of files, remembered between runs.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use fs_err as fs;
use fs_err::File;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files;

pub use model::digest::{of_bytes, of_value};

/// A second write within one tick of the file system's clock would leave a file's state as it is.
const SETTLING: Duration = Duration::from_millis(50);
const LARGE: u64 = 32 << 20;

pub fn of_file(path: &Path) -> Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// What the file system changes whenever a file's content changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    inode: u64,
    size: u64,
    changed: Duration,
}

impl FileState {
    pub fn of(metadata: &Metadata) -> FileState {
        let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        FileState { inode: metadata.ino(), size: metadata.len(), changed }
    }

    pub fn changed(&self) -> SystemTime {
        UNIX_EPOCH + self.changed
    }
}

/// File digests remembered between runs. A file's state only spares reading it again: where the state
/// differs, as after a restore from an archive, the content decides.
pub struct Digests {
    saved_at: PathBuf,
    known: Mutex<HashMap<PathBuf, (FileState, String)>>,
    has_news: AtomicBool,
}

impl Digests {
    pub fn load(saved_at: PathBuf) -> Digests {
        let known = fs::read(&saved_at).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Digests { saved_at, known: Mutex::new(known.unwrap_or_default()), has_news: false.into() }
    }

    pub fn save(&self) -> Result<()> {
        if !self.has_news.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let mut known = self.known.lock().unwrap();
        known.retain(|path, _| path.to_str().is_some() && path.exists());
        files::write(&self.saved_at, serde_json::to_vec(&*known)?)
    }

    pub fn file(&self, path: &Path) -> Result<String> {
        let metadata = fs::metadata(path)?;
        let state = FileState::of(&metadata);
        if let Some((seen, digest)) = self.known.lock().unwrap().get(path)
            && *seen == state
        {
            return Ok(digest.clone());
        }
        // A moment's wait spares the next run from reading a large file again.
        let age = || state.changed().elapsed().unwrap_or_default();
        if state.size > LARGE {
            std::thread::sleep(SETTLING.saturating_sub(age()));
        }
        let settled = age() >= SETTLING;
        let digest = of_file(path)?;
        if settled {
            self.known.lock().unwrap().insert(path.to_owned(), (state, digest.clone()));
            self.has_news.store(true, Ordering::Relaxed);
        }
        Ok(digest)
    }

    /// One digest for the names, contents and executable bits of `paths`, which lie below `root`.
    pub fn files(&self, root: &Path, paths: &[PathBuf]) -> Result<String> {
        let mut hasher = Sha256::new();
        for path in paths {
            hasher.update(path.strip_prefix(root).unwrap_or(path).as_os_str().as_encoded_bytes());
            hasher.update([0, files::is_executable(path).into()]);
            if let Ok(destination) = fs::read_link(path) {
                hasher.update(destination.as_os_str().as_encoded_bytes());
            }
            if path.is_file() {
                hasher.update(self.file(path)?);
            }
        }
        Ok(hex::encode(hasher.finalize()))
    }

    /// The digest of a file, or of a folder with everything in it.
    pub fn tree(&self, root: &Path) -> Result<String> {
        self.files(root, &files::list(root, |_| true)?)
    }
}
