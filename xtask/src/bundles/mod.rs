//! The bundles of a split run, in which other machines run the checks.

mod program;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use model::{Arch, Runners};
use run::bundle::Packing;

use crate::pipeline::Made;

/// Writes each architecture's bundle into `dir`. `checker` gives the CPU that will open it.
pub fn write_all(
    made: &Made,
    runners: &Runners,
    checker: impl Fn(Arch) -> Arch,
    dir: &Path,
) -> Result<Vec<PathBuf>> {
    let mut bundles: BTreeMap<Arch, Packing> = BTreeMap::new();
    for (check, subject) in &made.subjects {
        let builds = made.manifest.tarballs().filter(|it| it.product == subject.tarball.0.product);
        let builds = Vec::from_iter(builds.map(|it| (it.clone(), made.files[&it.name].clone())));
        bundles.entry(subject.target().arch).or_default().add(check, subject, &builds)?;
    }
    let write = |(arch, bundle): (Arch, Packing)| {
        let scratch = tempfile::tempdir()?;
        bundle.write(
            arch,
            &made.manifest,
            runners,
            &program::find(checker(arch), scratch.path())?,
            dir,
        )
    };
    bundles.into_iter().map(write).collect()
}
