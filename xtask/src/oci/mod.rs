//! OCI images: their documents, layers and registries.
//!
//! Every map here is ordered, so that the same image always has the same digest.

pub mod layer;
pub mod layout;
#[cfg(feature = "network")]
mod pull;
pub mod reference;
#[cfg(feature = "network")]
pub mod registry;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[cfg(feature = "network")]
pub use self::pull::{pull, resolve};
use crate::target::{Arch, stored_as_text};
use crate::{digest, files};

pub const BASES_WITH_RISCV64: &str = "these have riscv64: debian:13-slim, ubuntu:24.04, alpine:3.21, distroless cc-debian13 and static-debian13, and the default base that leaving out `base` gives";

pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
pub const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

pub type Annotations = BTreeMap<String, String>;

/// One platform of an image from a registry.
pub struct Pulled {
    pub layers: Vec<Descriptor>,
    pub config: serde_json::Value,
    pub digest: Digest,
}

#[cfg(not(feature = "network"))]
pub fn pull(reference: &reference::Reference, _: Arch, _: &Path) -> Result<Pulled> {
    anyhow::bail!("cannot pull {reference}: this Tierone was built without its `network` feature")
}

#[cfg(not(feature = "network"))]
pub fn resolve(reference: &reference::Reference, arch: Arch) -> Result<Digest> {
    pull(reference, arch, Path::new("")).map(|pulled| pulled.digest)
}

/// `sha256:` and 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(String);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Annotations,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub architecture: String,
    pub os: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Index {
    schema_version: u32,
    #[serde(default)]
    media_type: String,
    pub manifests: Vec<Descriptor>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: Annotations,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageManifest {
    schema_version: u32,
    #[serde(default)]
    media_type: String,
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Annotations,
}

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Digest {
        Digest(digest::of_bytes(bytes))
    }

    pub fn of_file(path: &Path) -> Result<Digest> {
        digest::of_file(path).map(Digest)
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    /// Where a layout keeps the blob.
    pub fn place(&self) -> String {
        format!("blobs/sha256/{}", self.0)
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Digest, String> {
        let is_hex = |hex: &&str| {
            hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let hex = text.strip_prefix("sha256:").filter(is_hex);
        hex.map(|hex| Digest(hex.to_owned()))
            .ok_or_else(|| format!("`{text}` is not `sha256:` and 64 hexadecimal digits"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

stored_as_text!(Digest);

impl Descriptor {
    pub fn new(media_type: &str, digest: Digest, size: u64) -> Descriptor {
        Descriptor {
            media_type: media_type.to_owned(),
            digest,
            size,
            platform: None,
            annotations: Annotations::new(),
        }
    }

    pub fn of(media_type: &str, bytes: &[u8]) -> Descriptor {
        Descriptor::new(media_type, Digest::of_bytes(bytes), bytes.len() as u64)
    }
}

impl Platform {
    pub fn of(arch: Arch) -> Platform {
        Platform { architecture: arch.row().oci.to_owned(), os: "linux".to_owned(), variant: None }
    }

    /// Whether it runs on the oldest CPU of `arch`, as `amd64/v3` and `riscv64/rva23u64` do not.
    #[cfg(feature = "network")]
    pub fn is_baseline(&self, arch: Arch) -> bool {
        let variant =
            matches!(self.variant.as_deref(), None | Some("" | "v1" | "v8" | "v8.0" | "rva20u64"));
        self.os == "linux" && self.architecture == arch.row().oci && variant
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}

impl Index {
    pub fn new(manifests: Vec<Descriptor>, annotations: Annotations) -> Index {
        Index { schema_version: 2, media_type: INDEX.to_owned(), manifests, annotations }
    }
}

impl ImageManifest {
    pub fn new(
        config: Descriptor,
        layers: Vec<Descriptor>,
        annotations: Annotations,
    ) -> ImageManifest {
        ImageManifest {
            schema_version: 2,
            media_type: MANIFEST.to_owned(),
            config,
            layers,
            annotations,
        }
    }
}

/// Such as `org.opencontainers.image.title` for `title`.
pub fn annotation(name: &str) -> String {
    format!("org.opencontainers.image.{name}")
}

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
    serde_json::from_reader(std::io::BufReader::new(files::open(path)?))
        .with_context(|| format!("cannot use {}", path.display()))
}
