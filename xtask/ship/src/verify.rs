//! Compares a folder with its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use model::is_plain_name;
use model::manifest::{Artifact, ArtifactKind, CheckRecord, Manifest, Outcome};
use sys::{digest, files};

use crate::{checksums, dist};

/// What can be wrong with a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    /// A file is missing or is not the one that was sealed.
    ChangedFile,
    /// A step or a check failed.
    Failed,
    /// A tarball has no passed check.
    NeverRan,
    /// A required check was skipped.
    Skipped,
    /// A check has an outcome that only a newer Tierone can judge.
    Unknown,
    /// The policy demands hardware for a tarball that passed only under emulation.
    Emulated,
    /// The release lacks part of the matrix.
    Partial,
    Dirty,
}

pub struct Finding {
    pub concern: Concern,
    pub text: String,
}

impl Concern {
    /// Whether the folder is other than a successful run left it. The rest only bars publishing.
    pub fn is_damage(self) -> bool {
        matches!(self, Concern::ChangedFile | Concern::Failed)
    }
}

pub fn findings(dir: &Path, manifest: &Manifest) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |concern, texts: Vec<String>| {
        findings.extend(texts.into_iter().map(|text| Finding { concern, text }))
    };
    add(Concern::ChangedFile, changed_files(dir, manifest));
    add(Concern::ChangedFile, changed_blobs(dir, manifest));
    add(Concern::Failed, failures(manifest));
    add(Concern::NeverRan, never_ran(manifest));
    let pending = manifest.pending.iter();
    add(
        Concern::NeverRan,
        pending.map(|it| format!("the results of {it} have not been merged")).collect(),
    );
    add(Concern::Skipped, skips(manifest, true));
    add(Concern::Unknown, unknown_outcomes(manifest));
    add(Concern::Emulated, only_emulated(manifest));
    let present: BTreeSet<_> = manifest.tarballs().map(|tarball| tarball.cell()).collect();
    let absent: Vec<String> = manifest
        .matrix
        .iter()
        .filter(|cell| !present.contains(cell))
        .map(ToString::to_string)
        .collect();
    if !absent.is_empty() {
        add(Concern::Partial, vec![format!("the release lacks {}", absent.join(", "))]);
    }
    if manifest.dirty {
        let reason = manifest.dirty_reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        add(Concern::Dirty, vec![format!("it may hold changes that are not committed{reason}")]);
    }
    findings
}

/// What a reader should know, although it bars nothing.
pub fn remarks(manifest: &Manifest) -> Vec<String> {
    let mut texts = skips(manifest, false);
    if manifest.report.is_none() {
        texts.push(format!("the manifest has no digest of {} to compare it with", dist::REPORT));
    }
    let newer = manifest.artifacts.iter().filter(|it| it.kind == ArtifactKind::Unknown);
    texts.extend(
        newer.map(|it| format!("{} is of a kind that only a newer Tierone knows", it.name)),
    );
    let keys = BTreeSet::from_iter(manifest.unknown_keys().into_iter().map(|(key, _)| key));
    if !keys.is_empty() {
        let keys = Vec::from_iter(keys).join(", ");
        texts.push(format!("only a newer Tierone can judge these keys of the manifest: {keys}"));
    }
    texts
}

/// The digests by name of the files that `SHA256SUMS` lists for a newer Tierone's keys.
pub fn newer_files(dir: &Path, manifest: &Manifest) -> BTreeMap<String, String> {
    let unknown = String::from_iter(manifest.unknown_keys().iter().map(|it| it.1.to_string()));
    let mut listed = read_checksums(dir).unwrap_or_default();
    for (name, ..) in manifest.summed_files() {
        listed.remove(name);
    }
    listed.retain(|name, sha256| is_plain_name(name) && unknown.contains(sha256.as_str()));
    listed
}

fn changed_files(dir: &Path, manifest: &Manifest) -> Vec<String> {
    let mut texts = Vec::new();
    if manifest.artifacts.is_empty() {
        texts.push("the manifest lists no artifact".to_owned());
    }
    let newer = newer_files(dir, manifest);
    let summed = manifest.summed_files().map(|(name, sha256, size)| (name, sha256, Some(size)));
    let summed = Vec::from_iter(summed.chain(newer.iter().map(|it| (it.0, it.1, None))));
    let report = manifest.report.iter().map(|it| (&it.name, &it.sha256, Some(it.size)));
    let sealed = summed.iter().copied().chain(report);
    texts.extend(sealed.filter_map(|(name, sha256, size)| change(dir, name, sha256, size)));
    if manifest.report.is_none() && !dir.join(dist::REPORT).exists() {
        texts.push(format!("{} is missing", dist::REPORT));
    }
    match read_checksums(dir) {
        Err(error) => texts.push(format!("cannot use {}: {error:#}", dist::CHECKSUMS)),
        Ok(mut listed) => {
            let disagreeing = summed
                .iter()
                .filter(|(name, sha256, _)| listed.remove(*name).as_ref() != Some(sha256));
            texts.extend(disagreeing.map(|(name, ..)| {
                format!("{} and the manifest disagree on {}", dist::CHECKSUMS, name)
            }));
            texts.extend(listed.keys().map(|name| {
                format!("{} lists {name}, and the manifest does not", dist::CHECKSUMS)
            }));
        }
    }
    texts
}

/// How a file differs from the one that was sealed.
fn change(dir: &Path, name: &str, sha256: &str, size: Option<u64>) -> Option<String> {
    let path = dir.join(name);
    let Ok(found) = fs::metadata(&path).map(|it| it.len()) else {
        return Some(format!("{name} is missing"));
    };
    if let Some(size) = size.filter(|size| *size != found) {
        return Some(format!("{name} has {found} bytes, and the manifest says {size}"));
    }
    match digest::of_file(&path) {
        Ok(digest) if digest == sha256 => None,
        Ok(_) => Some(format!("{name} has changed: its SHA-256 is not the manifest's")),
        Err(error) => Some(format!("{error:#}")),
    }
}

/// A downloaded release has no images, which are not among its assets.
fn changed_blobs(dir: &Path, manifest: &Manifest) -> Vec<String> {
    if !dir.join("images").exists() && !files::is_release_dir(dir) {
        return Vec::new();
    }
    let blobs = manifest
        .images
        .iter()
        .flat_map(|image| image.digests().map(|blob| (image.place(blob), blob)));
    let indexes = manifest
        .image_indexes
        .iter()
        .map(|it| (format!("{}/{}", it.layout(), it.digest.place()), &it.digest));
    let blobs: BTreeMap<_, _> = blobs.chain(indexes).collect();
    let changed = blobs.iter().filter(|(place, blob)| {
        digest::of_file(&dir.join(place)).ok().as_deref() != Some(blob.hex())
    });
    changed.map(|(place, _)| format!("{place} is missing or has changed")).collect()
}

fn read_checksums(dir: &Path) -> Result<BTreeMap<String, String>> {
    const SIZE_LIMIT: u64 = 16 << 20;
    let path = dir.join(dist::CHECKSUMS);
    anyhow::ensure!(
        fs::metadata(&path)?.len() <= SIZE_LIMIT,
        "it is larger than {} MiB",
        SIZE_LIMIT >> 20
    );
    checksums::parse(&fs::read_to_string(path)?)
}

fn failures(manifest: &Manifest) -> Vec<String> {
    let steps = manifest.failures.iter().map(|failure| match &failure.cell {
        Some(cell) => format!("{} of {cell} failed", failure.step),
        None => format!("{} failed", failure.step),
    });
    steps.chain(manifest.checks_with(Outcome::Failed).map(|it| story(it, "failed"))).collect()
}

fn skips(manifest: &Manifest, required: bool) -> Vec<String> {
    let skipped = manifest.checks_with(Outcome::Skipped).filter(|it| it.required == required);
    let what = if required { "is required, and was skipped" } else { "was skipped" };
    skipped.map(|check| story(check, what)).collect()
}

fn unknown_outcomes(manifest: &Manifest) -> Vec<String> {
    let what = "has an outcome that only a newer Tierone knows";
    manifest.checks_with(Outcome::Unknown).map(|check| story(check, what)).collect()
}

fn story(check: &CheckRecord, what: &str) -> String {
    let reason = check.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("check {} of {} {what}{reason}", check.name, check.cell())
}

fn only_emulated(manifest: &Manifest) -> Vec<String> {
    let on_hardware =
        manifest.checks.iter().filter(|check| check.outcome == Outcome::Passed && !check.emulated);
    let on_hardware: BTreeSet<_> = on_hardware.map(|check| &check.artifact_sha256).collect();
    manifest
        .tarballs()
        .filter(|it| manifest.hardware.contains(&it.target) && !on_hardware.contains(&it.sha256))
        .map(|it| format!("the policy demands hardware, and {} passed no check there", it.name))
        .collect()
}

/// A failed check did run, and is a concern of its own.
fn never_ran(manifest: &Manifest) -> Vec<String> {
    let ran = manifest.checks.iter().filter(|check| check.ran());
    let ran: BTreeSet<_> =
        ran.map(|check| (check.cell(), check.artifact_sha256.as_str())).collect();
    // An artifact of an unknown kind counts as its tarball in another form, if there is one.
    let with_tarball: BTreeSet<_> = manifest.tarballs().map(|tarball| tarball.cell()).collect();
    let alone = manifest
        .artifacts
        .iter()
        .filter(|it| it.kind == ArtifactKind::Unknown && !with_tarball.contains(&it.cell()));
    let idle = manifest
        .tarballs()
        .chain(alone)
        .filter(|artifact| !ran.contains(&(artifact.cell(), artifact.sha256.as_str())));
    let idle_images = manifest
        .images
        .iter()
        .filter(|image| !ran.contains(&(image.cell(), image.root_sha256.as_str())));
    // Only a run on the baseline shows that code for newer CPUs is guarded.
    let on_baseline = |tarball: &Artifact| {
        let own = manifest.checks.iter().filter(|it| it.artifact_sha256 == tarball.sha256);
        own.filter(|it| it.named_cpu.is_none()).any(CheckRecord::ran)
    };
    let unjudged = manifest.tarballs().filter(|it| {
        !it.linkage.extensions.is_empty()
            && ran.contains(&(it.cell(), it.sha256.as_str()))
            && !on_baseline(it)
    });
    idle.map(|artifact| format!("no check ran against {}", artifact.name))
        .chain(unjudged.map(|it| format!("no check ran against {} on its baseline CPU", it.name)))
        .chain(
            idle_images.map(|image| format!("no check ran against the image of {}", image.cell())),
        )
        .collect()
}
