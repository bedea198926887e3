//! A tiny static program that puts fixed words before its arguments.
//!
//! binfmt_misc gives an interpreter no options. Variables could carry them, but tests clear their
//! environment, and a script's shell would obey an `LD_PRELOAD` that is meant for the target.

use std::path::PathBuf;

use super::host::{Host, STUB_LENGTH, STUB_TABLE};

/// Where the file is mapped.
const BASE: u64 = STUB_TABLE & !0xffff;
/// After both headers.
const CODE: u64 = 64 + 56;

/// The header of a 64-bit program with one segment.
pub fn elf_header(machine: u16) -> Vec<u8> {
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    // The type, the machine and the version.
    bytes.extend([2, machine, 1, 0].map(u16::to_le_bytes).as_flattened());
    // The entry, and where segments and sections are listed.
    bytes.extend([BASE + CODE, 64, 0].map(u64::to_le_bytes).as_flattened());
    // The flags, and the sizes and counts of headers.
    bytes.extend([0, 0, 64, 56, 1, 0, 0, 0].map(u16::to_le_bytes).as_flattened());
    bytes
}

pub fn program(host: &Host, words: &[PathBuf]) -> Vec<u8> {
    let (mut table, mut texts) = (Vec::new(), Vec::new());
    let first_text = STUB_TABLE + 8 * (words.len() as u64 + 1);
    for word in words.iter().rev() {
        table.extend((first_text + texts.len() as u64).to_le_bytes());
        texts.extend(word.as_os_str().as_encoded_bytes().iter().chain(&[0]));
    }
    table.extend([0; 8]);
    table.append(&mut texts);

    let size = STUB_TABLE - BASE + table.len() as u64;
    let mut bytes = elf_header(host.machine);
    // A loaded segment, to be read and executed.
    bytes.extend([1, 5].map(u32::to_le_bytes).as_flattened());
    bytes.extend([0, BASE, BASE, size, size, 1 << 16].map(u64::to_le_bytes).as_flattened());
    // SAFETY: our own code is readable and constant, and the stub's padding alone is this long.
    bytes.extend(unsafe { std::slice::from_raw_parts(host.stub as *const u8, STUB_LENGTH) });
    bytes.resize((STUB_TABLE - BASE) as usize, 0);
    bytes.append(&mut table);
    bytes
}
