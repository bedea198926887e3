//! The tables in which libjvm describes its C++ types.

use std::collections::{BTreeMap, BTreeSet};

use tierone_unwind::Memory;

use super::{Integer, LayoutError};
use crate::Offset;

/// Real tables have about a thousand entries, and names under a hundred bytes.
const MAX_ENTRIES: u64 = 20_000;
const MAX_NAME: u64 = 256;

struct Field {
    type_name: String,
    /// The address, if the field is static.
    offset: u64,
}

/// Lookups take alternative names, separated by spaces, as fields move between versions.
pub(crate) struct Tables {
    fields: BTreeMap<String, Field>,
    sizes: BTreeMap<String, u64>,
}

/// The text of a C string, cut at a fixed length.
pub(crate) fn c_string(memory: &impl Memory, address: u64) -> Option<String> {
    let mut bytes = Vec::new();
    for offset in 0..MAX_NAME {
        match memory.u8(address.plus(offset))? {
            0 => break,
            byte => bytes.push(byte),
        }
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

impl Tables {
    /// Reads what the tables say of `types`, which are separated by spaces.
    pub fn read(
        memory: &impl Memory,
        symbol: impl Fn(&str) -> Option<u64>,
        types: &str,
    ) -> Result<Tables, LayoutError> {
        let types = BTreeSet::from_iter(types.split_whitespace());
        let variable = |name: &str| {
            let name = format!("gHotSpotVM{name}");
            symbol(&name).and_then(|at| memory.u64(at)).ok_or(LayoutError::NotHotSpot(name))
        };
        let unreadable = || LayoutError::Unreadable("its type tables");
        let word = |entry: u64, column: u64| memory.u64(entry.plus(column)).ok_or_else(unreadable);
        let text = |entry, column| match word(entry, column)? {
            0 => Ok(String::new()),
            address => c_string(memory, address).ok_or_else(unreadable),
        };
        // The entries for the wanted types, each with its type's name.
        let entries = |table: &str| {
            let first = variable(&format!("{table}s"))?;
            let stride = variable(&format!("{table}EntryArrayStride"))?;
            let name_column = variable(&format!("{table}EntryTypeNameOffset"))?;
            let mut wanted = Vec::new();
            for index in 0..MAX_ENTRIES {
                let entry = first.plus(index.wrapping_mul(stride));
                match text(entry, name_column)? {
                    name if name.is_empty() => return Ok(wanted),
                    name if types.contains(name.as_str()) => wanted.push((name, entry)),
                    _ => {}
                }
            }
            Err(unreadable())
        };

        let structs = entries("Struct")?;
        let column = |name: &str| variable(&format!("StructEntry{name}Offset"));
        let (name, type_name) = (column("FieldName")?, column("TypeString")?);
        let (is_static, offset, address) =
            (column("IsStatic")?, column("Offset")?, column("Address")?);
        let mut fields = BTreeMap::new();
        for (owner, entry) in structs {
            let place = if word(entry, is_static)? as u32 == 0 { offset } else { address };
            let field = Field { type_name: text(entry, type_name)?, offset: word(entry, place)? };
            fields.insert(format!("{owner}::{}", text(entry, name)?), field);
        }

        let size = variable("TypeEntrySizeOffset")?;
        let mut sizes = BTreeMap::new();
        for (name, entry) in entries("Type")? {
            sizes.insert(name, word(entry, size)?);
        }
        Ok(Tables { fields, sizes })
    }

    pub fn has(&self, names: &str) -> bool {
        self.field(names).is_ok()
    }

    /// A field's offset, or a static field's address.
    pub fn offset(&self, names: &str) -> Result<u64, LayoutError> {
        Ok(self.field(names)?.offset)
    }

    /// A field whose width differs between versions.
    pub fn integer(&self, names: &str) -> Result<Integer, LayoutError> {
        let Field { type_name, offset } = self.field(names)?;
        match type_name.as_str() {
            "int" | "jint" | "uint32_t" | "unsigned int" => Ok(Integer::I32(*offset)),
            "int16_t" | "short" => Ok(Integer::I16(*offset)),
            "u2" | "uint16_t" | "unsigned short" => Ok(Integer::U16(*offset)),
            other => Err(LayoutError::UnknownType { field: names.into(), found: other.into() }),
        }
    }

    pub fn size(&self, names: &str) -> Result<u64, LayoutError> {
        first_of(&self.sizes, names).copied()
    }

    fn field(&self, names: &str) -> Result<&Field, LayoutError> {
        first_of(&self.fields, names)
    }
}

fn first_of<'a, T>(map: &'a BTreeMap<String, T>, names: &str) -> Result<&'a T, LayoutError> {
    let found = names.split(' ').find_map(|name| map.get(name));
    found.ok_or_else(|| LayoutError::Missing(names.replace(' ', " or ")))
}
