//! The three parts of a split run: `release --bundles`, `check` and `merge`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Narrow;
use crate::config::{Config, Runners};
use crate::dist;
use crate::manifest::{self, CheckRecord, Manifest, Outcome};
use crate::mistake::Mistake;
use crate::pipeline::Made;
use crate::report::grid::Grid;
use crate::report::progress::{Ending, Progress};
use crate::runner::Fleet;
use crate::split::bundle::{self, Bundle};
use crate::split::{self, Results, merge};
use crate::stage::check::{self, Bench};
use crate::stage::seal;
use crate::store::Store;
use crate::target::Arch;
use crate::tools::Tools;
use crate::workflows::jobs::Machines;
use crate::{files, report};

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
pub struct CheckFlags {
    /// The bundle's tarball or folder [default: the folder of this program]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    narrow: Narrow,
    /// Write the results here
    #[arg(long, value_name = "FILE", default_value = "results.json")]
    out: PathBuf,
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
        split::update_pending(&mut made.manifest);
        let Some((dir, runners)) =
            self.bundles.as_ref().zip(runners).filter(|_| made.errors.is_empty())
        else {
            return Ok(());
        };
        let machines = self.for_github.then(Machines::from_environment).transpose()?;
        let checker = |arch: Arch| machines.as_ref().map_or(arch, |it| it.cpu_for(arch));
        for path in bundle::write_all(made, &runners, checker, dir)? {
            eprintln!("Wrote {}", path.display());
        }
        Ok(())
    }
}

pub fn check(flags: CheckFlags) -> Result<()> {
    let own_folder = || Ok::<_, std::io::Error>(std::env::current_exe()?.with_file_name(""));
    let path = flags.bundle.map_or_else(own_folder, Ok)?;
    let work = tempfile::Builder::new().prefix("tierone-check-").tempdir()?;
    let store = Store::open(work.path())?;
    let (mut bundle, dir) = Bundle::open(&path, &store.root().join("bundle"), &store.digests)?;
    bundle.runners.choose(&flags.narrow.runner);
    let selection = flags.narrow.selection();
    bundle.items.retain(|item| {
        let is_product = |name: &String| name.eq_ignore_ascii_case(&item.tarball.product);
        (selection.targets.is_empty() || selection.targets.contains(&item.tarball.target))
            && (selection.products.is_empty() || selection.products.iter().any(is_product))
    });
    if bundle.items.is_empty() {
        return Err(
            Mistake("this bundle has no check for that product and target".to_owned()).into()
        );
    }

    let (tools, fleet) = (Tools::new(&dir)?, Fleet::default());
    let bench = Bench {
        tools: &tools,
        digests: &store.digests,
        fleet: &fleet,
        runners: &bundle.runners,
        again: true,
    };
    let (mut records, mut errors): (Vec<CheckRecord>, Vec<String>) = Default::default();
    let progress = Progress::new(bundle.items.len());
    for (index, item) in bundle.items.iter().enumerate() {
        let step = format!("check {} {}", item.tarball.cell(), item.check.name);
        let line = progress.start(step.clone());
        let checked =
            check::run(bench, &item.check, &item.subject(&dir), &store.slot(index.to_string()));
        // A check without a verdict stays out of the results, so that `merge` names its target.
        match checked.and_then(|it| it.breakdown.clone().map_or(Ok(it), |gone| Err(gone.into()))) {
            Ok(check::Checked { record, details, .. }) => {
                let reason = record.reason.clone().unwrap_or_default();
                errors.extend(details.map(|details| format!("{step} failed: {reason}\n{details}")));
                line.finish(match record.outcome {
                    Outcome::Passed => Ending::Done,
                    Outcome::Skipped => Ending::Skipped(reason),
                    Outcome::Failed | Outcome::Unknown => Ending::Failed,
                });
                records.push(record);
            }
            Err(error) => {
                errors.push(format!("{step} has no result: {error:#}"));
                line.finish(Ending::Failed);
            }
        }
    }
    progress.summarize();

    let results = Results::new(bundle.commit, tools.versions(), records);
    results.write(&flags.out)?;
    eprintln!("Wrote {}", flags.out.display());
    if !errors.is_empty() {
        // The messages point to the logs in it.
        let _ = work.keep();
    }
    let manifest = Manifest { checks: results.checks, ..Manifest::default() };
    super::conclude(&Made { manifest, errors, ..Made::default() })
}

pub fn merge(flags: MergeFlags) -> Result<()> {
    let dir = flags.out.map_or_else(super::verify::default_dir, Ok)?;
    // Locking would create a file where there is no release.
    Manifest::read(&dir)?;
    let _lock = files::lock(&dir, || eprintln!("Waiting for another run in {}", dir.display()))?;
    let mut results = Vec::new();
    for path in &flags.results {
        results.extend(results_in(path)?);
    }
    let mut manifest = merge::merged(Manifest::read(&dir)?, &results)?;
    files::write(&dir.join(dist::REPORT), seal::report(&mut manifest))?;
    files::write(&dir.join(manifest::FILE_NAME), manifest.to_json()?)?;

    report::print(Grid::of(&manifest).text());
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
