//! How much of the source one build saw. A change to the rest cannot have changed its result.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use sys::digest;

use super::copy::WorkCopy;
use super::snapshot::Snapshot;

#[derive(Serialize, Deserialize)]
pub struct Sight {
    extent: Extent,
    digest: String,
}

#[derive(Serialize, Deserialize)]
enum Extent {
    /// With all that git would say.
    Whole,
    /// Every file but `matrix.toml`.
    Files,
    /// These files, the names of all, and the sizes of those in the build's own folder.
    Opened { files: BTreeSet<PathBuf>, folder: PathBuf },
}

impl Sight {
    /// `opened` has the paths in `copy`, if they are known. `folder` is the build's, in the snapshot.
    /// A tree that `is_kept` will be read further by its suite.
    pub fn of(
        source: &Snapshot,
        copy: &WorkCopy,
        opened: Option<BTreeSet<PathBuf>>,
        folder: &Path,
        is_kept: bool,
    ) -> Result<Sight> {
        let place = |path: &PathBuf| {
            Some(source.place(&copy.base.join(path.strip_prefix(&copy.top).ok()?)))
        };
        let asked_git = |path: &PathBuf| path.iter().any(|it| it == ".git");
        let files = opened.map(|it| BTreeSet::from_iter(it.iter().filter_map(place)));
        let extent = match files
            .filter(|all| all.iter().all(|it| !asked_git(it) && it.to_str().is_some()))
        {
            Some(files) if !is_kept => Extent::Opened { files, folder: folder.to_owned() },
            Some(files) if !files.contains(&source.matrix) => Extent::Files,
            _ => Extent::Whole,
        };
        Ok(Sight { digest: extent.digest(source)?, extent })
    }

    pub fn is_unchanged(&self, source: &Snapshot) -> bool {
        self.extent.digest(source).is_ok_and(|now| now == self.digest)
    }
}

impl Extent {
    fn digest(&self, source: &Snapshot) -> Result<String> {
        let is_source = |place: &Path| place != source.matrix;
        match self {
            Extent::Whole => Ok(source.digest.clone()),
            Extent::Files => {
                digest::of_value(&(source.digest_of(is_source), source.outline(|_| false)))
            }
            Extent::Opened { files, folder } => digest::of_value(&(
                source.digest_of(|place| files.contains(place)),
                source.outline(|place| place.starts_with(folder) && is_source(place)),
            )),
        }
    }
}
