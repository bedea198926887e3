//! What an image definition says, once it is checked.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use model::oci::Reference;
use model::{About, Libc};

/// The name of the check that runs an image's entry point.
pub const CHECK_NAME: &str = "image";

/// The id that distroless images gave to `nonroot`, which pod policies have come to expect.
pub const NONROOT: u64 = 65532;

#[derive(Debug, Serialize)]
pub struct Definition {
    /// A libc that is not here gets the default base.
    pub bases: BTreeMap<Libc, BaseName>,
    /// Debian packages to add to the default base.
    pub packages: Vec<String>,
    /// Where the tarball's files lie, from the root.
    pub prefix: PathBuf,
    /// The first word is an absolute path.
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub user: String,
    pub workdir: Option<String>,
    pub ports: Vec<String>,
    pub about: About,
    pub labels: BTreeMap<String, String>,
    pub check: ImageCheck,
}

#[derive(Debug, Serialize)]
pub enum BaseName {
    Scratch,
    Registry(Reference),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `args` and `expect`")]
pub struct ImageCheck {
    /// In the place of `cmd`.
    pub args: Vec<String>,
    pub expect: Option<String>,
}
