//! What a kind of artifact has to do.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use schemars::{Schema, SchemaGenerator};

use model::manifest::{ArtifactKind, Linkage};
use model::{Identity, Mistake, Source, Target, Text, Unread};
use sys::archive::Entries;

use crate::shared::Shared;

/// What an artifact is made of.
pub struct Payload<'a> {
    pub shared: Shared<'a>,
    pub product: Identity<'a>,
    pub target: Target,
    /// Stripped, by their place in the tarball.
    pub files: &'a Entries,
    pub debug_files: &'a Entries,
    pub linkage: &'a Linkage,
    /// A folder that does not exist yet.
    pub scratch: &'a Path,
}

/// One kind of artifact, with a product's settings for it. Its `Debug` form goes into the step's key.
pub trait Format: fmt::Debug + Send + Sync {
    fn kind(&self) -> ArtifactKind;

    fn serves(&self, _: Target) -> bool {
        true
    }

    fn file_name(&self, product: Identity, target: Target) -> String;

    /// The same payload must give the same bytes.
    fn write(&self, payload: &Payload, path: &Path) -> Result<()>;

    /// What installs it, to check it. A tarball needs nothing.
    fn manager(&self) -> Option<&dyn Manager> {
        None
    }
}

/// A distribution's own tool, which puts the files where [`layout`](super::layout) says.
pub trait Manager {
    fn program(&self) -> &'static str;

    /// The name under which the package is installed.
    fn package_name(&self) -> &str;

    /// The arguments that install `package` into the empty folder `root`, for any CPU and as any user.
    fn prepare(&self, package: &Path, root: &Path) -> Result<Vec<OsString>>;
}

/// A format that a product asks for with a table in `matrix.toml`.
pub struct OptIn {
    pub key: &'static str,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub read: ReadTable,
}

/// Takes the table, and then the product's name.
type ReadTable = fn(&Source, Unread, &Text) -> Result<Box<dyn Format>, Mistake>;
