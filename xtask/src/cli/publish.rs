use std::path::PathBuf;

use anyhow::Result;

use board::terminal;
use model::oci::Location;
use model::{GithubRepo, Mistake};
use ship::shipment::Options;
use ship::signature::Signer;
use ship::verify::Concern;

use super::common;
use crate::config::{self, Config};

#[derive(clap::Args)]
pub struct Flags {
    /// Publish this folder instead of dist/
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    sending: Sending,
}

#[derive(clap::Args)]
pub struct Signing {
    /// Sign SHA256SUMS with this minisign secret key [default: the key in TIERONE_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
}

/// The flags that `publish` shares with `release --publish`.
#[derive(clap::Args)]
#[command(next_help_heading = "Publishing")]
#[group(id = "sending")]
pub struct Sending {
    /// Make a GitHub release here, with GITHUB_TOKEN
    #[arg(long, value_name = "OWNER/REPO")]
    github: Option<GithubRepo>,
    /// Push each image to HOST/PREFIX/NAME
    #[arg(long, value_name = "HOST/PREFIX")]
    registry: Option<Location>,
    /// Copy the release to PATH/TAG/, for a web server
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// List what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep this many nightlies
    #[arg(long, value_name = "N", default_value_t = 14, value_parser = clap::value_parser!(u16).range(1..))]
    keep: u16,
    /// Move a version's tag in the registry from another image to this one
    #[arg(long)]
    replace_images: bool,
    /// Publish although a file is not the one that was sealed
    #[arg(long)]
    allow_changed: bool,
    /// Publish although a step or a check failed
    #[arg(long)]
    allow_failed: bool,
    /// Publish although an artifact never ran
    #[arg(long)]
    allow_untested: bool,
    /// Publish although a required check was skipped
    #[arg(long)]
    allow_skipped: bool,
    /// Publish although a check has an outcome that only a newer Tierone knows
    #[arg(long)]
    allow_unknown: bool,
    /// Publish although an artifact that must pass on hardware ran only under emulation
    #[arg(long)]
    allow_emulated: bool,
    /// Publish although part of the matrix is missing
    #[arg(long)]
    allow_partial: bool,
    /// Publish although the tree had changes that are not committed
    #[arg(long)]
    allow_dirty: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    // A downloaded release is published with no project around it, and perhaps with no Cargo.
    let here = std::env::current_dir()?;
    let in_project = here.ancestors().any(|dir| dir.join(config::FILE_NAME).exists());
    let config =
        (in_project && !flags.sending.names_a_destination()).then(common::config).transpose()?;
    let options = flags.sending.options(config.as_ref(), flags.signing.signer()?)?;
    ship::publish::run(&flags.out.map_or_else(common::default_dir, Ok)?, &options, say)
}

impl Signing {
    pub fn signer(&self) -> Result<Option<Signer>, Mistake> {
        Signer::find(self.sign_key.as_deref())
    }
}

impl Sending {
    /// The folder that the release is copied to.
    pub fn dir(&self) -> Option<PathBuf> {
        self.dir.clone()
    }

    fn names_a_destination(&self) -> bool {
        self.github.is_some() || self.registry.is_some() || self.dir.is_some()
    }

    /// The destinations of `config` count only when the flags name none.
    pub fn options(
        self,
        config: Option<&Config>,
        signer: Option<Signer>,
    ) -> Result<Options, Mistake> {
        let defaults = config.filter(|_| !self.names_a_destination()).map(|config| &config.publish);
        let overrides = [
            (self.allow_changed, Concern::ChangedFile),
            (self.allow_failed, Concern::Failed),
            (self.allow_untested, Concern::NeverRan),
            (self.allow_skipped, Concern::Skipped),
            (self.allow_unknown, Concern::Unknown),
            (self.allow_emulated, Concern::Emulated),
            (self.allow_partial, Concern::Partial),
            (self.allow_dirty, Concern::Dirty),
        ];
        let options = Options {
            github: self.github.or_else(|| defaults?.github.clone()),
            registry: self.registry.or_else(|| defaults?.registry.clone()),
            dir: self.dir,
            allowed: overrides
                .into_iter()
                .filter_map(|(given, concern)| given.then_some(concern))
                .collect(),
            replace_images: self.replace_images,
            keep: self.keep.into(),
            dry_run: self.dry_run,
            signer,
        };
        if options.github.is_none() && options.registry.is_none() && options.dir.is_none() {
            return Err(Mistake("there is nowhere to publish; give --github OWNER/REPO, --registry HOST/PREFIX or --dir PATH, or add `[publish]` to matrix.toml".to_owned()));
        }
        Ok(options)
    }
}

pub fn say(line: &str) {
    terminal::print(format!("{line}\n"));
}
