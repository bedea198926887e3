//! Which files are the source: those that git tracks or does not ignore, and those that are named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use sys::files;

use super::paths;
use super::repository::Repository;

/// All its paths are absolute, and none passes through a link: a copy would be written through it.
pub struct Listing {
    /// Files and symbolic links.
    pub(super) files: BTreeMap<PathBuf, Standing>,
    /// Folders that may hold no file. A Makefile may count on one for its outputs.
    pub(super) dirs: BTreeSet<PathBuf>,
    /// An outer repository comes before those within it.
    pub(super) repositories: Vec<Repository>,
    /// The named files and folders that are no part of the project's own source.
    pub(super) borrowed: BTreeSet<PathBuf>,
    /// What git said, if the project is in a repository that it could not read.
    pub(super) git_failure: Option<String>,
    /// The project's repository, or else its folder.
    pub(super) top: PathBuf,
    generated: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub tracked: bool,
    /// Whether `matrix.toml` asks for this very file, even if it is a compiled one.
    pub wanted: bool,
    /// Whether it is here on purpose, although the project's commit lacks it.
    pub borrowed: bool,
}

impl Listing {
    /// The repository that `dir` belongs to, or else everything in `dir`.
    pub fn of(dir: &Path, generated: &[PathBuf]) -> Result<Listing> {
        let dir = &dir.canonicalize().with_context(|| format!("cannot list {}", dir.display()))?;
        let mut listing = Listing {
            files: BTreeMap::new(),
            dirs: BTreeSet::from([dir.to_owned()]),
            repositories: Vec::new(),
            borrowed: BTreeSet::new(),
            git_failure: None,
            top: dir.to_owned(),
            generated: generated.iter().filter(|it| !dir.starts_with(it)).cloned().collect(),
        };
        let listed = Repository::around(dir).and_then(|found| {
            let Some(repository) = found else { return Ok(false) };
            listing.top = repository.top.clone();
            listing.add_repository(repository, false).map(|()| true)
        });
        if !matches!(listed, Ok(true)) {
            listing.git_failure = listed.err().map(|error| format!("{error:#}"));
            listing.top = dir.to_owned();
            listing.repositories.clear();
            listing.add_folder(dir, Standing::default())?;
            listing.add_own_files_in(&dir.join(files::RELEASE_FOLDER));
        }
        Ok(listing)
    }

    pub fn repository(&self) -> Option<&Repository> {
        self.repositories.first().filter(|it| it.top == self.top)
    }

    /// Whether `path`, or something below it, is listed.
    pub fn holds(&self, path: &Path) -> bool {
        let next = self.files.range(path.to_owned()..).next();
        next.is_some_and(|(file, _)| file.starts_with(path))
    }

    /// Adds a file, or a folder with all that is in it, whatever git ignores.
    pub fn add_whole(&mut self, path: &Path) -> Result<()> {
        let path = &self.past_links(path)?;
        self.borrowed.insert(path.to_owned());
        self.add_folder(path, Standing { tracked: false, wanted: true, borrowed: true })
    }

    /// Adds a file or folder that the project names, if it exists and is not listed yet.
    pub fn borrow(&mut self, path: &Path) -> Result<()> {
        let Ok(found) = path.symlink_metadata() else { return Ok(()) };
        let path = &self.past_links(path)?;
        let surrounds_project = self.top.starts_with(path) && self.top != *path;
        let is_listed = self.holds(path) && !surrounds_project || self.dirs.contains(path);
        if is_listed || self.is_generated(path) {
            return Ok(());
        }
        self.borrowed.insert(path.to_owned());
        let standing = Standing { tracked: false, wanted: !found.is_dir(), borrowed: true };
        match found.is_dir().then(|| Repository::around(path)) {
            Some(Ok(Some(repository))) => self.add_repository(repository, true),
            _ => self.add_folder(path, standing),
        }
    }

    /// Adds a file of settings that lies above the project, and that its tools read by themselves.
    pub fn add_settings(&mut self, path: &Path) -> Result<()> {
        let path = self.past_links(path)?;
        self.files.entry(path).or_insert(Standing { borrowed: true, ..Standing::default() });
        Ok(())
    }

    /// Adds the first link on the way to the existing `path`, and returns the path without links.
    fn past_links(&mut self, path: &Path) -> Result<PathBuf> {
        let Some(link) = path.ancestors().skip(1).filter(|it| it.is_symlink()).last() else {
            return Ok(path.to_owned());
        };
        self.borrow(link)?;
        let folder = path.parent().unwrap_or(path).canonicalize()?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    }

    /// Adds what relative links lead to outside the project.
    pub fn follow_links(&mut self) -> Result<()> {
        let leads_to = |link: &PathBuf| {
            let destination = fs::read_link(link).ok().filter(|it| it.is_relative())?;
            Some(paths::resolve(&link.with_file_name(destination)))
        };
        let is_beside =
            |path: &PathBuf| !path.starts_with(&self.top) && !self.top.starts_with(path);
        let outside: Vec<PathBuf> =
            self.files.keys().filter_map(leads_to).filter(is_beside).collect();
        let listed = self.files.len();
        outside.iter().try_for_each(|path| self.borrow(path))?;
        if self.files.len() > listed { self.follow_links() } else { Ok(()) }
    }

    fn add_repository(&mut self, repository: Repository, borrowed: bool) -> Result<()> {
        if self.repositories.iter().any(|it| it.top == repository.top) {
            return Ok(());
        }
        let tracked = repository.tracked().map(|path| (path.to_owned(), true));
        let mut found: Vec<(PathBuf, bool)> = tracked.collect();
        let mut is_source = self.untracked_filter(&repository.top);
        let untracked = repository.untracked()?.into_iter().filter(|path| is_source(path));
        found.extend(untracked.map(|path| (path, false)));
        let mut dirs = repository.untracked_dirs()?;
        // A folder that a run made for its outputs must not change the next run's keys.
        dirs.retain(|dir| is_source(dir) && !self.generated.iter().any(|it| it.starts_with(dir)));
        drop(is_source);
        self.dirs.extend(dirs);
        self.repositories.push(repository);

        // Git still lists a folder's files after a link has taken the folder's place.
        let folders: BTreeSet<&Path> = found.iter().filter_map(|(path, _)| path.parent()).collect();
        let linked =
            folders.into_iter().filter(|dir| dir.canonicalize().is_ok_and(|it| it != *dir));
        let linked: Vec<PathBuf> = linked.map(Path::to_owned).collect();
        found.retain(|(path, _)| !linked.iter().any(|dir| path.starts_with(dir)));

        for (path, tracked) in found {
            let standing = Standing { tracked, wanted: tracked, borrowed };
            match path.symlink_metadata() {
                Ok(it) if it.is_dir() && path.join(".git").exists() => {
                    self.add_repository(Repository::at(&path)?, borrowed)?;
                }
                // A submodule that is not checked out.
                Ok(it) if it.is_dir() => {
                    self.add_folder(&path, Standing { borrowed, ..Standing::default() })?;
                }
                Ok(it) if it.is_file() || it.is_symlink() => {
                    self.files.insert(path, standing);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Without git, only the ledger tells a project's files in `output` from a release's.
    fn add_own_files_in(&mut self, output: &Path) {
        let is_own =
            |file: &PathBuf| self.generated.iter().all(|it| it == output || !file.starts_with(it));
        let own = files::beside_release(output).into_iter().filter(is_own);
        self.files
            .extend(own.filter(|_| !output.is_symlink()).map(|file| (file, Standing::default())));
    }

    /// Declines what lies in a folder that builds or releases fill.
    fn untracked_filter(&self, top: &Path) -> impl FnMut(&Path) -> bool + use<'_> {
        let (top, mut verdicts) = (top.to_owned(), BTreeMap::new());
        move |path| {
            !path.ancestors().take_while(|dir| *dir != top).any(|dir| {
                *verdicts.entry(dir.to_owned()).or_insert_with(|| self.is_generated(dir))
            })
        }
    }

    fn is_generated(&self, dir: &Path) -> bool {
        let is_marked = || files::is_release_dir(dir) || files::is_cache_dir(dir);
        self.generated.iter().any(|it| it == dir) || !self.dirs.contains(dir) && is_marked()
    }

    fn add_folder(&mut self, dir: &Path, standing: Standing) -> Result<()> {
        let is_source = |entry: &walkdir::DirEntry| {
            let is_generated = || entry.file_type().is_dir() && self.is_generated(entry.path());
            entry.depth() == 0 || entry.file_name() != ".git" && !is_generated()
        };
        let walk = walkdir::WalkDir::new(dir).follow_root_links(false).into_iter();
        let entries: Result<Vec<_>, _> = walk.filter_entry(is_source).collect();
        for entry in entries.with_context(|| format!("cannot list {}", dir.display()))? {
            if entry.file_type().is_dir() {
                self.dirs.insert(entry.into_path());
            } else if entry.file_type().is_file() || entry.file_type().is_symlink() {
                self.files.entry(entry.into_path()).or_insert(standing).wanted |= standing.wanted;
            }
        }
        Ok(())
    }
}
