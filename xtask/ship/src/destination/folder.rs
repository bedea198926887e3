//! A folder for a web server: `TAG/` for each release, and the links `latest` and `nightly`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fs_err as fs;
use fs_err::File;
use log::info;

use model::{Mistake, manifest, nightly, version};
use sys::{digest, files};

use crate::dist;
use crate::shipment::{Destination, Shipment};

pub struct Folder<'a> {
    shipment: &'a Shipment<'a>,
    dir: PathBuf,
    /// The link that will lead to this release.
    link: Option<&'static str>,
    surplus: Vec<String>,
    _lock: Option<File>,
}

impl<'a> Folder<'a> {
    pub fn open(shipment: &'a Shipment, dir: &Path) -> Result<Folder<'a>> {
        let (manifest, options) = (&shipment.manifest, shipment.options);
        let is_source = dir.canonicalize().ok() == shipment.dir.canonicalize().ok();
        if is_source || dir.exists() && !dir.is_dir() {
            return Err(Mistake(format!(
                "cannot publish into {}; give --dir a folder other than the release's own",
                dir.display()
            ))
            .into());
        }
        let mut lock = None;
        if !options.dry_run {
            fs::create_dir_all(dir)?;
            lock = Some(files::lock(dir, Some(dir))?);
        }
        let place = dir.join(&manifest.tag);
        if place.exists() && !manifest.is_nightly() {
            shipment.require_same(&dir.display().to_string(), |name| {
                Ok(digest::of_file(&place.join(name)).ok())
            })?;
        }

        let mut others = releases_in(dir);
        others.retain(|tag| *tag != manifest.tag);
        let (mut link, mut surplus) = (None, Vec::new());
        if let Some(ours) = nightly::Tag::parse(&manifest.tag) {
            others.retain(|tag| nightly::Tag::parse(tag).is_some());
            let age = |tag: &String| {
                let written = fs::metadata(dir.join(tag).join(manifest::FILE_NAME))
                    .and_then(|it| it.modified());
                (nightly::Tag::parse(tag).map(|it| it.date.to_owned()), written.ok())
            };
            link = ours.is_newest(others.iter().map(String::as_str)).then_some("nightly");
            surplus = nightly::surplus(others, options.keep, age);
        } else if version::is_latest(&manifest.tag, others.iter().map(String::as_str)) {
            link = Some("latest");
        }
        if let Some(path) = link.map(|name| dir.join(name)) {
            ensure!(
                path.is_symlink() || !path.exists(),
                "{} is in the way of a link to the release; move it",
                path.display()
            );
        }
        Ok(Folder { shipment, dir: dir.to_owned(), link, surplus, _lock: lock })
    }

    fn place(&self) -> PathBuf {
        self.dir.join(&self.shipment.manifest.tag)
    }

    /// One name for every run, so that each clears what an interrupted one left.
    fn partial(&self) -> PathBuf {
        self.dir.join(format!("{}release", files::PARTIAL_PREFIX))
    }
}

/// The tags of the releases that Tierone put in `dir`.
fn releases_in(dir: &Path) -> Vec<String> {
    let names = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    names
        .filter(|name| {
            dist::read_manifest(&dir.join(name)).is_ok_and(|manifest| manifest.tag == *name)
        })
        .collect()
}

impl Destination for Folder<'_> {
    fn intentions(&self) -> Vec<String> {
        let mut lines = vec![format!("{} is already published", self.place().display())];
        if !self.place().exists() {
            lines = vec![format!("would create {}", self.place().display())];
            lines.extend(self.shipment.listing("copy"));
        }
        lines.extend(
            self.link.map(|name| format!("would point {} at it", self.dir.join(name).display())),
        );
        lines.extend(
            self.surplus.iter().map(|tag| format!("would delete {}", self.dir.join(tag).display())),
        );
        lines
    }

    fn stage(&mut self) -> Result<()> {
        files::remove(&self.partial())?;
        if self.place().exists() {
            return Ok(());
        }
        for asset in &self.shipment.assets {
            let copy = self.partial().join(&asset.name);
            files::copy(&asset.path, &copy)?;
            ensure!(
                digest::of_file(&copy)? == asset.sha256,
                "{} changed while it was copied",
                asset.name
            );
        }
        // The web server is another user, whatever our umask is.
        Ok(fs::set_permissions(self.partial(), Permissions::from_mode(0o755))?)
    }

    fn reveal(&mut self) -> Result<Vec<String>> {
        let mut outcome = "is already published";
        if self.partial().exists() {
            fs::rename(self.partial(), self.place())?;
            outcome = "is published";
        }
        if let Some(name) = self.link {
            files::symlink(Path::new(&self.shipment.manifest.tag), &self.partial())?;
            fs::rename(self.partial(), self.dir.join(name))?;
        }
        for tag in &self.surplus {
            fs::rename(self.dir.join(tag), self.partial())?;
            files::remove(&self.partial())?;
            info!("Deleted {}", self.dir.join(tag).display());
        }
        Ok(vec![format!("{} {outcome}", self.place().display())])
    }
}
