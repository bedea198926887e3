//! Finds the Debian package that holds a shared library.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use model::Target;
use model::manifest::Linkage;
use tools::packages::apt::Dependencies;
use tools::packages::debian::PackageSet;
use tools::{Shelf, Status};

use crate::audit::GLIBC_LIBRARIES;

const KNOWN: &str = include_str!("libraries.txt");
const LIBC: &str = "libc6";

/// The entries of `Depends` for the libraries of `linkage`. `named` has the packages that the user gave.
pub fn of(
    shelf: &Shelf,
    named: &BTreeMap<String, String>,
    target: Target,
    linkage: &Linkage,
) -> Result<BTreeSet<String>> {
    let mut needed = BTreeSet::new();
    for library in &linkage.libraries {
        let package = named.get(library).cloned().or_else(|| known(library, target));
        let package = package.or_else(|| linkage.packages.get(library).map(|it| either_name(it)));
        let package = package.or_else(|| in_debian(shelf, library, target)).with_context(|| {
            format!(
                "cannot find the Debian package that holds {library}; name it in the product's `deb` table, as in `libraries = {{ \"{library}\" = \"PACKAGE\" }}`"
            )
        })?;
        needed.insert(package);
    }
    needed.remove(LIBC);
    needed.extend(linkage.glibc_floor.map(|floor| format!("{LIBC} (>= {floor})")));

    Ok(needed)
}

fn known(library: &str, target: Target) -> Option<String> {
    if GLIBC_LIBRARIES.contains(&library) || target.loader().ends_with(&format!("/{library}")) {
        return Some(LIBC.to_owned());
    }
    rows().find(|(_, held)| held.contains(&library)).map(|(package, _)| either_name(package))
}

fn rows() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let rows = KNOWN.lines().filter(|line| !line.starts_with('#'));
    let rows = rows.filter_map(|line| line.split_once(": "));
    rows.map(|(package, held)| (package, held.split(' ').collect()))
}

/// Debian's policy suggests a name, which counts only if Debian 13's package has the file.
fn in_debian(shelf: &Shelf, library: &str, target: Target) -> Option<String> {
    let name = policy_name(library)?;
    let sets = [name.clone(), name + "t64"].map(|name| {
        let entry = format!("library-{name}");
        (PackageSet::new(&entry, target.arch, &[&name], Dependencies::Without), name)
    });
    let cached = sets.iter().find_map(|(set, name)| match set.status(shelf) {
        Status::Ready(root) => Some((root, name)),
        _ => None,
    });
    let (root, name) = cached
        .or_else(|| sets.iter().find_map(|(set, name)| Some((set.install(shelf).ok()?, name))))?;
    let folders = [root.path.join("usr/lib").join(target.gnu_triple()), root.path.join("usr/lib")];
    let holds = folders.iter().any(|dir| dir.join(library).symlink_metadata().is_ok());
    holds.then(|| either_name(name))
}

fn policy_name(library: &str) -> Option<String> {
    let (name, abi) = library.split_once(".so.")?;
    let separator = if name.ends_with(|c: char| c.is_ascii_digit()) { "-" } else { "" };
    let name = format!("{name}{separator}{abi}").replace('_', "-").to_lowercase();
    // apt would take anything else for an option or a pattern.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    (name.starts_with("lib") && name.chars().all(is_plain)).then_some(name)
}

/// Debian 13 and Ubuntu 24.04 added `t64` to many names, which earlier releases have without.
fn either_name(package: &str) -> String {
    match package.replace("t64", "") {
        earlier if earlier == package => earlier,
        earlier => format!("{package} | {earlier}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_not_always_named_like_its_package() {
        let of = |library| known(library, "arm64-gnu".parse().unwrap());
        assert_eq!(of("libcrypto.so.3").unwrap(), "libssl3t64 | libssl3");
        assert_eq!(of("libz.so.1").unwrap(), "zlib1g");
        assert_eq!(of("ld-linux-aarch64.so.1").unwrap(), LIBC);
        assert_eq!(of("libextra.so.1"), None);
        assert_eq!(policy_name("libpcre2-8.so.0").unwrap(), "libpcre2-8-0");
        assert_eq!(policy_name("./lib*.so.1"), None);
    }
}
