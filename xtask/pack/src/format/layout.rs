//! What the packages of distributions have in common: where files go, and how versions sort.

use std::path::{Component, Path, PathBuf};

use model::resolve_inside;
use sys::archive::{Entries, Entry};

/// Where a file or folder of the tarball is installed. Folders go below `/usr`, so that
/// `bin/../lib` still holds, and loose files are documents.
pub fn place(name: &str, entries: &Entries, place: &Path) -> PathBuf {
    let is_loose = place.parent() == Some(Path::new("")) && entries.contains_key(place);
    match is_loose {
        true => Path::new("usr/share/doc").join(name).join(place),
        false if place.starts_with("etc") => place.to_owned(),
        false => Path::new("usr").join(place),
    }
}

/// The files of a tarball by their place on a system, in the package `name`.
pub fn installed(name: &str, entries: &Entries) -> Entries {
    let install = |from: &Path| place(name, entries, from);
    let entry = |(place, entry): (&PathBuf, &Entry)| match entry {
        Entry::Link(to)
            if to.components().any(|part| part == Component::ParentDir)
                || place.parent() == Some(Path::new("")) =>
        {
            let destination = resolve_inside(&place.with_file_name(to)).unwrap_or_default();
            (install(place), Entry::Link(Path::new("/").join(install(&destination))))
        }
        _ => (install(place), entry.clone()),
    };
    entries.iter().map(entry).collect()
}

/// A prerelease has to sort before its release, and a version has to start with a digit.
pub fn version(version: &str) -> String {
    let version = version.strip_prefix('v').unwrap_or(version).replace('-', "~").replace('_', "+");
    if version.starts_with(|c: char| c.is_ascii_digit()) { version } else { format!("0~{version}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_starts_with_a_digit_and_a_prerelease_sorts_first() {
        assert_eq!(
            ["1.2.0", "v1.0-rc.1_x", "trunk"].map(version),
            ["1.2.0", "1.0~rc.1+x", "0~trunk"]
        );
    }
}
