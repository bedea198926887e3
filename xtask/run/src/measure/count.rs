//! Counts a benchmark's instructions in a VM.
//!
//! Debian's qemu-user takes no plugins. Nor could it keep the host's load from changing what threads
//! and timers do.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use model::Cpu;
use sys::elf::code;
use sys::files;
use tools::Tools;

use super::trial::{Measured, Trial};
use crate::job::{Breakdown, Job};
use crate::runner::vm::Vm;
use crate::verdict::Verdict;

pub const PAGE: usize = 4096;
/// A time limit is meant for hardware.
const SLOWDOWN: u32 = 10;

/// A VM that counts. It keeps one of the host's cores busy until it is dropped.
pub struct Counter(Vm);

pub struct Counts {
    pub kernel: u64,
    pub blocks: Vec<Block>,
    /// The number that `per` names, or 1.
    pub work: f64,
    /// As it was unpacked for the run.
    pub tarball: PathBuf,
}

/// A run of user code.
#[derive(Debug, PartialEq)]
pub struct Block {
    /// The [`page_digest`] of the page that it starts in.
    pub page: u64,
    pub place: u64,
    pub instructions: u64,
}

impl Counter {
    /// `plugin` and `meter` are those of `tools::tool::instruments`.
    pub fn boot(tools: &Tools, cpu: Cpu, plugin: &Path, meter: &Path) -> Result<Counter> {
        let functions = code::functions(&fs::read(meter)?)?;
        let mark = |name: &str| {
            let function = functions.iter().find(|it| it.name == name);
            function.map(|it| it.addresses.start).context("the meter lacks its marks")
        };
        let (begin, end) = (mark("tierone_begin")?, mark("tierone_end")?);
        let (file, privileged) =
            (plugin.to_string_lossy().replace(',', ",,"), &cpu.row().arch.row().vm.privileged);
        let (low, high) = (privileged.start, privileged.end);
        let plugin = format!("file={file},begin={begin:x},end={end:x},low={low:x},high={high:x}");
        Vm::boot_counting(tools, cpu, &plugin).map(Counter)
    }

    /// After an error, the VM may be in any state.
    pub fn count(&mut self, tools: &Tools, trial: &Trial) -> Result<Measured<Counts>> {
        let (words, file) = (trial.words(), self.0.folder().join("counts"));
        let job = trial.job(&words)?;
        let job = Job { time_limit: job.time_limit * SLOWDOWN, ..job };
        let mut work = 1.0;
        // One warm-up brings the libraries into the guest, which takes a time that varies.
        for _ in 0..=trial.method.warmup.min(1) {
            files::remove(&file)?;
            let attempt = || match self.0.run(tools, &job) {
                Ok(finished) => Ok(Verdict::of(&job, finished)),
                Err(error) => error
                    .downcast()
                    .map(|Breakdown { reason, details, .. }| Verdict::failed(reason, details)),
            };
            match trial.run(&job, attempt)? {
                Ok(reading) => work = reading.work,
                Err(reason) => return Ok(Err(reason)),
            }
        }
        let (kernel, blocks) = parse(&fs::read_to_string(&file)?)
            .context("the counts are incomplete; see that the disk has room")?;
        Ok(Ok(Counts { kernel, blocks, work, tarball: job.tarball }))
    }
}

/// What `digest` in the plugin gives for a page that starts with `bytes`, and has zeroes after them.
pub fn page_digest(bytes: &[u8]) -> u64 {
    let mut page = [0; PAGE];
    page[..bytes.len()].copy_from_slice(bytes);
    page.as_chunks().0.iter().fold(0, |sum, word| {
        let sum = (sum ^ u64::from_ne_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        sum ^ sum >> 32
    })
}

fn parse(text: &str) -> Option<(u64, Vec<Block>)> {
    let number = |word: &str| u64::from_str_radix(word, 16).ok();
    let block = |line: &str| match line.split(' ').map(number).collect::<Option<Vec<_>>>()?[..] {
        [page, place, instructions] => Some(Block { page, place, instructions }),
        _ => None,
    };
    let mut lines = text.strip_suffix("end\n")?.lines();
    Some((number(lines.next()?)?, lines.map(block).collect::<Option<_>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_whole_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let block = |_| Block {
                page: random.u64(..),
                place: random.u64(..4096),
                instructions: random.u64(..),
            };
            let blocks = Vec::from_iter((0..3).map(block));
            let lines = String::from_iter(
                blocks
                    .iter()
                    .map(|it| format!("{:x} {:x} {:x}\n", it.page, it.place, it.instructions)),
            );
            let text = format!("2a\n{lines}end\n");
            assert_eq!(parse(&text[..random.usize(..text.len())]), None);
            assert_eq!(parse(&text), Some((42, blocks)));
        }
    }
}
