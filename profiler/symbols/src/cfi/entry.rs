//! Finds the frame description entry (FDE) of an address, and its common entry (CIE).

use std::ops::Range;

use tierone_unwind::{Memory, partition_point};

use super::reader::{ABSOLUTE, Reader};

pub(super) struct Entry {
    pub common: Common,
    /// The instructions that the entry describes.
    pub code: Range<u64>,
    pub program: Range<u64>,
}

pub(super) struct Common {
    pub code_factor: u64,
    pub data_factor: i64,
    pub return_column: u8,
    pub pointer_encoding: u8,
    has_augmentation_data: bool,
    pub program: Range<u64>,
}

pub(super) fn find(memory: &impl Memory, header: u64, pc: u64) -> Option<Entry> {
    let mut reader = Reader::new(memory, search(memory, header, pc)?);
    let end = entry_end(&mut reader)?;
    let common_at = reader.at.checked_sub(reader.u32()?.into())?;
    let common = common(memory, common_at)?;
    let start = reader.pointer(common.pointer_encoding)?;
    let length = reader.number(common.pointer_encoding)?;
    if pc.checked_sub(start)? >= length {
        return None;
    }
    if common.has_augmentation_data {
        reader.block()?;
    }
    Some(Entry { common, code: start..start.saturating_add(length), program: reader.at..end })
}

/// The address of the last entry that starts at or before `pc`.
fn search(memory: &impl Memory, header: u64, pc: u64) -> Option<u64> {
    // Pairs of 32-bit offsets from the header: the only kind of table that linkers write.
    const TABLE_ENCODING: u8 = 0x3b;
    let mut reader = Reader::new(memory, header);
    let [1, frame_encoding, count_encoding, TABLE_ENCODING] = reader.u32()?.to_le_bytes() else {
        return None;
    };
    reader.number(frame_encoding)?;
    let count = u32::try_from(reader.number(count_encoding)?).ok()?;
    let field = |at: u64| Some(header.wrapping_add(memory.u32(at)? as i32 as u64));
    let after = partition_point(memory, (reader.at, 8, count.into()), |at| Some(field(at)? <= pc))?;
    field(reader.at.checked_add(after.checked_sub(1)? * 8 + 4)?)
}

fn entry_end(reader: &mut Reader<impl Memory>) -> Option<u64> {
    // This bounds the time that a step can take. It also rules out 64-bit lengths.
    const MAX_LENGTH: u32 = 1 << 18;
    let length = reader.u32().filter(|n| (1..=MAX_LENGTH).contains(n))?;
    reader.at.checked_add(length.into())
}

fn common(memory: &impl Memory, at: u64) -> Option<Common> {
    let mut reader = Reader::new(memory, at);
    let end = entry_end(&mut reader)?;
    let (0, version @ (1 | 3)) = (reader.u32()?, reader.u8()?) else {
        return None;
    };
    let augmentation = augmentation(&mut reader)?;
    let code_factor = reader.unsigned()?;
    let data_factor = reader.signed()?;
    let return_column = match version {
        1 => reader.u8()?,
        _ => reader.register()?,
    };
    let pointer_encoding = match augmentation {
        [0, ..] => ABSOLUTE,
        [b'z', letters @ ..] => pointer_encoding(Reader::new(memory, reader.block()?), &letters)?,
        _ => return None,
    };
    Some(Common {
        code_factor,
        data_factor,
        return_column,
        pointer_encoding,
        has_augmentation_data: matches!(augmentation, [b'z', ..]),
        program: reader.at..end,
    })
}

fn augmentation(reader: &mut Reader<impl Memory>) -> Option<[u8; 8]> {
    let mut letters = [0; 8];
    for letter in &mut letters {
        *letter = reader.u8()?;
        if *letter == 0 {
            return Some(letters);
        }
    }
    None
}

fn pointer_encoding(mut data: Reader<impl Memory>, letters: &[u8]) -> Option<u8> {
    data.unsigned()?;
    for letter in letters {
        match letter {
            b'R' => return data.u8(),
            b'L' => {
                data.u8()?;
            }
            b'P' => {
                let encoding = data.u8()?;
                data.number(encoding)?;
            }
            // A signal frame, arm64's B key and its tagged stacks come without data.
            0 | b'S' | b'B' | b'G' => {}
            _ => return None,
        }
    }
    Some(ABSOLUTE)
}
