//! Make: the table `make`.

mod compile;
mod dry_run;
mod starter;
mod table;

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;

use anyhow::Result;
use schemars::{Schema, SchemaGenerator};

use model::{About, Mistake, Target, Tool, Unread};
use sys::Slot;

use self::table::{MakeRecipe, MakeSource, MakeTable};
use super::interface::{BuildSystem, Declared, Keys, Recipe};
use crate::order::Build;
use crate::scope::Scope;
use crate::settings::Builder;
use crate::toolchain::Toolchain;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub struct Make;

impl BuildSystem for Make {
    fn name(&self) -> &'static str {
        "Make"
    }

    fn key(&self) -> &'static str {
        "make"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<MakeTable>()
    }

    fn read(&self, value: Unread, keys: &Keys, scope: &Scope) -> Result<Declared, Mistake> {
        let make: MakeTable = scope.source.read(value, &[])?;
        let recipe = table::check(scope, &make, keys)?;
        Ok(Declared {
            version: None,
            about: About::default(),
            files: BTreeMap::new(),
            built: Vec::new(),
            documents: match &recipe.source {
                MakeSource::Folder(dir) => vec![dir.clone(), scope.root.to_owned()],
                // Another project's program ships with that project's documents.
                MakeSource::Git { .. } => Vec::new(),
            },
            variables: make.variables,
            recipe: Box::new(recipe),
        })
    }

    fn marker(&self) -> &'static str {
        "Makefile"
    }

    fn detect(&self, dir: &Path) -> Result<Option<String>> {
        let makefile = MAKEFILES.iter().map(|name| dir.join(name)).find(|file| file.is_file());
        makefile.map(|makefile| starter::product(dir, &makefile)).transpose()
    }
}

impl Recipe for MakeRecipe {
    fn tools(&self, _: Builder, _: Target) -> Vec<Tool> {
        let uses_git = matches!(self.source, MakeSource::Git { .. }) || !self.patches.is_empty();
        iter::once(Tool::Make).chain(uses_git.then_some(Tool::Git)).collect()
    }

    fn build(&self, build: Build, toolchain: &dyn Toolchain, slot: &Slot) -> Result<()> {
        compile::build(build, toolchain, self, slot)
    }
}
