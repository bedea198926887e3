//! Takes measurements one after another, and ends with their table and their verdict.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use log::warn;

use model::bench::{Change, Comparison, Record, Results, SCHEMA, Skip};
use model::manifest::{SIZE_LIMIT, parse_versioned};
use model::{Cell, Mistake, suggest};
use run::measure::Measured;
use sys::files;

use super::table;
use crate::narrow::Narrow;
use crate::progress::{Ending, Progress};
use crate::terminal;

#[derive(clap::Args)]
#[group(id = "benchmarks")]
pub struct Flags {
    #[command(flatten)]
    pub narrow: Narrow,
    /// Only this benchmark (repeatable)
    #[arg(long, value_name = "NAME")]
    pub name: Vec<String>,
    /// Write the results here, as JSON
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare with saved results, and fail on a regression
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

impl Flags {
    pub fn wants(&self, name: &str) -> bool {
        self.name.is_empty() || self.name.iter().any(|it| it == name)
    }

    /// Refuses a `--name` that is not among `known`.
    pub fn check_names<'a>(
        &self,
        known: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<(), Mistake> {
        match self.name.iter().find(|name| known.clone().all(|it| it != *name)) {
            Some(name) => {
                Err(Mistake(format!("unknown benchmark `{name}`; {}", suggest(name, known))))
            }
            None => Ok(()),
        }
    }
}

/// Reads what `--save` wrote.
pub fn read(path: &Path) -> Result<Results, Mistake> {
    let parse = || {
        let bytes = files::read_past(path, SIZE_LIMIT)?;
        parse_versioned(&bytes, SCHEMA)
            .with_context(|| format!("{} holds no results of `bench --save`", path.display()))
    };
    parse().map_err(|error: anyhow::Error| Mistake(format!("{error:#}")))
}

pub struct Session<'a> {
    flags: &'a Flags,
    earlier: Option<Results>,
    pub results: Results,
    /// A message for each benchmark or step that failed.
    pub errors: Vec<String>,
}

impl<'a> Session<'a> {
    /// Reads `--against` now, so that a mistake there costs no measuring, and `--save` may replace it.
    pub fn begin(flags: &'a Flags) -> Result<Session<'a>> {
        let measured = UNIX_EPOCH.elapsed()?.as_secs();
        Ok(Session {
            flags,
            earlier: flags.against.as_deref().map(read).transpose()?,
            results: Results { schema: SCHEMA, measured, ..Results::default() },
            errors: Vec::new(),
        })
    }

    pub fn measure(
        &mut self,
        progress: &Progress,
        cell: Cell,
        name: &str,
        measure: impl FnOnce() -> Result<Measured<Vec<Record>>>,
    ) {
        let step = format!("bench {cell} {name}");
        let line = progress.start(step.clone());
        line.finish(match measure() {
            Ok(Ok(records)) => {
                self.results.results.extend(records);
                Ending::Done
            }
            Ok(Err(reason)) => {
                let Cell { product, target } = cell;
                self.results.skipped.push(Skip {
                    product,
                    target,
                    name: name.to_owned(),
                    reason: reason.clone(),
                });
                Ending::Skipped(reason)
            }
            Err(error) => {
                self.errors.push(format!("{step} failed: {error:#}"));
                Ending::Failed
            }
        });
    }

    /// Without `--against`, each is new.
    pub fn comparisons(&self) -> Vec<Comparison<'_>> {
        let earlier = self.earlier.as_ref().map_or(&[][..], |it| &it.results);
        self.results.results.iter().map(|now| Comparison::of(now, earlier)).collect()
    }

    pub fn is_comparing(&self) -> bool {
        self.earlier.is_some()
    }

    /// `publish` writes what else was asked for, which a regression does not prevent.
    pub fn conclude(mut self, publish: impl FnOnce(&Session) -> Result<()>) -> Result<()> {
        self.results
            .results
            .sort_by(|a, b| (&a.product, &a.name, a.target).cmp(&(&b.product, &b.name, b.target)));
        self.errors.iter().for_each(|error| terminal::write_line(&format!("\n{error}")));
        let comparisons = self.comparisons();
        if !comparisons.is_empty() {
            terminal::write_line("");
            terminal::print(table::text(&comparisons, self.is_comparing()));
            if let Some(path) = &self.flags.save {
                files::write(
                    &std::path::absolute(path)?,
                    serde_json::to_string_pretty(&self.results)? + "\n",
                )?;
                terminal::write_line(&format!("Wrote {}", path.display()));
            }
            publish(&self)?;
        }
        self.warn_of_gaps(&comparisons);
        ensure!(self.errors.is_empty(), "a benchmark has no result; see above");
        ensure!(!comparisons.is_empty(), "every benchmark was skipped; see above");
        match comparisons.iter().filter(|it| it.change == Change::Regressed).count() {
            0 => Ok(()),
            count => bail!("{count} of {} results regressed; see above", comparisons.len()),
        }
    }

    fn warn_of_gaps(&self, comparisons: &[Comparison]) {
        let Some(earlier) = &self.earlier else { return };
        if comparisons.iter().all(|it| it.before.is_none()) {
            warn!(
                "nothing was compared: the saved results are of other benchmarks or other machines"
            );
        }
        for (tool, version) in &self.results.tools {
            if let Some(before) = earlier.tools.get(tool).filter(|it| *it != version) {
                warn!("{tool} was {before} and is {version}, which may change the results");
            }
        }
    }
}
