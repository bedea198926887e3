//! Proves that an unpacked image has all that its programs load, and says how to start it.
//!
//! Running it would not prove that: outside a container, a loader falls back on the host's files.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err::File;
use serde_json::Value;

use model::{Libc, Target};
use sys::elf::{self, Elf};
use sys::files;
use sys::oci::layer::resolve;

use super::definition::Definition;
use super::settings;

struct Root<'a> {
    dir: &'a Path,
    target: Target,
    /// Where libraries are looked for, as the image names them.
    folders: Vec<PathBuf>,
}

/// The words that start the entry point with the image's own loader, from the image's root.
pub fn words(
    dir: &Path,
    definition: &Definition,
    target: Target,
    config: &Value,
) -> Result<Vec<String>> {
    let chosen = settings::variables(config).remove("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> =
        chosen.split(':').filter(|it| !it.is_empty()).map(PathBuf::from).collect();
    folders.push(definition.prefix.join("lib"));
    for top in ["lib", "usr/lib", "usr/local/lib"].map(Path::new) {
        folders.extend([top.join(target.gnu_triple()), top.to_owned()]);
    }
    folders.extend(["lib64", "usr/lib64"].map(PathBuf::from));
    let root = Root { dir, target, folders };

    let shipped = files::list(&resolve(dir, &definition.prefix)?, |_| true)?;
    let mut seen = BTreeSet::new();
    for file in shipped.iter().filter(|file| !file.is_symlink() && elf::is_elf(file)) {
        root.require_libraries(file, &shipped, &mut seen)?;
    }

    let mut words = definition.entrypoint.clone();
    let mut program = root.program(&mut words[0])?;
    if let Some(mut interpreter) = script_interpreter(&program)? {
        program = root.program(&mut interpreter[0])?;
        words.splice(..0, interpreter);
    }
    root.require_libraries(&program, &shipped, &mut seen)?;
    if let Some(loader) = Elf::read(&program)?.interpreter {
        let folders =
            root.folders.iter().filter_map(|folder| root.find(folder).map(|it| root.relative(&it)));
        let folders = folders.collect::<Vec<_>>().join(":");
        words.splice(
            ..0,
            [
                root.relative(&resolve(dir, Path::new(&loader))?),
                "--library-path".to_owned(),
                folders,
            ],
        );
    }
    Ok(words)
}

impl Root<'_> {
    fn find(&self, path: &Path) -> Option<PathBuf> {
        resolve(self.dir, path).ok().filter(|found| found.exists())
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(self.dir).unwrap_or(path).display().to_string()
    }

    /// Finds a program, and makes `word` relative. A link keeps its name, which programs act on.
    fn program(&self, word: &mut String) -> Result<PathBuf> {
        let found = self.find(Path::new(word)).filter(|file| files::is_executable(file));
        let found = found.with_context(|| format!("it has no program {word}"))?;
        *word = word.trim_start_matches('/').to_owned();
        Ok(found)
    }

    fn require_libraries(
        &self,
        file: &Path,
        shipped: &[PathBuf],
        seen: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        if !seen.insert(file.to_owned()) {
            return Ok(());
        }
        let lacks = |name: &str| format!("it lacks {name}, which /{} needs", self.relative(file));
        let elf = Elf::read(file)?;
        if let Some(loader) = &elf.interpreter {
            ensure!(self.find(Path::new(loader)).is_some(), lacks(loader));
        }
        for name in &elf.needed {
            // musl's loader is its C library too, under whatever name.
            let is_musl = self.target.libc == Libc::Musl
                && (name == "libc.so" || name.starts_with("libc.musl"));
            let beside =
                shipped.iter().filter(|it| it.ends_with(name)).map(|it| self.relative(it).into());
            let mut candidates = beside
                .chain(self.folders.iter().map(|folder| folder.join(name)))
                .chain(is_musl.then(|| self.target.loader().into()));
            let found =
                candidates.find_map(|path: PathBuf| self.find(&path).filter(|it| elf::is_elf(it)));
            self.require_libraries(&found.with_context(|| lacks(name))?, shipped, seen)?;
        }
        Ok(())
    }
}

/// The words after a script's `#!`.
fn script_interpreter(file: &Path) -> Result<Option<Vec<String>>> {
    let mut start = Vec::new();
    File::open(file)?.take(256).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let line = start.strip_prefix("#!").and_then(|rest| rest.lines().next());
    Ok(line.map(|line| line.trim().splitn(2, ' ').map(|word| word.trim().to_owned()).collect()))
}
