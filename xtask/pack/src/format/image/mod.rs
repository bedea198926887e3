//! Builds one target's image from its tarball, with no container engine.

mod base;
mod definition;
pub mod index;
mod launch;
mod settings;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use model::manifest::{Artifact, Image};
use model::oci::{CONFIG, ImageManifest, MANIFEST};
use model::{Check, Identity, Program};
use sys::oci::{self, layer};
use sys::{Slot, archive, digest, files};
use tools::rootfs::Rootfs;

use crate::shared::Shared;

pub use self::base::pin as pin_base;
pub use self::definition::{BaseName, CHECK_NAME, Definition, ImageCheck, NONROOT};

const CHECK_TIMEOUT: u64 = 120;

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub image: Image,
    /// The words that start the entry point, from the image's root.
    launch: Vec<String>,
}

/// The blobs then lie in the slot's folder as they do in a layout.
pub fn run(
    shared: Shared,
    product: Identity,
    definition: &Definition,
    (artifact, tarball): &(Artifact, PathBuf),
    slot: &Slot,
) -> Result<Built> {
    let base_slot = shared.store.slot(format!("base/{}/{}", product.key, artifact.target));
    let base = base::prepare(shared, definition, artifact, &base_slot)?;
    let commit = shared.commit;
    let epoch = shared.epoch;

    slot.reuse_or(&(definition, artifact, &base, &commit, epoch), |out| {
        let scratch = slot.scratch();
        files::empty_dir(&scratch)?;
        archive::unpack(tarball, &scratch)?;
        let entries =
            archive::entries_of(&scratch.join(product.stem(artifact.target)), &definition.prefix)?;
        let top = layer::write(out, |to| archive::write_tar(to, &entries, epoch).map(drop))?;
        for layer in &base.layers {
            let place = layer.digest.place();
            files::copy(&base_slot.dir().join(&place), &out.join(&place))?;
        }
        let layers = [base.layers.clone(), vec![top.descriptor]].concat();

        let annotations = settings::annotations(product, definition, &base, commit, epoch);
        let settings =
            settings::config(definition, &base, artifact.target.arch, top.diff_id, &annotations);
        let root = Rootfs { dir: scratch.join("root") };
        for layer in &layers {
            layer::apply(&out.join(layer.digest.place()), &root.dir)?;
        }
        let launch = launch::words(&root.dir, definition, artifact.target, &settings)
            .with_context(|| base.advice())?;
        root.make_links_relative()?;
        let root_sha256 = pack(&root.dir, &root_name(artifact), out)?;
        files::remove(&scratch)?;

        let manifest =
            ImageManifest::new(oci::write_document(out, CONFIG, &settings)?, layers, annotations);
        let blobs = [&manifest.config].into_iter().chain(&manifest.layers);
        let image = Image {
            product: product.key.to_owned(),
            target: artifact.target,
            name: product.name.to_lowercase(),
            version: product.version.to_owned(),
            digest: oci::write_document(out, MANIFEST, &manifest)?.digest,
            size: manifest.layers.iter().map(|layer| layer.size).sum(),
            artifact_sha256: artifact.sha256.clone(),
            root_sha256,
            blobs: blobs.map(|blob| blob.digest.clone()).collect(),
        };
        Ok(Built { image, launch })
    })
}

impl Built {
    /// The check of the entry point, and the stand-in for a tarball that it runs against.
    /// `dir` is the folder of the slot that built the image.
    pub fn check(
        &self,
        definition: &Definition,
        tarball: &Artifact,
        dir: &Path,
    ) -> Result<(Check, (Artifact, PathBuf))> {
        let check = Check {
            name: CHECK_NAME.to_owned(),
            program: Program::Shipped(self.launch[0].clone().into()),
            args: [&self.launch[1..], &definition.check.args].concat(),
            expect: definition.check.expect.clone(),
            needs: Vec::new(),
            targets: vec![self.image.target],
            cpus: Vec::new(),
            named_cpu: None,
            timeout: CHECK_TIMEOUT,
            required: false,
        };
        let name = format!("{}.tar.gz", root_name(tarball));
        let file = dir.join(&name);
        let root = Artifact {
            name,
            sha256: self.image.root_sha256.clone(),
            size: fs::metadata(&file)?.len(),
            ..tarball.clone()
        };
        Ok((check, (root, file)))
    }
}

fn root_name(tarball: &Artifact) -> String {
    format!("{}-image", tarball.name.trim_end_matches(".tar.gz"))
}

/// Packs the unpacked image as a tarball, which any runner can take to the target. Returns
/// its digest.
fn pack(root: &Path, name: &str, dir: &Path) -> Result<String> {
    let entries = archive::entries_of(root, Path::new(name))?;
    let tarball = dir.join(format!("{name}.tar.gz"));
    files::write_with(&tarball, 0o644, |file| {
        let gzip = GzEncoder::new(BufWriter::new(file), Compression::fast());
        Ok(archive::write_tar(gzip, &entries, 0)?.finish()?.flush()?)
    })?;
    digest::of_file(&tarball)
}
