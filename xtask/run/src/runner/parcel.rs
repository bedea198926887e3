//! A job as files and a script, for a machine that shares no folder with this one.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;

use model::Need;
use sys::archive::{self, Entries, Entry};
use sys::process::{self, quote};

use crate::job::{Finished, Job};

/// Runs `unpack.sh` and then `command.sh` in a job's folder.
pub const JOB_SCRIPT: &str = include_str!("../scripts/job.sh");

pub struct Parcel {
    /// By their place in the job's folder.
    pub files: Entries,
    /// The text of `command.sh`.
    pub script: String,
    shown: String,
}

impl Parcel {
    /// `java_home` takes a major version, and returns a path on the other machine.
    pub fn of(
        job: &Job,
        emulated: bool,
        java_home: impl Fn(u16) -> Result<PathBuf>,
    ) -> Result<Parcel> {
        let tarball = Path::new("tarball").join(job.tarball.file_name().unwrap_or_default());
        let mut files = archive::entries_of(&job.tarball, &tarball)?;
        let program = match job.program.strip_prefix(&job.tarball) {
            Ok(inside) => tarball.join(inside),
            Err(_) => {
                let place = Path::new("program").join(job.program.file_name().unwrap_or_default());
                files.insert(place.clone(), Entry::like(&job.program));
                place
            }
        };
        let there = |place: &Path| format!("\"$TIERONE_JOB\"/{}", quote(place));
        let mut variables = vec![
            ("TMPDIR".to_owned(), there(Path::new("tmp"))),
            ("TIERONE_TARBALL".to_owned(), there(&tarball)),
            ("TIERONE_TARGET".to_owned(), job.target.to_string()),
            ("TIERONE_EMULATED".to_owned(), u8::from(emulated).to_string()),
        ];
        if let Some(fixtures) = job.fixtures {
            files.extend(archive::entries_of(fixtures, Path::new("fixtures"))?);
            variables.push(("TIERONE_FIXTURES".to_owned(), there(Path::new("fixtures"))));
        }
        if let Some(libraries) = job.libraries {
            files.extend(archive::entries_of(libraries, Path::new("libraries"))?);
            variables.push(("LD_LIBRARY_PATH".to_owned(), there(Path::new("libraries"))));
        }
        if let Some(tree) = job.tree {
            files.insert("tree.tar.gz".into(), Entry::like(tree));
            variables.push(("TIERONE_TREE".to_owned(), there(Path::new("tree.tar.gz"))));
        }
        if job.needs.contains(&Need::Loader) {
            variables.push(("TIERONE_LOADER".to_owned(), job.target.loader()));
        }
        // In reverse, so that the first need is the one left in TIERONE_JAVA.
        for version in job.needs.iter().rev().filter_map(|need| need.jvm_version()) {
            let java = quote(java_home(version)?.join("bin/java"));
            variables.push((format!("TIERONE_JAVA_{version}"), java.clone()));
            variables.push(("TIERONE_JAVA".to_owned(), java));
        }
        let exports: String =
            variables.iter().map(|(name, value)| format!("export {name}={value}\n")).collect();
        let arguments = process::join(job.args);
        let script = format!(
            "set -e\necho $$ >\"$TIERONE_JOB/pid\"\nunset LD_LIBRARY_PATH\n{exports}\
             mkdir -p \"$TMPDIR\" \"$TIERONE_JOB/fixtures\"\ncd \"$TIERONE_TARBALL\"\nexec {} {arguments}\n",
            there(&program)
        );
        Ok(Parcel { files, script, shown: format!("{} {arguments}", quote(program)) })
    }

    /// Finds the verdict in what [`JOB_SCRIPT`] wrote to its error stream.
    pub fn finished(&self, verdict: &str, place: &str, printed_expected: bool) -> Option<Finished> {
        let word =
            verdict.lines().rev().find_map(|line| line.trim().strip_prefix("tierone-status="))?;
        let status = match word {
            "timeout" => None,
            code => Some(ExitStatus::from_raw(i32::from(code.parse::<u8>().ok()?) << 8)),
        };
        Some(Finished {
            command: format!("{} ({place})", self.shown.trim_end()),
            status,
            printed_expected,
        })
    }
}
