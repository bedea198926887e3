//! The two ends of a split run: `release --bundles` and `merge`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use board::terminal;
use model::{Arch, Runners, manifest};
use run::grid::Grid;
use ship::{dist, merge, seal};
use sys::files;

use super::common;
use crate::bundles;
use crate::config::Config;
use crate::pipeline::Made;
use crate::workflows::jobs::Machines;

#[derive(clap::Args)]
pub struct Bundling {
    /// Leave the checks to other machines, and write a bundle for each architecture here
    #[arg(long, value_name = "DIR")]
    bundles: Option<PathBuf>,
    /// Make each bundle for the machine that `plan --github` gives it, even one that emulates
    #[arg(long, requires = "bundles")]
    pub for_github: bool,
}

#[derive(clap::Args)]
pub struct MergeFlags {
    /// The files that `check` wrote, or folders of them
    #[arg(value_name = "RESULTS")]
    results: Vec<PathBuf>,
    /// The release to merge them into [default: the project's dist/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Bundling {
    /// The folder of an earlier run's bundles, which are no change to the source.
    pub fn dir(&self) -> Option<PathBuf> {
        self.bundles.as_ref()?.canonicalize().ok()
    }

    /// In a split run, takes the runners out of `config`, so that no check runs here.
    pub fn defer_checks(&self, config: &mut Config) -> Option<Runners> {
        self.bundles.as_ref()?;
        Some(std::mem::replace(&mut config.runners, Runners::everywhere(&[])))
    }

    /// Takes what [`Bundling::defer_checks`] returned.
    pub fn write(&self, made: &mut Made, runners: Option<Runners>) -> Result<()> {
        made.manifest.update_pending();
        let Some((dir, runners)) =
            self.bundles.as_ref().zip(runners).filter(|_| made.errors.is_empty())
        else {
            return Ok(());
        };
        let machines = self.for_github.then(Machines::from_environment).transpose()?;
        let checker = |arch: Arch| machines.as_ref().map_or(arch, |it| it.cpu_for(arch));
        for path in bundles::write_all(made, &runners, checker, dir)? {
            eprintln!("Wrote {}", path.display());
        }
        Ok(())
    }
}

pub fn merge(flags: MergeFlags) -> Result<()> {
    let dir = flags.out.map_or_else(common::default_dir, Ok)?;
    // Locking would create a file where there is no release.
    dist::read_manifest(&dir)?;
    let _lock = files::lock(&dir, Some(&dir))?;
    let mut results = Vec::new();
    for path in &flags.results {
        results.extend(results_in(path)?);
    }
    let mut manifest = merge::merged(dist::read_manifest(&dir)?, &results)?;
    files::write(&dir.join(dist::REPORT), seal::report(&mut manifest))?;
    files::write(&dir.join(manifest::FILE_NAME), manifest.to_json()?)?;

    terminal::print(Grid::of(&manifest).text());
    let missing = Vec::from_iter(manifest.pending.iter().map(ToString::to_string)).join(", ");
    ensure!(
        missing.is_empty(),
        "results are missing for {missing}; check those bundles and merge again"
    );
    ensure!(!manifest.has_failed(), "a check failed; `verify` names it");
    Ok(())
}

fn results_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = files::list(path, |_| true)?;
    found.retain(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")));
    Ok(found)
}
