//! Decides which CPUs a check or a suite runs on, and which runners take each.

use model::{Cpu, Need, Runner, Runners, Target};

use crate::config::Product;

/// What the choice depends on, besides the check.
pub struct Choice<'a> {
    pub product: &'a Product,
    pub target: Target,
    pub runners: &'a Runners,
    pub has_vectors: bool,
    /// Those of `--cpu`.
    pub asked: &'a [Cpu],
    /// A release keeps each check's own CPUs beside those, so that it is fit to publish.
    pub is_release: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Runs {
    /// Whether it runs for the baseline, on the target's own runners.
    pub usual: bool,
    pub named: Vec<Cpu>,
    /// These follow unless the usual run fails.
    pub sweep: Vec<Cpu>,
}

impl Choice<'_> {
    pub fn baseline(&self) -> Cpu {
        self.product.baseline(self.target.arch)
    }

    /// `own` are the check's `cpus`.
    pub fn runs(&self, own: &[Cpu], needs: &[Need]) -> Runs {
        let baseline = self.baseline();
        let here = |cpus: &[Cpu]| {
            Vec::from_iter(cpus.iter().copied().filter(|it| it.row().arch == self.target.arch))
        };
        let (mut own, asked) = (here(own), here(self.asked));
        // A build for a profile shares the product's list, and its own CPU stands in for older ones.
        own.iter_mut().filter(|cpu| !cpu.serves(baseline)).for_each(|cpu| *cpu = baseline);
        let mut runs = Runs { usual: own.is_empty() || own.contains(&baseline), ..Runs::default() };
        if own.is_empty() && asked.is_empty() {
            let can_sweep = Runner::QemuUser.rules_out(self.target, needs).is_none();
            runs.sweep.extend(
                baseline.sweep().filter(|_| self.has_vectors && self.product.sweeps && can_sweep),
            );
        } else if !asked.is_empty() && !self.is_release {
            (runs.usual, own) = (false, Vec::new());
        }
        runs.named = [own, asked].concat();
        runs.named.sort();
        runs.named.dedup();
        let usual = self.usual_runners().of(self.target);
        let first = usual.iter().find(|it| it.rules_out(self.target, needs).is_none());
        // On the host's architecture, only a named CPU holds the programs of a script or a suite.
        let is_baseline_already = first.is_none_or(Runner::is_emulator)
            && !self.target.arch.is_host()
            && !usual.is_empty();
        if is_baseline_already && runs.named.contains(&baseline) {
            runs.usual = true;
            runs.named.retain(|cpu| *cpu != baseline);
        }
        runs
    }

    /// Few machines can run a build for a profile, and this one may be older than a raised baseline.
    pub fn usual_runners(&self) -> Runners {
        let is_raised = self.baseline() != Cpu::oldest(self.target.arch);
        match self.product.profile.is_some()
            || is_raised && self.runners.of(self.target) == [Runner::Native]
        {
            true => self.runners.or_emulated(self.target),
            false => self.runners.clone(),
        }
    }

    pub fn named_runners(&self, needs: &[Need]) -> Runners {
        match needs.contains(&Need::Hardware) {
            true => self.runners.clone(),
            false => self.runners.emulators(self.target),
        }
    }

    /// Why nothing runs on `cpu`.
    pub fn rules_out(&self, cpu: Cpu, needs: &[Need]) -> Option<String> {
        let baseline = self.baseline();
        let below = (!cpu.serves(baseline)).then(|| format!("the product is built for {baseline}"));
        below.or(cpu
            .row()
            .beyond_qemu
            .filter(|_| !needs.contains(&Need::Hardware))
            .map(str::to_owned))
    }
}
