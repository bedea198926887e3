//! The one copy of the source that every step of a run reads.
//!
//! Each file lies below the snapshot's folder at its own absolute path, so that every relative path
//! in the project leads where it did.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use fs_err as fs;
use log::warn;
use xshell::cmd;

use model::Mistake;
use sys::{Digests, Store, digest, env, files, git, process};

use super::copy::WorkCopy;
use super::listing::Listing;
use super::{cargo_files, differences, mirror, neighbours, paths};
use crate::workspace::Workspace;

pub struct Snapshot {
    dir: PathBuf,
    listing: Listing,
    /// What each file holds, by its path in the snapshot.
    contents: BTreeMap<PathBuf, String>,
    /// Changes with every file, and with what git would tell a build.
    pub digest: String,
    /// Changes whenever the folder was written to, if only to remove what a build left there.
    pub generation: String,
    pub revision: Revision,
    /// The place of `matrix.toml`.
    pub matrix: PathBuf,
}

/// What a snapshot is taken of, by the project's own paths.
pub struct Wanted<'a> {
    /// The folder of `matrix.toml`.
    pub root: &'a Path,
    /// That file's name.
    pub matrix: &'a str,
    pub workspace: Option<&'a Workspace>,
    /// Files and folders to take although git ignores them.
    pub ignored: &'a [PathBuf],
    /// Every other path that `matrix.toml` names.
    pub named: &'a [PathBuf],
    /// Those that go into a tarball as they are.
    pub shipped: Vec<&'a PathBuf>,
    /// Whether a command will run in the snapshot itself, as fixtures do, and not in a copy.
    pub runs_commands: bool,
}

/// How the snapshot stands to the repository.
#[derive(Clone, Default)]
pub struct Revision {
    pub commit: Option<String>,
    /// Why the snapshot is not known to be that commit.
    pub dirty_reason: Option<String>,
    /// What the build is meant to read although the commit lacks it, relative to `matrix.toml`.
    pub uncommitted_inputs: Vec<String>,
}

impl Snapshot {
    /// Brings the copy in `home` up to date. Untracked files in `generated` are no source.
    pub fn take(
        live: &Wanted,
        generated: &[PathBuf],
        home: &Path,
        store: &Store,
    ) -> Result<Snapshot> {
        let home = home.canonicalize()?;
        let listing = list(live, generated, &home)?;
        let dir = home.join("files");
        // It is put back last, so that an interrupted update counts as a change.
        let marker = home.join("generation");
        let previous = fs::read_to_string(&marker).ok();
        files::remove(&marker)?;
        let mirror::Updated { contents, wrote } = mirror::update(&listing, &dir, &store.digests)?;

        if live.workspace.is_some() || live.runs_commands {
            neighbours::link(&dir, &listing.top)?;
        }
        let generation =
            previous.filter(|_| !wrote).unwrap_or_else(|| format!("{:?}", SystemTime::now()));
        for repository in &listing.repositories {
            repository.stand_in(&paths::place(&dir, &repository.top), &generation)?;
        }
        files::write(&marker, &generation)?;

        let mut snapshot = Snapshot {
            matrix: paths::place(&dir, &live.root.join(live.matrix)),
            dir,
            listing,
            contents,
            digest: String::new(),
            generation,
            revision: Revision::default(),
        };
        snapshot.digest = snapshot.digest_without(|_| false)?;
        snapshot.revision = snapshot.judge(live, store)?;
        snapshot.keep_toolchain(live, &home)?;
        Ok(snapshot)
    }

    /// The folder that stands for `/`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where the snapshot has the project's file `live`.
    pub fn place(&self, live: &Path) -> PathBuf {
        paths::place(&self.dir, live)
    }

    /// The top of the project's repository, in the snapshot.
    pub fn top(&self) -> Option<PathBuf> {
        Some(self.place(&self.listing.repository()?.top))
    }

    /// The folders in which the snapshot's git finds its objects.
    pub fn git_objects(&self) -> impl Iterator<Item = &Path> {
        self.listing.repositories.iter().map(|it| it.objects.as_path())
    }

    pub fn is_tracked(&self, place: &Path) -> bool {
        self.listing.files.get(&self.live(place)).is_some_and(|standing| standing.tracked)
    }

    /// Whether a build has made or changed the file at `place`.
    pub fn was_written(&self, place: &Path, digests: &Digests) -> bool {
        let now = mirror::content(place, digests).ok();
        place.starts_with(&self.dir) && self.contents.get(place) != now.as_ref()
    }

    /// Puts a file that Tierone derived from the source among the others.
    pub fn add(&mut self, place: &Path, from: &Path) -> Result<()> {
        files::copy(from, place)?;
        self.contents.insert(place.to_owned(), digest::of_file(place)?);
        self.digest = self.digest_without(|_| false)?;
        Ok(())
    }

    /// One digest for the files whose places `chosen` accepts.
    pub fn digest_of(&self, chosen: impl Fn(&Path) -> bool) -> String {
        let mut described = Vec::new();
        for (place, content) in self.contents.iter().filter(|(place, _)| chosen(place)) {
            let name = place.as_os_str().as_encoded_bytes();
            described.extend([name, b"\0", content.as_bytes(), b"\0"].concat());
        }
        digest::of_bytes(described)
    }

    /// Like [`Snapshot::digest`], but for the files whose places `left_out` accepts.
    pub fn digest_without(&self, left_out: impl Fn(&Path) -> bool) -> Result<String> {
        let dirs: Vec<_> = self.listing.dirs.iter().map(|dir| dir.to_string_lossy()).collect();
        digest::of_value(&(self.digest_of(|it| !left_out(it)), dirs, &self.listing.repositories))
    }

    /// Like [`Snapshot::digest`], but the same whatever comments and layout `matrix.toml` has.
    pub fn digest_of_meaning(&self) -> Result<String> {
        let table = files::read_text(&self.matrix).unwrap_or_default().parse::<toml::Table>()?;
        digest::of_value(&(self.digest_without(|place| place == self.matrix)?, table.to_string()))
    }

    /// One digest for what a listing shows: names, modes, links, and the sizes that `is_sized` takes.
    pub fn outline(&self, is_sized: impl Fn(&Path) -> bool) -> String {
        let describe = |(place, content): (&PathBuf, &String)| {
            let kind = content
                .split_once(' ')
                .map(|(kind, _)| if kind == "link" { content } else { kind });
            let size = is_sized(place).then(|| place.symlink_metadata().map(|it| it.len()).ok());
            format!("{place:?} {kind:?} {size:?}\n")
        };
        let dirs = self.listing.dirs.iter().map(|dir| format!("{dir:?}\n"));
        digest::of_bytes(String::from_iter(self.contents.iter().map(describe).chain(dirs)))
    }

    /// Makes a copy that a build may write in, as [`WorkCopy::of`] does.
    /// `dir` is the build's folder in the snapshot.
    pub fn copy_for_build(&self, dir: &Path, to: &Path, time: u64) -> Result<WorkCopy> {
        WorkCopy::of(&self.listing, &self.dir, &self.live(dir), to, time)
    }

    /// The ignored files and folders of the project's repository, which the snapshot lacks.
    pub fn ignored(&self) -> Vec<PathBuf> {
        let ignored = self.listing.repositories.iter().flat_map(|it| it.ignored());
        ignored.flatten().filter(|path| !self.listing.holds(path)).collect()
    }

    /// What the links that lead nowhere in the snapshot say, each after the link's own path.
    pub fn broken_links(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let broken = self.contents.keys().filter(|place| !place.exists());
        broken.filter_map(|link| Some((link.as_path(), fs::read_link(link).ok()?)))
    }

    /// The project's own path of a place in the snapshot.
    pub fn live(&self, place: &Path) -> PathBuf {
        Path::new("/").join(place.strip_prefix(&self.dir).unwrap_or(place))
    }

    /// Checks out `commit` of the project below `to`, with what the project borrows from beside it.
    /// Returns the place of the project's folder `root` there.
    pub fn check_out(&self, root: &Path, commit: &str, to: &Path) -> Result<PathBuf> {
        let listing = &self.listing;
        let top = listing.repository().map_or(root, |it| it.top.as_path());
        git::clone_at(top, commit, &paths::place(to, top))?;
        for (path, standing) in &listing.files {
            let place = paths::place(to, path);
            let is_behind_link = || place.ancestors().any(Path::is_symlink);
            if standing.borrowed && !place.exists() && !is_behind_link() {
                files::copy_entry(&self.place(path), &place)?;
            }
        }
        Ok(paths::place(to, root))
    }

    fn judge(&self, live: &Wanted, store: &Store) -> Result<Revision> {
        let uncommitted_inputs = self.listing.borrowed.iter();
        let mut revision = Revision {
            commit: self.listing.repository().and_then(|it| it.commit.clone()),
            dirty_reason: None,
            uncommitted_inputs: uncommitted_inputs
                .map(|it| paths::relative(it, live.root))
                .collect(),
        };
        if let Some(failure) = &self.listing.git_failure {
            warn!("git failed, so `publish` will refuse this release: {failure}");
            revision.dirty_reason = Some("git failed, so the commit is not known".to_owned());
        } else if self.listing.repository().is_some() {
            // Git reads every file for this, so the answer is kept.
            let key = (&self.digest, &revision.uncommitted_inputs);
            revision.dirty_reason = store
                .slot("differences".to_owned())
                .reuse_or(&key, |_| differences::describe(&self.listing, &self.dir))
                .unwrap_or_else(|failure| {
                    warn!("`publish` will refuse this release: {failure:#}");
                    Some("git could not compare the source with the commit".to_owned())
                });
        }
        Ok(revision)
    }

    /// rustup chooses a toolchain by folder, so a file above the snapshot repeats its choice.
    fn keep_toolchain(&self, live: &Wanted, home: &Path) -> Result<()> {
        let file = home.join("rust-toolchain.toml");
        let asks_rustup = live.workspace.is_some() && !env::is_set("RUSTUP_TOOLCHAIN");
        let shell = process::shell(live.root)?;
        let sysroot =
            asks_rustup.then(|| process::read(cmd!(shell, "rustc --print=sysroot")).ok()).flatten();
        let Some(sysroot) = sysroot else { return files::remove(&file) };
        let (key, value) = match sysroot.rsplit_once("/toolchains/") {
            Some((_, name)) => ("channel", name),
            None => ("path", sysroot.as_str()),
        };
        files::write(&file, format!("[toolchain]\n{key} = {}\n", toml::Value::from(value)))
    }
}

/// The project's source, and whatever its own files name beside it.
fn list(live: &Wanted, generated: &[PathBuf], home: &Path) -> Result<Listing> {
    let workspace = live.workspace;
    let outermost =
        workspace.map(|it| it.root.as_path()).filter(|root| live.root.starts_with(root));
    let mut listing = Listing::of(outermost.unwrap_or(live.root), generated)?;
    for path in live.ignored {
        if path.symlink_metadata().is_err() {
            let path = path.display();
            let text = format!("{path} is missing; make it, or take it out of `[inputs] ignored`");
            return Err(Mistake(text).into());
        }
        listing.add_whole(path)?;
    }
    for path in live.named {
        listing.borrow(path)?;
    }
    if let Some(workspace) = workspace {
        cargo_files::add(&mut listing, live.root, workspace, home)?;
    }
    listing.follow_links()?;

    for folder in live.shipped.iter().filter(|path| path.is_dir()) {
        let inside = files::list(folder, |dir| !dir.ends_with(".git"))?;
        if let Some(file) = inside.iter().find(|file| !listing.holds(file)) {
            let [file, folder] = [file, *folder].map(|path| paths::relative(path, live.root));
            warn!(
                "{folder} ships without the files that git ignores, such as {file}; to ship them, add `[inputs]` with `ignored = [{folder:?}]` to matrix.toml"
            );
        }
    }
    Ok(listing)
}
