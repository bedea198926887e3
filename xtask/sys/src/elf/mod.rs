//! What an ELF file needs from the machine that runs it.

pub mod code;
pub mod extensions;
pub mod producers;
pub mod riscv;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fs_err::File;
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, Object, ReadCache, ReadRef, elf};

#[derive(Clone, Debug, Default)]
pub struct Elf {
    pub machine: u16,
    pub is_big_endian: bool,
    pub flags: u32,
    pub kind: Kind,
    pub interpreter: Option<String>,
    pub needed: Vec<String>,
    /// Its RUNPATH or RPATH.
    pub search_path: Option<String>,
    pub versions: Vec<VersionNeed>,
    pub executable_stack: bool,
    pub riscv_isa: Option<String>,
    /// The x86-64 level that the file says it needs, which few do.
    pub x64_level: Option<&'static str>,
    /// The largest page size that every loaded segment suits.
    pub largest_page: Option<u64>,
    /// In hexadecimal.
    pub build_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Program,
    Library,
    /// An object file or a core dump: nothing that a loader maps.
    Other,
}

/// A symbol version that the loader insists on, even for weak symbols.
#[derive(Clone, Debug)]
pub struct VersionNeed {
    pub library: String,
    pub version: String,
    pub symbols: Vec<String>,
}

pub fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == elf::ELFMAG
}

impl Elf {
    /// Reads only the headers and tables, however large the file is.
    pub fn read(path: &Path) -> Result<Elf> {
        Elf::parse(&ReadCache::new(File::open(path)?))
    }

    fn parse<'a>(data: impl ReadRef<'a>) -> Result<Elf> {
        if data.read_bytes_at(4, 1).is_ok_and(|class| class != [2]) {
            bail!("it is built for the wrong machine: not a 64-bit one");
        }
        let file = ElfFile64::<Endianness, _>::parse(data).context("it is a damaged ELF file")?;
        let (header, order) = (file.elf_header(), file.endian());
        let mut found = Elf {
            machine: header.e_machine(order).0,
            is_big_endian: order == Endianness::Big,
            flags: header.e_flags(order).0,
            // Without a header that says otherwise, loaders make the stack executable.
            executable_stack: true,
            build_id: file.build_id()?.map(hex::encode),
            versions: version_needs(&file)?,
            ..Elf::default()
        };
        for segment in file.elf_program_headers() {
            if let Some(interpreter) = segment.interpreter(order, data)? {
                found.interpreter = Some(text(interpreter));
            }
            if segment.p_type(order) == elf::PT_LOAD {
                // A page is mapped whole, so the address and the offset must agree within one.
                let apart = segment.p_vaddr(order).wrapping_sub(segment.p_offset(order));
                let page = 1 << (apart | segment.p_align(order).max(1)).trailing_zeros();
                found.largest_page = Some(found.largest_page.map_or(page, |it| it.min(page)));
            }
            if segment.p_type(order) == elf::PT_GNU_STACK {
                found.executable_stack = segment.p_flags(order).0 & elf::PF_X.0 != 0;
            }
        }
        let dynamic = file.elf_dynamic_table()?;
        let mut position_independent_program = false;
        for entry in dynamic.dynamics() {
            let string = || entry.string(order, *dynamic.strings()).map(text);
            match entry.tag(order) {
                elf::DT_NEEDED => found.needed.push(string()?),
                elf::DT_RUNPATH | elf::DT_RPATH => found.search_path = Some(string()?),
                elf::DT_FLAGS_1 => {
                    position_independent_program = entry.val(order) & elf::DF_1_PIE.0 != 0
                }
                _ => {}
            }
        }
        found.kind = match header.e_type(order) {
            elf::ET_EXEC => Kind::Program,
            elf::ET_DYN if position_independent_program || found.interpreter.is_some() => {
                Kind::Program
            }
            elf::ET_DYN => Kind::Library,
            _ => Kind::Other,
        };
        if header.e_machine(order) == elf::EM_RISCV {
            let mut sections = file.elf_section_table().iter();
            if let Some(section) =
                sections.find(|it| it.sh_type(order) == elf::SHT_RISCV_ATTRIBUTES)
            {
                found.riscv_isa = riscv::isa_attribute(section.data(order, data)?)?;
            }
        }
        if header.e_machine(order) == elf::EM_X86_64 {
            found.x64_level = x64_level(&file)?;
        }
        Ok(found)
    }
}

fn x64_level<'a, R: ReadRef<'a>>(
    file: &ElfFile64<'a, Endianness, R>,
) -> Result<Option<&'static str>> {
    /// One for each bit of the property.
    const LEVELS: [&str; 4] = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"];
    let order = file.endian();
    let Some((_, section)) = file.elf_section_table().section_by_name(order, b".note.gnu.property")
    else {
        return Ok(None);
    };
    let mut bits = 0;
    for note in section.notes(order, file.data())?.into_iter().flatten() {
        for property in note?.gnu_properties(order).into_iter().flatten() {
            let property = property?;
            if property.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED {
                bits |= property.data_u32(order)?;
            }
        }
    }
    Ok(bits.checked_ilog2().and_then(|bit| LEVELS.get(bit as usize).copied()))
}

fn version_needs<'a, R: ReadRef<'a>>(
    file: &ElfFile64<'a, Endianness, R>,
) -> Result<Vec<VersionNeed>> {
    let (sections, data, order) = (file.elf_section_table(), file.data(), file.endian());
    let Some((libraries, link)) = sections.gnu_verneed(order, data)? else {
        return Ok(Vec::new());
    };
    let strings = sections.strings(order, data, link)?;
    let mut needs = Vec::new();
    for library in libraries {
        let (library, versions) = library?;
        for version in versions {
            needs.push(VersionNeed {
                library: text(library.file(order, strings)?),
                version: text(version?.name(order, strings)?),
                symbols: Vec::new(),
            });
        }
    }
    let Some(table) = sections.versions(order, data)? else {
        return Ok(needs);
    };
    let symbols = file.elf_dynamic_symbol_table();
    for (index, symbol) in symbols.enumerate() {
        let Some(version) = table.version(table.version_index(order, index).index())? else {
            continue;
        };
        if let Some(need) = needs.iter_mut().find(|need| need.version.as_bytes() == version.name())
        {
            need.symbols.push(text(symbol.name(order, symbols.strings())?));
        }
    }
    Ok(needs)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Those of `offered`, which go by their names, that loading any of `files` would load.
pub fn needed_among(
    files: &[PathBuf],
    offered: &BTreeMap<String, PathBuf>,
) -> BTreeMap<String, PathBuf> {
    let (mut pending, mut needed) = (Vec::from_iter(files), BTreeMap::new());
    while let Some(file) = pending.pop() {
        let elf = is_elf(file).then(|| Elf::read(file).ok()).flatten();
        for name in elf.map(|it| it.needed).unwrap_or_default() {
            if let Some(library) = offered.get(&name)
                && needed.insert(name, library.clone()).is_none()
            {
                pending.push(library);
            }
        }
    }
    needed
}

#[cfg(test)]
mod tests {
    use fs_err as fs;

    use super::*;

    #[test]
    fn a_damaged_file_is_read_or_refused() {
        let whole = fs::read("/bin/sh").unwrap();
        let shell = Elf::parse(whole.as_slice()).unwrap();
        assert_eq!(shell.kind, Kind::Program);
        assert!(!shell.executable_stack);

        let mut random = fastrand::Rng::with_seed(4);
        let mut refused = 0;
        for _ in 0..500 {
            let mut bytes = whole.clone();
            for _ in 0..20 {
                // The tables lie at both ends.
                let at = random.usize(..4096);
                let at = if random.bool() { at } else { bytes.len() - 1 - at };
                bytes[at] = random.u8(..);
            }
            refused += usize::from(Elf::parse(bytes.as_slice()).is_err());
        }
        assert!((1..500).contains(&refused), "{refused} were refused");
    }
}
