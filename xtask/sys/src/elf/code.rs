//! Where an ELF file has its code, and its functions.

use std::ops::Range;

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSymbol, SymbolKind, elf};

/// A segment that can be executed.
pub struct Segment {
    pub in_file: Range<u64>,
    pub address: u64,
}

pub struct Function {
    pub name: String,
    /// Empty for assembly code that gives no size.
    pub addresses: Range<u64>,
}

fn parse(bytes: &[u8]) -> Result<ElfFile64<'_, Endianness>> {
    ElfFile64::parse(bytes).context("it is a damaged ELF file")
}

pub fn segments(bytes: &[u8]) -> Result<Vec<Segment>> {
    let file = parse(bytes)?;
    let order = file.endian();
    let code = file
        .elf_program_headers()
        .iter()
        .filter(|it| it.p_type(order) == elf::PT_LOAD && it.p_flags(order).0 & elf::PF_X.0 != 0);
    Ok(Vec::from_iter(code.map(|it| {
        let (start, size) = it.file_range(order);
        Segment { in_file: start..start.saturating_add(size), address: it.p_vaddr(order) }
    })))
}

/// By address. Of several names for one function, the shortest comes last.
pub fn functions(bytes: &[u8]) -> Result<Vec<Function>> {
    let file = parse(bytes)?;
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let defined = symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
    let mut all = Vec::from_iter(defined.filter_map(|it| {
        let addresses = it.address()..it.address().saturating_add(it.size());
        Some(Function { name: it.name().ok()?.to_owned(), addresses })
    }));
    all.sort_by_key(|it| (it.addresses.start, usize::MAX - it.name.len()));
    Ok(all)
}
