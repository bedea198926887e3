//! The verb `check`: runs a bundle's checks, and writes their results.

use std::path::PathBuf;

use anyhow::Result;

use model::manifest::{CheckRecord, Manifest, Outcome};
use model::suite::Shard;
use model::{Mistake, Program};

use run::results::Results;
use run::{Bench, Checked, Fleet};
use sys::Store;
use tools::Tools;

use crate::narrow::Narrow;
use crate::progress::{Ending, Progress};
use crate::terminal;

#[derive(clap::Args)]
pub struct Flags {
    /// The bundle's tarball or folder [default: the folder of this program]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    narrow: Narrow,
    /// Run only this part of each suite, such as 2/4. The first part also has the other checks
    #[arg(long, value_name = "PART/PARTS")]
    shard: Option<Shard>,
    /// Write the results here
    #[arg(long, value_name = "FILE", default_value = "results.json")]
    out: PathBuf,
}

pub fn run(flags: Flags) -> Result<()> {
    let work = tempfile::Builder::new().prefix("tierone-check-").tempdir()?;
    let store = Store::open(work.path())?;
    let (mut bundle, dir) = flags.narrow.open(flags.bundle, &store)?;
    bundle.items.retain(|item| item.method.is_none());
    if bundle.items.is_empty() {
        return Err(
            Mistake("this bundle has no check for that product and target".to_owned()).into()
        );
    }

    let shard = flags.shard.filter(|shard| shard.count > 1);
    bundle.items.retain_mut(|item| match (&mut item.check.program, shard) {
        (Program::Suite(portable), Some(shard)) => {
            portable.keep(shard);
            true
        }
        _ => shard.is_none_or(|shard| shard.number == 1),
    });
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
        let checked = bench.check(&item.check, &item.subject(&dir), &store.slot(index.to_string()));
        // A check without a verdict stays out of the results, so that `merge` names its target.
        match checked.and_then(|it| it.breakdown.clone().map_or(Ok(it), |gone| Err(gone.into()))) {
            Ok(Checked { record, details, .. }) => {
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

    let mut results = Results::new(bundle.commit, tools.versions(), records);
    results.shard = shard;
    results.write(&flags.out)?;
    eprintln!("Wrote {}", flags.out.display());
    if !errors.is_empty() {
        // The messages point to the logs in it.
        let _ = work.keep();
    }
    let manifest = Manifest { checks: results.checks, ..Manifest::default() };
    terminal::conclude(&manifest, &errors)
}
