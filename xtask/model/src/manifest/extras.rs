//! The manifest's records of what a release holds besides its artifacts.

use serde::{Deserialize, Serialize};

use crate::digest;
use crate::oci::Digest;
use crate::target::{Cell, Libc, Target};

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

    pub fn holds(&self, image: &Image) -> bool {
        image.product == self.product && image.target.libc == self.libc
    }
}
