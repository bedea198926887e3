//! Earlier results: a line of JSON for each run, the oldest first.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use model::bench::{Record, Results, SCHEMA};
use model::manifest::parse_versioned;
use sys::files;

const SIZE_LIMIT: u64 = 256 << 20;

pub struct History {
    path: PathBuf,
    /// As it was read, so that what a later version has added stays.
    bytes: Vec<u8>,
    runs: Vec<Results>,
}

impl History {
    /// A file that is not there is an empty history.
    pub fn read(path: PathBuf) -> Result<History> {
        let path = std::path::absolute(path)?;
        let bytes = if path.exists() { files::read_past(&path, SIZE_LIMIT)? } else { Vec::new() };
        ensure!(
            bytes.len() as u64 <= SIZE_LIMIT,
            "{} is over 256 MiB; remove its oldest lines",
            path.display()
        );
        let lines = bytes
            .split(|byte| *byte == b'\n')
            .zip(1..)
            .filter(|(line, _)| !line.trim_ascii().is_empty());
        let parse = |(line, number)| {
            parse_versioned(line, SCHEMA).with_context(|| {
                format!("line {number} of {} is no run of `bench --history`", path.display())
            })
        };
        let runs = lines.map(parse).collect::<Result<_>>()?;
        Ok(History { path, bytes, runs })
    }

    /// Returns all the runs. One that is there already is not added again.
    pub fn add(&mut self, results: &Results) -> Result<&[Results]> {
        let brief = |record: &Record| Record {
            samples: Vec::new(),
            functions: Vec::new(),
            ..record.clone()
        };
        let run =
            Results { results: results.results.iter().map(brief).collect(), ..results.clone() };
        let line = serde_json::to_vec(&run)?;
        if !self.bytes.split(|byte| *byte == b'\n').any(|it| it.trim_ascii() == line) {
            let separator: &[u8] = if self.runs.is_empty() { b"" } else { b"\n" };
            files::write(
                &self.path,
                [self.bytes.trim_ascii_end(), separator, &line, b"\n"].concat(),
            )?;
            self.runs.push(run);
        }
        Ok(&self.runs)
    }
}
