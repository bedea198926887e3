//! Packs a stripped tarball, its `-debug` twin, and a `.deb` if the product has one.
//!
//! Both unpack into the same folder. gdb then finds `bin/.debug/NAME.debug` by the debug link, and
//! `.build-id/` serves a `debug-file-directory`.

use std::path::Path;

use anyhow::Result;

use crate::archive::{self, Entries, Entry};
use crate::config::Product;
use crate::contents::Contents;
use crate::elf::{Elf, Kind};
use crate::manifest::{Artifact, ArtifactKind, Linkage};
use crate::project::Project;
use crate::store::Slot;
use crate::target::Target;
use crate::tools::{Tool, rust};
use crate::{deb, digest, files, process};

/// Returns the artifacts, whose files lie in the slot's folder.
pub fn run(
    project: &Project,
    product: &Product,
    target: Target,
    contents: &Contents,
    linkage: Linkage,
    slot: &Slot,
) -> Result<Vec<Artifact>> {
    let stem = product.stem(target);
    let key = (
        &contents.digest,
        &stem,
        &linkage,
        &product.deb,
        project.source_date_epoch,
        project.tools.get(Tool::Objcopy)?.version,
    );
    slot.reuse_or(&key, |out| {
        files::empty_dir(&slot.scratch())?;
        let (stripped, debug) = split_debug(project, contents, &slot.scratch().join("split"))?;
        let mut artifacts = Vec::new();
        for kind in product.kinds(target) {
            let name = product.file_name(target, kind);
            let path = out.join(&name);
            let entries = if kind == ArtifactKind::Debug { &debug } else { &stripped };
            if let (ArtifactKind::Deb, Some(settings)) = (kind, &product.deb) {
                let depends = deb::depends::of(&project.tools, settings, target, &linkage)?;
                let package = deb::Package {
                    settings,
                    version: &product.version,
                    arch: target.arch,
                    depends: &depends,
                    entries,
                };
                deb::write(
                    &path,
                    &package,
                    &slot.scratch().join("deb"),
                    project.source_date_epoch,
                )?;
            } else {
                let entries = entries
                    .iter()
                    .map(|(place, entry)| (Path::new(&stem).join(place), entry.clone()))
                    .collect();
                archive::write_tar_gz(&path, &entries, project.source_date_epoch)?;
            }
            artifacts.push(Artifact {
                name,
                product: product.key.clone(),
                target,
                kind,
                version: product.version.clone(),
                sha256: digest::of_file(&path)?,
                size: path.metadata()?.len(),
                linkage: if kind == ArtifactKind::Tarball {
                    linkage.clone()
                } else {
                    Linkage::default()
                },
            });
        }
        files::remove(&slot.scratch())?;
        Ok(artifacts)
    })
}

/// Returns the entries of the two tarballs.
fn split_debug(
    project: &Project,
    contents: &Contents,
    scratch: &Path,
) -> Result<(Entries, Entries)> {
    let words = rust::objcopy(&project.tools)?;
    let objcopy = |action: &[&str], from: &Path, to: &Path| {
        files::create_parent(to)?;
        process::output(
            process::supervised(&words[0]).args(&words[1..]).args(action).arg(from).arg(to),
        )
    };
    let (mut stripped, mut debug) = (contents.entries.clone(), Entries::new());
    for (place, file) in contents.elf_files() {
        let elf = Elf::read(file)?;
        if elf.kind == Kind::Other {
            continue;
        }
        let debug_place = place
            .with_file_name(".debug")
            .join(format!("{}.debug", place.file_name().unwrap_or_default().display()));
        let (debug_file, stripped_file) = (scratch.join(&debug_place), scratch.join(place));
        objcopy(&["--only-keep-debug"], file, &debug_file)?;
        objcopy(
            &["--strip-all", &format!("--add-gnu-debuglink={}", debug_file.display())],
            file,
            &stripped_file,
        )?;

        stripped.insert(
            place.to_owned(),
            Entry::File { source: stripped_file, executable: files::is_executable(file) },
        );
        if let Some((first, rest)) = elf.build_id.as_ref().and_then(|id| id.split_at_checked(2)) {
            debug.insert(
                format!(".build-id/{first}/{rest}.debug").into(),
                Entry::Link(Path::new("../..").join(&debug_place)),
            );
        }
        debug.insert(debug_place, Entry::File { source: debug_file, executable: false });
    }
    Ok((stripped, debug))
}
