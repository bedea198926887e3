//! What goes into one tarball: the build's outputs, the project's files and the links.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use model::resolve_inside;
use sys::archive::{self, Entries, Entry};
use sys::{Digests, digest, elf, files};

pub type Places = BTreeMap<PathBuf, PathBuf>;

#[derive(Clone)]
pub struct Contents {
    pub entries: Entries,
    /// Changes whenever an entry does.
    pub digest: String,
}

impl Contents {
    /// `files` are the project's, and `links` say where each leads. Both go by their place in the tarball.
    pub fn gather(
        built: &Path,
        files: &Places,
        links: &Places,
        digests: &Digests,
    ) -> Result<Contents> {
        let mut entries = archive::entries_of(built, Path::new(""))?;
        for (place, source) in files {
            if source.is_dir() {
                for (place, entry) in archive::entries_of(source, place)? {
                    entries.entry(place).or_insert(entry);
                }
            } else {
                let file = Entry::File {
                    source: source.clone(),
                    executable: files::is_executable(source),
                };
                entries.entry(place.clone()).or_insert(file);
            }
        }
        entries.extend(links.iter().map(|(place, to)| (place.clone(), Entry::Link(to.clone()))));

        let mut described = Vec::new();
        for (place, entry) in &entries {
            described.push(match entry {
                Entry::File { source, executable } => {
                    (place, digests.file(source)?, Some(executable))
                }
                Entry::Link(destination) => {
                    check_link(&entries, place, destination)?;
                    (place, destination.display().to_string(), None)
                }
            });
        }
        let digest = digest::of_value(&described)?;
        Ok(Contents { entries, digest })
    }

    /// Adds a file, unless the product has its own in that place.
    pub fn offer(&mut self, place: &Path, source: &Path, digests: &Digests) -> Result<()> {
        self.entries.entry(place.into()).or_insert(Entry::like(source));
        self.digest = digest::of_value(&(&self.digest, place, digests.file(source)?))?;
        Ok(())
    }

    /// The ELF files, each as its place and its source.
    pub fn elf_files(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.entries.iter().filter_map(|(place, entry)| match entry {
            Entry::File { source, .. } if elf::is_elf(source) => {
                Some((place.as_path(), source.as_path()))
            }
            _ => None,
        })
    }
}

fn check_link(entries: &Entries, place: &Path, destination: &Path) -> Result<()> {
    let path = place.with_file_name(destination);
    let is_link = |path: &Path| {
        resolve_inside(path).is_some_and(|it| matches!(entries.get(&it), Some(Entry::Link(_))))
    };
    let leads_to = resolve_inside(&path).filter(|_| !path.ancestors().skip(1).any(is_link));
    let exists = leads_to.is_some_and(|to| {
        entries.range(to.clone()..).next().is_some_and(|(next, _)| next.starts_with(&to))
    });
    ensure!(
        exists,
        "the link {} leads to `{}`, which is not directly in the tarball; write a path relative to the link's folder",
        place.display(),
        destination.display()
    );
    Ok(())
}
