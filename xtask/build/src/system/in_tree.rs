//! The build of any system that works in a private copy of the source, so that the source stays clean.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use fs_err as fs;
use log::warn;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use model::suite::{Ran, Suite, patience};
use model::{About, Component, Mistake, Target, Tool, Unread, document};
use sys::{Slot, Watch, env, files};
use tools::World;

use super::draft::{Draft, Rank, Request};
use super::interface::{BuildSystem, Built, Declared, Keys, Recipe};
use super::origin::{Origin, OriginKeys};
use super::staging;
use super::steps::Steps;
use super::tree::Tree;
use crate::compile_cache::CompileCache;
use crate::order::{Build, TOOLS};
use crate::scope::Scope;
use crate::settings::{Builder, Settings};
use crate::source::{Sight, WorkCopy};
use crate::suite::{self, Listed};
use crate::toolchain::Toolchain;
use crate::toolchain::c_tools::{CTools, Shipping};
use crate::workshop::Workshop;
use crate::{documents, key, uses, world};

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

    fn markers(&self) -> &'static [&'static str] {
        S::MARKERS
    }

    fn detect(&self, request: Request) -> Result<Option<Draft>> {
        let mut markers = S::MARKERS.iter().map(|name| request.dir.join(name));
        let Some(marker) = markers.find(|file| file.is_file()) else { return Ok(None) };
        let guess = S::draft(request, &marker)?;
        let is_untested = S::HAS_RIVALS && (!guess.has_suite || guess.is_wrapper);
        let rank = if is_untested { Rank::Untested } else { Rank::Final };
        Ok(Some(Draft { text: guess.product(request, S::KEY)?, rank }))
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
        world: World,
    ) -> Result<Tree<'a>> {
        let has_libraries = self.installs
            || !build.uses.is_empty()
            || self.outputs.keys().any(|place| place.starts_with("lib"));
        let shipping = Some(Shipping { dir: &top, has_libraries, cache: &CompileCache::of(slot) });
        let c_tools = CTools::write(build, toolchain, &slot.scratch().join(TOOLS), shipping)?;
        Ok(Tree {
            build,
            source,
            scratch: slot.scratch(),
            c_tools,
            world,
            log,
            parallel: self.steps.is_parallel() && build.shop.width > 1,
            shared_jobs: false.into(),
        })
    }

    fn kept_tree<'a>(
        &self,
        Built { build, toolchain, slot }: Built<'a>,
        log: &'a Path,
    ) -> Result<Tree<'a>> {
        let folders = serde_json::from_slice(&fs::read(slot.scratch().join(FOLDERS))?)?;
        self.tree(build, toolchain, folders, slot, log, world::for_tests(build, &slot.scratch())?)
    }

    /// A command that the user wrote, which finds the build system's own tools by name.
    fn users_command(&self, tree: &Tree, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = tree.command(program)?;
        let path = env::set_for(&command, "PATH");
        let mut dirs = Vec::from_iter(path.iter().flat_map(std::env::split_paths));
        for tool in self.steps.tools() {
            let dir = tree.tool(tool)?.with_file_name("");
            // A folder of the host's stays behind the target's compilers.
            if dir.is_absolute() && !dirs.contains(&dir) {
                dirs.insert(0, dir);
            }
        }
        command.env("PATH", std::env::join_paths(dirs)?).envs(S::tool_variables(tree)?);
        Ok(command)
    }

    fn own_command(&self, tree: &Tree, suite: &Suite) -> Result<Option<Command>> {
        let Some([program, arguments @ ..]) = suite.run.as_deref() else { return Ok(None) };
        let (mut command, dir) = (self.users_command(tree, program)?, self.steps.test_folder(tree));
        command.args(arguments).current_dir(&dir).env("PWD", &dir);
        Ok(Some(command))
    }

    fn fill(
        &self,
        build: Build,
        toolchain: &dyn Toolchain,
        slot: &Slot,
        out: &Path,
    ) -> Result<Option<Sight>> {
        let (copy, source) = self.origin.fresh_copy(build.shop, slot)?;
        let mut watch = Watch::start(&copy.top);
        let (folders, log) = ([copy.dir.clone(), source], slot.log());
        files::write(&slot.scratch().join(FOLDERS), serde_json::to_vec(&folders)?)?;
        let mut tree = self.tree(
            build,
            toolchain,
            folders,
            slot,
            &log,
            world::for_build(build, &slot.scratch())?,
        )?;
        let attempt =
            |tree: &Tree| self.steps.build(tree).and_then(|dir| self.collect(tree, &dir, out));
        let mut built = attempt(&tree);
        // Many Makefiles leave out prerequisites, and work only in the order of their rules.
        if built.is_err() && tree.shared_jobs.get() {
            let first = log.with_extension("parallel.log");
            fs::rename(&log, &first)?;
            files::empty_dir(out)?;
            self.origin.fresh_copy(build.shop, slot)?;
            (tree.parallel, watch) = (false, Watch::start(&copy.top));
            built = attempt(&tree);
            if built.is_ok() {
                let (target, key, first) = (build.target, S::KEY, first.display());
                warn!(
                    "a Makefile built for {target} {ONLY_IN_ORDER} in `{key}` spares the try in {first}"
                );
            }
        }
        built.map_err(|error| explain(tree.world.explain(error), &copy))?;
        uses::ship(build, out)?;
        if self.origin.own_folder().is_none() {
            let taken = Vec::from_iter(self.outputs.keys().cloned());
            for (place, file) in documents::find(&[tree.source, copy.dir.clone()], &taken) {
                files::copy(&file, &out.join(place))?;
            }
        }
        let opened = watch.and_then(Watch::finish);
        let sight = |folder| Sight::of(build.shop.source, &copy, opened, folder, build.keeps_tree);
        self.origin.own_folder().map(sight).transpose()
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
            files::copy_whole(&from, &out.join(place))?;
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
            key::of(build)?,
            world::key(build),
        );
        let kept = (&key, build.keeps_tree);
        if build.is_kept(slot, &kept)? && (!build.keeps_tree || slot.scratch().exists()) {
            return Ok(());
        }
        let cache = CompileCache::of(slot);
        cache.begin(&slot.key(&key::of(build)?)?)?;
        build.fill(slot, &kept, |out| self.fill(build, toolchain, slot, out))?;
        cache.finish()
    }

    fn suite(&self, built: Built, suite: &Suite, log: &Path) -> Result<Ran> {
        let tree = self.kept_tree(built, log)?;
        self.steps.prepare_tests(&tree, tree.test_patience())?;
        match self.own_command(&tree, suite)? {
            Some(command) => tree.test_by_lines(&command, suite),
            None => self.steps.test(&tree, suite),
        }
    }

    fn list_tests(&self, built: Built, suite: &Suite, log: &Path) -> Result<Listed> {
        let tree = self.kept_tree(built, log)?;
        self.steps.prepare_tests(&tree, patience(built.build.target))?;
        let (mut tests, unsent) = match self.own_command(&tree, suite)? {
            Some(command) => (vec![suite::as_test(&command)], Vec::new()),
            None => self.steps.list_tests(&tree, suite)?,
        };
        for test in &mut tests {
            test.env.splice(
                ..0,
                tree.c_tools.variables().into_iter().map(|(name, it)| (name.to_owned(), it)),
            );
        }
        let is_needed = |path: &Path| {
            path.starts_with("source")
                || path.starts_with("objects") && path.extension().is_none_or(|it| it != "o")
        };
        Ok(Listed { tests, unsent, folders: vec![tree.scratch], is_needed })
    }

    fn builds_while_testing(&self, suite: &Suite) -> bool {
        S::BUILDS_WHILE_TESTING || suite.run.is_some()
    }

    fn visit(&self, built: Built, program: &OsStr) -> Result<(Command, World)> {
        let log = built.slot.log();
        let tree = self.kept_tree(built, &log)?;
        let (mut command, dir) =
            (self.users_command(&tree, program)?, self.steps.test_folder(&tree));
        // A build that failed may not have come as far.
        command.current_dir(if dir.exists() { &dir } else { &tree.source });
        command.env("TIERONE_SOURCE", &tree.source);
        Ok((command, tree.world))
    }

    fn folder(&self, shop: &Workshop) -> Result<PathBuf> {
        self.origin.folder(shop)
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

fn explain(error: anyhow::Error, copy: &WorkCopy) -> anyhow::Error {
    let Some(file) = copy.left_out.first() else { return error };
    anyhow!(
        "{error:#}\n  note: compiled files that git does not track, such as {file}, are not copied for the build"
    )
}
