//! The build of any system that works in a private copy of the source, so that the source stays clean.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use fs_err as fs;
use log::warn;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use model::{About, Component, Mistake, Target, Tool, Unread, document};
use sys::{Slot, files, process};

use super::interface::{BuildSystem, Declared, Keys, Recipe};
use super::origin::{Origin, OriginKeys};
use super::steps::Steps;
use super::tree::Tree;
use super::{make, staging};
use crate::documents;
use crate::order::{Build, TOOLS};
use crate::scope::Scope;
use crate::settings::{Builder, Settings};
use crate::source::WorkCopy;
use crate::suite::{Ran, Suite};
use crate::toolchain::Toolchain;
use crate::toolchain::c_tools::{CTools, Shipping};
use crate::workshop::Workshop;

/// Says where a kept tree has its source.
const FOLDERS: &str = "folders.json";
const ONLY_IN_ORDER: &str = "only with one job at a time; `parallel = false`";

pub struct InTree<S>(PhantomData<fn() -> S>);

#[derive(Debug)]
struct TreeRecipe<S> {
    steps: S,
    origin: Origin,
    installs: bool,
    /// Files of the build, by their place in the tarball.
    outputs: BTreeMap<PathBuf, PathBuf>,
}

impl<S> InTree<S> {
    pub const SYSTEM: InTree<S> = InTree(PhantomData);
}

impl<S: Steps> BuildSystem for InTree<S> {
    fn name(&self) -> &'static str {
        S::NAME
    }

    fn key(&self) -> &'static str {
        S::KEY
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        let mut schema = S::json_schema(generator);
        let shared = <OriginKeys as JsonSchema>::json_schema(generator).remove("properties");
        if let (Some(Value::Object(own)), Some(Value::Object(shared))) =
            (schema.get_mut("properties"), shared)
        {
            own.extend(shared);
        }
        schema
    }

    fn read(&self, mut value: Unread, keys: &Keys, scope: &Scope) -> Result<Declared, Mistake> {
        let (source, name) = (scope.source, S::NAME);
        let shared: OriginKeys =
            source.read(document::take_keys(&mut value, &OriginKeys::NAMES), &[])?;
        let mut steps: S = source.read(value, &OriginKeys::NAMES)?;
        if let Some(key) = keys.default_features {
            return Err(source.mistake(
                key.span(),
                format!("this key is for Cargo, and {name} has no such thing"),
            ));
        }
        keys.layers.iter().try_for_each(|layer| layer.refuse_cargo_keys(source, name))?;
        let variables = steps.take_variables();
        if let Some(key) = keys
            .layers
            .iter()
            .find_map(|layer| layer.variables.keys().next())
            .filter(|_| variables.is_none())
        {
            return Err(source.mistake(
                key.span(),
                format!("`variables` are for Make; give {name} `env` instead"),
            ));
        }
        let installs =
            shared.install.unwrap_or(keys.files.is_empty() || !S::INSTALLS_ONLY_WITHOUT_FILES);
        let mut outputs = BTreeMap::new();
        for (place, from) in keys.files {
            outputs.insert(
                source.inner_path(place, "the tarball")?,
                source.inner_path(from, "the build folder")?,
            );
        }
        let origin = Origin::check(scope, &shared)?;
        Ok(Declared {
            version: None,
            about: About::default(),
            files: BTreeMap::new(),
            built: Vec::new(),
            installs,
            // Another project's program ships with that project's documents.
            documents: origin
                .own_folder()
                .map_or(Vec::new(), |dir| vec![dir.to_owned(), scope.root.to_owned()]),
            variables: variables.unwrap_or_default(),
            recipe: Box::new(TreeRecipe { steps, origin, installs, outputs }),
        })
    }

    fn marker(&self) -> &'static str {
        S::MARKERS[0]
    }

    fn detect(&self, dir: &Path) -> Result<Option<String>> {
        let marker = S::MARKERS.iter().map(|name| dir.join(name)).find(|file| file.is_file());
        marker.map(|marker| S::draft(dir, &marker)).transpose()
    }
}

impl<S: Steps> TreeRecipe<S> {
    /// `top` is that of the copy, and `source` the build's folder in it.
    fn tree<'a>(
        &self,
        build: Build<'a>,
        toolchain: &dyn Toolchain,
        [top, source]: [PathBuf; 2],
        slot: &Slot,
        log: &'a Path,
    ) -> Result<Tree<'a>> {
        let has_libraries =
            self.installs || self.outputs.keys().any(|place| place.starts_with("lib"));
        let shipping = Some(Shipping { dir: &top, has_libraries });
        let c_tools = CTools::write(build, toolchain, &slot.scratch().join(TOOLS), shipping)?;
        Ok(Tree {
            build,
            source,
            scratch: slot.scratch(),
            c_tools,
            log,
            parallel: self.steps.is_parallel() && build.shop.width > 1,
            shared_jobs: false.into(),
        })
    }

    fn fill(&self, build: Build, toolchain: &dyn Toolchain, slot: &Slot, out: &Path) -> Result<()> {
        let (copy, source) = self.origin.fresh_copy(build.shop, slot)?;
        let (folders, log) = ([copy.dir.clone(), source], slot.log());
        files::write(&slot.scratch().join(FOLDERS), serde_json::to_vec(&folders)?)?;
        let mut tree = self.tree(build, toolchain, folders, slot, &log)?;
        let attempt =
            |tree: &Tree| self.steps.build(tree).and_then(|dir| self.collect(tree, &dir, out));
        let mut built = attempt(&tree);
        // Many Makefiles leave out prerequisites, and work only in the order of their rules.
        if built.is_err() && tree.shared_jobs.get() {
            let first = log.with_extension("parallel.log");
            fs::rename(&log, &first)?;
            files::empty_dir(out)?;
            self.origin.fresh_copy(build.shop, slot)?;
            tree.parallel = false;
            built = attempt(&tree);
            if built.is_ok() {
                let (target, key, first) = (build.target, S::KEY, first.display());
                warn!(
                    "a Makefile built for {target} {ONLY_IN_ORDER} in `{key}` spares the try in {first}"
                );
            }
        }
        built.map_err(|error| explain(error, &copy, &log))?;
        if self.origin.own_folder().is_none() {
            let taken = Vec::from_iter(self.outputs.keys().cloned());
            for (place, file) in documents::find(&[tree.source, copy.dir], &taken) {
                files::copy(&file, &out.join(place))?;
            }
        }
        Ok(())
    }

    fn collect(&self, tree: &Tree, dir: &Path, out: &Path) -> Result<()> {
        if self.installs {
            files::empty_dir(&tree.staging())?;
            self.steps.install(tree)?;
            staging::gather(&tree.staging(), out)?;
            ensure!(
                !files::names_in(out).is_empty() || !self.outputs.is_empty(),
                "the install step put nothing below DESTDIR; name what to ship in `files`, or set `install = false` in `{}`",
                S::KEY
            );
        }
        for (place, built) in &self.outputs {
            let from = dir.join(built);
            ensure!(
                from.exists(),
                "{} left no `{}` in {}; correct `files` in matrix.toml",
                S::KEY,
                built.display(),
                dir.display()
            );
            match from.is_dir() {
                true => files::copy_all(&from, &files::list(&from, |_| true)?, &out.join(place))?,
                false => files::copy(&from, &out.join(place))?,
            }
        }
        Ok(())
    }
}

impl<S: Steps> Recipe for TreeRecipe<S> {
    fn tools(&self, _: Builder, _: Target) -> Vec<Tool> {
        self.steps.tools().into_iter().chain(self.origin.uses_git().then_some(Tool::Git)).collect()
    }

    fn build(&self, build: Build, toolchain: &dyn Toolchain, slot: &Slot) -> Result<()> {
        let versions =
            self.steps.tools().into_iter().map(|tool| Ok(build.shop.tools.get(tool)?.version));
        let key = (
            format!("{self:?}"),
            self.origin.digests(build.shop)?,
            versions.collect::<Result<Vec<_>>>()?,
            build.key()?,
        );
        build.reuse_or(slot, &key, |out| self.fill(build, toolchain, slot, out))
    }

    fn suite(
        &self,
        build: Build,
        toolchain: &dyn Toolchain,
        suite: &Suite,
        built: &Slot,
        log: &Path,
    ) -> Result<Ran> {
        let folders = serde_json::from_slice(&fs::read(built.scratch().join(FOLDERS))?)?;
        let tree = self.tree(build, toolchain, folders, built, log)?;
        let Some([program, arguments @ ..]) = suite.run.as_deref() else {
            return self.steps.test(&tree, suite);
        };
        let (mut command, dir) = (tree.command(program)?, self.steps.test_folder(&tree));
        let succeeded =
            tree.test(command.args(arguments).current_dir(&dir).env("PWD", &dir), suite)?;
        Ok(make::results::read(&tree.printed(), &command, succeeded, suite))
    }

    fn links_c(&self) -> bool {
        self.steps.links_c()
    }

    fn dependencies(
        &self,
        shop: &Workshop,
        settings: &BTreeMap<Target, Settings>,
    ) -> Result<Vec<Component>> {
        self.steps.dependencies(
            shop,
            &self.origin.folder(shop)?,
            &Vec::from_iter(settings.keys().copied()),
        )
    }
}

fn explain(error: anyhow::Error, copy: &WorkCopy, log: &Path) -> anyhow::Error {
    // A shell has several ways to say that it cannot start another CPU's or libc's program.
    let signs = ["Exec format error", "cannot execute", "Syntax error", ": not found"];
    let is_sign = |line: &String| line.contains("./") && signs.iter().any(|it| line.contains(it));
    let foreign = "the Makefile may have run a program that it built for the target; name goals without its tests in `make.targets`";
    let notes = [
        process::last_lines(log, 5).iter().any(is_sign).then(|| foreign.to_owned()),
        copy.left_out.first().map(|file| left_out(file)),
    ];
    notes.into_iter().flatten().fold(error, |error, note| anyhow!("{error:#}\n  note: {note}"))
}

fn left_out(file: &str) -> String {
    format!("compiled files that git does not track, such as {file}, are not copied for the build")
}
