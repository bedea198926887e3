//! What one build is asked to make.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;

use model::{Cell, Cpu, GlibcVersion, Target};
use sys::{Slot, env, files, process};
use tools::world::Emulation;

use crate::reads::{Log, Reads};
use crate::settings::Settings;
use crate::source::Sight;
use crate::workshop::Workshop;
use crate::workspace::Workspace;

/// Lets gdb and symbol servers pair a program with its debug file.
pub(crate) const BUILD_ID: &str = "-Wl,--build-id=sha1";
/// The folder of the compiler scripts, in a step's scratch folder.
pub const TOOLS: &str = "tools";

/// One product's build for one target.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub shop: &'a Workshop<'a>,
    pub target: Target,
    /// The product's baseline, on which the build's own programs are emulated.
    pub cpu: Cpu,
    /// Takes the place of that, and of the host's own CPU.
    pub emulation: Option<&'a Emulation>,
    pub version: &'a str,
    pub settings: &'a Settings,
    pub glibc_floor: Option<GlibcVersion>,
    /// Whether libc is linked dynamically even on musl, as a shared library needs it to be.
    pub shared_libc: bool,
    /// Whether its scratch folder stays, for the suite to run in.
    pub keeps_tree: bool,
    /// The builds of the other products that it sees.
    pub uses: &'a [PathBuf],
    /// Files of the project that ship beside the build's, by their place in the tarball.
    pub files: &'a BTreeMap<PathBuf, PathBuf>,
}

/// What a build has to keep to. Whether it can is known before there is a snapshot.
pub struct Promise<'a> {
    pub cell: &'a Cell,
    pub settings: &'a Settings,
    pub glibc_floor: Option<GlibcVersion>,
    pub workspace: Option<&'a Workspace>,
}

impl Promise<'_> {
    /// The complaint, if `linker` has a newer glibc than the floor.
    pub(crate) fn above_floor(&self, linker: &str, glibc: GlibcVersion) -> Option<String> {
        let floor = self.glibc_floor.filter(|floor| *floor < glibc)?;
        Some(format!(
            "{}: {linker} links against glibc {glibc}, above the floor {floor}; set `glibc.{} = \"{glibc}\"`, or build it with zig",
            self.cell, self.cell.target.arch
        ))
    }
}

impl<'a> Build<'a> {
    /// Whether the slot has a result for `key`, and nothing that its build read has changed.
    pub(crate) fn is_kept(&self, slot: &Slot, key: &impl Serialize) -> Result<bool> {
        Ok(slot.reuse::<(Reads, Option<Sight>)>(key)?.is_some_and(|(reads, sight)| {
            reads.unchanged(&self.shop.store.digests)
                && sight.is_none_or(|it| it.is_unchanged(self.shop.source))
        }))
    }

    /// For a build in the snapshot itself. Returns the key to keep its result under, unless the slot
    /// has one. A build of the commit also serves while only comments in `matrix.toml` differ from that.
    pub(crate) fn key_if_stale<K: Serialize>(
        &self,
        slot: &Slot,
        key: K,
    ) -> Result<Option<impl Serialize + use<K>>> {
        let source = self.shop.source;
        let mut key = (key, source.digest_of_meaning()?, false);
        if self.is_kept(slot, &key)? {
            return Ok(None);
        }
        key.2 = source.revision.dirty_reason.is_some();
        Ok((!key.2 || !self.is_kept(slot, &key)?).then_some(key))
    }

    /// Calls `work` with the slot's empty output folder, and keeps the result under `key`.
    /// `work` writes its compiler scripts into [`Slot::scratch`], where they note what they read.
    /// It returns what it saw of the source, unless `key` holds that.
    pub(crate) fn fill(
        &self,
        slot: &Slot,
        key: &impl Serialize,
        work: impl FnOnce(&Path) -> Result<Option<Sight>>,
    ) -> Result<()> {
        let (started, mut reads) = (SystemTime::now(), Reads::default());
        let out = slot.begin()?;
        files::empty_dir(&slot.scratch())?;
        let sight = work(&out)?;
        let paths = Log::in_dir(&slot.scratch().join(TOOLS)).paths(self.shop);
        if !self.keeps_tree {
            files::remove(&slot.scratch())?;
        }
        if reads.extend(self.shop, paths, started) {
            slot.keep(key, &(reads, sight))
        } else {
            Ok(())
        }
    }

    /// Settings that a portable build needs, where the project has made no choice.
    pub(crate) fn default_variables(&self) -> Vec<(&'static str, String)> {
        // jemalloc aborts on a kernel whose pages are larger than those it was built for.
        let largest = self.target.arch.row().largest_page;
        let page =
            (largest > 4 << 10).then(|| ("JEMALLOC_SYS_WITH_LG_PAGE", largest.ilog2().to_string()));
        let is_open = |name: &str| !env::is_set(name) && !self.settings.env.contains_key(name);
        page.into_iter().filter(|(name, _)| is_open(name)).collect()
    }

    /// The C flags, quoted for a shell, that keep this machine's folders out of a build.
    pub(crate) fn c_path_flags(&self, source_dir: Option<&Path>) -> String {
        let map = self
            .shop
            .path_map()
            .into_iter()
            .chain(source_dir.map(|dir| (dir.to_owned(), ".".to_owned())));
        process::join(map.map(|(from, to)| format!("-ffile-prefix-map={}={to}", from.display())))
    }

    /// Where builds for this target keep their intermediate files. One build uses it at a time.
    pub(crate) fn dir(&self) -> PathBuf {
        let floor = self.glibc_floor.map(|floor| format!("-{floor}")).unwrap_or_default();
        let profile = self.settings.profile.map(|cpu| format!("-{cpu}")).unwrap_or_default();
        let name = format!("{}-{}{floor}{profile}", self.settings.builder, self.target);
        self.shop.store.build_dir().join(name)
    }
}

/// The Rust triple as Cargo and build scripts spell it in a variable's name.
pub(crate) fn in_variable_name(target: Target) -> String {
    target.rust_triple().replace('-', "_")
}
