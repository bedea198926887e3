//! The files of /proc that have a `key: value` on each line.

use std::fs;
use std::path::Path;

/// Empty if it cannot be read: the process has ended, or is another user's.
pub(super) struct ProcFile(pub String);

impl ProcFile {
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self(String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into())
    }

    pub fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = self.0.lines().filter_map(|line| line.split_once(':'));
        pairs.filter(move |(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    }

    /// The first number after `key`, in bytes if it is in kB, or 0.
    pub fn number(&self, key: &str) -> u64 {
        let value = self.values(key).next().unwrap_or_default();
        let number = value.split_whitespace().next().and_then(|it| it.parse::<u64>().ok());
        number.unwrap_or(0).saturating_mul(if value.ends_with("kB") { 1024 } else { 1 })
    }
}
