//! Finds what the kernel wants to be told about a tracepoint or a uprobe.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::open::Process;

/// tracefs, and where debugfs shows it.
const TRACING: [&str; 2] = ["/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"];

pub(crate) fn tracepoint_id(group: &str, name: &str) -> Result<u64, String> {
    let mut reason = "tracefs is not mounted: run `mount -t tracefs none /sys/kernel/tracing`";
    for events in TRACING.map(Path::new) {
        match fs::read_to_string(events.join(group).join(name).join("id")) {
            Ok(id) => return id.trim().parse().map_err(|_| format!("its id reads {id:?}")),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                reason = "this user may not read tracefs: run asprof --fdtransfer as root";
            }
            Err(_) if events.exists() => {
                return Err(format!("{} has no such tracepoint", events.display()));
            }
            Err(_) => {}
        }
    }
    Err(reason.into())
}

/// `path` of the process, as we reach it.
pub(crate) fn reach(process: Process, path: &Path) -> PathBuf {
    match process {
        Process::Own => path.into(),
        Process::Other(pid) => format!("/proc/{pid}/root{}", path.display()).into(),
    }
}

/// The file that the code at `address` was mapped from, and the offset in it.
pub(crate) fn file_at(process: Process, address: u64) -> Result<(PathBuf, u64), String> {
    let folder = match process {
        Process::Own => PathBuf::from("/proc/self"),
        Process::Other(pid) => format!("/proc/{pid}").into(),
    };
    let maps = fs::read(folder.join("maps")).map_err(|error| format!("no memory map: {error}"))?;
    let maps = String::from_utf8_lossy(&maps);
    let mut code = maps.lines().filter_map(MappedCode::parse);
    let mapped = (code.find(|it| (it.start..it.end).contains(&address)))
        .ok_or_else(|| format!("{address:#x} is not in the code of a file"))?;
    // This link leads to the file even after it was deleted, but only root may follow it.
    let link = folder.join(format!("map_files/{:x}-{:x}", mapped.start, mapped.end));
    let path = if link.exists() { link } else { reach(process, Path::new(mapped.path)) };
    Ok((path, address - mapped.start + mapped.offset))
}

struct MappedCode<'a> {
    start: u64,
    end: u64,
    offset: u64,
    path: &'a str,
}

impl<'a> MappedCode<'a> {
    /// Reads `START-END r-xp OFFSET DEVICE INODE PATH`.
    fn parse(line: &'a str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        fields.next().filter(|access| access.contains('x'))?;
        let (offset, path) = (hex(fields.next()?)?, &line[line.find('/')?..]);
        Some(Self { start: hex(start)?, end: hex(end)?, offset, path })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn an_address_leads_to_the_same_bytes_in_a_file() {
        let code = file_at as *const [u8; 16];
        let (path, offset) = file_at(Process::Own, code as u64).unwrap();
        let mut bytes = [0; 16];
        fs::File::open(path).unwrap().read_exact_at(&mut bytes, offset).unwrap();
        // SAFETY: the function's code is readable, and longer than this.
        assert_eq!(bytes, unsafe { *code });
        assert!(file_at(Process::Own, bytes.as_ptr() as u64).unwrap_err().contains("not in"));
    }
}
