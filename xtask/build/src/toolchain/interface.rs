//! What a source of C compilers and linkers has to do. None knows a build system.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use model::{Component, Libc};
use tools::Tools;

use crate::order::{Build, Promise};

/// Each tool as the words of a shell command.
pub struct Commands {
    pub cc: String,
    pub cxx: String,
    pub ar: String,
    pub ranlib: String,
    /// Any further tools, by their GNU names.
    pub others: Vec<(&'static str, String)>,
    /// Flags for a call that only asks the compiler about itself.
    pub for_questions: String,
}

pub trait Toolchain: Sync {
    /// Writes any scripts that it needs into `dir`, for a build in `source_dir`.
    fn commands(&self, build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands>;

    /// Why it cannot keep `promise` on this machine, if that is known without a download.
    fn limit(&self, _: &Promise, _: &Tools) -> Result<Option<String>> {
        Ok(None)
    }

    /// What it links into the programs of `libcs`. Those of a language that `unwinds` get more.
    fn runtime(
        &self,
        tools: &Tools,
        libcs: &BTreeSet<Libc>,
        unwinds: bool,
    ) -> Result<Vec<Component>>;
}
