//! The flags that narrow a run.

use std::path::PathBuf;

use anyhow::Result;

use model::{Runner, Target};
use run::bundle::Bundle;
use sys::Store;

#[derive(clap::Args)]
pub struct Narrow {
    /// Only this product (repeatable)
    #[arg(long, value_name = "NAME")]
    pub product: Vec<String>,
    /// Only this target, such as riscv64-gnu, or this architecture or libc (repeatable)
    #[arg(long, value_name = "ID", value_parser = |text: &str| Target::matching(text).map(Vec::into_boxed_slice))]
    pub target: Vec<Box<[Target]>>,
    /// Run checks here: native, qemu-user, vm or ssh:HOST (repeatable, in order of preference)
    #[arg(long, value_name = "RUNNER", value_delimiter = ',')]
    pub runner: Vec<Runner>,
}

impl Narrow {
    /// The part of a bundle that these flags ask for, and its folder. Without a path, it is the
    /// bundle that this program lies in.
    pub(crate) fn open(&self, path: Option<PathBuf>, store: &Store) -> Result<(Bundle, PathBuf)> {
        let own_folder = || std::env::current_exe().map(|it| it.with_file_name(""));
        let path = path.map_or_else(own_folder, Ok)?;
        let (mut bundle, dir) = Bundle::open(&path, &store.root().join("bundle"), &store.digests)?;
        bundle.runners.choose(&self.runner);
        let (products, targets) = (&self.product, self.target.concat());
        bundle.items.retain(|item| {
            let is_product = |name: &String| name.eq_ignore_ascii_case(&item.tarball.product);
            (targets.is_empty() || targets.contains(&item.tarball.target))
                && (products.is_empty() || products.iter().any(is_product))
        });
        Ok((bundle, dir))
    }
}
