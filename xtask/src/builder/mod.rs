//! Turning source into one target's programs: the build systems, and the cross compiler below them.

pub mod c_tools;
pub mod cargo;
mod cargo_folder;
pub mod cargo_lock;
pub mod cargo_test;
mod cross;
mod gcc;
pub mod make;
mod mounts;
mod native_flag;
pub mod reads;
mod zig;

use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;

use self::reads::{Log, Reads};
use crate::config::{Builder, Config, Product, Settings};
use crate::mistake::Mistake;
use crate::project::Project;
use crate::store::Slot;
use crate::target::{Cell, GlibcVersion, Target};
use crate::tools::rust::cargo_home;
use crate::tools::{Tool, Tools};
use crate::{files, process};

/// Lets gdb and symbol servers pair a program with its debug file.
const BUILD_ID: &str = "-Wl,--build-id=sha1";
/// The folder of the compiler scripts, in a step's scratch folder.
pub const TOOLS: &str = "tools";

/// One product's build for one target.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub project: &'a Project,
    pub product: &'a Product,
    pub target: Target,
}

impl<'a> Build<'a> {
    pub fn settings(&self) -> &'a Settings {
        self.product.settings(self.target)
    }

    /// What every kind of build depends on, besides its source.
    pub fn key(&self) -> Result<impl Serialize + use<'a>> {
        let compiler =
            self.project.tools.get(c_compiler(self.settings().builder, self.target))?.version;
        Ok((
            compiler,
            self.settings(),
            &self.product.version,
            self.glibc_floor(),
            self.project.source_date_epoch,
            self.project.environment.key(),
        ))
    }

    /// Whether the slot has a result for `key`, and no file that its compilers read has changed.
    fn is_kept(&self, slot: &Slot, key: &impl Serialize) -> Result<bool> {
        let kept = slot.reuse::<Reads>(key)?;
        Ok(kept.is_some_and(|reads| reads.unchanged(&self.project.store.digests)))
    }

    /// Reuses the slot's result, or else calls `work` with its empty output folder and keeps it.
    /// `work` writes its compiler scripts into [`Slot::scratch`], where they note what they read.
    pub fn reuse_or(
        &self,
        slot: &Slot,
        key: &impl Serialize,
        work: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        if self.is_kept(slot, key)? {
            return Ok(());
        }
        let (started, mut reads) = (SystemTime::now(), Reads::default());
        let out = slot.begin()?;
        files::empty_dir(&slot.scratch())?;
        work(&out)?;
        let paths = Log::in_dir(&slot.scratch().join(TOOLS)).paths(self.project);
        files::remove(&slot.scratch())?;
        if reads.extend(self.project, paths, started) { slot.keep(key, &reads) } else { Ok(()) }
    }

    /// Settings that a portable build needs, where the project has made no choice.
    fn default_variables(&self) -> Vec<(&'static str, String)> {
        // jemalloc aborts on a kernel whose pages are larger than those it was built for.
        let largest = self.target.arch.row().largest_page;
        let page =
            (largest > 4 << 10).then(|| ("JEMALLOC_SYS_WITH_LG_PAGE", largest.ilog2().to_string()));
        let is_open =
            |name: &str| env::var_os(name).is_none() && !self.settings().env.contains_key(name);
        page.into_iter().filter(|(name, _)| is_open(name)).collect()
    }

    /// The C flags, quoted for a shell, that keep this machine's folders out of a build.
    fn c_path_flags(&self, source_dir: Option<&Path>) -> String {
        let map = path_map(self.project)
            .into_iter()
            .chain(source_dir.map(|dir| (dir.to_owned(), ".".to_owned())));
        process::join(map.map(|(from, to)| format!("-ffile-prefix-map={}={to}", from.display())))
    }

    fn glibc_floor(&self) -> Option<GlibcVersion> {
        self.product.glibc_floor(self.target)
    }

    /// Where builds for this target keep their intermediate files. One build uses it at a time.
    fn dir(&self) -> PathBuf {
        let floor = self.glibc_floor().map(|floor| format!("-{floor}")).unwrap_or_default();
        self.project.store.build_dir().join(format!(
            "{}-{}{floor}",
            self.settings().builder,
            self.target
        ))
    }
}

pub fn c_compiler(builder: Builder, target: Target) -> Tool {
    match builder {
        Builder::Zig => Tool::Zig,
        Builder::Gcc => Tool::Gcc(target.arch),
        Builder::Cross => Tool::Cross,
    }
}

/// The compiler of a product's fixtures, which are made outside any container.
pub fn fixture_compiler(builder: Builder, target: Target) -> Tool {
    c_compiler(if builder == Builder::Cross { Builder::Zig } else { builder }, target)
}

/// The tools of a Cargo build, besides the C compiler.
pub fn cargo_tools(builder: Builder, target: Target) -> Vec<Tool> {
    let adapter = match builder {
        Builder::Zig => Some(Tool::CargoZigbuild),
        Builder::Gcc => None,
        Builder::Cross => Some(Tool::ContainerEngine),
    };
    [Tool::Rust, Tool::Std(target)].into_iter().chain(adapter).collect()
}

/// Fails if this machine's builders cannot keep the promises of `cells`.
pub fn require_servable(config: &Config, tools: &Tools, cells: &[Cell]) -> Result<()> {
    let mut limits = Vec::new();
    for cell in cells {
        let product = &config.products[&cell.product];
        limits.extend(match product.settings(cell.target).builder {
            Builder::Zig => None,
            Builder::Gcc => gcc::limit(tools, product, cell.target)?,
            Builder::Cross => cross::limit(config, tools, product, cell.target)?,
        });
    }
    if limits.is_empty() { Ok(()) } else { Err(Mistake(limits.join("\n")).into()) }
}

/// The complaint, if `linker` has a newer glibc than the product's floor.
fn above_floor(
    linker: &str,
    glibc: GlibcVersion,
    product: &Product,
    target: Target,
) -> Option<String> {
    let floor = product.glibc_floor(target).filter(|floor| *floor < glibc)?;
    Some(format!(
        "{}: {linker} links against glibc {glibc}, above the floor {floor}; set `glibc.{} = \"{glibc}\"`, or build it with zig",
        product.cell(target),
        target.arch
    ))
}

/// The Rust triple as Cargo and build scripts spell it in a variable's name.
fn in_variable_name(target: Target) -> String {
    target.rust_triple().replace('-', "_")
}

/// This machine's folders that a compiler sees, each with the name that binaries get instead.
///
/// Compilers take the last match, so a folder comes after any folder that holds it.
pub fn path_map(project: &Project) -> Vec<(PathBuf, String)> {
    let root = project.config.workspace.as_ref().map_or(&project.config.root, |it| &it.root);
    let mut map = vec![
        (cargo_home(), "/cargo".to_owned()),
        (project.tools.cache.root().to_owned(), "/tierone-cache".to_owned()),
        (root.clone(), ".".to_owned()),
        // Flags may name the project's own folder.
        (project.source.live(root), ".".to_owned()),
        (project.source.dir().to_owned(), "/source".to_owned()),
        (project.store.root().to_owned(), "/tierone-work".to_owned()),
    ];
    if let Ok(rust) = project.tools.rust() {
        map.push((rust.source_dir(), rust.virtual_source_dir()));
    }
    // A path dependency or a source file can lie anywhere in the repository.
    map.extend(
        project.source.top().filter(|top| top != root).map(|top| (top, "/repository".to_owned())),
    );
    map.retain(|(dir, _)| dir.parent().is_some());
    map.sort_by_key(|(dir, _)| dir.components().count());
    map
}
