//! Debian packages that hold a tarball's files, with dependencies from the audit.

pub mod depends;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::archive::{self, Entries, Entry};
use crate::config::Deb;
use crate::files;
use crate::target::Arch;

pub struct Package<'a> {
    pub settings: &'a Deb,
    pub version: &'a str,
    pub arch: Arch,
    pub depends: &'a BTreeSet<String>,
    /// By their place in the tarball.
    pub entries: &'a Entries,
}

pub fn write(path: &Path, package: &Package, scratch: &Path, mtime: u64) -> Result<()> {
    let data = installed(package);
    let mut size = 0;
    for entry in data.values() {
        size += match entry {
            Entry::File { source, .. } => source.metadata()?.len().div_ceil(1024),
            Entry::Link(_) => 1,
        };
    }
    let configuration = data.keys().filter(|place| place.starts_with("etc"));
    let conffiles: String = configuration.map(|place| format!("/{}\n", place.display())).collect();
    let records = scratch.join("deb-control");
    files::write(&records.join("control"), control(package, size))?;
    if !conffiles.is_empty() {
        files::write(&records.join("conffiles"), conffiles)?;
    }

    let members =
        ["debian-binary", "control.tar.gz", "data.tar.gz"].map(|name| (name, scratch.join(name)));
    files::write(&members[0].1, "2.0\n")?;
    archive::write_tar_gz(&members[1].1, &archive::entries_of(&records, Path::new(""))?, mtime)?;
    archive::write_tar_gz(&members[2].1, &data, mtime)?;
    files::write_with(path, 0o644, |deb| {
        deb.write_all(b"!<arch>\n")?;
        for (name, file) in &members {
            let size = file.metadata()?.len();
            writeln!(deb, "{name:16}{mtime:<12}0     0     100644  {size:<10}`")?;
            std::io::copy(&mut files::open(file)?, deb)?;
            deb.write_all(&b"\n"[..size as usize % 2])?;
        }
        Ok(())
    })
}

/// Where a file or folder of the tarball is installed. Folders go below `/usr`, so that
/// `bin/../lib` still holds, and loose files are documents.
pub fn place(settings: &Deb, entries: &Entries, place: &Path) -> PathBuf {
    let is_loose = place.parent() == Some(Path::new("")) && entries.contains_key(place);
    match is_loose {
        true => Path::new("usr/share/doc").join(&settings.name).join(place),
        false if place.starts_with("etc") => place.to_owned(),
        false => Path::new("usr").join(place),
    }
}

fn installed(package: &Package) -> Entries {
    let install = |from: &Path| place(package.settings, package.entries, from);
    let entry = |(place, entry): (&PathBuf, &Entry)| match entry {
        Entry::Link(to)
            if to.components().any(|part| part == Component::ParentDir)
                || place.parent() == Some(Path::new("")) =>
        {
            let destination =
                crate::config::resolve_inside(&place.with_file_name(to)).unwrap_or_default();
            (install(place), Entry::Link(Path::new("/").join(install(&destination))))
        }
        _ => (install(place), entry.clone()),
    };
    package.entries.iter().map(entry).collect()
}

fn control(package: &Package, installed_size: u64) -> String {
    let Deb { name, maintainer, description, .. } = package.settings;
    format!(
        "Package: {name}\nVersion: {}\nArchitecture: {}\nMaintainer: {maintainer}\nInstalled-Size: {installed_size}\n\
         Depends: {}\nSection: misc\nPriority: optional\nDescription: {description}\n",
        version(package.version),
        package.arch.row().debian,
        Vec::from_iter(package.depends.iter().map(String::as_str)).join(", "),
    )
}

/// A prerelease has to sort before its release, and a version has to start with a digit.
fn version(version: &str) -> String {
    let version = version.strip_prefix('v').unwrap_or(version).replace('-', "~").replace('_', "+");
    if version.starts_with(|c: char| c.is_ascii_digit()) { version } else { format!("0~{version}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_become_debian_versions() {
        assert_eq!(
            ["1.2.0", "v1.0-rc.1_x", "trunk"].map(version),
            ["1.2.0", "1.0~rc.1+x", "0~trunk"]
        );
    }
}
