//! Paths by their spelling alone.

use std::path::{Component, Path, PathBuf};

/// Where the absolute `path` lies when `root` stands for `/`.
pub fn place(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Resolves `.` and `..` in an absolute path by their spelling, as Cargo does.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

/// `path` as seen from the folder `from`. Both are absolute.
pub fn relative(path: &Path, from: &Path) -> String {
    let (climbs, rest) = (from.ancestors().enumerate())
        .find_map(|(climbs, dir)| Some((climbs, path.strip_prefix(dir).ok()?)))
        .unwrap_or((0, path));
    format!("{}{}", "../".repeat(climbs), rest.display())
}
