//! What a loaded module exports.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::SHN_UNDEF;

use super::dynamic::Dynamic;
use super::layout::Layout;
use super::{RawSymbol, Source, string_at};

pub(crate) fn find(
    image: &impl Source,
    layout: &Layout,
    bias: u64,
    prefix: &str,
) -> Option<HashMap<String, u64>> {
    let table = Dynamic::read(image, layout, bias)?.symbols(image)?;
    let strings = image.bytes(table.strings)?;
    let mut found = HashMap::new();
    image.each_record(table.symbols, |symbol: &RawSymbol| {
        let name = String::from_utf8_lossy(string_at(&strings, symbol.st_name.get(LE)));
        if symbol.st_shndx.get(LE) != SHN_UNDEF && name.starts_with(prefix) {
            found.insert(name.into_owned(), bias.wrapping_add(symbol.st_value.get(LE)));
        }
    })?;
    Some(found)
}
