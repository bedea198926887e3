//! The README, licence and notice files that every tarball gets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sys::files;

const KINDS: [&[&str]; 3] =
    [&["README"], &["LICENSE", "LICENCE", "COPYING", "UNLICENSE"], &["NOTICE"]];

/// Each kind from the first of `folders` that has it, unless one of the places `taken` is of that
/// kind. Returns the files by their place in the tarball.
pub fn find(folders: &[PathBuf], taken: &[PathBuf]) -> BTreeMap<PathBuf, PathBuf> {
    let mut documents = BTreeMap::new();
    for prefixes in KINDS {
        let is_kind =
            |name: &str| prefixes.iter().any(|prefix| name.to_uppercase().starts_with(prefix));
        if taken.iter().any(|place| is_kind(&place.to_string_lossy())) {
            continue;
        }
        let in_folder = |folder: &PathBuf| -> Vec<(PathBuf, PathBuf)> {
            let names = files::names_in(folder)
                .into_iter()
                .filter(|name| is_kind(name) && folder.join(name).is_file());
            names.map(|name| (PathBuf::from(&name), folder.join(name))).collect()
        };
        documents.extend(
            folders.iter().map(in_folder).find(|found| !found.is_empty()).unwrap_or_default(),
        );
    }
    documents
}
