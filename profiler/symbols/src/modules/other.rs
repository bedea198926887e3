//! The modules of another process, from `/proc`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Sighting, VDSO};
use crate::elf::layout::{Layout, Segment};
use crate::elf::{Header, Source};

pub(crate) struct Other {
    folder: PathBuf,
    memory: File,
}

impl Other {
    pub(super) fn open(pid: u32) -> io::Result<Other> {
        let folder = PathBuf::from(format!("/proc/{pid}"));
        let memory = File::open(folder.join("mem")).map_err(|error| {
            let message = format!("cannot read the memory of process {pid}: {error}");
            io::Error::new(error.kind(), message)
        })?;
        Ok(Other { folder, memory })
    }

    /// The process may have a file system of its own.
    pub(super) fn reach(&self, path: &Path) -> PathBuf {
        let relative = path.strip_prefix("/").unwrap_or(path);
        self.folder.join("root").join(relative)
    }

    pub(super) fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.memory.read_exact_at(into, address).ok()
    }

    /// `None` once the process has ended.
    pub(super) fn scan(&self) -> Option<Vec<Sighting>> {
        let text = fs::read(self.folder.join("maps")).ok()?;
        let lines = text.split(|&byte| byte == b'\n');
        let mappings: Vec<_> = lines.filter_map(Mapping::parse).collect();
        let code: Vec<_> = mappings.iter().filter(|it| it.is_executable).collect();
        let sightings = mappings.iter().filter_map(|first| {
            let mut own_code = code.iter().filter(|it| it.path == first.path).peekable();
            own_code.peek().filter(|_| first.offset == 0)?;
            let sighting = self.inspect(first)?;
            // A library that is mapped as data has its header in place, but not its code.
            let start = sighting.layout.code.start.wrapping_add(sighting.bias);
            (own_code.any(|it| it.range.contains(&start))).then_some(sighting)
        });
        (!text.is_empty()).then(|| sightings.collect())
    }

    /// The module whose ELF header `first` holds.
    fn inspect(&self, first: &Mapping) -> Option<Sighting> {
        let view = |base, end| View { process: self, base, end };
        let start = view(first.range.start, first.range.end.checked_sub(first.range.start)?);
        let segments = start.bytes(Header::read(&start, 0)?.segments)?;
        let load = Segment::all(&segments).find(|it| it.kind == object::elf::PT_LOAD)?;
        let linked_at = load.in_memory.start.wrapping_sub(load.in_file.start);
        let bias = first.range.start.wrapping_sub(linked_at);
        Some(Sighting {
            path: OsStr::from_bytes(first.path).into(),
            bias,
            layout: Layout::read(&view(bias, u64::MAX), &segments)?,
        })
    }
}

/// The file at `address`, by the text of a process's `maps`.
pub(super) fn file_at(maps: &[u8], address: u64) -> Option<PathBuf> {
    let mut mappings = maps.split(|&byte| byte == b'\n').filter_map(Mapping::parse);
    Some(OsStr::from_bytes(mappings.find(|it| it.range.contains(&address))?.path).into())
}

struct View<'a> {
    process: &'a Other,
    base: u64,
    end: u64,
}

impl Source for View<'_> {
    fn end(&self) -> u64 {
        self.end
    }

    fn read(&self, position: u64, into: &mut [u8]) -> Option<()> {
        self.process.read(self.base.wrapping_add(position), into)
    }
}

/// A line of `/proc/PID/maps` that shows a file or the vDSO.
#[derive(Debug, PartialEq)]
struct Mapping<'a> {
    range: Range<u64>,
    is_executable: bool,
    offset: u64,
    path: &'a [u8],
}

impl Mapping<'_> {
    fn parse(line: &[u8]) -> Option<Mapping<'_>> {
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (start, end) = text()?.split_once('-')?;
        let (is_executable, offset) = (text()?.contains('x'), hex(text()?)?);
        let path = fields.nth(2)?.trim_ascii_start();
        (path.starts_with(b"/") || path == VDSO.as_bytes()).then_some(Mapping {
            range: hex(start)?..hex(end)?,
            is_executable,
            offset,
            path: path.strip_suffix(b" (deleted)").unwrap_or(path),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::mutations;

    const LINE: &[u8] = b"7f00-8f00 r-xp 00026000 fe:01 1234     /opt/my app/lib.so (deleted)";

    #[test]
    fn a_path_may_have_spaces_and_be_deleted() {
        let expected = Mapping {
            range: 0x7f00..0x8f00,
            is_executable: true,
            offset: 0x26000,
            path: b"/opt/my app/lib.so",
        };
        assert_eq!(Mapping::parse(LINE), Some(expected));
        assert_eq!(Mapping::parse(b"7f00-8f00 rw-p 0 00:00 0    [heap]"), None);
    }

    #[test]
    fn a_damaged_line_gives_an_absolute_path_or_nothing() {
        for line in mutations(LINE, 2000) {
            assert!(Mapping::parse(&line).is_none_or(|it| it.path.starts_with(b"/")));
        }
    }
}
