//! The dynamic section of a loaded module: all there is when its file is gone.

use std::ops::Range;

use object::elf::{
    DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_NULL, DT_PLTRELSZ, DT_RELA, DT_RELACOUNT, DT_RELASZ,
    DT_STRSZ, DT_STRTAB, DT_SYMTAB, Dyn64, DynamicTag,
};
use object::{LittleEndian as LE, U32};

use super::layout::Layout;
use super::{RawSymbol, Relocation, Source, SymbolTable, records, span};

pub(crate) struct Dynamic {
    entries: Vec<(DynamicTag, u64)>,
    bias: u64,
    end: u64,
}

impl Dynamic {
    pub fn read(image: &(impl Source + ?Sized), layout: &Layout, bias: u64) -> Option<Dynamic> {
        let bytes = image.bytes(layout.dynamic.clone())?;
        let entries =
            records(&bytes).iter().map(|it: &Dyn64<LE>| (it.d_tag.get(LE), it.d_val.get(LE)));
        Some(Dynamic {
            entries: entries.take_while(|&(tag, _)| tag != DT_NULL).collect(),
            bias,
            end: layout.end,
        })
    }

    fn value(&self, tag: DynamicTag) -> Option<u64> {
        let entry = self.entries.iter().find(|entry| entry.0 == tag)?;
        Some(entry.1)
    }

    /// glibc relocates these in place, though not on riscv64 or in the vDSO. musl never does.
    fn address(&self, tag: DynamicTag) -> Option<u64> {
        let value = self.value(tag)?;
        let linked = value.wrapping_sub(self.bias);
        Some(if linked < self.end { linked } else { value })
    }

    fn table(&self, start: DynamicTag, size: DynamicTag) -> Option<Range<u64>> {
        Some(span(self.address(start)?, self.value(size)?))
    }

    /// The relocation tables, without the leading entries that name no symbol.
    pub fn relocations(&self) -> impl Iterator<Item = Range<u64>> {
        let unnamed =
            self.value(DT_RELACOUNT).unwrap_or(0).saturating_mul(size_of::<Relocation>() as u64);
        let data = self.table(DT_RELA, DT_RELASZ);
        let data = data.map(|table| table.start.saturating_add(unnamed)..table.end);
        data.into_iter().chain(self.table(DT_JMPREL, DT_PLTRELSZ))
    }

    pub fn symbols(&self, image: &(impl Source + ?Sized)) -> Option<SymbolTable> {
        let size = self.symbol_count(image)?.checked_mul(size_of::<RawSymbol>() as u64)?;
        Some(SymbolTable {
            symbols: span(self.address(DT_SYMTAB)?, size),
            strings: self.table(DT_STRTAB, DT_STRSZ)?,
        })
    }

    /// Only the hash tables tell where the symbols end.
    fn symbol_count(&self, image: &(impl Source + ?Sized)) -> Option<u64> {
        let word = |table: u64, index: u64| {
            image.array(table.checked_add(4 * index)?).map(|it| u64::from(u32::from_le_bytes(it)))
        };
        if let Some(hash) = self.address(DT_HASH) {
            return word(hash, 1);
        }
        let hash = self.address(DT_GNU_HASH)?;
        let (bucket_count, first_hashed) = (word(hash, 0)?, word(hash, 1)?);
        let buckets = span(hash.checked_add(16 + 8 * word(hash, 2)?)?, 4 * bucket_count);
        let mut last = 0;
        image.each_record(buckets.clone(), |it: &U32<LE>| last = last.max(it.get(LE).into()))?;
        if last < first_hashed {
            return Some(first_hashed);
        }
        // The low bit ends the last bucket's chain.
        while word(buckets.end, last - first_hashed)? & 1 == 0 {
            last += 1;
        }
        Some(last + 1)
    }
}
