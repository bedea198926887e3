//! The bundles of a split run, in which other machines run the checks.

mod program;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use model::{Arch, Libc, Runners};
use run::bundle::Packing;

use crate::benchmarks;
use crate::pipeline::Made;
use crate::project::Project;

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
    let write = |(arch, bundle)| write(bundle, (arch, checker(arch)), made, runners, dir);
    bundles.into_iter().map(write).collect()
}

/// Writes a bundle of benchmarks into `dir` for each architecture that `has_hardware`.
pub fn write_benchmarks(
    project: &Project,
    made: &Made,
    has_hardware: impl Fn(Arch) -> bool,
    dir: &Path,
) -> Result<Vec<(Arch, PathBuf)>> {
    let mut bundles: BTreeMap<Arch, Packing> = BTreeMap::new();
    for (benchmark, subject) in benchmarks::prepared(project, made) {
        let arch = subject.target().arch;
        if has_hardware(arch) {
            let meter = benchmarks::meter(&project.tools, arch, Libc::Musl)?;
            bundles.entry(arch).or_default().add_benchmark(benchmark, subject, &meter)?;
        }
    }
    let write =
        |(arch, bundle)| Ok((arch, write(bundle, (arch, arch), made, &Runners::default(), dir)?));
    bundles.into_iter().map(write).collect()
}

/// `opener` is the CPU that will run the bundle's program.
fn write(
    bundle: Packing,
    (arch, opener): (Arch, Arch),
    made: &Made,
    runners: &Runners,
    dir: &Path,
) -> Result<PathBuf> {
    let scratch = tempfile::tempdir()?;
    bundle.write(arch, &made.manifest, runners, &program::find(opener, scratch.path())?, dir)
}
