//! `neper compare`: whether two saved results differ by more than their noise.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::print;
use super::run::{Run, column, decimals};
use crate::stats::Estimate;

const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 10_000;
const LARGEST_FILE: u64 = 64 << 20;
/// A percentile is the top of a bucket, so runs can agree exactly and still be this far off.
const BUCKET: f64 = 1.0 + 1.0 / 64.0;

/// Prints a line for each figure that both files have, and returns whether any differs.
pub fn compare([before_path, after_path]: &[PathBuf; 2]) -> Result<bool> {
    let (before, after) = (read(before_path)?, read(after_path)?);
    let (old, new) = (before[0].program(), after[0].program());
    ensure!(
        old == new,
        "{} is from {old} and {} from {new}: compare results of one workload",
        before_path.display(),
        after_path.display()
    );
    let both = |key| Some((key, column(&before, key)?, column(&after, key)?));
    let figures: Vec<_> = before[0].measures().filter_map(both).collect();
    ensure!(!figures.is_empty(), "the runs have no figure in common: save the client's stdout");

    let row = |[key, old, new, change, interval, verdict]: [&str; 6]| {
        let line = format!("{key:<22} {old:>13} {new:>13} {change:>8}  {interval:<19} {verdict}");
        print(line.trim_end());
    };
    row(["", "before", "after", "change", "interval", ""]);
    let mut differs = false;
    for (key, old, new) in &figures {
        let mut ratio = Estimate::ratio(old, new, figures.len());
        // Rounding alone is no difference.
        let blur = if key.starts_with("latency_p") { BUCKET } else { 1.0 + 1e-9 };
        (ratio.low, ratio.high) = (ratio.low / blur, ratio.high * blur);
        let (rose, fell) = (ratio.low > 1.0, ratio.high < 1.0);
        differs |= rose || fell;
        let mean = |values| format!("{:.*}", decimals(key), Estimate::mean(values, false).value);
        let percent = |ratio: f64| format!("{:+.1}%", 100.0 * (ratio - 1.0));
        let interval = format!("{} to {}", percent(ratio.low), percent(ratio.high));
        let verdict = match rose || fell {
            true if rose == key.ends_with("throughput") => "better",
            true => "worse",
            false => "within noise",
        };
        row([key, &mean(old), &mean(new), &percent(ratio.value), &interval, verdict]);
    }
    let verdict = if differs { "They differ" } else { "No difference was found" };
    print(&format!(
        "\n{verdict}, at 95% confidence, in {} and {} runs.",
        before.len(),
        after.len()
    ));
    Ok(differs)
}

fn read(path: &Path) -> Result<Vec<Run>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "{name} is over {} MiB", LARGEST_FILE >> 20);
    let runs = Run::parse_all(&String::from_utf8_lossy(&bytes));
    ensure!(
        (FEWEST_RUNS..=MOST_RUNS).contains(&runs.len()),
        "{name} holds {} of neper's reports, and telling a difference from noise takes \
         {FEWEST_RUNS} to {MOST_RUNS}: save the stdout of a client with --repeat or --precision",
        runs.len()
    );
    for (number, run) in (1..).zip(&runs) {
        ensure!(run.is_complete(), "run {number} in {name} failed or is cut short: remove it");
        ensure!(run.program() == runs[0].program(), "{name} mixes workloads: keep one in a file");
    }
    Ok(runs)
}
