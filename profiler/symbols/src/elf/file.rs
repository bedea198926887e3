//! An ELF file and its sections.

use std::fs::{File, OpenOptions};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use object::LittleEndian as LE;
use object::elf::{self, SectionHeader64, SectionType};
use tierone_unwind::Cpu;

use super::layout::{BuildId, Segment};
use super::{Header, Source, SymbolTable, span, string_at};

/// A file that is read and not mapped, so that nobody can make it fault by truncating it.
pub(crate) struct DiskFile {
    pub file: File,
    length: u64,
}

impl DiskFile {
    pub fn open(path: &Path) -> Option<DiskFile> {
        // A pipe in the file's place must not block the dump.
        let mut options = OpenOptions::new();
        let file = (options.read(true).custom_flags(libc::O_NONBLOCK).open(path)).ok()?;
        let length = file.metadata().ok().filter(|it| it.is_file())?.len();
        Some(DiskFile { file, length })
    }
}

impl Source for DiskFile {
    fn end(&self) -> u64 {
        self.length
    }

    fn read(&self, position: u64, into: &mut [u8]) -> Option<()> {
        self.file.read_exact_at(into, position).ok()
    }
}

pub(crate) struct Section {
    name: u32,
    pub kind: SectionType,
    pub address: u64,
    pub in_file: Range<u64>,
    link: usize,
}

pub(crate) struct ElfFile<'a, S: ?Sized> {
    pub source: &'a S,
    header: Header,
    pub sections: Vec<Section>,
    names: Vec<u8>,
}

impl<'a, S: Source + ?Sized> ElfFile<'a, S> {
    pub fn parse(source: &'a S) -> Option<Self> {
        let header = Header::read(source, 0)?;
        let mut sections = Vec::new();
        source.each_record(header.sections.clone(), |section: &SectionHeader64<LE>| {
            sections.push(Section {
                name: section.sh_name.get(LE),
                kind: section.sh_type.get(LE),
                address: section.sh_addr.get(LE),
                in_file: span(section.sh_offset.get(LE), section.sh_size.get(LE)),
                link: section.sh_link.get(LE) as usize,
            });
        })?;
        let names = source.bytes(sections.get(header.section_names)?.in_file.clone())?;
        Some(ElfFile { source, header, sections, names })
    }

    pub fn cpu(&self) -> Option<Cpu> {
        match self.header.machine {
            elf::EM_X86_64 => Some(Cpu::X64),
            elf::EM_AARCH64 => Some(Cpu::Arm64),
            elf::EM_RISCV => Some(Cpu::Riscv64),
            _ => None,
        }
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        let has_name = |it: &&Section| string_at(&self.names, it.name) == name.as_bytes();
        self.sections.iter().find(has_name)
    }

    /// The table of the kind `SHT_SYMTAB` or `SHT_DYNSYM`.
    pub fn symbols(&self, kind: SectionType) -> Option<SymbolTable> {
        let section = self.sections.iter().find(|it| it.kind == kind)?;
        Some(SymbolTable {
            symbols: section.in_file.clone(),
            strings: self.sections.get(section.link)?.in_file.clone(),
        })
    }

    pub fn build_id(&self) -> Option<BuildId> {
        // A debug file keeps the note's section, but its program headers may point anywhere.
        if let Some(section) = self.section(".note.gnu.build-id") {
            return BuildId::find(self.source, &section.in_file, 4);
        }
        let segments = self.source.bytes(self.header.segments.clone())?;
        let mut notes = Segment::all(&segments).filter(|it| it.kind == elf::PT_NOTE);
        notes.find_map(|note| BuildId::find(self.source, &note.in_file, note.align))
    }

    /// The name and the CRC-32 of the separate debug file.
    pub fn debug_link(&self) -> Option<(Vec<u8>, u32)> {
        let bytes = (self.source).bytes(self.section(".gnu_debuglink")?.in_file.clone())?;
        let checksum = u32::from_le_bytes(*bytes.last_chunk()?);
        Some((string_at(&bytes, 0).to_vec(), checksum))
    }
}
