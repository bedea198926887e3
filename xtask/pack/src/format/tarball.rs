//! The stripped tarball and its `-debug` twin, which unpack into the same folder.

use std::path::{Path, PathBuf};

use anyhow::Result;

use model::manifest::ArtifactKind;
use model::{Identity, Target};
use sys::archive;

use super::interface::{Format, Payload};

#[derive(Debug, PartialEq)]
pub enum Tarball {
    Stripped,
    Debug,
}

impl Format for Tarball {
    fn kind(&self) -> ArtifactKind {
        match self {
            Tarball::Stripped => ArtifactKind::Tarball,
            Tarball::Debug => ArtifactKind::Debug,
        }
    }

    fn file_name(&self, product: Identity, target: Target) -> String {
        let suffix = if *self == Tarball::Debug { "-debug" } else { "" };
        format!("{}{suffix}.tar.gz", product.stem(target))
    }

    fn write(&self, payload: &Payload, path: &Path) -> Result<()> {
        let entries = if *self == Tarball::Debug { payload.debug_files } else { payload.files };
        let folder = PathBuf::from(payload.product.stem(payload.target));
        let entries = entries.iter().map(|(place, entry)| (folder.join(place), entry.clone()));
        archive::write_tar_gz(path, &entries.collect(), payload.shared.epoch)
    }
}
