//! One kept compilation, as a file with a line of JSON and then the object.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use fs_err as fs;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use sys::digest::{self, FileState};
use sys::files;

use super::call::Call;

/// With these, a result depends on more than the files that Make rules name.
const UNTRACKED: [&str; 4] = ["__has_include", ".incbin", ".include", "__TIMESTAMP__"];

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// A digest for each file that was read, unless it cannot change.
    inputs: BTreeMap<PathBuf, Option<String>>,
    /// See [`candidates`].
    candidates: BTreeSet<PathBuf>,
    rules: String,
    pub messages: String,
    object: String,
}

impl Entry {
    /// There is none if the compilation that began at `started` might not give the same again.
    pub fn of(
        call: &Call,
        read: &[PathBuf],
        is_fixed: impl Fn(&Path) -> bool,
        started: SystemTime,
        rules: String,
        messages: String,
    ) -> Option<Entry> {
        let describe = |path: &PathBuf| {
            if is_fixed(path) {
                return Some((path.clone(), None));
            }
            let bytes = fs::read(path).ok()?;
            let is_steady = FileState::of(&fs::metadata(path).ok()?).changed() < started;
            let is_tracked =
                UNTRACKED.iter().all(|it| memmem::find(&bytes, it.as_bytes()).is_none());
            (is_steady && is_tracked).then(|| (path.clone(), Some(digest::of_bytes(bytes))))
        };
        let inputs: BTreeMap<_, _> = read.iter().map(describe).collect::<Option<_>>()?;
        let object = digest::of_file(&call.object).ok().filter(|_| !inputs.is_empty())?;
        Some(Entry { candidates: candidates(call, &inputs)?, inputs, rules, messages, object })
    }

    pub fn save(&self, file: &Path, call: &Call) -> Result<()> {
        let object = fs::read(&call.object)?;
        files::write_with(file, 0o644, |out| {
            Ok(out.write_all(&[serde_json::to_vec(self)?, vec![b'\n'], object].concat())?)
        })
    }

    /// Writes what the compiler would, if `file` has that.
    pub fn restore(file: &Path, call: &Call) -> Option<Entry> {
        let bytes = fs::read(file).ok()?;
        let (json, object) = bytes.split_at(memchr::memchr(b'\n', &bytes)? + 1);
        let entry: Entry = serde_json::from_slice(json).ok()?;
        let is_same = |(path, known): (&PathBuf, &Option<String>)| {
            known.is_none() || digest::of_file(path).ok() == *known
        };
        let is_current = entry.inputs.iter().all(is_same)
            && candidates(call, &entry.inputs)? == entry.candidates;
        if !is_current || digest::of_bytes(object) != entry.object {
            return None;
        }
        // Like a compiler, it makes no folder, and writes through no link.
        files::remove(&call.object).ok()?;
        fs::write(&call.object, object).ok()?;
        call.rules.iter().try_for_each(|file| fs::write(file, &entry.rules)).ok()?;
        Some(entry)
    }

    /// Those that can change.
    pub fn inputs(&self) -> Vec<String> {
        self.inputs
            .iter()
            .filter(|it| it.1.is_some())
            .map(|it| it.0.display().to_string())
            .collect()
    }
}

/// The files that an `#include` of any of the inputs could find. A new one may take an input's place.
/// There is no answer beside a precompiled header, which no Make rule names.
fn candidates(
    call: &Call,
    inputs: &BTreeMap<PathBuf, Option<String>>,
) -> Option<BTreeSet<PathBuf>> {
    let beside = inputs.iter().filter(|it| it.1.is_some()).filter_map(|it| it.0.parent());
    let folders = call.folders.iter().map(PathBuf::as_path).chain(beside).chain([Path::new("")]);
    let mut spellings = BTreeMap::<&OsStr, BTreeSet<&Path>>::new();
    for input in inputs.keys() {
        let mut rest = input.iter();
        while let (spelling, Some(first)) = (rest.as_path(), rest.next()) {
            spellings.entry(first).or_default().insert(spelling);
        }
    }
    let mut found = BTreeSet::new();
    for folder in BTreeSet::from_iter(folders) {
        for name in files::names_in(&Path::new(".").join(folder)) {
            if name.ends_with(".gch") {
                return None;
            }
            let paths =
                spellings.get(OsStr::new(&name)).into_iter().flatten().map(|it| folder.join(it));
            found.extend(paths.filter(|it| it.is_file()));
        }
    }
    Some(found)
}
