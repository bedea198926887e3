//! Which RISC-V extensions a program, a library or an archive holds code for.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use fs_err::File;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef,
    SectionKind, SymbolKind,
};

use super::riscv;

/// Go's library has vector code in every program, and Go's own builders test it.
const GO_LIBRARY: [&str; 8] =
    ["runtime.", "internal/", "crypto/", "math/", "compare", "indexByte", "memequal", "memeqbody"];

/// Those that `has` declines. A file of another kind has none.
pub fn beyond(path: &Path, has: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let Ok(data) = File::open(path).map(ReadCache::new) else { return BTreeSet::new() };
    let parts = match ArchiveFile::parse(&data) {
        Ok(archive) => archive.members().map_while(Result::ok).map(|it| it.file_range()).collect(),
        Err(_) => vec![(0, (&data).len().unwrap_or(0))],
    };
    let isas = parts.into_iter().flat_map(|(start, size)| isas(data.range(start, size)));
    let mut names = BTreeSet::from_iter(isas.flat_map(|isa| riscv::beyond(&isa, &has)));
    if names.contains("v") {
        names.retain(|name| !name.starts_with("zve") && !name.starts_with("zvl"));
    }
    names
}

/// The attribute misses what a single function turns on, which only the assembler's marks show.
/// Some assemblers leave none, and instructions can be written as numbers.
fn isas<'a>(data: impl ReadRef<'a>) -> BTreeSet<String> {
    let file = ElfFile64::<LittleEndian, _>::parse(data).ok();
    let Some(file) = file.filter(|it| it.architecture() == Architecture::Riscv64) else {
        return BTreeSet::new();
    };
    let attributes = file.section_by_name(".riscv.attributes");
    let attribute = attributes.and_then(|it| riscv::isa_attribute(it.data().ok()?).ok()?);
    let marks = file.symbols().filter_map(|it| it.name().ok()?.strip_prefix("$x"));
    let marks = marks.filter(|isa| isa.starts_with("rv64")).filter_map(|it| it.split('.').next());
    let mut isas = BTreeSet::from_iter(marks.map(str::to_owned).chain(attribute));

    let is_go = file.section_by_name(".go.buildinfo").is_some();
    for section in file.sections().filter(|it| it.kind() == SectionKind::Text) {
        let not_own_code = file.symbols().filter(|it| {
            let is_gos = |name: &str| GO_LIBRARY.iter().any(|start| name.starts_with(start));
            it.section_index() == Some(section.index())
                && (it.kind() == SymbolKind::Data || is_go && it.name().is_ok_and(is_gos))
        });
        let passed_over: Vec<Range<u64>> =
            not_own_code.map(|it| it.address()..it.address().saturating_add(it.size())).collect();
        let is_own = |at: u64| {
            !passed_over.iter().any(|it| it.contains(&section.address().wrapping_add(at)))
        };
        if vector_settings(section.data().unwrap_or_default()).any(is_own) {
            isas.insert("rv64v".to_owned());
        }
    }
    isas
}

/// The offsets of the instructions that set the vector length, without which no vector code runs.
fn vector_settings(code: &[u8]) -> impl Iterator<Item = u64> {
    let length = |at: usize| Some(if code.get(at)? & 3 == 3 { 4 } else { 2 });
    let starts = std::iter::successors(Some(0), move |&at| Some(at + length(at)?));
    let word = |at: usize| Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?));
    starts.filter(move |&at| word(at).is_some_and(sets_vector_length)).map(|at| at as u64)
}

fn sets_vector_length(word: u32) -> bool {
    let is_valid_type = |vtype: u32| vtype < 256 && vtype >> 3 & 7 < 4 && vtype & 7 != 4;
    word & 0x707f == 0x7057
        && match word >> 30 {
            0 | 1 => is_valid_type(word >> 20 & 0x7ff),
            2 => word >> 25 == 0x40,
            _ => is_valid_type(word >> 20 & 0x3ff),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_setting_is_found_among_instructions_of_either_length_and_never_inside_one() {
        // `vsetvli`, `vsetivli` and `vsetvl`.
        let settings = [0x0d05_72d7_u32, 0xc000_7057, 0x80b5_72d7];
        // `lui` with a constant that reads like the start of one, `nop`, and `c.nop`.
        let others: [&[u8]; 3] = [b"\x37\x05\x57\x70", b"\x13\0\0\0", b"\x01\0"];
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..200 {
            let (mut code, mut expected) = (Vec::new(), Vec::new());
            for _ in 0..random.usize(..30) {
                if random.u8(..10) == 0 {
                    expected.push(code.len() as u64);
                    code.extend(random.choice(settings).unwrap().to_le_bytes());
                } else {
                    code.extend(random.choice(others).unwrap());
                }
            }
            code.extend(&b"\x57\x70\0"[..random.usize(..4)]);
            assert_eq!(Vec::from_iter(vector_settings(&code)), expected);
        }
    }
}
