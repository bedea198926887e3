//! Explains a failure, by running it again under qemu-user with a debugger or on other CPUs.

mod crash;
pub mod debugger;
mod extension;
mod inferior;
mod vectors;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use model::manifest::Outcome;
use model::{Check, Cpu, Runner};
use sys::{Slot, archive, files};
use tools::Tools;
use tools::world::Emulation;

use crate::bench::Bench;
use crate::job::Job;
use crate::subject::Subject;
use crate::verdict::Checked;

/// What shells, test drivers and we ourselves say of a crash, in small letters.
const SIGNS: [&str; 14] = [
    "illegal",
    "segmentation fault",
    "segfault",
    "bus error",
    "aborted",
    "floating point exception",
    "trap",
    "signal",
    "sigill",
    "sigsegv",
    "sigabrt",
    "sigbus",
    "status 13",
    "error 13",
];
/// How a missing system call shows.
const SIGNS_OF_LACK: [&str; 3] = ["function not implemented", "operation not supported", "enosys"];
const MOST_CRASHES: usize = 3;

/// A check or a suite that has failed.
pub struct Failure<'a> {
    pub tools: &'a Tools,
    /// The one that it was to run on, and the product's.
    pub cpu: Cpu,
    pub baseline: Cpu,
    pub has_vectors: bool,
    pub log: &'a Path,
    /// How long it took to fail.
    pub took: Duration,
}

impl Failure<'_> {
    /// How long a further try may take. Emulation and a debugger slow it down, or make it hang.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(60) + self.took * 10
    }

    /// Adds what it finds to `checked`. `passes` runs the same again.
    pub fn explain(&self, checked: &mut Checked, passes: &dyn Fn(&Emulation) -> Result<bool>) {
        let Checked { record, details: Some(details), .. } = checked else { return };
        let reason = record.reason.get_or_insert_default();
        if reason.starts_with("timed out") {
            return;
        }
        let said =
            format!("{reason}{}", files::read_text(self.log).unwrap_or_default()).to_lowercase();
        if record.runner == Runner::QemuUser.name()
            && SIGNS_OF_LACK.iter().any(|it| said.contains(it))
        {
            *details += "\n  note: the output speaks of something unsupported, and qemu-user lacks system calls such as \
                         those of seccomp, AIO, io_uring and robust mutexes; the VM or a board has them";
        }
        let mut investigate = || {
            let mut is_explained = false;
            if SIGNS.iter().any(|sign| said.contains(sign)) {
                // A real CPU mostly has more than the baseline.
                let is_real = !record.emulated && self.cpu.row().arch.is_host();
                let emulation = if is_real { Emulation::newest() } else { Emulation::of(self.cpu) };
                let mut crashes = debugger::crashes(self.tools, &emulation, passes)?;
                crashes.sort();
                crashes.dedup_by_key(|crash| crash.summary(self.cpu));
                for crash in crashes.iter().take(MOST_CRASHES) {
                    is_explained |= crash.lacked_extension(self.cpu).is_some();
                    *reason += &format!(". {}", crash.summary(self.cpu));
                    *details += &crash.backtrace();
                }
            }
            if !is_explained && self.has_vectors && self.cpu.has("v") && record.emulated {
                let found = vectors::explain(self.cpu, self.baseline, passes)?;
                reason.extend(found.map(|it| format!(". {it}")));
            }
            anyhow::Ok(())
        };
        // The failure itself is what the user has to hear of.
        if let Err(error) = investigate() {
            *details += &format!("\n  note: it could not be explained further: {error:#}");
        }
    }

    /// As [`Failure::explain`], for a check.
    pub fn explain_check(
        &self,
        checked: &mut Checked,
        bench: Bench,
        check: &Check,
        subject: &Subject,
        slot: &Slot,
    ) {
        let target = subject.target();
        if checked.record.outcome != Outcome::Failed
            || Runner::QemuUser.rules_out(target, &check.needs).is_some()
            || bench.fleet.lacks_emulator(bench.tools, target).is_some()
        {
            return;
        }
        self.explain(checked, &|emulation| {
            let job = with_symbols(check, subject, emulation, slot)?;
            let job = Job { time_limit: job.time_limit.min(self.patience()), ..job };
            Ok(bench.attempt(&Runner::QemuUser, &job)?.fault().is_none())
        });
    }
}

/// The job of a check, with every program emulated and with the debug files beside them.
pub fn with_symbols<'a>(
    check: &'a Check,
    subject: &'a Subject,
    emulation: &'a Emulation,
    slot: &Slot,
) -> Result<Job<'a>> {
    let job = subject.job(check, slot.scratch(), slot.log())?;
    if let Some(debug_files) = &subject.debug_files {
        archive::unpack(debug_files, &job.tarball.with_file_name(""))?;
    }
    let witness = job.target.arch.is_host().then(|| job.scratch.join("emulated"));
    Ok(Job { emulation: Some(emulation), witness, ..job })
}
