//! A command's log, and the parts of it that explain a failure.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use fs_err::File;

use crate::files;

/// Opens `log` for appending.
pub fn open_log(log: &Path) -> Result<std::fs::File> {
    files::create_parent(log)?;
    Ok(File::options().append(true).create(true).open(log)?.into())
}

/// The last lines of a log, however large it is.
pub fn last_lines(log: &Path, count: usize) -> Vec<String> {
    let mut end = Vec::new();
    if let Ok(mut file) = File::open(log) {
        let _ = file.seek(SeekFrom::End(-8192));
        let _ = file.take(8192).read_to_end(&mut end);
    }
    let text = String::from_utf8_lossy(&end);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].iter().map(|line| (*line).to_owned()).collect()
}

/// The end of a log, its first error and where the rest is, for an error message.
pub fn log_excerpt(log: &Path) -> String {
    excerpt(log, first_error(log))
}

pub fn excerpt(log: &Path, cause: Option<String>) -> String {
    let mut lines = last_lines(log, 25);
    if let Some(cause) = cause.filter(|cause| !lines.contains(cause)) {
        lines.splice(..0, [cause, "…".to_owned()]);
    }
    let lines: String = lines.iter().map(|line| format!("  | {line}\n")).collect();
    format!("{lines}  log: {}", log.display())
}

/// A compiler's later errors mostly follow from this one.
pub fn first_error(log: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(log).ok()?.take(4 << 20).read_to_end(&mut start).ok()?;
    let is_error = |line: &&str| line.starts_with("error") || line.contains(" error: ");
    String::from_utf8_lossy(&start)
        .lines()
        .filter(|line| line.len() < 1000)
        .find(is_error)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use fs_err as fs;

    use super::*;

    #[test]
    fn an_excerpt_keeps_the_first_error() {
        let log = tempfile::NamedTempFile::new().unwrap();
        fs::write(&log, format!("a.h:1: error: cause\n{}", "a.c:2: error: effect\n".repeat(99)))
            .unwrap();
        assert!(log_excerpt(log.path()).starts_with("  | a.h:1: error: cause\n  | …\n"));
    }
}
