//! Joins each product's images into one index per libc, and that into an OCI layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};

use model::manifest::{ImageIndex, Manifest};
use model::oci::{
    Annotations, Descriptor, INDEX, ImageManifest, Index, MANIFEST, Platform, annotation,
};
use sys::oci;

/// Sets the manifest's indexes, and returns the files that they add to `sources`.
pub fn assemble(
    manifest: &mut Manifest,
    sources: &BTreeMap<String, PathBuf>,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let groups: BTreeSet<_> =
        manifest.images.iter().map(|image| (&image.product, image.target.libc)).collect();
    let (mut indexes, mut files) = (Vec::new(), BTreeMap::new());
    for (product, libc) in groups {
        let images: Vec<_> = manifest
            .images
            .iter()
            .filter(|it| it.product == *product && it.target.libc == libc)
            .collect();
        let (mut entries, mut annotations) = (Vec::new(), Annotations::new());
        for image in &images {
            let file = sources
                .get(&image.place(&image.digest))
                .with_context(|| format!("the image of {} is missing", image.cell()))?;
            annotations = oci::read_document::<ImageManifest>(file)?.annotations;
            let descriptor =
                Descriptor::new(MANIFEST, image.digest.clone(), file.metadata()?.len());
            entries
                .push(Descriptor { platform: Some(Platform::of(image.target.arch)), ..descriptor });
        }
        // The one annotation that differs between platforms.
        annotations.remove(&annotation("base.digest"));
        let json = serde_json::to_vec(&Index::new(entries, annotations))?;
        let mut descriptor = Descriptor::of(INDEX, &json);
        let index = ImageIndex {
            product: product.clone(),
            libc,
            name: images[0].name.clone(),
            version: images[0].version.clone(),
            digest: descriptor.digest.clone(),
        };
        descriptor.annotations.insert(annotation("ref.name"), manifest.image_tag(&index));
        let own = [
            (index.digest.place(), json),
            (
                "index.json".to_owned(),
                serde_json::to_vec(&Index::new(vec![descriptor], Annotations::new()))?,
            ),
            ("oci-layout".to_owned(), br#"{"imageLayoutVersion":"1.0.0"}"#.to_vec()),
        ];
        files.extend(own.map(|(name, content)| (format!("{}/{name}", index.layout()), content)));
        indexes.push(index);
    }
    manifest.image_indexes = indexes;
    Ok(files)
}
