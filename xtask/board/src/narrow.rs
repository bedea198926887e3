//! The flags that narrow a run.

use model::{Runner, Target};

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
