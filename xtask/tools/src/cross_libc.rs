//! glibc for the opt-in architectures, from the packages that Debian makes for cross compilers.
//!
//! Those are for every architecture, so they are also on mirrors that keep up with only the usual ones.

use std::path::Path;

use anyhow::Result;

use model::{Arch, Libc, Target};
use sys::files;

const REPLACED: [&str; 2] = ["libc6", "libc6-dev"];
/// The source package of the replacements.
pub const SOURCE: &str = "cross-toolchain-base";

/// The package that serves as `name` on `arch`.
pub fn package(arch: Arch, name: &str) -> String {
    match !arch.row().is_usual && REPLACED.contains(&name) {
        true => format!("{name}-{}-cross", arch.row().debian),
        false => name.to_owned(),
    }
}

/// The package that `name` serves as, and that a machine of the target would have.
pub fn original(name: &str) -> &str {
    let is_replaced = |it: &&str| Arch::all().any(|arch| package(arch, it) == name);
    REPLACED.into_iter().find(is_replaced).unwrap_or(name)
}

/// Links the files of any such package in `root` to where a machine of the target has them.
pub fn link(root: &Path) -> Result<()> {
    for arch in Arch::all().filter(|arch| !arch.row().is_usual) {
        let target = Target { arch, libc: Libc::Gnu };
        let (triple, usr) = (target.gnu_triple(), root.join("usr"));
        let (own, loader) = (usr.join(&triple), usr.join(target.loader().trim_start_matches('/')));
        if !own.join("lib/libc.so.6").exists() {
            continue;
        }
        // Absolute in the root, like the links of the packages themselves.
        let inside = |folder: &str| Path::new("/usr").join(&triple).join(folder);
        for (folder, to) in
            [("lib", usr.join("lib").join(&triple)), ("include", usr.join("include"))]
        {
            for name in files::names_in(&own.join(folder)) {
                if to.join(&name).symlink_metadata().is_err() {
                    files::symlink(&inside(folder).join(&name), &to.join(name))?;
                }
            }
        }
        files::symlink(&inside("lib").join(loader.file_name().unwrap_or_default()), &loader)?;
    }
    Ok(())
}
