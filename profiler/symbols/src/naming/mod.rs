//! Turns addresses into names. None of this may run in a signal handler.

mod debug_file;
mod demangle;
mod kernel;
mod plt;
mod search;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use object::elf::{SHT_DYNSYM, SHT_SYMTAB};

use crate::code_id::Place;
use crate::elf::dynamic::Dynamic;
use crate::elf::file::{DiskFile, ElfFile};
use crate::modules::{Library, Module};
use crate::{CodeId, Native};
pub use kernel::use_kernel_symbols;
pub use search::Definition;
use table::Table;

/// A function's name and origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Demangled and without arguments. Failing that, the library's name or `[unknown]`.
    pub name: String,
    /// The name of the library's file or of the kernel module, or empty.
    pub library: String,
    pub kind: SymbolKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// Any name that is not mangled.
    C,
    Cpp,
    Rust,
    Kernel,
}

const UNKNOWN: &str = "[unknown]";

/// Names addresses. It reads a module's symbols on first use, and frees them when it is dropped.
pub struct Symbolizer<N> {
    native: N,
    tables: HashMap<usize, (Arc<Module>, Table)>,
    kernel: Option<Table>,
}

impl<N: Deref<Target = Native>> Symbolizer<N> {
    pub fn new(native: N) -> Symbolizer<N> {
        Symbolizer { native, tables: HashMap::new(), kernel: None }
    }

    pub fn resolve(&mut self, id: CodeId) -> Symbol {
        self.resolve_in_module(id).unwrap_or_else(|| Symbol {
            name: UNKNOWN.into(),
            library: String::new(),
            kind: SymbolKind::C,
        })
    }

    /// An id with the same name as `id`, which most of its function shares.
    pub fn representative(&mut self, id: CodeId) -> CodeId {
        let Place::Module { index, offset } = id.place() else { return id };
        let Some((module, table)) = self.table(index) else { return id };
        let code = module.layout.code.start;
        let start = table.start_of_run(code.wrapping_add(offset)).checked_sub(code);
        start.map_or(id, |offset| CodeId::in_module(index as u32, offset))
    }

    /// Names an address in the running kernel, if `/proc/kallsyms` shows addresses to this user.
    pub fn kernel(&mut self, pc: u64) -> Symbol {
        let entry = self.kernel.get_or_insert_with(kernel::load).name_at(pc);
        let entry = entry.map_or(UNKNOWN.into(), String::from_utf8_lossy);
        let (name, module) = entry.split_once('\t').unwrap_or((&entry, "[kernel]"));
        Symbol { name: name.into(), library: module.into(), kind: SymbolKind::Kernel }
    }

    fn resolve_in_module(&mut self, id: CodeId) -> Option<Symbol> {
        let (index, offset) = match id.place() {
            Place::Module { index, offset } => (index, offset),
            // The sample came before the refresh that found its library.
            Place::Address(pc) => {
                let id = self.native.modules.map().find(pc)?.code_id(pc);
                return self.resolve_in_module(id);
            }
        };
        let (module, table) = self.table(index)?;
        let library = module.name().into_owned();
        let (name, kind) = match table.name_at(module.layout.code.start.wrapping_add(offset)) {
            Some(name) => demangle::demangle(&String::from_utf8_lossy(name)),
            None => (library.clone(), SymbolKind::C),
        };
        Some(Symbol { name, library, kind })
    }

    /// The link-time address of a function.
    pub(crate) fn offset_of(&mut self, library: &Library, name: &str) -> Option<u64> {
        self.table(library.index())?.1.address_of(name.as_bytes())
    }

    fn table(&mut self, index: usize) -> Option<&(Arc<Module>, Table)> {
        if !self.tables.contains_key(&index) {
            let module = self.native.modules.module(index)?;
            let table = self.load(index, &module);
            self.tables.insert(index, (module, table));
        }
        self.tables.get(&index)
    }

    /// Takes the fullest table: the file's own, its debug file's, or that of its exports.
    fn load(&self, index: usize, module: &Module) -> Table {
        let process = &self.native.modules.process;
        let code = &module.layout.code;
        let file = file_of(&self.native, index, module);
        let elf = (file.as_deref().and_then(ElfFile::parse)).filter(|elf| is_same(module, elf));

        let mut table = table::Builder::default();
        let add = |table: &mut table::Builder, elf: &ElfFile<DiskFile>, kind| {
            table.add_symbols(elf.source, &elf.symbols(kind)?, code)
        };
        let _ = (elf.as_ref().and_then(|elf| add(&mut table, elf, SHT_SYMTAB)))
            .or_else(|| {
                let file = debug_file::find(process, module, elf.as_ref())?;
                add(&mut table, &ElfFile::parse(&file)?, SHT_SYMTAB)
            })
            .or_else(|| add(&mut table, elf.as_ref()?, SHT_DYNSYM))
            .or_else(|| self.add_loaded_exports(&mut table, index));
        if let Some(elf) = &elf {
            plt::add_stubs(&mut table, elf);
        }
        table.finish()
    }

    /// For the vDSO, and for a library whose file was deleted or replaced.
    fn add_loaded_exports(&self, table: &mut table::Builder, index: usize) -> Option<()> {
        let libraries = self.native.libraries();
        let library = libraries.iter().find(|it| it.index() == index)?;
        let (image, layout) = (self.native.modules.image(library), library.layout());
        if !layout.stamp.is_in(&image) {
            return None;
        }
        let symbols = Dynamic::read(&image, layout, library.bias())?.symbols(&image)?;
        table.add_symbols(&image, &symbols, &layout.code)
    }
}

fn file_of(native: &Native, index: usize, module: &Module) -> Option<Arc<DiskFile>> {
    let open = || DiskFile::open(&native.modules.process.reach(&module.path)).map(Arc::new);
    native.modules.kept_file(index).or_else(|| module.path.is_absolute().then(open)?)
}

/// Whether the file is still the one that was loaded. An upgrade may have replaced it.
fn is_same(module: &Module, elf: &ElfFile<DiskFile>) -> bool {
    match module.layout.build_id {
        Some(loaded) => elf.build_id().is_some_and(|id| id.bytes() == loaded.bytes()),
        None => module.version == elf.source.file.metadata().ok().map(Into::into),
    }
}
