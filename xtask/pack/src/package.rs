//! Writes a product's files for one target in each of its formats.

use std::path::PathBuf;

use anyhow::Result;
use fs_err as fs;

use model::manifest::{Artifact, ArtifactKind, Linkage};
use model::{Identity, Target, Tool};
use sys::{Slot, digest, files};

use crate::contents::Contents;
use crate::debug_files;
use crate::format::{Format, Payload};
use crate::shared::Shared;

/// Returns each artifact with its file.
pub fn run(
    shared: Shared,
    product: Identity,
    target: Target,
    formats: &[&dyn Format],
    contents: &Contents,
    linkage: &Linkage,
    slot: &Slot,
) -> Result<Vec<(Artifact, PathBuf)>> {
    let objcopy = shared.tools.get(Tool::Objcopy)?.version;
    let key = (&contents.digest, product, linkage, format!("{formats:?}"), shared.epoch, objcopy);
    let artifacts: Vec<Artifact> = slot.reuse_or(&key, |out| {
        files::empty_dir(&slot.scratch())?;
        let (files, debug_files) =
            &debug_files::split(shared.tools, contents, &slot.scratch().join("split"))?;
        let mut artifacts = Vec::new();
        for format in formats {
            let (kind, name) = (format.kind(), format.file_name(product, target));
            let (path, scratch) = (out.join(&name), &slot.scratch().join(kind.id()));
            format.write(
                &Payload { shared, product, target, files, debug_files, linkage, scratch },
                &path,
            )?;
            artifacts.push(Artifact {
                name,
                product: product.key.to_owned(),
                target,
                kind,
                version: product.version.to_owned(),
                profile: product.profile.map(|cpu| cpu.to_string()),
                sha256: digest::of_file(&path)?,
                size: fs::metadata(&path)?.len(),
                linkage: if kind == ArtifactKind::Tarball {
                    linkage.clone()
                } else {
                    Linkage::default()
                },
            });
        }
        files::remove(&slot.scratch())?;
        Ok(artifacts)
    })?;
    Ok(artifacts.iter().map(|it| (it.clone(), slot.dir().join(&it.name))).collect())
}
