//! OCI layouts on disk: their layers and documents.

pub mod layer;

use std::path::Path;

use anyhow::{Context, Result};
use fs_err::File;
use serde::Serialize;
use serde::de::DeserializeOwned;

use model::oci::Descriptor;

use crate::files;

/// Stores a document as a blob of the layout in `dir`.
pub fn write_document(
    dir: &Path,
    media_type: &str,
    document: &impl Serialize,
) -> Result<Descriptor> {
    let json = serde_json::to_vec(document)?;
    let descriptor = Descriptor::of(media_type, &json);
    files::write(&dir.join(descriptor.digest.place()), json)?;
    Ok(descriptor)
}

pub fn read_document<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_reader(std::io::BufReader::new(File::open(path)?))
        .with_context(|| format!("cannot use {}", path.display()))
}
