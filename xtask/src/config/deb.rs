//! Checks a product's `deb` table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::raw::Text;
use super::source::Source;
use crate::mistake::Mistake;

#[derive(Debug, Serialize)]
pub struct Deb {
    pub name: String,
    pub maintainer: String,
    pub description: String,
    /// Dependencies that the audit cannot see.
    pub depends: Vec<String>,
    /// The packages that hold shared libraries, by the library's name.
    pub libraries: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `maintainer` and `description`")]
pub struct RawDeb {
    maintainer: Text,
    description: Text,
    #[serde(default)]
    depends: Vec<Text>,
    #[serde(default)]
    libraries: BTreeMap<String, Text>,
}

pub fn check(source: &Source, product_name: &Text, raw: &RawDeb) -> Result<Deb, Mistake> {
    // A line break would start another field of the package's record.
    let line = |text: &Text| match text.get_ref().trim() {
        line if line.is_empty() || line.contains(char::is_control) => {
            Err(source.mistake(text.span(), "write one line of text here"))
        }
        line => Ok(line.to_owned()),
    };
    let name = product_name.get_ref().to_lowercase().replace('_', "-");
    if name.len() < 2 {
        return Err(source.mistake(
            product_name.span(),
            "a Debian package's name has two characters or more; set `name`",
        ));
    }
    Ok(Deb {
        name,
        maintainer: line(&raw.maintainer)?,
        description: line(&raw.description)?,
        depends: raw.depends.iter().map(line).collect::<Result<_, _>>()?,
        libraries: raw
            .libraries
            .iter()
            .map(|(library, package)| Ok((library.clone(), line(package)?)))
            .collect::<Result<_, Mistake>>()?,
    })
}
