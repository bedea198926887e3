//! Whether a snapshot is its commit, by content alone. Git's index and settings can hide a change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fs_err as fs;
use xshell::cmd;

use sys::{Git, digest, files, git, process};

use super::listing::Listing;
use super::paths::{self, place};
use super::repository::{Entry, Repository};

const SHOWN: usize = 5;
const SUBMODULE: &str = "160000";
const LINK: &str = "120000";
const PROGRAM: &str = "100755";

struct Comparison<'a> {
    listing: &'a Listing,
    root: &'a Path,
    /// The files of the commit and of its submodules.
    expected: BTreeSet<&'a Path>,
    found: Vec<(&'a Path, &'static str)>,
}

/// Says how the snapshot in `root` differs from the project's commit, if it does.
pub fn describe(listing: &Listing, root: &Path) -> Result<Option<String>> {
    let Some(repository) = listing.repository().filter(|it| it.commit.is_some()) else {
        return Ok(Some("the repository has no commit".to_owned()));
    };
    let mut comparison = Comparison { listing, root, expected: BTreeSet::new(), found: Vec::new() };
    comparison.compare(repository)?;
    let Comparison { expected, mut found, .. } = comparison;
    let own = listing.files.iter().filter(|(_, standing)| !standing.borrowed);
    let new = own.map(|(path, _)| path.as_path()).filter(|path| !expected.contains(path));
    found.extend(new.map(|path| (path, "is new")));

    let shown = found.iter().take(SHOWN);
    let mut words: Vec<String> =
        shown.map(|(path, how)| format!("{} {how}", paths::relative(path, &listing.top))).collect();
    words.extend((found.len() > SHOWN).then(|| "and more".to_owned()));
    Ok((!words.is_empty()).then(|| words.join(", ")))
}

impl<'a> Comparison<'a> {
    fn compare(&mut self, repository: &'a Repository) -> Result<()> {
        let link_texts = tempfile::tempdir()?;
        // Each with the file that holds what git would store for it.
        let mut present: Vec<(&Path, &Entry, PathBuf)> = Vec::new();
        for (path, entry) in repository.committed.iter() {
            let copy = place(self.root, path);
            self.expected.insert(path);
            if entry.mode == SUBMODULE {
                // Many projects build without some of their submodules.
                match self.listing.repositories.iter().find(|it| it.top == *path) {
                    Some(inner) => {
                        if inner.commit.as_ref() != Some(&entry.id) {
                            self.found.push((path, "is at another commit"));
                        }
                        self.compare(inner)?;
                    }
                    None if copy.is_dir() && !copy.is_symlink() => {}
                    None => self.found.push((path, "is missing")),
                }
            } else if !self.listing.files.contains_key(path) || copy.symlink_metadata().is_err() {
                self.found.push((path, "is missing"));
            } else if copy.is_symlink() != (entry.mode == LINK) {
                self.found.push((path, "has changed"));
            } else if fs::read_link(&copy).is_ok_and(|to| to.starts_with(&self.listing.top)) {
                self.found.push((path, "is an absolute link, which leads past the snapshot"));
            } else if entry.mode == LINK {
                let text = link_texts.path().join(present.len().to_string());
                files::write(&text, fs::read_link(&copy)?.as_os_str().as_encoded_bytes())?;
                present.push((path, entry, text));
            } else if files::is_executable(&copy) != (entry.mode == PROGRAM) {
                self.found.push((path, "has another mode"));
            } else {
                present.push((path, entry, copy));
            }
        }

        let dir = place(self.root, &repository.top);
        let git = Git::unconfigured(&dir)?;
        for batch in present.chunks(git::PATHS_PER_CALL) {
            let files = batch.iter().map(|it| &it.2);
            let ids = process::read(cmd!(git, "hash-object --no-filters -- {files...}"))?;
            ensure!(ids.lines().count() == batch.len(), "`git hash-object` left out a file");
            for ((path, entry, copy), id) in batch.iter().zip(ids.lines()) {
                if self.found.len() > SHOWN {
                    return Ok(());
                }
                if id != entry.id && !is_checked_out_form(&dir, entry, copy)? {
                    self.found.push((path, "has changed"));
                }
            }
        }
        Ok(())
    }
}

/// Whether the committed `.gitattributes` turn the entry into this file, as for `eol` and LFS.
fn is_checked_out_form(dir: &Path, entry: &Entry, copy: &Path) -> Result<bool> {
    let Ok(name) = copy.strip_prefix(dir) else { return Ok(false) };
    let (git, id) = (Git::unconfigured(dir)?, &entry.id);
    let form = process::read_bytes(cmd!(git, "cat-file --filters --path {name} {id}"))?;
    let held = digest::of_file(copy)?;
    let is_pointer_to_it = form.starts_with(b"version https://git-lfs.")
        && String::from_utf8_lossy(&form).contains(&format!("\noid sha256:{held}\n"));
    Ok(is_pointer_to_it || digest::of_bytes(form) == held)
}
