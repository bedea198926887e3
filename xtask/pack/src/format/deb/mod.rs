//! Debian packages that hold a tarball's files, with dependencies from the audit.

mod depends;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use fs_err as fs;
use fs_err::File;
use schemars::JsonSchema;
use serde::Deserialize;

use model::manifest::ArtifactKind;
use model::{Identity, Libc, Mistake, Source, Target, Text, Unread};
use sys::archive::{self, Entry};
use sys::files;

use super::interface::{Format, Manager, OptIn, Payload};
use super::layout;

pub const TABLE: OptIn = OptIn { key: "deb", schema: |it| it.subschema_for::<DebTable>(), read };

/// Adds a Debian package for each glibc target.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `maintainer` and `description`")]
struct DebTable {
    /// One line.
    maintainer: Text,
    /// One line.
    description: Text,
    /// Dependencies that the audit cannot see.
    #[serde(default)]
    depends: Vec<Text>,
    /// The package that holds a shared library, by the library's name.
    #[serde(default)]
    libraries: BTreeMap<String, Text>,
}

#[derive(Debug)]
struct Deb {
    name: String,
    maintainer: String,
    description: String,
    depends: Vec<String>,
    libraries: BTreeMap<String, String>,
}

fn read(source: &Source, table: Unread, product_name: &Text) -> Result<Box<dyn Format>, Mistake> {
    let table: DebTable = source.read(table, &[])?;
    let name = product_name.get_ref().to_lowercase().replace('_', "-");
    if name.len() < 2 {
        return Err(source.mistake(
            product_name.span(),
            "a Debian package's name has two characters or more; set `name`",
        ));
    }
    let libraries = table
        .libraries
        .iter()
        .map(|(library, package)| Ok((library.clone(), source.line(package)?)));
    Ok(Box::new(Deb {
        name,
        maintainer: source.line(&table.maintainer)?,
        description: source.line(&table.description)?,
        depends: table.depends.iter().map(|it| source.line(it)).collect::<Result<_, _>>()?,
        libraries: libraries.collect::<Result<_, Mistake>>()?,
    }))
}

impl Format for Deb {
    fn kind(&self) -> ArtifactKind {
        ArtifactKind::Deb
    }

    fn serves(&self, target: Target) -> bool {
        target.libc == Libc::Gnu
    }

    fn file_name(&self, product: Identity, target: Target) -> String {
        format!("{}_{}_{}.deb", product.name, product.version, target.arch.row().debian)
    }

    fn write(&self, payload: &Payload, path: &Path) -> Result<()> {
        write(self, payload, path)
    }

    fn manager(&self) -> Option<&dyn Manager> {
        Some(self)
    }
}

impl Manager for Deb {
    fn program(&self) -> &'static str {
        "dpkg"
    }

    fn package_name(&self) -> &str {
        &self.name
    }

    fn prepare(&self, package: &Path, root: &Path) -> Result<Vec<OsString>> {
        for folder in ["info", "updates"] {
            fs::create_dir_all(root.join("var/lib/dpkg").join(folder))?;
        }
        files::write(&root.join("var/lib/dpkg/status"), "")?;
        Ok(vec![
            format!("--root={}", root.display()).into(),
            format!("--log={}.log", root.display()).into(),
            "--force-not-root,bad-path,depends,architecture,unsafe-io".into(),
            // Containers tell dpkg to leave out documents.
            "--path-include=*".into(),
            "--install".into(),
            package.into(),
        ])
    }
}

fn write(deb: &Deb, payload: &Payload, path: &Path) -> Result<()> {
    let (scratch, mtime) = (payload.scratch, payload.shared.epoch);
    let data = layout::installed(&deb.name, payload.files);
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
    files::write(&records.join("control"), control(deb, payload, size)?)?;
    if !conffiles.is_empty() {
        files::write(&records.join("conffiles"), conffiles)?;
    }

    let members =
        ["debian-binary", "control.tar.gz", "data.tar.gz"].map(|name| (name, scratch.join(name)));
    files::write(&members[0].1, "2.0\n")?;
    archive::write_tar_gz(&members[1].1, &archive::entries_of(&records, Path::new(""))?, mtime)?;
    archive::write_tar_gz(&members[2].1, &data, mtime)?;
    files::write_with(path, 0o644, |archive| {
        archive.write_all(b"!<arch>\n")?;
        for (name, file) in &members {
            let size = file.metadata()?.len();
            writeln!(archive, "{name:16}{mtime:<12}0     0     100644  {size:<10}`")?;
            std::io::copy(&mut File::open(file)?, archive)?;
            archive.write_all(&b"\n"[..size as usize % 2])?;
        }
        Ok(())
    })
}

fn control(deb: &Deb, payload: &Payload, installed_size: u64) -> Result<String> {
    let Deb { name, maintainer, description, .. } = deb;
    let mut depends =
        depends::of(&payload.shared.tools.shelf, &deb.libraries, payload.target, payload.linkage)?;
    depends.extend(deb.depends.iter().cloned());
    Ok(format!(
        "Package: {name}\nVersion: {}\nArchitecture: {}\nMaintainer: {maintainer}\nInstalled-Size: {installed_size}\n\
         Depends: {}\nSection: misc\nPriority: optional\nDescription: {description}\n",
        layout::version(payload.product.version),
        payload.target.arch.row().debian,
        Vec::from_iter(depends).join(", ")
    ))
}
