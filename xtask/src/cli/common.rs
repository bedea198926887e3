//! What several verbs share: their flags, and finding the project.

use std::path::PathBuf;

use anyhow::Result;

use board::narrow::Narrow;

use crate::config::Config;
use crate::pipeline::Manner;
use crate::plan::Selection;

/// The flags that say how a run goes about its steps.
#[derive(clap::Args)]
pub struct Pace {
    /// Run this many steps at once, and share as many jobs among their builds [default: the cores, and two steps at least]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Name each step as it starts, and print its log when it ends
    #[arg(long, short)]
    pub verbose: bool,
}

impl Pace {
    pub fn manner(&self, recheck: bool) -> Manner {
        Manner { jobs: self.jobs.map(usize::from), verbose: self.verbose, recheck }
    }
}

pub fn config() -> Result<Config> {
    Config::find(&std::env::current_dir()?)
}

/// The project's configuration, with the runners that the flags choose.
pub fn narrowed(narrow: &Narrow) -> Result<Config> {
    let mut config = config()?;
    config.runners.choose(&narrow.runner);
    Ok(config)
}

pub fn selection(narrow: &Narrow) -> Selection {
    Selection {
        products: narrow.product.clone(),
        targets: narrow.target.concat(),
        ..Selection::default()
    }
}

/// The project's `dist/`, or the current folder when that is a downloaded release.
pub fn default_dir() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    let root = here.ancestors().find(|dir| dir.join(crate::config::FILE_NAME).exists());
    Ok(root.map_or_else(|| here.clone(), |root| root.join(sys::files::RELEASE_FOLDER)))
}
