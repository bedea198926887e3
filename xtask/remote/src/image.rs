//! Takes one platform of an image from its registry.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use model::Arch;
use model::oci::{
    BASES_WITH_RISCV64, Digest, ImageManifest, Index, LAYER, Platform, Pulled, Reference,
};
use sys::oci;

use crate::registry::{Access, Repository};

const CONFIG_LIMIT: u64 = 4 << 20;

/// The digest of the platform's manifest, as the registry has it today.
pub fn resolve(reference: &Reference, arch: Arch) -> Result<Digest> {
    let repository = Repository::new(reference.repository.clone(), Access::Pull)?;
    Ok(describe(&repository, reference, arch, tempfile::tempdir()?.path())?.digest)
}

/// Puts the blobs in the layout in `dir`.
pub fn pull(reference: &Reference, arch: Arch, dir: &Path) -> Result<Pulled> {
    let repository = Repository::new(reference.repository.clone(), Access::Pull)?;
    let mut pulled = describe(&repository, reference, arch, dir)?;
    for layer in &mut pulled.layers {
        repository.pull_blob(layer, dir)?;
        // Docker's name for the same format, which some runtimes refuse in an OCI manifest.
        if layer.media_type.ends_with(".tar.gzip") {
            layer.media_type = LAYER.to_owned();
        }
    }
    Ok(pulled)
}

/// Fetches everything but the layers.
fn describe(
    repository: &Repository,
    reference: &Reference,
    arch: Arch,
    dir: &Path,
) -> Result<Pulled> {
    let fetch = |selector: &str| {
        repository
            .manifest(selector)?
            .with_context(|| format!("the registry has no {reference}; check the name of the base"))
    };
    let refuse = |offered: Vec<&Platform>| -> Result<Pulled> {
        let offered: Vec<String> =
            offered.iter().filter(|it| it.os != "unknown").map(ToString::to_string).collect();
        bail!(
            "the base {reference} has no {}, only {}; {}",
            Platform::of(arch),
            offered.join(", "),
            BASES_WITH_RISCV64
        )
    };

    let mut json = fetch(&reference.selector())?;
    if let Ok(index) = serde_json::from_slice::<Index>(&json) {
        match index
            .manifests
            .iter()
            .find(|it| it.platform.as_ref().is_some_and(|it| it.is_baseline(arch)))
        {
            Some(entry) => json = fetch(&entry.digest.to_string())?,
            None => {
                return refuse(
                    index.manifests.iter().filter_map(|it| it.platform.as_ref()).collect(),
                );
            }
        }
    }
    let manifest: ImageManifest = serde_json::from_slice(&json)
        .with_context(|| format!("{reference} is neither an OCI nor a Docker image"))?;
    ensure!(
        manifest.config.size <= CONFIG_LIMIT,
        "the configuration of {reference} is larger than {} MiB",
        CONFIG_LIMIT >> 20
    );
    repository.pull_blob(&manifest.config, dir)?;
    let config_file = dir.join(manifest.config.digest.place());
    let platform: Platform = oci::read_document(&config_file)
        .with_context(|| format!("{reference} names no platform"))?;
    if !platform.is_baseline(arch) {
        return refuse(vec![&platform]);
    }
    let config: Value = oci::read_document(&config_file)?;
    ensure!(
        config["rootfs"]["diff_ids"].as_array().map_or(0, Vec::len) == manifest.layers.len(),
        "the manifest and the configuration of {reference} disagree on its layers"
    );

    Ok(Pulled { layers: manifest.layers, config, digest: Digest::of_bytes(&json) })
}
