//! The digest that names a blob.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use crate::digest;

/// `sha256:` and 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(String);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Digest {
        Digest(digest::of_bytes(bytes))
    }

    /// Takes what `sha256sum` prints.
    pub fn from_hex(hex: String) -> Digest {
        Digest(hex)
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    /// Where a layout keeps the blob.
    pub fn place(&self) -> String {
        format!("blobs/sha256/{}", self.0)
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Digest, String> {
        let is_hex = |hex: &&str| {
            hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let hex = text.strip_prefix("sha256:").filter(is_hex);
        hex.map(|hex| Digest(hex.to_owned()))
            .ok_or_else(|| format!("`{text}` is not `sha256:` and 64 hexadecimal digits"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

stored_as_text!(Digest);
