//! What lies below a product's files: Debian 13 packages, an image from a registry, or nothing.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use log::warn;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tar::{EntryType, Header};

use model::manifest::Artifact;
use model::oci::{BASES_WITH_RISCV64, Descriptor, Digest, Pulled, Reference};
use model::{Arch, Libc, Target};
use sys::oci::layer;
use sys::{Cache, Slot, archive, digest};
use tools::lock::{self, Lock, Versions};
use tools::packages::apt::{self, Dependencies};
use tools::packages::debian;
use tools::rootfs::Rootfs;

use super::definition::{BaseName, Definition, NONROOT};
use crate::shared::Shared;

#[derive(Default, Serialize, Deserialize)]
pub struct Base {
    /// Their blobs lie in the slot's folder.
    pub layers: Vec<Descriptor>,
    /// An OCI image configuration.
    pub config: Value,
    /// The image that it was pulled as, and that platform's digest.
    pub origin: Option<(Reference, Digest)>,
}

impl Base {
    /// What to say before the reason why the product cannot run on it.
    pub fn advice(&self) -> String {
        match &self.origin {
            Some((reference, _)) => format!("the base {reference} does not suit the product; choose another ({})", BASES_WITH_RISCV64),
            None => "the image is incomplete; name what it needs in `packages`, or choose another `base`".to_owned(),
        }
    }
}

pub fn prepare(
    shared: Shared,
    definition: &Definition,
    tarball: &Artifact,
    slot: &Slot,
) -> Result<Base> {
    let (arch, epoch) = (tarball.target.arch, shared.epoch);
    let root = match definition.bases.get(&tarball.target.libc) {
        Some(BaseName::Registry(reference)) => {
            return from_registry(shared, reference, arch, slot);
        }
        Some(BaseName::Scratch) => None,
        None => debian_root(shared, tarball, &definition.packages)?,
    };
    let state = root.as_ref().map(|root| shared.store.digests.tree(root)).transpose()?;
    slot.reuse_or(&(state, epoch), |out| {
        let mut layers = Vec::new();
        if let Some(root) = &root {
            let mut entries = archive::entries_of(root, Path::new(""))?;
            entries.retain(|place, _| is_wanted(place));
            layers.push(layer::write(out, |to| archive::write_tar(to, &entries, epoch).map(drop))?);
        }
        layers.push(layer::write(out, |to| write_accounts(to, epoch))?);
        let diff_ids: Vec<&Digest> = layers.iter().map(|layer| &layer.diff_id).collect();
        let history = vec![json!({ "created_by": "tierone base" }); layers.len()];
        let config = json!({ "rootfs": { "diff_ids": diff_ids }, "history": history });
        Ok(Base {
            layers: layers.into_iter().map(|layer| layer.descriptor).collect(),
            config,
            origin: None,
        })
    })
}

/// Records in `lock` what the base is today.
pub fn pin(cache: &Cache, definition: &Definition, target: Target, lock: &mut Lock) -> Result<()> {
    let arch = target.arch;
    match definition.bases.get(&target.libc) {
        Some(BaseName::Registry(reference)) => {
            lock.pin_image(reference, arch, remote::image::resolve(reference, arch)?);
        }
        Some(BaseName::Scratch) => {}
        None => {
            // Only a build shows whether a musl product is static, which needs no package at all.
            let packages = Packages::of(target, true, &definition.packages);
            if target.libc == Libc::Gnu || !packages.more.is_empty() || require_apt().is_ok() {
                lock.debian.entry(arch).or_default().extend(packages.current(cache)?);
            }
        }
    }
    Ok(())
}

fn from_registry(shared: Shared, reference: &Reference, arch: Arch, slot: &Slot) -> Result<Base> {
    let lock = shared.tools.shelf.lock.as_ref();
    let pin = lock.and_then(|lock| lock.image(reference, arch));
    let wanted = match pin {
        _ if shared.is_nightly => reference.at(&remote::image::resolve(reference, arch)?),
        Some(pin) => reference.at(pin),
        None => {
            if lock.is_some() {
                warn!("{}", lock::lacks(format!("{reference} for {arch}")));
            }
            reference.clone()
        }
    };
    slot.reuse_or(&wanted, |out| {
        let mut pulled = remote::image::pull(&wanted, arch, out);
        if pin.is_some() && !shared.is_nightly {
            pulled = pulled.with_context(|| lock::cannot_pull(reference));
        }
        let Pulled { layers, config, digest } = pulled?;
        Ok(Base { layers, config, origin: Some((reference.clone(), digest)) })
    })
}

/// What a default base is made of.
struct Packages<'a> {
    arch: Arch,
    own: Vec<&'a str>,
    /// The definition's, which bring their dependencies.
    more: Vec<&'a str>,
}

impl<'a> Packages<'a> {
    fn of(target: Target, is_dynamic: bool, more: &'a [String]) -> Packages<'a> {
        let mut own = match target.libc {
            Libc::Gnu => vec!["libc6", "libgcc-s1", "gcc-14-base"],
            Libc::Musl if is_dynamic => vec!["musl"],
            Libc::Musl => Vec::new(),
        };
        if !own.is_empty() || !more.is_empty() {
            // It has `os-release`, without which scanners ignore the package records.
            own.push("base-files");
        }
        Packages { arch: target.arch, own, more: more.iter().map(String::as_str).collect() }
    }

    fn current(&self, cache: &Cache) -> Result<Versions> {
        require_apt()?;
        let mut versions = apt::current(cache, self.arch, &self.own, Dependencies::Without)?;
        versions.extend(apt::current(cache, self.arch, &self.more, Dependencies::With)?);
        Ok(versions)
    }

    /// The cached folder that holds them.
    fn root(&self, cache: &Cache, pins: &Versions) -> Result<Rootfs> {
        let Packages { arch, own, more } = self;
        let name = format!("debian13-base-{arch}-{}", &digest::of_value(&(own, more))?[..12]);
        let name = apt::entry(cache, &name, "root", pins);
        let dir = cache.ensure(&name, |dir| {
            require_apt()?;
            let (root, log) = (dir.join("root"), cache.log(&name));
            apt::unpack_pinned(cache, *arch, own, Dependencies::Without, pins, &root, &log)?;
            if !more.is_empty() {
                apt::unpack_pinned(cache, *arch, more, Dependencies::With, pins, &root, &log)?;
            }
            Ok(())
        })?;
        Ok(Rootfs { dir: dir.join("root") })
    }
}

/// The cached folder with the packages that a tarball needs, if it needs any.
fn debian_root(shared: Shared, tarball: &Artifact, more: &[String]) -> Result<Option<PathBuf>> {
    let mut more = more.to_vec();
    more.extend(tarball.linkage.packages.values().cloned());
    let packages = Packages::of(tarball.target, !tarball.linkage.libraries.is_empty(), &more);
    if packages.own.is_empty() {
        return Ok(None);
    }
    let (cache, arch) = (&shared.tools.shelf.cache, packages.arch);
    let pins = match &shared.tools.shelf.lock {
        _ if shared.is_nightly => packages.current(cache)?,
        Some(lock) => lock.debian.get(&arch).cloned().unwrap_or_default(),
        None => Versions::new(),
    };
    let root = packages.root(cache, &pins)?;
    let mut unpinned = root.packages();
    unpinned.retain(|name| !pins.contains_key(name));
    if shared.tools.shelf.lock.is_some() && !unpinned.is_empty() {
        warn!("{}", lock::lacks(format!("{} for {arch}", unpinned.join(", "))));
    }
    Ok(Some(root.dir))
}

fn require_apt() -> Result<()> {
    let missing = apt::missing_programs().join(" and no ");
    ensure!(
        missing.is_empty(),
        "the default base is made of Debian packages, and PATH has no {missing}; name a `base` in the image's definition, or run `{}`",
        debian::apt_remedy()
    );
    Ok(())
}

/// Leaves out manuals, translations and `iconv`'s rare character sets, and keeps the licences.
fn is_wanted(place: &Path) -> bool {
    let unwanted = ["man", "info", "locale", "lintian", "base-files"]
        .map(|name| Path::new("usr/share").join(name));
    if place.starts_with("usr/share/doc") {
        // A package's folder can be a link to another's.
        return place.ends_with("copyright") || place.components().count() == 4;
    }
    !unwanted.iter().any(|folder| place.starts_with(folder))
        && !place.iter().any(|part| part == "gconv")
}

/// A name and a home for the user, and `/tmp`.
fn write_accounts(to: &mut dyn Write, mtime: u64) -> Result<()> {
    let users = format!(
        "root:x:0:0:root:/root:/sbin/nologin\nnonroot:x:{NONROOT}:{NONROOT}:nonroot:/home/nonroot:/sbin/nologin\n"
    );
    let groups = format!("root:x:0:\nnonroot:x:{NONROOT}:\n");
    let mut tar = tar::Builder::new(to);
    for (path, mode, owner, content) in [
        ("etc/", 0o755, 0, ""),
        ("etc/group", 0o644, 0, &groups),
        ("etc/passwd", 0o644, 0, &users),
        ("home/", 0o755, 0, ""),
        ("home/nonroot/", 0o755, NONROOT, ""),
        ("tmp/", 0o1777, 0, ""),
    ] {
        let mut header = Header::new_gnu();
        header.set_entry_type(if path.ends_with('/') {
            EntryType::Directory
        } else {
            EntryType::Regular
        });
        header.set_mode(mode);
        header.set_uid(owner);
        header.set_gid(owner);
        header.set_mtime(mtime);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content.as_bytes())?;
    }
    Ok(tar.finish()?)
}
