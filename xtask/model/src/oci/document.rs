//! The documents of an image.
//!
//! Every map here is ordered, so that the same image always has the same digest.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::arch::Arch;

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
