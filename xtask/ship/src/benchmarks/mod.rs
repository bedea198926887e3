//! The results of benchmarks for people and for CI services.

mod chart;
mod history;
mod page;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err::File;
use minijinja::context;
use minijinja::value::Serde;
use serde_json::json;

use model::bench::{Better, Comparison, Record, Results};
use run::measure::words::{self, Row};
use sys::files;

use self::history::History;
use crate::report::{summary, template};

/// Where results go besides the terminal.
pub struct Outputs {
    history: Option<History>,
    page: Option<PathBuf>,
    summary: Option<PathBuf>,
    github_benchmark: Option<PathBuf>,
}

impl Outputs {
    /// Reads the history now, so that a mistake there costs no measuring.
    pub fn open(
        history: Option<PathBuf>,
        page: Option<PathBuf>,
        summary: Option<PathBuf>,
        github_benchmark: Option<PathBuf>,
    ) -> Result<Outputs> {
        Ok(Outputs {
            history: history.map(History::read).transpose()?,
            page,
            summary,
            github_benchmark,
        })
    }

    pub fn write(
        mut self,
        results: &Results,
        comparisons: &[Comparison],
        is_comparing: bool,
    ) -> Result<()> {
        let write = |path: &Path, text: String| files::write(&std::path::absolute(path)?, text);
        let values = context! {
            is_comparing,
            rows => Serde(Vec::from_iter(comparisons.iter().map(Row::of))),
            notes => Serde(words::notes(results.results.iter())),
            commit => Serde(&results.commit),
            skipped => Serde(&results.skipped),
        };
        let runs = self.history.as_mut().map(|it| it.add(results)).transpose()?;
        if let Some(path) = &self.page {
            write(path, page::render(results, runs.unwrap_or_default(), values.clone()))?;
        }
        if let Some(path) = &self.summary {
            let text = template::fill(include_str!("summary.md.jinja"), summary::escape, values);
            File::options().append(true).create(true).open(path)?.write_all(text.as_bytes())?;
        }
        for (name, better) in [("smaller", Better::Lower), ("bigger", Better::Higher)] {
            let Some(dir) = &self.github_benchmark else { break };
            let entries =
                Vec::from_iter(results.results.iter().filter(|it| it.better == better).map(entry));
            write(
                &dir.join(format!("{name}-is-better.json")),
                serde_json::to_string_pretty(&entries)? + "\n",
            )?;
        }
        Ok(())
    }
}

/// For the custom tools of github-action-benchmark.
fn entry(record: &Record) -> serde_json::Value {
    let (benchmark, target) = words::titles(record);
    let mut entry = json!({
        "name": format!("{benchmark} {target} {}", record.metric),
        "unit": record.unit,
        "value": record.value,
        "extra": words::notes([record].into_iter()).join(" "),
    });
    if let Some([low, high]) = record.interval {
        entry["range"] = format!("± {}", (high - low) / 2.0).into();
    }
    entry
}
