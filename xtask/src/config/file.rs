//! Reads a TOML file of the configuration.

use std::path::Path;

use anyhow::Result;

use model::{Mistake, Source, document};
use sys::files;

pub fn read(path: &Path) -> Result<Source, Mistake> {
    let bytes =
        files::read_past(path, document::SIZE_LIMIT).map_err(|error| Mistake(error.to_string()))?;
    Source::decode(path, &bytes)
}
