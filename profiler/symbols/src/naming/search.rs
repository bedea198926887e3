//! Finds functions and variables by the names that people give them.

use object::LittleEndian as LE;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, STT_OBJECT};

use super::demangle::demangle;
use super::{debug_file, file_of, is_same};
use crate::elf::file::{DiskFile, ElfFile};
use crate::elf::{RawSymbol, Source, string_at};
use crate::{Library, Native};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// As the linker spells it.
    pub name: String,
    pub address: u64,
}

impl Native {
    /// The functions and variables of all modules, exported or not, that are called `pattern`:
    /// mangled, or as a frame shows it. A `*` at its end stands for any rest.
    ///
    /// Each address comes once. A compiler's clones come last, and its cold parts not at all.
    pub fn search(&self, pattern: &str) -> Vec<Definition> {
        let libraries = self.libraries();
        let found = libraries.iter().filter_map(|it| self.search_in(it, pattern)).flatten();
        let mut found: Vec<_> = found.filter(|it| !it.name.contains(".cold")).collect();
        found.sort_by_key(|it| it.address);
        found.dedup_by_key(|it| it.address);
        found.sort_by(|a, b| (a.name.contains('.'), &a.name).cmp(&(b.name.contains('.'), &b.name)));
        found
    }

    /// Takes the fullest table: the file's own, its debug file's, or that of its exports.
    fn search_in(&self, library: &Library, pattern: &str) -> Option<Vec<Definition>> {
        let module = self.modules.module(library.index())?;
        let file = file_of(self, library.index(), &module)?;
        let elf = ElfFile::parse(&*file).filter(|elf| is_same(&module, elf))?;
        let search = |elf: &ElfFile<DiskFile>, kind| {
            let (table, mut found) = (elf.symbols(kind)?, Vec::new());
            let (strings, is_match) = (elf.source.bytes(table.strings)?, matcher(pattern));
            elf.source.each_record(table.symbols, |symbol: &RawSymbol| {
                if matches!(symbol.st_type(), STT_FUNC | STT_OBJECT)
                    && !symbol.st_shndx.get(LE).is_special()
                    && let Ok(name) = str::from_utf8(string_at(&strings, symbol.st_name.get(LE)))
                    && is_match(name)
                {
                    let address = library.bias().wrapping_add(symbol.st_value.get(LE));
                    found.push(Definition { name: name.into(), address });
                }
            })?;
            Some(found)
        };
        let in_debug_file = || {
            let file = debug_file::find(&self.modules.process, &module, Some(&elf))?;
            search(&ElfFile::parse(&file)?, SHT_SYMTAB)
        };
        search(&elf, SHT_SYMTAB).or_else(in_debug_file).or_else(|| search(&elf, SHT_DYNSYM))
    }
}

fn matcher(pattern: &str) -> impl Fn(&str) -> bool {
    let stem = pattern.strip_suffix('*');
    let fits = move |name: &str| stem.map_or(name == pattern, |stem| name.starts_with(stem));
    // Demangling is slow, and a mangled name spells out nearly every word.
    let words = pattern.split(|it: char| !it.is_alphanumeric() && it != '_');
    let words = words.filter(|it| !["operator", "std", "anonymous", "namespace"].contains(it));
    let clue = words.max_by_key(|it| it.len()).unwrap_or_default();
    move |name| fits(name) || name.contains(clue) && fits(&demangle(name).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    static PRIVATE_VARIABLE: u64 = 0x5eed;

    #[test]
    fn finds_this_programs_private_function_and_variable() {
        let native = Native::current();
        let addresses =
            |pattern| Vec::from_iter(native.search(pattern).iter().map(|it| it.address));
        let variable = std::hint::black_box(&raw const PRIVATE_VARIABLE) as u64;
        assert_eq!(addresses("tierone_symbols::naming::search::tests::PRIVATE_*"), [variable]);
        let function = file_of as *const () as u64;
        assert_eq!(addresses("tierone_symbols::naming::file_of"), [function]);
        assert_eq!(addresses("tierone_symbols::naming::file_o"), []);
    }

    #[test]
    fn a_cpp_name_matches_with_or_without_its_mangling() {
        let (humongous, regions) = ("_ZN4Heap9humongousEm", "_ZN4Heap17humongous_regionsEj");
        for (pattern, expected) in [
            ("Heap::humongous", [true, false]),
            ("Heap::hum*", [true, true]),
            (regions, [false, true]),
            ("humongous", [false, false]),
        ] {
            assert_eq!([humongous, regions].map(matcher(pattern)), expected, "{pattern}");
        }
        assert!(matcher("Heap::operator new")("_ZN4HeapnwEm"));
    }
}
