//! A bundle: all that another machine needs to run one architecture's checks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use model::bench::{Benchmark, Method};
use model::manifest::{Artifact, Manifest};
use model::{Arch, Check, Cpu, Need, Runners, is_plain_name, resolve_inside};
use sys::archive::{self, Entries, Entry};
use sys::{Digests, digest};

use crate::results::{SCHEMA, read_json};
use crate::subject::Subject;

const INDEX: &str = "bundle.json";
/// In a bundle of benchmarks.
pub const METER: &str = "meter";

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    schema: u32,
    pub commit: Option<String>,
    pub runners: Runners,
    pub items: Vec<Item>,
    /// Of each file that the checks use, by its place in the folder.
    digests: BTreeMap<PathBuf, String>,
}

/// One check on one target. Its paths lie in the bundle's folder.
#[derive(Serialize, Deserialize)]
pub struct Item {
    pub check: Check,
    pub tarball: Artifact,
    /// The product's baseline. Without it, that is the architecture's oldest CPU.
    #[serde(default)]
    cpu: Option<Cpu>,
    /// The product for every CPU, if the check needs it for whichever one runs the bundle.
    host_builds: Vec<Artifact>,
    test_program: Option<PathBuf>,
    fixtures: Option<PathBuf>,
    #[serde(default)]
    libraries: Option<PathBuf>,
    /// Makes it a benchmark, and no check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
}

/// The name of an architecture's bundle without `.tar.gz`, and of the one folder in it.
pub fn stem(arch: Arch) -> String {
    format!("bundle-{arch}")
}

pub fn holds_this_program() -> bool {
    std::env::current_exe().is_ok_and(|it| it.with_file_name(INDEX).exists())
}

/// A bundle that is being filled.
#[derive(Default)]
pub struct Packing {
    entries: Entries,
    items: Vec<Item>,
}

impl Packing {
    /// `builds` are the product's tarballs for every target.
    pub fn add(
        &mut self,
        check: &Check,
        subject: &Subject,
        builds: &[(Artifact, PathBuf)],
    ) -> Result<()> {
        self.items.push(Item::pack(check, subject, builds, &mut self.entries)?);
        Ok(())
    }

    /// `meter` is the one for the bundle's architecture.
    pub fn add_benchmark(
        &mut self,
        Benchmark { check, method }: &Benchmark,
        subject: &Subject,
        meter: &Path,
    ) -> Result<()> {
        let item = Item::pack(check, subject, &[], &mut self.entries)?;
        self.items.push(Item { method: Some(method.clone()), ..item });
        self.entries.insert(METER.into(), Entry::like(meter));
        Ok(())
    }

    /// Writes it into `dir`, with the static `program` that runs its checks. Returns its path.
    pub fn write(
        self,
        arch: Arch,
        release: &Manifest,
        runners: &Runners,
        program: &Path,
        dir: &Path,
    ) -> Result<PathBuf> {
        let Packing { mut entries, items } = self;
        let mut digests = BTreeMap::new();
        for (place, entry) in &entries {
            if let Entry::File { source, .. } = entry {
                digests.insert(place.clone(), digest::of_file(source)?);
            }
        }
        let bundle = Bundle {
            schema: SCHEMA,
            commit: release.commit.clone(),
            runners: runners.portable(),
            items,
            digests,
        };
        let index = tempfile::NamedTempFile::new()?;
        fs::write(&index, serde_json::to_string_pretty(&bundle)?)?;
        entries.insert(INDEX.into(), Entry::like(index.path()));
        entries
            .insert("tierone".into(), Entry::File { source: program.to_owned(), executable: true });

        let folder = PathBuf::from(stem(arch));
        let entries = entries.into_iter().map(|(place, entry)| (folder.join(place), entry));
        let path = dir.join(format!("{}.tar.gz", stem(arch)));
        archive::write_tar_gz(&path, &entries.collect(), release.source_date_epoch)?;
        Ok(path)
    }
}

impl Bundle {
    /// Opens a bundle's folder, or its tarball by way of `scratch`. Returns the folder too.
    pub fn open(path: &Path, scratch: &Path, digests: &Digests) -> Result<(Bundle, PathBuf)> {
        let mut dir = std::path::absolute(path)?;
        if !path.is_dir() {
            archive::unpack(path, scratch)?;
            let mut unpacked = Arch::all().map(|arch| scratch.join(stem(arch)));
            dir = unpacked.find(|it| it.is_dir()).unwrap_or(dir);
        }
        ensure!(
            dir.join(INDEX).exists(),
            "{} is not a bundle; `release --bundles DIR` makes them",
            path.display()
        );
        let bundle: Bundle = read_json(&dir.join(INDEX))?;
        bundle
            .verify(&dir, digests)
            .with_context(|| format!("{} is damaged; copy it again", path.display()))?;
        Ok((bundle, dir))
    }

    /// A result is tied to a digest, so the bytes that run must be those that were packed.
    fn verify(&self, dir: &Path, digests: &Digests) -> Result<()> {
        for item in &self.items {
            let mut helpers = item.test_program.iter().chain(&item.fixtures).chain(&item.libraries);
            let mut artifacts = item.host_builds.iter().chain([&item.tarball]);
            ensure!(
                helpers.all(|path| resolve_inside(path).is_some())
                    && artifacts.all(|artifact| is_plain_name(&artifact.name)),
                "a path leads out of it"
            );
        }
        for (place, digest) in &self.digests {
            ensure!(
                digests.file(&dir.join(place))? == *digest,
                "{} is not the file that was built",
                place.display()
            );
        }
        Ok(())
    }
}

impl Item {
    fn pack(
        check: &Check,
        subject: &Subject,
        builds: &[(Artifact, PathBuf)],
        entries: &mut Entries,
    ) -> Result<Item> {
        let tarball = subject.tarball.0.clone();
        let for_cpu = |arch| {
            let builds = builds.iter().filter(|(it, _)| it.target.arch == arch);
            builds.min_by_key(|(it, _)| it.target.libc != tarball.target.libc)
        };
        let cpus = Arch::usual().filter(|_| check.needs.contains(&Need::HostBuild));
        let mut host_builds = Vec::new();
        for (artifact, file) in cpus.filter_map(for_cpu) {
            entries.insert(place_of(artifact), Entry::like(file));
            host_builds.push(artifact.clone());
        }
        entries.insert(place_of(&tarball), Entry::like(&subject.tarball.1));
        let own = Path::new(&tarball.product).join(tarball.target.to_string());
        let mut item = Item {
            check: check.clone(),
            tarball,
            cpu: Some(subject.cpu),
            host_builds,
            test_program: None,
            fixtures: None,
            libraries: None,
            method: None,
        };
        if let Some(program) = &subject.test_program {
            let dir = Path::new("programs").join(&own);
            // Scripts in different folders may have one name.
            let dir =
                if check.test_bin().is_some() { dir } else { dir.join(format!("@{}", check.name)) };
            let place = dir.join(program.file_name().unwrap_or_default());
            entries.insert(item.test_program.insert(place).clone(), Entry::like(program));
        }
        let mut add_folder = |dir: &Option<PathBuf>, place: PathBuf| -> Result<Option<PathBuf>> {
            let Some(dir) = dir else { return Ok(None) };
            let found = archive::entries_of(dir, &place)?;
            let place = (!found.is_empty()).then_some(place);
            entries.extend(found);
            Ok(place)
        };
        item.fixtures = add_folder(&subject.fixtures, Path::new("fixtures").join(&own))?;
        let kind = if check.suite().is_some() { "suite-libraries" } else { "libraries" };
        item.libraries = add_folder(&subject.libraries, Path::new(kind).join(&own))?;
        Ok(item)
    }

    pub fn subject(&self, dir: &Path) -> Subject {
        let with_file = |artifact: &Artifact| (artifact.clone(), dir.join(place_of(artifact)));
        Subject {
            tarball: with_file(&self.tarball),
            cpu: self.cpu.unwrap_or(Cpu::oldest(self.tarball.target.arch)),
            host_build: self.host_builds.iter().find(|it| it.target.arch.is_host()).map(with_file),
            test_program: self.test_program.as_ref().map(|place| dir.join(place)),
            fixtures: self.fixtures.as_ref().map(|place| dir.join(place)),
            libraries: self.libraries.as_ref().map(|place| dir.join(place)),
            debug_files: None,
        }
    }
}

fn place_of(artifact: &Artifact) -> PathBuf {
    Path::new("artifacts").join(&artifact.name)
}
