//! Packs the tree that a suite runs in.
//!
//! Its files name this machine's folders, which another user cannot make. So each folder's path is
//! replaced, in programs too, by a path of the same length in `/tmp`, where a link will stand.

use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use fs_err as fs;
use memchr::memmem;
use tar::Header;

use model::manifest::TestRecord;
use model::suite::{Portable, Suite, Test};
use sys::{digest, elf, files};
use tools::world::host;

use crate::order::Build;
use crate::{packages, world};

pub const ARCHIVE: &str = "tree.tar.gz";
pub const LIBRARIES: &str = "libraries";
/// Well below the longest name that a file may have.
const LONGEST_NAME: usize = 200;

/// A suite's tests, by this machine's paths.
pub struct Listed {
    pub tests: Vec<Test>,
    pub unsent: Vec<TestRecord>,
    /// Of which none lies in another.
    pub folders: Vec<PathBuf>,
    /// Takes a path below one of the folders, without that folder's own.
    pub is_needed: fn(&Path) -> bool,
}

struct Moves(Vec<(String, String)>);

/// Fills `out` with [`ARCHIVE`] and [`LIBRARIES`].
pub fn pack(
    build: Build,
    suite: &Suite,
    listed: Listed,
    scratch: &Path,
    out: &Path,
) -> Result<Portable> {
    let (moves, mut programs) = (Moves::of(&listed.folders)?, Vec::new());
    files::write_with(&out.join(ARCHIVE), 0o644, |file| {
        let mut tar = tar::Builder::new(GzEncoder::new(BufWriter::new(file), Compression::fast()));
        for (number, folder) in listed.folders.iter().enumerate() {
            let is_needed = |entry: &walkdir::DirEntry| {
                let below = entry.path().strip_prefix(folder).unwrap_or(entry.path());
                entry.depth() == 0 || entry.file_name() != ".git" && (listed.is_needed)(below)
            };
            for entry in walkdir::WalkDir::new(folder).into_iter().filter_entry(is_needed) {
                let path = entry?.into_path();
                let place = Path::new(&number.to_string()).join(path.strip_prefix(folder)?);
                append(&mut tar, &path, &place, &moves)?;
                programs.extend(elf::is_elf(&path).then_some(path));
            }
        }
        Ok(tar.into_inner()?.finish()?.flush()?)
    })?;
    let libraries = out.join(LIBRARIES);
    fs::create_dir_all(&libraries)?;
    packages::copy_libraries(build, &programs, &libraries)?;
    world::correct_spawn(build, scratch, &libraries)?;

    let settings = build.settings.env.clone().into_iter();
    let shared =
        Vec::from_iter(settings.chain([("TIERONE_VERSION".to_owned(), build.version.to_owned())]));
    let tests = listed.tests.into_iter().filter(|it| !suite.skip.contains_key(&it.name));
    Ok(Portable {
        suite: suite.clone(),
        tests: tests.map(|test| moves.test(test, &shared)).collect(),
        unsent: listed.unsent,
        glibc: host::newest_glibc(build.target, &programs),
        links: moves.0.into_iter().map(|(_, to)| to.into()).collect(),
        passed_on: None,
        is_shard: false,
    })
}

/// With its time, by which Make knows that nothing is left to compile.
fn append(
    tar: &mut tar::Builder<impl Write>,
    path: &Path,
    place: &Path,
    moves: &Moves,
) -> Result<()> {
    let (found, mut header) = (fs::symlink_metadata(path)?, Header::new_gnu());
    header.set_metadata(&found);
    if found.is_symlink() {
        let destination = moves.bytes(fs::read_link(path)?.into_os_string().into_encoded_bytes());
        tar.append_link(&mut header, place, std::ffi::OsStr::from_bytes(&destination))?;
    } else if found.is_dir() {
        tar.append_data(&mut header, place, std::io::empty())?;
    } else if found.is_file() {
        tar.append_data(&mut header, place, moves.bytes(fs::read(path)?).as_slice())?;
    }
    Ok(())
}

impl Moves {
    fn of(folders: &[PathBuf]) -> Result<Moves> {
        let choose = |folder: &PathBuf| {
            let from = folder.display().to_string();
            let unique =
                digest::of_bytes(format!("{:?}", (SystemTime::now(), std::process::id(), folder)));
            let name = format!(
                "/tmp/tierone-{:_<width$}",
                &unique[..12],
                width = from.len().saturating_sub(13).min(LONGEST_NAME)
            );
            ensure!(
                name.len() <= from.len(),
                "{from} is too short a path; set TIERONE_WORK_DIR to a longer one"
            );
            let to = "/".repeat(from.len() - name.len()) + &name;
            Ok((from, to))
        };
        folders.iter().map(choose).collect::<Result<_>>().map(Moves)
    }

    fn bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (from, to) in &self.0 {
            for at in Vec::from_iter(memmem::find_iter(&bytes, from)) {
                bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
            }
        }
        bytes
    }

    fn test(&self, mut test: Test, shared: &[(String, String)]) -> Test {
        test.env.splice(..0, shared.iter().cloned());
        // One of this machine's own programs may lie elsewhere on another.
        if let Some(program) = test.run.first_mut()
            && program.starts_with('/')
            && !self.0.iter().any(|(from, _)| program.starts_with(from))
        {
            *program = program.rsplit('/').next().unwrap_or_default().to_owned();
        }
        let patterns =
            test.expectations.iter_mut().flat_map(|it| it.pass.iter_mut().chain(&mut it.fail));
        let values = test.env.iter_mut().map(|(_, value)| value);
        for text in test.run.iter_mut().chain([&mut test.dir]).chain(values).chain(patterns) {
            *text = self.0.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to));
        }
        test
    }
}
