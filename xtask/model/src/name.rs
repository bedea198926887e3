//! Names and paths that are safe to put into files, URLs and folders.

use std::path::{Component, Path, PathBuf};

/// Whether `name` is safe as a file name, in a URL and as a GitHub asset, which rewrites others.
pub fn is_plain_name(name: &str) -> bool {
    name.len() <= 200
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.ends_with('.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Resolves `.` and `..` by their spelling, unless the path is absolute or climbs out.
pub fn resolve_inside(path: &Path) -> Option<PathBuf> {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) if !name.as_encoded_bytes().contains(&0) => inside.push(name),
            Component::CurDir => {}
            Component::ParentDir if inside.pop() => {}
            _ => return None,
        }
    }
    Some(inside)
}
