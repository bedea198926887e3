//! How an object names its class.

use tierone_unwind::Memory;

use crate::layout::Tables;
use crate::{Layout, Offset};

/// A pointer that is stored in fewer bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Narrow {
    base: u64,
    shift: u32,
}

impl Narrow {
    pub fn read(memory: &impl Memory, tables: &Tables, owner: &str, part: &str) -> Option<Narrow> {
        let field = |name| {
            let places =
                format!("{owner}::_{name} {owner}::{part}._{name} Universe::{part}._{name}");
            tables.offset(&places).ok()
        };
        Some(Narrow { base: memory.u64(field("base")?)?, shift: memory.u32(field("shift")?)? })
    }

    pub fn widen(self, stored: u64) -> u64 {
        if stored == 0 { 0 } else { self.base.plus(stored << (self.shift & 63)) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Header {
    Plain,
    Narrow(Narrow),
    Compact(Narrow),
}

impl Header {
    /// `tables` describe `CompressedKlassPointers`, or before JDK 13 `Universe`.
    pub fn read(layout: &Layout, memory: &impl Memory, tables: &Tables) -> Option<Header> {
        let narrow = || Narrow::read(memory, tables, "CompressedKlassPointers", "_narrow_klass");
        Some(if layout.flag(memory, "UseCompactObjectHeaders") == Some(true) {
            Header::Compact(narrow()?)
        } else if layout.flag(memory, "UseCompressedClassPointers") != Some(false) {
            Header::Narrow(narrow()?)
        } else {
            Header::Plain
        })
    }

    #[inline]
    pub fn class_of(self, memory: &impl Memory, object: u64) -> Option<u64> {
        const CLASS_IN_MARK: u32 = 42;
        Some(match self {
            _ if object == 0 => return None,
            Header::Plain => memory.u64(object.words(1))?,
            Header::Narrow(narrow) => narrow.widen(memory.u32(object.words(1))?.into()),
            Header::Compact(narrow) => narrow.widen(memory.u64(object)? >> CLASS_IN_MARK),
        })
    }
}
