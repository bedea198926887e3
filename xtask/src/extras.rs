//! The manifest's records of what a release holds besides its artifacts.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::manifest::{Manifest, is_plain_name};
use crate::oci::Digest;
use crate::target::{Cell, Libc, Target};
use crate::{digest, nightly};

/// A release asset that belongs to no one target: an SBOM, the installer or the report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extra {
    pub name: String,
    pub sha256: String,
    pub size: u64,
}

/// One product's image for one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub product: String,
    pub target: Target,
    /// The last part of its repository.
    pub name: String,
    pub version: String,
    /// That of its OCI manifest.
    pub digest: Digest,
    /// The compressed layers together.
    pub size: u64,
    /// The digest of the tarball whose files it holds.
    pub artifact_sha256: String,
    /// The digest of its layers unpacked into one tarball, which is what its check runs against.
    pub root_sha256: String,
    /// Its configuration and its layers.
    pub blobs: Vec<Digest>,
}

/// One product's images for one libc, under one digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageIndex {
    pub product: String,
    pub libc: Libc,
    pub name: String,
    pub version: String,
    pub digest: Digest,
}

impl Extra {
    pub fn of(name: &str, content: &[u8]) -> Extra {
        Extra {
            name: name.to_owned(),
            sha256: digest::of_bytes(content),
            size: content.len() as u64,
        }
    }
}

/// The place in the output folder of a product's OCI layout.
fn layout(product: &str, libc: Libc) -> String {
    format!("images/{product}-{libc}")
}

impl Image {
    pub fn cell(&self) -> Cell {
        Cell { product: self.product.clone(), target: self.target }
    }

    /// The place of one of its blobs in the output folder.
    pub fn place(&self, blob: &Digest) -> String {
        format!("{}/{}", layout(&self.product, self.target.libc), blob.place())
    }

    /// Its blobs, and then its manifest.
    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        self.blobs.iter().chain([&self.digest])
    }
}

impl ImageIndex {
    pub fn layout(&self) -> String {
        layout(&self.product, self.libc)
    }

    #[cfg(feature = "network")]
    pub fn holds(&self, image: &Image) -> bool {
        image.product == self.product && image.target.libc == self.libc
    }
}

impl Manifest {
    pub fn is_nightly(&self) -> bool {
        nightly::Tag::parse(&self.tag).is_some()
    }

    /// The tag of an index in a registry.
    pub fn image_tag(&self, index: &ImageIndex) -> String {
        let version = if self.is_nightly() { &self.tag } else { &index.version };
        format!("{version}{}", index.libc.suffix())
    }

    /// The name, SHA-256 and size of each file that `SHA256SUMS` lists.
    pub fn summed_files(&self) -> impl Iterator<Item = (&String, &String, u64)> {
        let artifacts = self.artifacts.iter().map(|it| (&it.name, &it.sha256, it.size));
        artifacts.chain(self.extras.iter().map(|it| (&it.name, &it.sha256, it.size)))
    }

    /// These names go into paths and URLs.
    pub fn require_plain_extras(&self) -> Result<()> {
        let images = self.images.iter().flat_map(|it| [&it.product, &it.name, &it.version]);
        let indexes = self.image_indexes.iter().flat_map(|it| [&it.product, &it.name, &it.version]);
        let tag = [&self.tag].into_iter().filter(|tag| !tag.is_empty());
        for name in self
            .extras
            .iter()
            .chain(&self.report)
            .map(|it| &it.name)
            .chain(images)
            .chain(indexes)
            .chain(tag)
        {
            ensure!(is_plain_name(name), "`{name}` is not a plain file name");
        }
        Ok(())
    }
}
