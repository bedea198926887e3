//! Sends a sealed release to its destinations, whole or not at all.
//!
//! Every destination is checked before any gets a byte, and gets every byte before any shows the
//! release. GitHub shows it last, so a release there says that the others have it too.

mod folder;
mod gate;
#[cfg(feature = "network")]
mod github;
#[cfg(feature = "network")]
mod notes;
#[cfg(feature = "network")]
mod registry;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::config::GithubRepo;
use crate::manifest::{self, Manifest};
use crate::oci::reference::Location;
use crate::signature::{self, Signer};
use crate::verify::{self, Concern};
use crate::{digest, dist, files, report};

pub struct Options {
    pub github: Option<GithubRepo>,
    pub registry: Option<Location>,
    pub dir: Option<PathBuf>,
    pub allowed: Vec<Concern>,
    #[cfg_attr(not(feature = "network"), expect(dead_code))]
    pub replace_images: bool,
    /// How many nightlies stay.
    pub keep: usize,
    pub dry_run: bool,
    pub signer: Option<Signer>,
}

/// A release that has passed the gate.
struct Shipment<'a> {
    dir: &'a Path,
    manifest: Manifest,
    assets: Vec<Asset>,
    options: &'a Options,
}

struct Asset {
    name: String,
    path: PathBuf,
    sha256: String,
    size: u64,
}

/// A place for a release. Making one checks the credentials and looks for conflicts.
trait Destination {
    /// What the other two methods would do, a line for each thing.
    fn intentions(&self) -> Vec<String>;

    /// Sends everything to where users do not look yet.
    fn stage(&mut self) -> Result<()>;

    /// Shows the release, and prunes nightlies. Returns what users can now fetch.
    fn reveal(&mut self) -> Result<Vec<String>>;
}

pub fn run(dir: &Path, options: &Options) -> Result<()> {
    let waiting = || eprintln!("Waiting for another run in {}", dir.display());
    let _lock = dir.is_dir().then(|| files::lock(dir, waiting)).transpose()?;
    let manifest = Manifest::read(dir)?;
    gate::admit(dir, &manifest, &options.allowed)?;
    ensure!(!manifest.tag.is_empty(), "the manifest has no tag; run `release` again");
    let scratch = tempfile::tempdir()?;
    let assets = assets(dir, &manifest, options.signer.as_ref(), scratch.path())?;
    let shipment = Shipment { dir, manifest, assets, options };

    let mut destinations = remote_destinations(&shipment)?;
    if let Some(dir) = &options.dir {
        destinations.push(Box::new(folder::Folder::open(&shipment, dir)?));
    }
    let print =
        |lines: Vec<String>| lines.iter().for_each(|line| report::print(format!("{line}\n")));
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
    let is_nightly = crate::nightly::Tag::parse(tag).is_some();
    let in_folder = options.dir.as_ref().map(|dir| dir.join(tag).exists());
    #[cfg(feature = "network")]
    let remote = match (&options.github, &options.registry) {
        (Some(repo), _) => Some(github::has_nightly(repo, tag, options.dry_run)?),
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
        destinations.push(github::open(shipment, repo)?);
    }
    if let Some(prefix) = &shipment.options.registry {
        destinations.push(Box::new(registry::Registry::open(shipment, prefix)?));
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
        crate::mistake::Mistake(text.to_owned())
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
            [dist::CHECKSUMS, manifest::FILE_NAME].map(|name| std::fs::read(dir.join(name)));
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

impl Shipment<'_> {
    /// Refuses a published release that is not this one. `published` gives a file's SHA-256 there.
    fn require_same(
        &self,
        place: &str,
        mut published: impl FnMut(&str) -> Result<Option<String>>,
    ) -> Result<()> {
        let mut differences = String::new();
        for asset in &self.assets {
            match published(&asset.name)? {
                None => differences += &format!("\n  {} is not there", asset.name),
                // No two signatures have the same bytes.
                Some(digest) if digest == asset.sha256 || asset.name == signature::FILE_NAME => {}
                Some(_) => differences += &format!("\n  {} differs", asset.name),
            }
        }
        ensure!(
            differences.is_empty(),
            "{} is already published in {place} with different bytes, and a published release never changes; raise the version:{differences}",
            self.manifest.tag
        );
        Ok(())
    }

    /// A line for each asset, for a dry run.
    fn listing(&self, verb: &str) -> impl Iterator<Item = String> {
        self.assets
            .iter()
            .map(move |asset| format!("would {verb} {} ({})", asset.name, report::size(asset.size)))
    }
}
