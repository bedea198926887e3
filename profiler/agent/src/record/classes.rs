//! Names of allocated and locked classes. An id stays valid for the life of the process.

use std::io;
use std::sync::OnceLock;

use crate::jvm::jvmti;
use crate::record::store::{Id, Table};

const TABLE_BYTES: usize = 16 << 20;
const MAX_NAME_WORDS: usize = 128;

static CLASSES: OnceLock<Table> = OnceLock::new();

pub(super) fn prepare() -> io::Result<()> {
    if CLASSES.get().is_none() {
        let table = Table::new(1 << 12, TABLE_BYTES)?;
        CLASSES.get_or_init(|| table);
    }
    Ok(())
}

/// The id of a JVM signature such as `[B` or `Ljava/lang/String;`, or 0 when the table is full.
pub(crate) fn class_id(signature: &[u8]) -> u32 {
    let name = signature.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";"));
    let chunks = name.unwrap_or(signature).chunks(8).take(MAX_NAME_WORDS);
    let mut words = [0; MAX_NAME_WORDS];
    let length = chunks.len();
    for (word, chunk) in words.iter_mut().zip(chunks) {
        *word = chunk.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
    }
    let entry = CLASSES.get().and_then(|table| table.intern(words.get(..length)?));
    entry.map_or(0, |entry| entry.id.0)
}

/// An internal name, or an array's descriptor.
pub(crate) fn class_name(id: u32) -> Option<String> {
    let words = CLASSES.get()?.get(Id(id))?.key();
    let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).take_while(|it| *it != 0).collect();
    Some(jvmti::decode(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_back_from_their_ids() {
        prepare().unwrap();
        for (signature, name) in [("[B", "[B"), ("La/bcdefg;", "a/bcdefg"), ("[La/É;", "[La/É;")]
        {
            assert_eq!(class_name(class_id(signature.as_bytes())).unwrap(), name);
        }
        assert_eq!(class_name(0), None);
    }
}
