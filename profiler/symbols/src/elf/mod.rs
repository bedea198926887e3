//! The parts of 64-bit little-endian ELF that a profiler needs, from files and from loaded images.
//!
//! The records are those of the `object` crate. Its readers are not used: they want a whole file in
//! memory, while a loaded image has no sections and may be unloaded at any moment.

pub(crate) mod dynamic;
pub(crate) mod exports;
pub(crate) mod file;
pub(crate) mod imports;
pub(crate) mod layout;

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::pod::{self, Pod};

/// Bytes that can be read at any position: a file, or a module at its link-time addresses.
pub(crate) trait Source {
    /// No byte lies at or beyond this position.
    fn end(&self) -> u64;

    fn read(&self, position: u64, into: &mut [u8]) -> Option<()>;

    fn array<const N: usize>(&self, position: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(position, &mut bytes)?;
        Some(bytes)
    }

    fn bytes(&self, range: Range<u64>) -> Option<Vec<u8>> {
        if range.end > self.end() {
            return None;
        }
        let length = range.end.checked_sub(range.start)? as usize;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).ok()?;
        bytes.resize(length, 0);
        self.read(range.start, &mut bytes)?;
        Some(bytes)
    }

    /// The record at `position`. It does not allocate.
    fn record<T: Pod>(&self, position: u64) -> Option<T> {
        let mut bytes = [0; size_of::<FileHeader64<LE>>()];
        self.read(position, bytes.get_mut(..size_of::<T>())?)?;
        Some(*pod::from_bytes(&bytes).ok()?.0)
    }

    /// Visits a table without holding all of it.
    fn each_record<T: Pod>(&self, table: Range<u64>, mut visit: impl FnMut(&T)) -> Option<()> {
        let batch = size_of::<T>() * 2048;
        for start in table.clone().step_by(batch) {
            let bytes = self.bytes(start..table.end.min(start.saturating_add(batch as u64)))?;
            records(&bytes).iter().for_each(&mut visit);
        }
        Some(())
    }
}

impl Source for [u8] {
    fn end(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, position: u64, into: &mut [u8]) -> Option<()> {
        into.copy_from_slice(self.get(position as usize..)?.get(..into.len())?);
        Some(())
    }
}

/// The whole records at the start of `bytes`.
pub(crate) fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

pub(crate) fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}

/// The text that starts at `offset` in a string table.
pub(crate) fn string_at(strings: &[u8], offset: u32) -> &[u8] {
    let rest = strings.get(offset as usize..).unwrap_or_default();
    rest.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The ELF header.
pub(crate) struct Header {
    pub machine: elf::Machine,
    pub entry: u64,
    pub segments: Range<u64>,
    pub sections: Range<u64>,
    pub section_names: usize,
}

impl Header {
    pub fn read(source: &(impl Source + ?Sized), position: u64) -> Option<Header> {
        let header: FileHeader64<LE> = source.record(position)?;
        let table = |start, count: u16, size: usize| span(start, u64::from(count) * size as u64);
        let elf::Ident { magic, class, data, .. } = header.e_ident;
        ((magic, class, data) == (elf::ELFMAG, elf::ELFCLASS64, elf::ELFDATA2LSB)).then(|| Header {
            machine: header.e_machine.get(LE),
            entry: header.e_entry.get(LE),
            segments: table(header.e_phoff.get(LE), header.e_phnum.get(LE), layout::SEGMENT_SIZE),
            sections: table(
                header.e_shoff.get(LE),
                header.e_shnum.get(LE),
                size_of::<SectionHeader64<LE>>(),
            ),
            section_names: header.e_shstrndx.get(LE).0.into(),
        })
    }
}

pub(crate) type RawSymbol = Sym64<LE>;
pub(crate) type Relocation = Rela64<LE>;

/// Where a symbol table and its strings are.
#[derive(Clone)]
pub(crate) struct SymbolTable {
    pub symbols: Range<u64>,
    pub strings: Range<u64>,
}

impl SymbolTable {
    /// Where in the strings the name of the symbol at `index` starts.
    pub fn name_of(&self, source: &(impl Source + ?Sized), index: u32) -> Option<u32> {
        let offset = u64::from(index) * size_of::<RawSymbol>() as u64;
        Some(source.record::<RawSymbol>(self.symbols.start.checked_add(offset)?)?.st_name.get(LE))
    }
}
