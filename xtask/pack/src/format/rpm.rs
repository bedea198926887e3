//! RPM packages that hold a tarball's files, with dependencies from the audit.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;
use rpm::{BuildConfig, CompressionWithLevel, Dependency, FileOptions, PackageBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use model::manifest::ArtifactKind;
use model::{Identity, Libc, Mistake, Source, Target, Text, Unread, license};
use sys::archive::{Entries, Entry};
use sys::files;

use super::interface::{Format, Manager, OptIn, Payload};
use super::layout;

pub const TABLE: OptIn = OptIn { key: "rpm", schema: |it| it.subschema_for::<RpmTable>(), read };

/// Each version is packaged once, as a published release never changes.
const RELEASE: &str = "1";

/// Adds an RPM package for each glibc target.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `description`")]
struct RpmTable {
    /// One line.
    description: Text,
    /// One line.
    maintainer: Option<Text>,
    /// An SPDX expression. By default the Cargo package's.
    license: Option<Text>,
    /// Dependencies that the audit cannot see, such as "bash" or "openssl >= 3".
    #[serde(default)]
    depends: Vec<Text>,
}

#[derive(Debug)]
struct Rpm {
    name: String,
    description: String,
    maintainer: Option<String>,
    license: Option<String>,
    depends: Vec<String>,
}

fn read(source: &Source, table: Unread, product_name: &Text) -> Result<Box<dyn Format>, Mistake> {
    let table: RpmTable = source.read(table, &[])?;
    if let Some(bad) = table.depends.iter().find(|it| dependency(it.get_ref()).is_none()) {
        return Err(
            source.mistake(bad.span(), "write a dependency like \"bash\" or \"openssl >= 3\"")
        );
    }
    let line = |text: Option<Text>| text.map(|text| source.line(&text)).transpose();
    Ok(Box::new(Rpm {
        name: product_name.get_ref().clone(),
        description: source.line(&table.description)?,
        maintainer: line(table.maintainer)?,
        license: line(table.license)?.as_deref().map(license::normalize),
        depends: table.depends.into_iter().map(Text::into_inner).collect(),
    }))
}

/// Reads `NAME`, or `NAME OPERATOR VERSION` as a spec file has it.
fn dependency(text: &str) -> Option<Dependency> {
    let is_word = |word: &str| !word.contains(|c: char| c.is_control() || "<=>,".contains(c));
    Some(match Vec::from_iter(text.split_whitespace())[..] {
        [name] if is_word(name) => Dependency::any(name),
        [name, operator, version] if is_word(name) && is_word(version) => match operator {
            "<" => Dependency::less(name, version),
            "<=" => Dependency::less_eq(name, version),
            "=" => Dependency::eq(name, version),
            ">=" => Dependency::greater_eq(name, version),
            ">" => Dependency::greater(name, version),
            _ => return None,
        },
        _ => return None,
    })
}

impl Format for Rpm {
    fn kind(&self) -> ArtifactKind {
        ArtifactKind::Rpm
    }

    fn serves(&self, target: Target) -> bool {
        target.libc == Libc::Gnu
    }

    fn file_name(&self, product: Identity, target: Target) -> String {
        format!("{}-{}-{RELEASE}.{}.rpm", product.name, product.version, target.arch.row().machine)
    }

    fn write(&self, payload: &Payload, path: &Path) -> Result<()> {
        let Payload { product, linkage, .. } = payload;
        let license = self.license.as_ref().or(product.about.license.as_ref());
        let mut package = PackageBuilder::new(
            &self.name,
            &layout::version(product.version),
            license.map_or("LicenseRef-Not-Declared", String::as_str),
            payload.target.arch.row().machine,
            &self.description,
        );
        // This format and compression are those that every rpm still in use reads.
        let config = BuildConfig::v4().compression(CompressionWithLevel::Bzip2(9));
        package
            .using_config(config.source_date(u32::try_from(payload.shared.epoch)?))
            .release(RELEASE);
        if let Some(maintainer) = &self.maintainer {
            package.packager(maintainer);
        }
        // Distributions name their packages in different ways, and their libraries in one.
        let libraries = linkage.libraries.iter().map(|name| format!("{name}()(64bit)"));
        let floor = linkage.glibc_floor.map(|floor| format!("glibc >= {floor}"));
        for needed in libraries.chain(floor).chain(self.depends.iter().cloned()) {
            package.requires(
                dependency(&needed).with_context(|| format!("rpm cannot depend on `{needed}`"))?,
            );
        }
        self.add_files(&mut package, &layout::installed(&self.name, payload.files))?;
        let package = package.build()?;
        files::write_with(path, 0o644, |file| Ok(package.write(file)?))
    }

    fn manager(&self) -> Option<&dyn Manager> {
        Some(self)
    }
}

impl Rpm {
    fn add_files(&self, package: &mut PackageBuilder, entries: &Entries) -> Result<()> {
        let absolute = |place: &Path| format!("/{}", place.display());
        // rpm removes only the folders that a package owns, and the others are the system's.
        let own = ["etc", "usr/include", "usr/lib", "usr/libexec", "usr/share/doc"]
            .map(|it| Path::new(it).join(&self.name));
        let is_shared = ["doc", "man", "info", "locale", "licenses"].contains(&self.name.as_str());
        let own = Vec::from_iter(
            own.into_iter().chain((!is_shared).then(|| Path::new("usr/share").join(&self.name))),
        );
        let folders = entries.keys().flat_map(|place| place.ancestors().skip(1));
        for folder in
            BTreeSet::from_iter(folders.filter(|it| own.iter().any(|own| it.starts_with(own))))
        {
            package.with_dir_entry(FileOptions::dir(absolute(folder)).permissions(0o755))?;
        }
        for (place, entry) in entries {
            match entry {
                Entry::Link(to) => package
                    .with_symlink(FileOptions::symlink(absolute(place), to.to_string_lossy()))?,
                Entry::File { source, executable } => {
                    let mut file = FileOptions::new(absolute(place)).permissions(if *executable {
                        0o755
                    } else {
                        0o644
                    });
                    if place.starts_with("etc") {
                        file = file.config().noreplace();
                    }
                    // By content, so that neither the file's time nor its hard links leave a trace.
                    package.with_file_contents(fs::read(source)?, file)?
                }
            };
        }
        Ok(())
    }
}

impl Manager for Rpm {
    fn program(&self) -> &'static str {
        "rpm"
    }

    fn package_name(&self) -> &str {
        &self.name
    }

    /// `--root` takes the right to `chroot`, which moving the files does not.
    fn prepare(&self, package: &Path, root: &Path) -> Result<Vec<OsString>> {
        let flags = "--install --nodeps --ignorearch --ignoresize --includedocs --noplugins --nosignature --badreloc";
        let places =
            [format!("--dbpath={}.db", root.display()), format!("--relocate=/={}", root.display())];
        Ok(flags
            .split(' ')
            .map(OsString::from)
            .chain(places.map(OsString::from))
            .chain([package.into()])
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_dependency_that_is_read_is_written_back_the_same() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(4), 0);
        let pieces = ["a", "lib.so()(64bit)", "1.2", " ", " >= ", " < ", " = ", "=", ",", "\0"];
        for _ in 0..2000 {
            let text = String::from_iter(
                (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]),
            );
            if let Some(dependency) = dependency(&text) {
                read += 1;
                assert_eq!(
                    dependency.to_string(),
                    Vec::from_iter(text.split_whitespace()).join(" ")
                );
            }
        }
        assert!(read > 100);
    }
}
