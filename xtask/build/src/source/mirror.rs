//! Makes a folder hold exactly the listed files, and writes only those that differ.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use sys::{Digests, digest, files};

use super::listing::Listing;
use super::neighbours;
use super::paths::place;

pub struct Updated {
    /// What each file holds, by its place.
    pub contents: BTreeMap<PathBuf, String>,
    pub wrote: bool,
}

pub fn update(listing: &Listing, root: &Path, digests: &Digests) -> Result<Updated> {
    let wanted: BTreeMap<PathBuf, &PathBuf> =
        listing.files.keys().map(|path| (place(root, path), path)).collect();
    let dirs: Vec<PathBuf> = listing
        .dirs
        .iter()
        .chain(listing.repositories.iter().map(|it| &it.top))
        .map(|dir| place(root, dir))
        .collect();
    let git_dirs = listing.repositories.iter().map(|it| place(root, &it.top.join(".git")));
    let mut changed =
        remove_others(root, &listing.top, &wanted, &dirs, &git_dirs.collect::<Vec<_>>())?;
    dirs.iter().try_for_each(fs::create_dir_all)?;

    let mut contents = BTreeMap::new();
    for (place, path) in wanted {
        let mut held = content(&place, digests).ok();
        match content(path, digests) {
            Ok(live) if held.as_ref() == Some(&live) => {}
            Ok(_) => {
                files::remove(&place)?;
                files::copy_entry(path, &place)?;
                // The project's file may have changed again, and only the copy counts.
                held = Some(content(&place, digests)?);
                changed.push(place.clone());
            }
            Err(_) if path.symlink_metadata().is_err() => {
                files::remove(&place)?;
                held = None;
                changed.push(place.clone());
            }
            Err(error) => return Err(error),
        }
        contents.extend(held.map(|held| (place, held)));
    }
    // Tierone itself puts a lock file there in each run, if git tracks none.
    Ok(Updated { contents, wrote: changed.iter().any(|path| !path.ends_with("Cargo.lock")) })
}

/// Removes what builds and earlier states of the source left. Returns what that was.
fn remove_others(
    root: &Path,
    top: &Path,
    wanted: &BTreeMap<PathBuf, &PathBuf>,
    dirs: &[PathBuf],
    git_dirs: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let parents = wanted.keys().filter_map(|file| file.parent());
    let innermost: BTreeSet<&Path> = parents.chain(dirs.iter().map(PathBuf::as_path)).collect();
    let dirs: BTreeSet<&Path> = innermost.into_iter().flat_map(Path::ancestors).collect();
    let mut removed = Vec::new();
    fs::create_dir_all(root)?;
    let mut walk = walkdir::WalkDir::new(root).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
        let is_wanted = if is_dir { dirs.contains(path) } else { wanted.contains_key(path) };
        if entry.path_is_symlink() && neighbours::is_link(root, top, path) {
            // Where the source now has a file, a write would go through the link.
            if is_wanted || dirs.contains(path) || !path.exists() {
                files::remove(path)?;
            }
            continue;
        }
        if is_wanted {
            continue;
        }
        if is_dir {
            walk.skip_current_dir();
        }
        if !git_dirs.iter().any(|it| it == path) {
            files::remove(path)?;
            removed.push(entry.into_path());
        }
    }
    Ok(removed)
}

pub fn content(path: &Path, digests: &Digests) -> Result<String> {
    Ok(match fs::read_link(path) {
        Ok(to) => format!("link {}", digest::of_bytes(to.as_os_str().as_encoded_bytes())),
        Err(_) if files::is_executable(path) => format!("program {}", digests.file(path)?),
        Err(_) => digests.file(path)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_changes_to_either_side_end_in_an_equal_copy() {
        let mut random = fastrand::Rng::with_seed(13);
        let scratch = tempfile::tempdir().unwrap();
        let (live, root) = (scratch.path().join("live"), scratch.path().join("copy"));
        let (copy, digests) = (place(&root, &live), Digests::load(scratch.path().join("digests")));
        fs::create_dir_all(&live).unwrap();
        for _ in 0..150 {
            let path = [&live, &copy][random.usize(..2)]
                .join(["a", "b", "a/a", "a/b", "a/a/a"][random.usize(..5)]);
            for obstacle in path.ancestors().filter(|it| !it.is_dir() || *it == path) {
                let _ = files::remove(obstacle);
            }
            match random.u8(..5) {
                0 => files::write(&path, random.u8(..3).to_string()).unwrap(),
                1 => files::write_script(&path, &random.u8(..3).to_string()).unwrap(),
                2 => files::symlink(Path::new("nowhere"), &path).unwrap(),
                3 => fs::create_dir_all(&path).unwrap(),
                _ => {}
            }
            let listing = Listing::of(&live, &[]).unwrap();
            update(&listing, &root, &digests).unwrap();
            assert_eq!(digests.tree(&copy).unwrap(), digests.tree(&live).unwrap());
            assert!(!update(&listing, &root, &digests).unwrap().wrote);
        }
    }
}
