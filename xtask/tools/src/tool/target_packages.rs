//! Debian 13's packages for a target: a root to compile against, and to run programs in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use xshell::cmd;

use model::{Arch, Component, Libc, Target};
use sys::{files, process};

use crate::cross_libc;
use crate::packages::root::{self, PackageRoot};
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf};

/// The version of Debian 13's C library.
pub const GLIBC: &str = "2.41";
/// Beside the root: a line for each shared library, with its package.
const LIBRARIES: &str = "libraries";
/// What any program may need to run.
const ALWAYS: [&str; 3] = ["libc6", "libgcc-s1", "libstdc++6"];

/// The root has the C library's headers only if `names` asks for them.
pub fn packages(arch: Arch, names: &[String]) -> PackageRoot {
    let names =
        names.iter().map(String::as_str).chain(ALWAYS).map(|it| cross_libc::package(arch, it));
    // Every root names its own C library.
    PackageRoot::new("target", arch, names, |it| it == "libc6" || root::is_of_compiler(it))
}

pub fn get(shelf: &Shelf, arch: Arch, names: &[String]) -> Result<Installed> {
    packages(arch, names).get(shelf, |root, debs| {
        for file in pkg_config_dirs(&root.dir, arch).iter().filter(|dir| dir.is_dir()) {
            files::list(file, |_| true)?.iter().try_for_each(|file| point_into(root, file))?;
        }
        files::write(&root.dir.with_file_name(LIBRARIES), list_libraries(debs)?)?;
        Ok("Debian 13".to_owned())
    })
}

pub fn pkg_config_dirs(root: &Path, arch: Arch) -> [PathBuf; 3] {
    let own = format!("lib/{}", Target { arch, libc: Libc::Gnu }.gnu_triple());
    [&own, "lib", "share"].map(|dir| root.join("usr").join(dir).join("pkgconfig"))
}

/// The package of each shared library in `root`.
pub fn libraries(root: &Path) -> Result<BTreeMap<String, String>> {
    let listed = fs::read_to_string(root.with_file_name(LIBRARIES))?;
    let pairs = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(library, package)| (library.to_owned(), package.to_owned())).collect())
}

/// The libraries in `root` that are no part of the compiler. `named` are the product's own choice.
pub fn components(root: &Path, named: &[String]) -> Result<Vec<Component>> {
    let (root, mut components) = (Rootfs { dir: root.to_owned() }, Vec::new());
    for name in root.packages() {
        let field = |key| root.package_field(&name, key).unwrap_or_default();
        let (source, direct) = (field("Source"), named.contains(&name));
        let (source, source_version) = source.split_once(' ').unwrap_or((&source, ""));
        let is_library = ["libs", "libdevel"].contains(&&*field("Section"));
        if !direct
            && (!is_library
                || ["glibc", cross_libc::SOURCE].contains(&source)
                || root::is_of_compiler(source))
        {
            continue;
        }
        // A rebuild for one architecture changes the package's version, and not its source's.
        let version = match source_version.trim_matches(['(', ')']) {
            "" => root.package_version(&name)?,
            version => version.to_owned(),
        };
        let escape = |text: &str| text.replace('+', "%2B");
        let terms = files::read_text(&root.path(&format!("usr/share/doc/{name}/copyright")));
        components.push(Component {
            purl: Some(format!(
                "pkg:deb/debian/{}@{}?distro=debian-13",
                escape(&name),
                escape(&version)
            )),
            only_on: Some(Libc::Gnu),
            texts: terms.into_iter().collect(),
            direct,
            version,
            name,
            ..Component::default()
        });
    }
    Ok(components)
}

/// With a sysroot variable instead, pkg-config would also move the answers of a project's own files.
fn point_into(root: &Rootfs, file: &Path) -> Result<()> {
    let Some(mut text) = files::read_text(file).filter(|_| !file.is_symlink()) else {
        return Ok(());
    };
    let dir = root.dir.display().to_string().replace(' ', "\\ ");
    // A mark first, as the root itself may lie below /usr.
    for before in ["=", " ", "-I", "-L"] {
        text = text.replace(&format!("{before}/usr"), &format!("{before}\0/usr"));
    }
    files::write(file, text.replace('\0', &dir))
}

fn list_libraries(debs: &[PathBuf]) -> Result<String> {
    let (shell, mut listed) = (process::shell(".")?, String::new());
    for deb in debs {
        let package = process::read(cmd!(shell, "dpkg-deb --field {deb} Package"))?;
        let package = cross_libc::original(&package);
        if package.ends_with("-dev") {
            continue;
        }
        for line in process::read(cmd!(shell, "dpkg-deb --contents {deb}"))?.lines() {
            let path = line.split_whitespace().nth(5).unwrap_or_default();
            let name = path.rsplit('/').next().unwrap_or_default();
            if name.starts_with("lib") && name.contains(".so") && !path.contains("/gconv/") {
                listed += &format!("{name} {package}\n");
            }
        }
    }
    Ok(listed)
}
