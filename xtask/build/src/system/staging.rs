//! Turns what a project has installed into files that work wherever the tarball is unpacked.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use sys::files;

use super::tree::PREFIX;
use crate::source;

/// Copies the installation below `staging` into `out`.
pub fn gather(staging: &Path, out: &Path) -> Result<()> {
    for file in files::list(staging, |_| true)? {
        let installed = Path::new("/").join(file.strip_prefix(staging)?);
        let place = in_tarball(&installed);
        let to = out.join(&place);
        files::remove(&to)?;
        match (fs::read_link(&file), file.extension().and_then(OsStr::to_str)) {
            (Ok(destination), _) if destination.is_absolute() => {
                let destination =
                    Path::new("/").join(destination.strip_prefix(staging).unwrap_or(&destination));
                let folder = Path::new("/").join(&place).with_file_name("");
                files::symlink(
                    Path::new(&source::relative(
                        &Path::new("/").join(in_tarball(&destination)),
                        &folder,
                    )),
                    &to,
                )?;
            }
            // libtool's notes name this machine's folders, and distributions drop them too.
            (_, Some("la")) => {}
            (Err(_), extension) => {
                files::copy_entry(&file, &to)?;
                rewrite(&to, |text| {
                    // An install step that got the staging folder as its prefix may have written that down.
                    let text = text.replace(&*staging.to_string_lossy(), "");
                    if extension == Some("pc") { relocatable(&text, &place) } else { text }
                })?;
            }
            _ => files::copy_entry(&file, &to)?,
        }
    }
    Ok(())
}

/// Leaves a file that is no text as it is.
fn rewrite(file: &Path, change: impl Fn(&str) -> String) -> Result<()> {
    let Ok(old) = String::from_utf8(fs::read(file)?) else { return Ok(()) };
    let (new, mode) = (change(&old), fs::metadata(file)?.permissions());
    if new != old {
        files::write(file, new)?;
        fs::set_permissions(file, mode)?;
    }
    Ok(())
}

/// Not every Makefile obeys the prefix that it is given.
fn in_tarball(installed: &Path) -> PathBuf {
    let below =
        [PREFIX, "/usr", "/"].into_iter().find_map(|prefix| installed.strip_prefix(prefix).ok());
    below.unwrap_or(installed).to_owned()
}

/// A pkg-config file at `place` that finds its prefix from its own folder.
fn relocatable(text: &str, place: &Path) -> String {
    let prefix = format!("${{pcfiledir}}{}", "/..".repeat(place.components().count() - 1));
    let line = |line: &str| match line.strip_prefix("prefix=") {
        Some(_) => format!("prefix={prefix}\n"),
        None => line.replace(PREFIX, &prefix) + "\n",
    };
    text.lines().map(line).collect()
}
