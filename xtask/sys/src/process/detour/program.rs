//! What the kernel would make of a file that it is asked to execute.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::{Dyn, ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, ReadCache, elf};
use rustix::fs::{Access, access};

use super::order::Machine;

/// As much as the kernel reads.
const START: u64 = 256;

#[derive(Debug, PartialEq)]
pub enum Program {
    Elf(Machine),
    Script { interpreter: OsString, argument: Option<OsString> },
}

impl Program {
    /// Nothing for a file that the kernel will refuse, with a better error than we could give.
    pub fn read(path: &Path) -> Option<Program> {
        if !path.is_file() || access(path, Access::EXEC_OK).is_err() {
            return None;
        }
        let mut start = Vec::new();
        File::open(path).ok()?.take(START).read_to_end(&mut start).ok()?;
        Program::parse(&start)
    }

    fn parse(start: &[u8]) -> Option<Program> {
        if start.starts_with(b"\x7fELF\x02") {
            return Some(Program::Elf(match (start.get(5..7)?, start.get(16..20)?) {
                ([1, 1], &[2 | 3, 0, low, high]) => {
                    Machine::little(u16::from_le_bytes([low, high]))
                }
                ([2, 1], &[0, 2 | 3, high, low]) => {
                    Machine { number: u16::from_le_bytes([low, high]), is_big_endian: true }
                }
                _ => return None,
            }));
        }
        let line = start.strip_prefix(b"#!")?.split(|it| b"\n\0".contains(it)).next()?;
        let (line, is_blank) = (trim(line), |it: &u8| b" \t".contains(it));
        let (name, rest) = line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
        let word = |bytes: &[u8]| (!bytes.is_empty()).then(|| OsStr::from_bytes(bytes).to_owned());
        Some(Program::Script { interpreter: word(name)?, argument: word(trim(rest)) })
    }
}

/// A carriage return is no blank to the kernel.
fn trim(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] = bytes {
        bytes = rest;
    }
    bytes
}

/// The loader that a dynamic program asks for, and its `RUNPATH` with `$ORIGIN` filled in.
pub fn linkage(path: &Path) -> Option<(PathBuf, Option<OsString>)> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let file = ElfFile64::<LE, _>::parse(data).ok()?;
    let loader =
        file.elf_program_headers().iter().find_map(|it| it.interpreter(LE, data).ok()?)?;
    let run_path = || {
        let table = file.elf_dynamic_table().ok()?;
        let is_path = |tag| tag == elf::DT_RUNPATH || tag == elf::DT_RPATH;
        let entry = table.dynamics().iter().find(|it| is_path(it.tag(LE)))?;
        let text = String::from_utf8_lossy(entry.string(LE, *table.strings()).ok()?);
        let origin = path.parent()?.to_string_lossy();
        Some(text.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", &origin).into())
    };
    Some((OsStr::from_bytes(loader).into(), run_path()))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::files;

    #[test]
    fn a_first_line_is_split_as_the_kernel_splits_it() {
        let dir = tempfile::tempdir().unwrap();
        files::write_script(&dir.path().join("a"), "#!/bin/sh\nprintf '%s|' \"$@\"\n").unwrap();
        let (mut random, mut ran) = (fastrand::Rng::with_seed(15), 0);
        for _ in 0..100 {
            let mut letters = |most| -> String {
                (0..random.usize(..most))
                    .map(|_| random.choice([' ', '\t', ' ', '\r', 'b']).unwrap())
                    .collect()
            };
            let text = format!("#!{}a{}\nrest\n", letters(2), letters(6));
            files::write_script(&dir.path().join("script"), &text).unwrap();
            let Some(Program::Script { interpreter, argument }) = Program::parse(text.as_bytes())
            else {
                panic!("{text:?}");
            };
            let mut shell = Command::new("sh");
            let done = shell.args(["-c", "./script"]).current_dir(&dir).output().unwrap();
            assert_eq!(done.status.success(), interpreter == "a", "{text:?}");
            if done.status.success() {
                let before = argument.map(|it| format!("{}|", it.display())).unwrap_or_default();
                assert_eq!(String::from_utf8(done.stdout).unwrap(), before + "./script|");
                ran += 1;
            }
        }
        assert!(ran > 20, "{ran}");
    }
}
