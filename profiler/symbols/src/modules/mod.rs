//! Which modules a process has, and where.

mod current;
mod kept;
mod other;
mod published;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tierone_unwind::Memory;

use crate::CodeId;
use crate::code_id::MAX_MODULES;
use crate::elf::Source;
use crate::elf::file::DiskFile;
use crate::elf::layout::{Layout, Stamp};
use kept::Kept;
use published::Published;
pub(crate) use published::Reading;

const VDSO: &str = "[vdso]";

pub(crate) enum Process {
    Current,
    Other(other::Other),
}

impl Process {
    pub fn other(pid: u32) -> io::Result<Process> {
        other::Other::open(pid).map(Process::Other)
    }

    /// Where this process finds what the other calls `path`.
    pub fn reach(&self, path: &Path) -> PathBuf {
        match self {
            Process::Current => path.to_owned(),
            Process::Other(other) => other.reach(path),
        }
    }
}

/// A module as a scan of the process finds it.
struct Sighting {
    path: PathBuf,
    bias: u64,
    layout: Layout,
}

/// The content of a module, wherever and however often it is loaded.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    pub path: PathBuf,
    pub layout: Layout,
    /// It tells apart the versions of a file that has no build id.
    pub version: Option<FileVersion>,
}

impl Module {
    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileVersion([u64; 4]);

impl From<Metadata> for FileVersion {
    fn from(file: Metadata) -> FileVersion {
        let (seconds, nanoseconds) = (file.mtime() as u64, file.mtime_nsec() as u64);
        FileVersion([file.ino(), file.len(), seconds, nanoseconds])
    }
}

/// The executable, a shared library or the vDSO, at its place in the process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    code: Range<u64>,
    bias: u64,
    index: u32,
    /// The module's stamp at its place, copied so that a step does not read `module`.
    stamp: Stamp,
    module: Arc<Module>,
}

impl Library {
    pub(crate) fn new(index: u32, module: Arc<Module>, bias: u64) -> Library {
        let Stamp { address, value } = module.layout.stamp;
        let stamp = Stamp { address: address.wrapping_add(bias), value };
        Library { code: moved(&module.layout.code, bias), bias, index, stamp, module }
    }

    /// The file as the process names it, or `[vdso]`.
    pub fn path(&self) -> &Path {
        &self.module.path
    }

    /// The last part of the path.
    pub fn name(&self) -> Cow<'_, str> {
        self.module.name()
    }

    /// The addresses of its code.
    pub fn code(&self) -> Range<u64> {
        self.code.clone()
    }

    /// The addresses of its headers, code and constants, which the loader never writes. Empty if
    /// it does not say where they end.
    pub fn constants(&self) -> Range<u64> {
        moved(&(0..self.layout().relro.start), self.bias)
    }

    /// What the loader added to the addresses in the file.
    pub fn bias(&self) -> u64 {
        self.bias
    }

    pub(crate) fn holds(&self, address: u64) -> bool {
        // An executable that is not position independent has no bias, and starts near its code.
        let start = if self.bias == 0 { self.code.start } else { self.bias };
        (start..self.bias.wrapping_add(self.layout().end)).contains(&address)
    }

    pub(crate) fn index(&self) -> usize {
        self.index as usize
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.module.layout
    }

    #[inline]
    pub(crate) fn code_id(&self, pc: u64) -> CodeId {
        CodeId::in_module(self.index, pc.wrapping_sub(self.code.start))
    }

    /// Whether `pc` lies in `_start`, which older programs do not mark as their outermost frame.
    pub(crate) fn is_at_entry(&self, pc: u64) -> bool {
        const START_BYTES: u64 = 64;
        let linked = pc.wrapping_sub(self.bias);
        self.layout().entry.is_some_and(|entry| linked.wrapping_sub(entry) < START_BYTES)
    }

    pub(crate) fn eh_frame_hdr(&self) -> Option<u64> {
        Some(self.layout().eh_frame_hdr?.wrapping_add(self.bias))
    }
}

fn moved(range: &Range<u64>, bias: u64) -> Range<u64> {
    range.start.wrapping_add(bias)..range.end.wrapping_add(bias)
}

/// The libraries of one moment, by address.
#[derive(Default, PartialEq)]
pub(crate) struct Map(Vec<Library>);

impl Map {
    pub fn libraries(&self) -> &[Library] {
        &self.0
    }

    pub fn find(&self, pc: u64) -> Option<&Library> {
        self.0.get(self.position(pc)?)
    }

    #[inline]
    fn position(&self, pc: u64) -> Option<usize> {
        let index = self.0.partition_point(|library| library.code.start <= pc).checked_sub(1)?;
        (pc < self.0.get(index)?.code.end).then_some(index)
    }

    /// The place of the library at `pc`, unless that was unloaded or replaced since the scan.
    #[inline]
    pub fn live_position(&self, memory: &impl Memory, pc: u64) -> Option<usize> {
        let index = self.position(pc)?;
        let Stamp { address, value } = self.0.get(index)?.stamp;
        (memory.u64(address) == Some(value)).then_some(index)
    }
}

/// Every module ever seen. Loading one again adds nothing.
#[derive(Default)]
struct History {
    modules: Vec<Arc<Module>>,
    indexes: HashMap<Arc<Module>, u32>,
    generation: Option<u64>,
    kept: Kept,
}

impl History {
    fn index_of(&mut self, module: Module) -> Option<u32> {
        if let Some(&index) = self.indexes.get(&module) {
            return Some(index);
        }
        let index = Some(self.modules.len()).filter(|&count| count < MAX_MODULES)? as u32;
        let module = Arc::new(module);
        self.indexes.insert(module.clone(), index);
        self.modules.push(module);
        Some(index)
    }
}

pub(crate) struct Modules {
    pub process: Process,
    map: Published<Map>,
    history: Mutex<History>,
}

impl Modules {
    pub fn new(process: Process) -> Modules {
        let modules =
            Modules { process, map: Published::new(Map::default()), history: Mutex::default() };
        modules.refresh();
        modules
    }

    /// The current map. It neither allocates nor locks.
    #[inline]
    pub fn map(&self) -> Reading<'_, Map> {
        self.map.read()
    }

    pub fn module(&self, index: usize) -> Option<Arc<Module>> {
        self.history().modules.get(index).cloned()
    }

    /// The module's file, if it was opened when the module was first seen.
    pub fn kept_file(&self, index: usize) -> Option<Arc<DiskFile>> {
        self.history().kept.get(index as u32)
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn refresh(&self) -> bool {
        let mut history = self.history();
        let sightings = match &self.process {
            Process::Current => {
                let generation = Some(current::generation());
                if std::mem::replace(&mut history.generation, generation) == generation {
                    return false;
                }
                current::scan()
            }
            // A process that has ended keeps its last map, to name its samples by.
            Process::Other(other) => match other.scan() {
                Some(sightings) => sightings,
                None => return false,
            },
        };
        let known = history.modules.len();
        let place = |sighting| self.place(&mut history, sighting);
        let mut map = Map(sightings.into_iter().filter_map(place).collect());
        let History { modules, kept, .. } = &mut *history;
        kept.add(
            (0..).zip(modules).skip(known).map(|(index, it)| (index, self.process.reach(&it.path))),
        );
        map.0.sort_by_key(|library| library.code.start);
        let changed = *self.map() != map;
        if changed {
            self.map.replace(map);
        }
        changed
    }

    fn place(&self, history: &mut History, sighting: Sighting) -> Option<Library> {
        let Sighting { path, bias, layout } = sighting;
        let version = match layout.build_id {
            Some(_) => None,
            None => fs::metadata(self.process.reach(&path)).ok().map(Into::into),
        };
        let index = history.index_of(Module { path, layout, version })?;
        let module = history.modules[index as usize].clone();
        Some(Library::new(index, module, bias))
    }

    pub fn image<'a>(&'a self, library: &'a Library) -> Image<'a> {
        Image { process: &self.process, bias: library.bias, end: library.layout().end }
    }
}

/// A loaded module at its link-time addresses. Reads fail once it is unloaded.
pub(crate) struct Image<'a> {
    process: &'a Process,
    bias: u64,
    end: u64,
}

impl Source for Image<'_> {
    fn end(&self) -> u64 {
        self.end
    }

    fn read(&self, position: u64, into: &mut [u8]) -> Option<()> {
        match self.process {
            Process::Current => current::read(self.bias, position, into),
            Process::Other(other) => other.read(self.bias.wrapping_add(position), into),
        }
    }
}
