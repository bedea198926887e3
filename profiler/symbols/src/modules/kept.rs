//! Keeps files open that may be gone when their symbols are read. A program that carries a JNI
//! library in a jar unpacks it, loads it and deletes it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::elf::SHT_SYMTAB;

use crate::elf::file::{DiskFile, ElfFile};

/// Each takes one of the process's descriptors.
const MAX_FILES: usize = 32;

#[derive(Default)]
pub(super) struct Kept {
    /// The folders of the libraries that were there at first, such as the system's and the JDK's.
    installed: Option<HashSet<PathBuf>>,
    files: HashMap<u32, Arc<DiskFile>>,
}

impl Kept {
    /// Takes the modules that a scan has seen for the first time, each with its index.
    pub fn add(&mut self, modules: impl Iterator<Item = (u32, PathBuf)>) {
        let Some(installed) = &self.installed else {
            let folders = modules.filter_map(|(_, path)| path.parent().map(Path::to_owned));
            self.installed = Some(folders.collect());
            return;
        };
        let has_more_than_exports = |file: &DiskFile| {
            ElfFile::parse(file).is_some_and(|it| it.symbols(SHT_SYMTAB).is_some())
        };
        let room = MAX_FILES - self.files.len();
        let foreign =
            modules.filter(|(_, path)| path.parent().is_some_and(|it| !installed.contains(it)));
        let files = foreign.filter_map(|(index, path)| {
            Some((index, DiskFile::open(&path).filter(has_more_than_exports)?.into()))
        });
        self.files.extend(files.take(room));
    }

    pub fn get(&self, index: u32) -> Option<Arc<DiskFile>> {
        self.files.get(&index).cloned()
    }
}
