//! What a git repository says of its files, and a stand-in for it in a copy of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::Serialize;
use xshell::cmd;

use sys::{Git, digest, files, git, process};

/// Says what a stand-in was made for.
const STAMP: &str = "tierone-stamp";

/// Its serialized form holds all that a build can learn from the stand-in.
#[derive(Clone, Serialize)]
pub struct Repository {
    #[serde(skip)]
    pub top: PathBuf,
    #[serde(skip)]
    pub objects: PathBuf,
    object_format: String,
    pub commit: Option<String>,
    branch: Option<String>,
    /// Lines of an id and a name.
    tags: String,
    /// Where the history of a shallow clone ends.
    shallow: String,
    origin: Option<String>,
    /// The commit's files, by their absolute paths.
    #[serde(skip)]
    pub committed: Arc<BTreeMap<PathBuf, Entry>>,
    /// Files that were added since.
    #[serde(serialize_with = "count")]
    staged: BTreeSet<PathBuf>,
}

pub struct Entry {
    pub mode: String,
    pub id: String,
}

impl Repository {
    /// The repository that `dir` belongs to. A folder that one ignores belongs to none.
    pub fn around(dir: &Path) -> Result<Option<Repository>> {
        let Some(top) = dir.ancestors().find(|it| it.join(".git").exists()) else {
            return Ok(None);
        };
        let repository = Repository::at(top)?;
        let git = Git::of(top)?;
        let is_ignored = dir != top
            && !repository.tracked().any(|path| path.starts_with(dir))
            && process::read(cmd!(git, "check-ignore -- {dir}")).is_ok();
        Ok((!is_ignored).then_some(repository))
    }

    pub fn at(top: &Path) -> Result<Repository> {
        let git = Git::of(top)?;
        let places = process::read(cmd!(
            git,
            "rev-parse --show-toplevel --show-object-format --git-path objects --git-path shallow"
        ))?;
        let [work_tree, object_format, objects, shallow] = places.lines().collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("cannot read `{places}` from `git rev-parse`");
        };
        ensure!(
            Path::new(work_tree) == top.canonicalize()?,
            "git takes the files of {} to be in {work_tree}",
            top.display()
        );
        let refs =
            process::read(cmd!(git, "for-each-ref '--format=%(objectname) %(refname)' refs/tags"))?;
        let mut repository = Repository {
            top: top.to_owned(),
            objects: top.join(objects),
            object_format: object_format.to_owned(),
            commit: process::read(cmd!(git, "rev-parse --quiet --verify HEAD")).ok(),
            branch: process::read(cmd!(git, "symbolic-ref --quiet HEAD")).ok(),
            tags: refs.lines().map(|line| format!("{line}\n")).collect(),
            shallow: fs::read_to_string(top.join(shallow)).unwrap_or_default(),
            origin: process::read(cmd!(git, "config remote.origin.url"))
                .ok()
                .map(|url| without_credentials(&url)),
            committed: Arc::default(),
            staged: BTreeSet::new(),
        };
        if let Some(commit) = &repository.commit {
            let tree = process::read_bytes(cmd!(git, "ls-tree -r -z {commit}"))?;
            let entries = records(&tree).map(|record| {
                let (name, entry) = parse_entry(record).context("cannot read `git ls-tree`")?;
                Ok((top.join(name), entry))
            });
            repository.committed = Arc::new(entries.collect::<Result<_>>()?);
        }
        let indexed = repository.list(&["--cached"])?.into_iter();
        repository.staged = indexed.filter(|it| !repository.committed.contains_key(it)).collect();
        Ok(repository)
    }

    pub fn tracked(&self) -> impl Iterator<Item = &Path> {
        self.committed.keys().chain(&self.staged).map(PathBuf::as_path)
    }

    /// Files, and the folders of other repositories.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        let mut found = self.list(&["--others", "--exclude-standard"])?;
        found.retain(|path| !self.committed.contains_key(path));
        Ok(found)
    }

    pub fn untracked_dirs(&self) -> Result<Vec<PathBuf>> {
        let mut found = self.list(&["--others", "--exclude-standard", "--directory"])?;
        // Editors and other tools make hidden ones at any time.
        let is_hidden =
            |dir: &Path| dir.file_name().is_some_and(|it| it.as_bytes().starts_with(b"."));
        found.retain(|path| path.is_dir() && !path.is_symlink() && !is_hidden(path));
        Ok(found)
    }

    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        self.list(&["--others", "--ignored", "--exclude-standard", "--directory"])
    }

    fn list(&self, flags: &[&str]) -> Result<Vec<PathBuf>> {
        let git = Git::of(&self.top)?;
        let names = process::read_bytes(cmd!(git, "ls-files -z {flags...}"))?;
        let path = |name| self.top.join(OsStr::from_bytes(name)).components().collect();
        Ok(records(&names).map(path).collect())
    }

    /// Gives the copy `dir` a `.git` with this one's commit, branch and tags, and none of its
    /// settings or hooks. A build cannot change the real repository through it.
    ///
    /// One that was made for the same `generation` of the files is kept.
    pub fn stand_in(&self, dir: &Path, generation: &str) -> Result<()> {
        let is_copy = dir.canonicalize().is_ok_and(|real| real == dir) && dir != self.top;
        ensure!(is_copy, "{} is no copy of {}", dir.display(), self.top.display());
        let git_dir = dir.join(".git");
        let stamp = digest::of_value(&(self, self.objects.to_string_lossy(), generation))?;
        if !fs::read_to_string(git_dir.join(STAMP)).is_ok_and(|old| old == stamp) {
            self.write_stand_in(dir)?;
            files::write(&git_dir.join(STAMP), stamp)?;
        }
        // `git diff-index` takes a file for changed until the index has its times.
        let git = Git::unconfigured(dir)?;
        process::read(cmd!(git, "update-index -q --refresh")).map(drop)
    }

    fn write_stand_in(&self, dir: &Path) -> Result<()> {
        let (git, git_dir) = (Git::unconfigured(dir)?, dir.join(".git"));
        files::empty_dir(&git_dir)?;
        fs::create_dir_all(git_dir.join("refs/tags"))?;
        let write = |name: &str, text: &[u8]| files::write(&git_dir.join(name), text);
        write("config", self.settings().as_bytes())?;
        write("objects/info/alternates", self.objects.as_os_str().as_bytes())?;
        write("packed-refs", self.tags.as_bytes())?;
        if !self.shallow.is_empty() {
            write("shallow", self.shallow.as_bytes())?;
        }
        if let Some(branch) = &self.branch {
            write("HEAD", format!("ref: {branch}\n").as_bytes())?;
        }
        if let Some(commit) = &self.commit {
            write(self.branch.as_deref().unwrap_or("HEAD"), format!("{commit}\n").as_bytes())?;
            process::read(cmd!(git, "read-tree {commit}"))?;
        }
        let staged = self.staged.iter().filter_map(|path| path.strip_prefix(&self.top).ok());
        let staged: Vec<&Path> = staged.filter(|name| dir.join(name).is_file()).collect();
        for names in staged.chunks(git::PATHS_PER_CALL) {
            process::read(cmd!(git, "update-index --add --replace --info-only -- {names...}"))?;
        }
        // Without the user's filter, git would compare these with their pointers.
        let large = process::read_bytes(cmd!(git, "ls-files -z ':(attr:filter=lfs)'"))?;
        for names in
            Vec::from_iter(records(&large).map(OsStr::from_bytes)).chunks(git::PATHS_PER_CALL)
        {
            process::read(cmd!(git, "update-index --assume-unchanged -- {names...}"))?;
        }
        Ok(())
    }

    fn settings(&self) -> String {
        let mut text = match self.object_format.as_str() {
            "sha1" => "[core]\nrepositoryformatversion = 0\n".to_owned(),
            other => {
                format!(
                    "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {other}\n"
                )
            }
        };
        if let Some(url) = &self.origin {
            let quoted = url.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            text += &format!("[remote \"origin\"]\nurl = \"{quoted}\"\n");
        }
        text
    }
}

/// The names themselves are among the snapshot's files, and need not be UTF-8.
fn count<S: serde::Serializer>(paths: &BTreeSet<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    paths.len().serialize(to)
}

fn records(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Reads `MODE TYPE ID<tab>NAME`.
fn parse_entry(record: &[u8]) -> Option<(&OsStr, Entry)> {
    let (head, name) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
    let mut words = str::from_utf8(head).ok()?.split(' ').map(str::to_owned);
    Some((OsStr::from_bytes(&name[1..]), Entry { mode: words.next()?, id: words.nth(1)? }))
}

/// CI services put a token into the address that they clone.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(it, _)| it.starts_with("http"))
    else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_from_a_tree_entry() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..300 {
            let name: Vec<u8> = (0..9).map(|_| b"a \t\n/\"\xff"[random.usize(..7)]).collect();
            let record = [b"100755 blob 0abc\t", name.as_slice()].concat();
            let (parsed, entry) = parse_entry(&record).unwrap();
            assert_eq!((parsed.as_bytes(), &*entry.mode, &*entry.id), (&*name, "100755", "0abc"));
            assert!(parse_entry(&record[..random.usize(..17)]).is_none());
        }
    }

    #[test]
    fn an_address_loses_only_its_credentials() {
        assert_eq!(without_credentials("https://ci:p@ss@h.test/a@b"), "https://h.test/a@b");
        assert_eq!(without_credentials("ssh://git@h.test/a"), "ssh://git@h.test/a");
    }
}
