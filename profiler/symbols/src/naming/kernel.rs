//! The kernel's symbols.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::sync::{Mutex, PoisonError};

use super::table::{Builder, Table};

static GIVEN: Mutex<Option<File>> = Mutex::new(None);

/// Names the kernel's frames from a `/proc/kallsyms` that a more privileged process has opened.
pub fn use_kernel_symbols(file: File) {
    *GIVEN.lock().unwrap_or_else(PoisonError::into_inner) = Some(file);
}

pub(super) fn load() -> Table {
    let given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    let rewound = |mut file: &File| file.rewind().and_then(|()| file.try_clone());
    match given.as_ref().map_or_else(|| File::open("/proc/kallsyms"), rewound) {
        Ok(file) => parse(BufReader::with_capacity(1 << 16, file)),
        Err(_) => Builder::default().finish(),
    }
}

/// Reads lines of `ADDRESS TYPE NAME`. A module's names end in a tab and `[MODULE]`.
pub(super) fn parse(input: impl BufRead) -> Table {
    let mut table = Builder::default();
    for line in input.split(b'\n').map_while(Result::ok) {
        match function(&line) {
            // Addresses are hidden from this user, so the other lines are of no use either.
            Some((0, _)) => break,
            Some((address, name)) => table.add(address, 0, name),
            None => {}
        }
    }
    table.finish()
}

fn function(line: &[u8]) -> Option<(u64, &[u8])> {
    let mut fields = line.splitn(3, |&byte| byte == b' ');
    let address = u64::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok()?;
    let is_code = matches!(fields.next()?, b"t" | b"T" | b"w" | b"W");
    let name = fields.next().filter(|name| !name.starts_with(b"$"))?;
    is_code.then_some((address, name))
}
