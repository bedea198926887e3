//! SHA-256 digests of bytes and values.

use anyhow::{Context, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The digest of a value's JSON form. Maps in it must be ordered.
pub fn of_value(value: &impl Serialize) -> Result<String> {
    Ok(of_bytes(serde_json::to_vec(value).context("a path is not valid UTF-8")?))
}
