//! What the parts of `matrix.toml` are checked against.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::Result;

use model::{Mistake, Source, Text, suggest};
use sys::files;

use crate::workspace::Workspace;

/// What the parts of the file are checked against.
pub struct Scope<'a> {
    pub root: &'a Path,
    pub source: &'a Source,
    pub workspace: Option<&'a Workspace>,
    pub home: &'a Path,
    /// The paths that the file names.
    pub named: RefCell<Vec<PathBuf>>,
}

impl Scope<'_> {
    /// An existing file or folder, named relative to `matrix.toml`.
    pub fn project_path(&self, text: &Text) -> Result<PathBuf, Mistake> {
        let name = text.get_ref();
        if Path::new(name).is_absolute() {
            return Err(self.source.mistake(
                text.span(),
                format!("`{name}` is absolute; write it relative to matrix.toml"),
            ));
        }
        let path = self.root.join(name);
        // A link, and what it leads to.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let link = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
        self.named.borrow_mut().extend(link.into_iter().chain(path.canonicalize()));
        path.canonicalize().map_err(|error| {
            let neighbours = files::names_in(path.parent().unwrap_or(self.root));
            let wanted = path.file_name().unwrap_or_default().to_string_lossy();
            let hint = suggest(&wanted, neighbours.iter().take(200));
            let hint = if hint.starts_with("did") {
                hint.as_str()
            } else {
                "paths start at matrix.toml's folder"
            };
            self.source.mistake(text.span(), format!("cannot use `{name}`: {error}; {hint}"))
        })
    }
}
