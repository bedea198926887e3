//! Times the benchmarks of a bundle on this machine.

use std::path::PathBuf;

use anyhow::Result;

use model::Mistake;
use run::bundle::METER;
use run::measure::{self, Trial};
use run::{Bench, Fleet};
use sys::Store;
use tools::Tools;

use super::session::{Flags, Session};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct BundleFlags {
    /// Time the benchmarks of this bundle, a tarball or a folder [default: in a bundle, that one]
    pub bundle: Option<PathBuf>,
    #[command(flatten)]
    pub common: Flags,
}

pub fn run_bundle(BundleFlags { bundle, common: flags }: &BundleFlags) -> Result<Session<'_>> {
    let mut session = Session::begin(flags)?;
    let work = tempfile::Builder::new().prefix("tierone-bench-").tempdir()?;
    let store = Store::open(work.path())?;
    let (bundle, dir) = flags.narrow.open(bundle.clone(), &store)?;
    let all = bundle.items.iter().filter_map(|item| Some((item, item.method.as_ref()?)));
    flags.check_names(all.clone().map(|(item, _)| &item.check.name))?;
    let chosen = Vec::from_iter(all.filter(|(item, _)| flags.wants(&item.check.name)));
    if chosen.is_empty() {
        let remedy = "`bench --bundles DIR` makes bundles of benchmarks";
        return Err(Mistake(format!(
            "this bundle has no benchmark for that product and target; {remedy}"
        ))
        .into());
    }

    let (tools, fleet) = (Tools::new(&dir)?, Fleet::default());
    let bench = Bench {
        tools: &tools,
        digests: &store.digests,
        fleet: &fleet,
        runners: &bundle.runners,
        again: true,
    };
    let progress = Progress::new(chosen.len());
    for (index, (item, method)) in chosen.into_iter().enumerate() {
        let (check, subject, slot) =
            (&item.check, &item.subject(&dir), &store.slot(index.to_string()));
        session.measure(
            &progress,
            item.tarball.cell(),
            &check.name,
            || match measure::hardware_for(bench, check, subject)? {
                Ok(runner) => measure::time(
                    bench,
                    &runner,
                    &Trial { check, method, subject, meter: &dir.join(METER), slot },
                ),
                Err(reason) => Ok(Err(reason)),
            },
        );
    }
    (session.results.commit, session.results.tools) = (bundle.commit.clone(), tools.versions());
    if !session.errors.is_empty() {
        // The messages point to the logs in it.
        let _ = work.keep();
    }
    Ok(session)
}
