//! A CPU's C libraries: Debian 13's packages, or on a host without apt those of two images.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use model::oci::{Digest, Reference};
use model::{Arch, Libc, Target};
use sys::oci::layer;
use sys::{digest, env, files};

use crate::cross_libc;
use crate::lock::{self, Lock};
use crate::packages::apt::{self, Dependencies};
use crate::packages::debian::PackageSet;
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

/// Below the cache entry, so that no file of an image can pass for the cache's own.
const ROOT: &str = "root";

/// Both C libraries with their loaders, and the libraries that a JVM needs where there is one.
fn names(arch: Arch) -> Vec<String> {
    let for_jvms = arch.row().is_usual.then_some("zlib1g");
    let names = ["libc6", "libgcc-s1", "libstdc++6", "musl"].into_iter().chain(for_jvms);
    names.map(|name| cross_libc::package(arch, name)).collect()
}

pub fn packages(shelf: &Shelf, arch: Arch) -> PackageSet {
    PackageSet::new("sysroot", arch, &names(arch), Dependencies::Without).pinned(shelf)
}

pub fn status(shelf: &Shelf, arch: Arch) -> Status {
    match packages(shelf, arch).status(shelf) {
        Status::Missing { .. } if remote::HAS_NETWORK => {
            let source = format!("the images {}", Libc::ALL.map(image).join(" and "));
            shelf
                .cached(&entry(shelf, arch), ROOT)
                .map_or(Status::Installable(source), Status::Ready)
        }
        status => status,
    }
}

pub fn install(shelf: &Shelf, arch: Arch) -> Result<Installed> {
    if !matches!(packages(shelf, arch).status(shelf), Status::Missing { .. }) {
        return packages(shelf, arch).install(shelf);
    }
    shelf.fill(&entry(shelf, arch), ROOT, |entry, _| {
        let dir = &entry.join(ROOT);
        let (scratch, musl) = (entry.join("scratch"), Target { arch, libc: Libc::Musl });
        let unpack = |libc, root: &Path| {
            unpack(shelf, Target { arch, libc }, root, &scratch.join("blobs")).with_context(|| {
                format!("cannot use the image {}; {} can name another", image(libc), variable(libc))
            })
        };
        let versions = [unpack(Libc::Gnu, dir)?, unpack(Libc::Musl, &scratch.join("musl"))?];
        // musl's loader is the whole of its C library.
        let loader = |root: &Path| layer::resolve(root, Path::new(&musl.loader()));
        files::copy(&loader(&scratch.join("musl"))?, &loader(dir)?)?;
        files::remove(&scratch)?;
        Rootfs { dir: dir.to_owned() }.make_links_relative()?;
        Ok(versions.join(", "))
    })
}

/// Records today's packages, or on a host without apt today's images.
pub fn pin(shelf: &Shelf, arch: Arch, lock: &mut Lock) -> Result<()> {
    if apt::missing_programs().is_empty() {
        let names = names(arch);
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let current = apt::current(&shelf.cache, arch, &names, Dependencies::Without)?;
        lock.debian.entry(arch).or_default().extend(current);
        return Ok(());
    }
    for libc in Libc::ALL {
        let reference = reference(libc)?;
        lock.pin_image(&reference, arch, remote::image::resolve(&reference, arch)?);
    }
    Ok(())
}

/// Whether `lock` covers the route that this host takes.
pub fn is_pinned(lock: &Lock, arch: Arch) -> bool {
    if apt::missing_programs().is_empty() {
        let pins = lock.debian.get(&arch);
        return pins.is_some_and(|pins| names(arch).iter().all(|name| pins.contains_key(name)));
    }
    Libc::ALL.into_iter().all(|libc| pinned_image(lock, Target { arch, libc }).is_some())
}

fn pinned_image(lock: &Lock, target: Target) -> Option<&Digest> {
    lock.image(&reference(target.libc).ok()?, target.arch)
}

/// Returns the image's name and digest.
fn unpack(shelf: &Shelf, target: Target, root: &Path, blobs: &Path) -> Result<String> {
    let reference = reference(target.libc)?;
    let pulled = match shelf.lock.as_ref().and_then(|lock| pinned_image(lock, target)) {
        Some(pin) => remote::image::pull(&reference.at(pin), target.arch, blobs)
            .with_context(|| lock::cannot_pull(&reference))?,
        None => remote::image::pull(&reference, target.arch, blobs)?,
    };
    for descriptor in &pulled.layers {
        layer::apply(&blobs.join(descriptor.digest.place()), root)?;
    }
    let loader = target.loader();
    ensure!(layer::resolve(root, Path::new(&loader))?.is_file(), "it has no {loader}");
    Ok(format!("{} ({})", image(target.libc), pulled.digest))
}

fn variable(libc: Libc) -> String {
    format!("TIERONE_SYSROOT_{}", libc.id().to_uppercase())
}

fn image(libc: Libc) -> String {
    let default = match libc {
        Libc::Gnu => "debian:13-slim",
        Libc::Musl => "alpine:3.21",
    };
    env::text(&variable(libc)).unwrap_or(default).to_owned()
}

fn reference(libc: Libc) -> Result<Reference> {
    image(libc).parse().map_err(anyhow::Error::msg)
}

fn entry(shelf: &Shelf, arch: Arch) -> String {
    let names = Libc::ALL.map(|libc| {
        match shelf.lock.as_ref().and_then(|lock| pinned_image(lock, Target { arch, libc })) {
            Some(pin) => pin.to_string(),
            None => image(libc),
        }
    });
    format!("image-sysroot-{arch}-{}", &digest::of_bytes(names.join(" "))[..12])
}
