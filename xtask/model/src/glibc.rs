//! Versions of glibc, which compare as numbers.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

/// A glibc release, such as 2.17 or 2.2.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GlibcVersion(pub(crate) [u16; 3]);

impl FromStr for GlibcVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<GlibcVersion, String> {
        let parts: Result<Vec<u16>, _> = text.trim().split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor]) => Ok(GlibcVersion([major, minor, 0])),
            Ok(&[major, minor, patch]) => Ok(GlibcVersion([major, minor, patch])),
            _ => Err(format!("`{text}` is not a glibc version; write it like \"2.28\"")),
        }
    }
}

impl fmt::Display for GlibcVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(f, "{major}.{minor}"),
            [major, minor, patch] => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

stored_as_text!(GlibcVersion);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glibc_versions_compare_as_numbers() {
        let version = |text: &str| text.parse::<GlibcVersion>().unwrap();
        assert!(version("2.9") < version("2.17"));
        assert!(version("2.2.5") < version("2.3"));
        assert!("PRIVATE".parse::<GlibcVersion>().is_err());
    }
}
