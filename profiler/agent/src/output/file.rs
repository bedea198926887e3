//! Errors of the files that profiles go to.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::sys::check;

/// Fails if `path` could not be written later. It leaves the file system as it was.
pub(crate) fn check_writable(path: &Path) -> Result<(), String> {
    let probe = || match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(_) if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        // Opening a pipe would wait for its reader, and closing it would end that reader.
        Err(_) if path.exists() => {
            let name = CString::new(path.as_os_str().as_bytes())?;
            // SAFETY: `name` is a C string.
            check(unsafe { libc::access(name.as_ptr(), libc::W_OK) }).map(drop)
        }
        // A link to a file that is not there yet.
        Err(_) if path.is_symlink() => File::create(path).map(drop),
        Err(error) => Err(error),
    };
    probe().map_err(|error| cannot_write(path, &error))
}

pub(crate) const CANNOT_WRITE: &str = "Could not write output file";

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("{CANNOT_WRITE} {}: {error}", path.display())
}
