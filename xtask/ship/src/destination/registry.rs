//! The images in a registry: blobs, then each platform's manifest by digest, and last the tags.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use fs_err as fs;
use log::info;

use model::manifest::ImageIndex;
use model::oci::{Digest, INDEX, Location, MANIFEST};
use model::{Mistake, nightly, version};
use remote::github::login;
use remote::registry::{Access, Repository};
use sys::text;

use crate::shipment::{Destination, Shipment};

pub struct Registry<'a> {
    shipment: &'a Shipment<'a>,
    pushes: Vec<Push<'a>>,
}

struct Push<'a> {
    index: &'a ImageIndex,
    repository: Repository,
    /// The tags that do not lead to the index yet.
    tags: Vec<String>,
}

impl<'a> Registry<'a> {
    pub fn open(shipment: &'a Shipment, prefix: &Location) -> Result<Registry<'a>> {
        let indexes = &shipment.manifest.image_indexes;
        if indexes.is_empty() {
            info!("note: no product has an `image`, so {prefix} gets nothing");
        }
        let mut pushes = Vec::new();
        for index in indexes {
            login::keep_token_from(prefix)?;
            let layout = shipment.dir.join(index.layout());
            ensure!(
                layout.is_dir(),
                "{} is missing; publish images from the folder that `release` sealed",
                layout.display()
            );
            let repository =
                Repository::new(prefix.join(&index.name).map_err(Mistake)?, Access::Push)?;
            let repository = repository.or_login(login::job_login(prefix));
            let tags = tags_to_set(shipment, index, &repository)?;
            pushes.push(Push { index, repository, tags });
        }
        Ok(Registry { shipment, pushes })
    }

    fn blob(&self, push: &Push, digest: &Digest) -> PathBuf {
        self.shipment.dir.join(push.index.layout()).join(digest.place())
    }

    fn put(&self, push: &Push, selector: &str, media_type: &str, digest: &Digest) -> Result<()> {
        let path = self.blob(push, digest);
        let bytes = fs::read(&path)?;
        push.repository.put_manifest(selector, media_type, &bytes)
    }
}

fn tags_to_set(
    shipment: &Shipment,
    index: &ImageIndex,
    repository: &Repository,
) -> Result<Vec<String>> {
    let (manifest, options) = (&shipment.manifest, shipment.options);
    let (fixed, suffix) = (manifest.image_tag(index), index.libc.suffix());
    let mut known = Vec::new();
    if !options.dry_run {
        repository.require_push()?;
        known = repository.tags()?;
    }
    let leads_here = |tag: &String| -> Result<Option<bool>> {
        let found = if options.dry_run { None } else { repository.manifest(tag)? };
        Ok(found.map(|bytes| Digest::of_bytes(&bytes) == index.digest))
    };
    let mut tags = Vec::new();
    match leads_here(&fixed)? {
        Some(true) => {}
        Some(false)
            if !options.replace_images
                && manifest.is_nightly()
                && has_moved(repository, &fixed, suffix)? =>
        {
            return Ok(tags);
        }
        taken => {
            ensure!(
                taken.is_none() || options.replace_images || manifest.is_nightly(),
                "{}:{fixed} is already another image; raise the version, or give --replace-images",
                repository.location
            );
            tags.push(fixed);
        }
    }
    let others = known.iter().filter_map(|tag| tag.strip_suffix(suffix));
    let moving = match nightly::Tag::parse(&manifest.tag) {
        Some(nightly) => nightly.is_newest(others).then_some("nightly"),
        None => version::is_latest(&index.version, others).then_some("latest"),
    };
    if let Some(tag) = moving.map(|name| format!("{name}{suffix}"))
        && leads_here(&tag)? != Some(true)
    {
        tags.push(tag);
    }
    Ok(tags)
}

/// Whether an earlier build of this nightly got as far as the moving tag, and so is complete.
fn has_moved(repository: &Repository, fixed: &str, suffix: &str) -> Result<bool> {
    Ok(repository.manifest(fixed)? == repository.manifest(&format!("nightly{suffix}"))?)
}

impl Destination for Registry<'_> {
    fn intentions(&self) -> Vec<String> {
        let lines = self.pushes.iter().flat_map(|push| {
            push.tags.iter().map(|tag| {
                format!("would push {}:{tag} ({})", push.repository.location, push.index.digest)
            })
        });
        lines.collect()
    }

    fn stage(&mut self) -> Result<()> {
        for push in self.pushes.iter().filter(|push| !push.tags.is_empty()) {
            for image in
                self.shipment.manifest.images.iter().filter(|image| push.index.holds(image))
            {
                let mut sent = 0;
                for digest in &image.blobs {
                    let blob = self.blob(push, digest);
                    if push.repository.push_blob(digest, &blob)? {
                        sent += blob.metadata()?.len();
                    }
                }
                self.put(push, &image.digest.to_string(), MANIFEST, &image.digest)?;
                info!("Pushed {} ({} new)", image.cell(), text::size(sent));
            }
        }
        Ok(())
    }

    fn reveal(&mut self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for push in &self.pushes {
            let (location, digest) = (&push.repository.location, &push.index.digest);
            if push.tags.is_empty() {
                lines.push(format!(
                    "{location}:{} is already published",
                    self.shipment.manifest.image_tag(push.index)
                ));
            }
            for tag in &push.tags {
                self.put(push, tag, INDEX, digest)?;
                lines.push(format!("{location}:{tag} is published ({digest})"));
            }
        }
        Ok(lines)
    }
}
