//! Sends a sealed release to its destinations, whole or not at all.
//!
//! Every destination is checked before any gets a byte, and gets every byte before any shows the
//! release. GitHub shows it last, so a release there says that the others have it too.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fs_err as fs;

use model::manifest::{self, Manifest};
use model::nightly;
use sys::{digest, files};

use crate::shipment::{Asset, Destination, Options, Shipment};
use crate::signature::{self, Signer};
use crate::{destination, dist, gate, verify};

/// `say` gets each line of the outcome, as soon as it is known.
pub fn run(dir: &Path, options: &Options, say: impl Fn(&str)) -> Result<()> {
    let _lock = dir.is_dir().then(|| files::lock(dir, Some(dir))).transpose()?;
    let manifest = dist::read_manifest(dir)?;
    gate::admit(dir, &manifest, &options.allowed)?;
    ensure!(!manifest.tag.is_empty(), "the manifest has no tag; run `release` again");
    let scratch = tempfile::tempdir()?;
    let assets = assets(dir, &manifest, options.signer.as_ref(), scratch.path())?;
    let shipment = Shipment { dir, manifest, assets, options };

    let mut destinations = remote_destinations(&shipment)?;
    if let Some(dir) = &options.dir {
        destinations.push(Box::new(destination::folder::Folder::open(&shipment, dir)?));
    }
    let print = |lines: Vec<String>| lines.iter().for_each(|line| say(line));
    if options.dry_run {
        destinations.iter().for_each(|it| print(it.intentions()));
        return Ok(());
    }
    // GitHub comes first here, as only a draft proves that its token may write.
    destinations.iter_mut().try_for_each(|it| it.stage())?;
    destinations.iter_mut().rev().try_for_each(|it| it.reveal().map(print))
}

/// Checks the credentials before a long build. Returns whether `tag` is a nightly that is out.
pub fn look_ahead(tag: &str, options: &Options) -> Result<bool> {
    let is_nightly = nightly::Tag::parse(tag).is_some();
    let in_folder = options.dir.as_ref().map(|dir| dir.join(tag).exists());
    #[cfg(feature = "network")]
    let remote = match (&options.github, &options.registry) {
        (Some(repo), _) => Some(destination::github::has_nightly(repo, tag, options.dry_run)?),
        // Without GitHub, nothing says that every image arrived.
        (None, Some(_)) => Some(false),
        (None, None) => None,
    };
    #[cfg(not(feature = "network"))]
    let remote = refuse_remote(options).map(|()| None)?;
    Ok(is_nightly && in_folder.into_iter().chain(remote).all(|has| has))
}

#[cfg(feature = "network")]
fn remote_destinations<'a>(shipment: &'a Shipment) -> Result<Vec<Box<dyn Destination + 'a>>> {
    let mut destinations: Vec<Box<dyn Destination>> = Vec::new();
    if let Some(repo) = &shipment.options.github {
        destinations.push(destination::github::open(shipment, repo)?);
    }
    if let Some(prefix) = &shipment.options.registry {
        destinations.push(Box::new(destination::registry::Registry::open(shipment, prefix)?));
    }
    Ok(destinations)
}

#[cfg(not(feature = "network"))]
fn remote_destinations<'a>(shipment: &'a Shipment) -> Result<Vec<Box<dyn Destination + 'a>>> {
    refuse_remote(shipment.options).map(|()| Vec::new())
}

#[cfg(not(feature = "network"))]
fn refuse_remote(options: &Options) -> Result<()> {
    let text =
        "this Tierone was built without its `network` feature; use --dir, or install the full one";
    ensure!(
        options.github.is_none() && options.registry.is_none(),
        model::Mistake(text.to_owned())
    );
    Ok(())
}

/// The files as they are, which is as the manifest says unless the user has allowed changes.
fn assets(
    dir: &Path,
    manifest: &Manifest,
    signer: Option<&Signer>,
    scratch: &Path,
) -> Result<Vec<Asset>> {
    ensure!(
        signer.is_some() || !signature::is_stale(dir),
        "the manifest has changed since the release was signed; give `publish` the key with --sign-key"
    );
    let mut signature = dir.join(signature::FILE_NAME);
    if let Some(signer) = signer {
        signature = scratch.join(signature::FILE_NAME);
        let [sums, json] =
            [dist::CHECKSUMS, manifest::FILE_NAME].map(|name| fs::read(dir.join(name)));
        files::write(&signature, signer.sign(dir, &sums?, &json?)?)?;
    }
    let newer = verify::newer_files(dir, manifest);
    let summed = manifest.summed_files().map(|(name, ..)| name).chain(newer.keys());
    let names =
        summed.map(String::as_str).chain([dist::CHECKSUMS, dist::REPORT, manifest::FILE_NAME]);
    let places =
        names.map(|name| (name, dir.join(name))).chain([(signature::FILE_NAME, signature)]);
    let asset = |(name, path): (&str, PathBuf)| {
        Ok(Asset {
            name: name.to_owned(),
            sha256: digest::of_file(&path)?,
            size: path.metadata()?.len(),
            path,
        })
    };
    places.filter(|(_, path)| path.exists()).map(asset).collect()
}
