//! The files outside the source that a build's compilers read, such as a header in `/opt`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use serde::{Deserialize, Serialize};

use sys::digest::FileState;
use sys::process::quote;
use sys::{Digests, files};
use tools::rustc::cargo_home;

use crate::workshop::Workshop;

/// Of a larger folder, only the files that a compiler names count.
const FOLDER_LIMIT: usize = 20_000;
const INCLUDE_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
/// Their values name no file that is read.
const OTHER_FLAGS: [&str; 10] = [
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-D",
    "-Map",
    "-rpath",
    "-soname",
    "-dynamic-linker",
    "--remap-path-prefix",
];

/// A digest for each file or folder. One that does not exist has none, as it may appear.
#[derive(Default, Serialize, Deserialize)]
pub struct Reads(BTreeMap<PathBuf, Option<String>>);

/// Where the compiler scripts in one folder note what they read.
pub struct Log {
    /// Arguments and headers, one a line.
    words: PathBuf,
    /// Make rules.
    rules: PathBuf,
    /// The folders that they ran in.
    dirs: PathBuf,
}

impl Reads {
    pub fn unchanged(&self, digests: &Digests) -> bool {
        self.0.iter().all(|(path, digest)| content(path, digests) == *digest)
    }

    pub fn add(&mut self, path: &Path, digests: &Digests) {
        self.0.insert(path.to_owned(), content(path, digests));
    }

    /// Adds those of `paths` that no key holds yet. Returns whether every file has stayed as it is
    /// since `started`; if not, a build may have seen either version.
    pub fn extend(
        &mut self,
        shop: &Workshop,
        paths: BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> bool {
        let digests = &shop.store.digests;
        let mut keyed = vec![
            shop.store.root().to_owned(),
            shop.source.dir().to_owned(),
            shop.tools.shelf.cache.root().to_owned(),
        ];
        keyed.extend(["registry", "git"].map(|name| cargo_home().join(name)));
        keyed.extend(shop.tools.shelf.rust().map(|rust| rust.sysroot.join("lib/rustlib")));
        keyed.extend(["/dev", "/proc", "/sys"].map(PathBuf::from));
        keyed.extend(keyed.clone().iter().filter_map(|dir| dir.canonicalize().ok()));
        let is_keyed = |path: &Path| keyed.iter().any(|dir| path.starts_with(dir));

        let mut steady = self.unchanged(digests);
        for path in paths.into_iter().filter(|path| path.is_absolute()) {
            // A link in the source may lead out of it.
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            let path = if is_keyed(&path) { real } else { path };
            if is_keyed(&path) || self.0.contains_key(&path) {
                continue;
            }
            let digest = content(&path, digests);
            let is_newer = |file: &PathBuf| {
                fs::metadata(file).is_ok_and(|it| FileState::of(&it).changed() >= started)
            };
            steady &= !files_at(&path).iter().flatten().any(is_newer);
            self.0.insert(path, digest);
        }
        steady
    }
}

fn content(path: &Path, digests: &Digests) -> Option<String> {
    digests.files(path, &files_at(path)?).ok()
}

fn files_at(path: &Path) -> Option<Vec<PathBuf>> {
    path.metadata().ok()?;
    let is_source = |entry: &walkdir::DirEntry| {
        entry.file_name() != ".git"
            && !(entry.file_type().is_dir() && files::is_cache_dir(entry.path()))
    };
    let walk = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_source);
    let files = walk.flatten().filter(|entry| !entry.file_type().is_dir()).take(FOLDER_LIMIT + 1);
    let files: Vec<PathBuf> = files.map(walkdir::DirEntry::into_path).collect();
    (files.len() <= FOLDER_LIMIT).then_some(files)
}

impl Log {
    pub fn in_dir(dir: &Path) -> Log {
        Log {
            words: dir.join("read-words"),
            rules: dir.join("read-rules"),
            dirs: dir.join("read-dirs"),
        }
    }

    /// A shell command that notes its own arguments.
    pub fn note_arguments(&self) -> String {
        format!("printf '%s\\n' \"$@\" >>{}; pwd -P >>{}", quote(&self.words), quote(&self.dirs))
    }

    /// Notes what a compiler read or would have read, where no script did.
    pub fn note(&self, words: &[String]) -> anyhow::Result<()> {
        let mut file = fs::File::options().append(true).create(true).open(&self.words)?;
        Ok(file.write_all((words.join("\n") + "\n").as_bytes())?)
    }

    /// A shell command after which Clang notes each header.
    pub fn for_clang(&self) -> String {
        format!("export CC_PRINT_HEADERS=1 CC_PRINT_HEADERS_FILE={}", quote(&self.words))
    }

    /// The same for GCC, whose variable cannot hold a path with a space.
    pub fn for_gcc(&self) -> String {
        format!("exec 9>>{}; export SUNPRO_DEPENDENCIES=/dev/fd/9", quote(&self.rules))
    }

    pub fn paths(&self, shop: &Workshop) -> BTreeSet<PathBuf> {
        let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
        let mut paths = named_by(read(&self.words).lines());
        paths.extend(prerequisites(&read(&self.rules)));
        // Only from the snapshot can a relative path lead out, and only by climbing.
        let dirs = read(&self.dirs);
        let dirs: BTreeSet<&Path> = dirs.lines().map(Path::new).collect();
        let dirs = dirs.into_iter().filter(|dir| dir.starts_with(shop.source.dir()));
        let climbs = |path: &&PathBuf| path.is_relative() && path.iter().any(|part| part == "..");
        let beyond: Vec<PathBuf> =
            dirs.flat_map(|dir| paths.iter().filter(climbs).map(|path| dir.join(path))).collect();
        paths.extend(beyond);
        paths
    }

    pub fn clear(&self) -> anyhow::Result<()> {
        [&self.words, &self.rules, &self.dirs].into_iter().try_for_each(|it| files::remove(it))
    }
}

/// The files, folders of headers and possible libraries that a compiler's arguments name.
pub fn named_by<'a>(arguments: impl IntoIterator<Item = &'a str>) -> BTreeSet<PathBuf> {
    let split = |word: &'a str| match word.strip_prefix("-Wl,").or(word.strip_prefix("-Wp,")) {
        Some(list) => list.split(',').collect(),
        None => vec![word],
    };
    let mut words = arguments.into_iter().flat_map(split);
    let (mut paths, mut folders, mut libraries) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    while let Some(word) = words.next() {
        let mut value_of = |flags: &[&str]| match flags.iter().find_map(|it| word.strip_prefix(it))
        {
            Some("") => words.next(),
            joined => joined,
        };
        // rustc's forms have a kind before `=`.
        let without_kind = |value: &'a str| match value.split_once('=') {
            Some((kind, rest)) if !kind.contains('/') => rest,
            _ => value,
        };
        if let Some(dir) = value_of(&INCLUDE_FLAGS) {
            paths.insert(PathBuf::from(dir));
        } else if let Some(dir) = value_of(&["-L"]) {
            folders.insert(Path::new(without_kind(dir)));
        } else if let Some(name) = value_of(&["-l"]).map(without_kind) {
            libraries.extend([format!("lib{name}.a"), format!("lib{name}.so")]);
            libraries.extend(name.strip_prefix(':').map(str::to_owned));
        } else if value_of(&OTHER_FLAGS).is_none() {
            let joined = ["@", "-T", "-include"].iter().find_map(|flag| word.strip_prefix(flag));
            let file = match word.starts_with('-') {
                true => joined.or(word.split_once('=').map(|(_, value)| value)),
                false => joined.or(Some(word)),
            };
            paths.extend(file.map(PathBuf::from).filter(|file| !file.is_dir()));
        }
    }
    paths.extend(folders.iter().flat_map(|dir| libraries.iter().map(|name| dir.join(name))));
    paths
}

/// The paths after the colons of Make rules, in which a space is written as `\ `.
pub fn prerequisites(rules: &str) -> Vec<PathBuf> {
    let rules = rules.replace("\\\n", " ").replace("\\ ", "\0");
    let paths =
        rules.lines().filter_map(|rule| rule.split_once(": ")).flat_map(|it| it.1.split(' '));
    paths.filter(|path| !path.is_empty()).map(|path| path.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_paths_come_back_from_rules() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let mut path = || {
                let letters = (0..8).map(|_| ['a', ' ', ':', '/', 'é'][random.usize(..5)]);
                format!("/{}x", letters.collect::<String>())
            };
            let (output, inputs) = (path(), [path(), path(), path()]);
            let [output, a, b, c] =
                [&output, &inputs[0], &inputs[1], &inputs[2]].map(|it| it.replace(' ', "\\ "));
            let rules = format!("{output}: {a} \\\n {b}\n{output}: {c}\n");
            assert_eq!(prerequisites(&rules), inputs.map(PathBuf::from));
        }
    }

    #[test]
    fn arguments_name_what_is_read_and_not_what_is_written() {
        let arguments = "-I/i -isystem /s -Irelative -o /out -DA=/d /x.o -Wl,-rpath,/r,--version-script=/v \
                         -L native=/l -lstatic=z sub/a.c @/more";
        let expected =
            ["/i", "/s", "/x.o", "/v", "/l/libz.a", "/l/libz.so", "/more", "relative", "sub/a.c"];
        assert_eq!(named_by(arguments.split(' ')), expected.map(PathBuf::from).into());
    }
}
