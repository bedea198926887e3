//! A release on its way, and what a place for it has to do.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use model::GithubRepo;
use model::manifest::Manifest;
use model::oci::Location;
use sys::text;

use crate::signature::{self, Signer};
use crate::verify::Concern;

pub struct Options {
    pub github: Option<GithubRepo>,
    pub registry: Option<Location>,
    pub dir: Option<PathBuf>,
    pub allowed: Vec<Concern>,
    pub replace_images: bool,
    /// How many nightlies stay.
    pub keep: usize,
    pub dry_run: bool,
    pub signer: Option<Signer>,
}

/// A release that has passed the gate.
pub struct Shipment<'a> {
    pub dir: &'a Path,
    pub manifest: Manifest,
    pub assets: Vec<Asset>,
    pub options: &'a Options,
}

pub struct Asset {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
    pub size: u64,
}

/// A place for a release. Making one checks the credentials and looks for conflicts.
pub trait Destination {
    /// What the other two methods would do, a line for each thing.
    fn intentions(&self) -> Vec<String>;

    /// Sends everything to where users do not look yet.
    fn stage(&mut self) -> Result<()>;

    /// Shows the release, and prunes nightlies. Returns what users can now fetch.
    fn reveal(&mut self) -> Result<Vec<String>>;
}

impl Shipment<'_> {
    /// Refuses a published release that is not this one. `published` gives a file's SHA-256 there.
    pub fn require_same(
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
    pub fn listing(&self, verb: &str) -> impl Iterator<Item = String> {
        self.assets
            .iter()
            .map(move |asset| format!("would {verb} {} ({})", asset.name, text::size(asset.size)))
    }
}
