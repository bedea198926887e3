//! Code that ends up in a product, for its SBOM and its licences.

use std::collections::BTreeSet;

use crate::target::Libc;

#[derive(Default)]
pub struct Component {
    pub name: String,
    pub version: String,
    /// An SPDX expression, or else its author's words.
    pub license: Option<String>,
    pub purl: Option<String>,
    pub repository: Option<String>,
    /// Whether it is a package of the project itself.
    pub own: bool,
    /// Whether the product needs it directly.
    pub direct: bool,
    /// The libc whose builds alone hold it.
    pub only_on: Option<Libc>,
    /// The licence files' contents.
    pub texts: Vec<String>,
    /// The ids of its dependencies.
    pub needs: BTreeSet<String>,
}

impl Component {
    /// A runtime that a compiler links into every program.
    pub fn runtime(name: &str, version: &str, license: &str, text: Option<String>) -> Component {
        Component {
            name: name.to_owned(),
            version: version.to_owned(),
            license: Some(license.to_owned()),
            direct: true,
            texts: text.into_iter().collect(),
            ..Component::default()
        }
    }

    pub fn id(&self) -> String {
        format!("{} {}", self.name, self.version)
    }
}
