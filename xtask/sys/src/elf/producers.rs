//! How a file's parts were compiled, as its debug information says.

use std::path::Path;

use fs_err::File;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};

#[derive(Debug, PartialEq)]
pub enum Producer {
    /// With its last `-march` or `-mcpu`, if it names one.
    C(Option<String>),
    /// It does not record its flags.
    Rust,
}

/// One for each way in which a part was compiled.
pub fn of(path: &Path) -> Vec<Producer> {
    let read = || {
        let data = ReadCache::new(File::open(path).ok()?);
        let strings = ElfFile64::<Endianness, _>::parse(&data)
            .ok()?
            .section_by_name(".debug_str")?
            .data()
            .ok()?;
        Some(
            strings
                .split(|byte| *byte == 0)
                .filter_map(|it| parse(str::from_utf8(it).ok()?))
                .collect(),
        )
    };
    read().unwrap_or_default()
}

fn parse(text: &str) -> Option<Producer> {
    if text.starts_with("clang LLVM (rustc version ") {
        return Some(Producer::Rust);
    }
    let flag = || text.split(' ').rfind(|it| it.starts_with("-march=") || it.starts_with("-mcpu="));
    (text.starts_with("GNU C") || text.starts_with("clang version "))
        .then(|| Producer::C(flag().map(str::to_owned)))
}
