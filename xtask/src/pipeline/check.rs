//! Runs one check on each of its CPUs, and has its failures explained.

use std::time::{Duration, Instant};

use anyhow::Result;

use model::manifest::Outcome;
use model::{Check, Cpu, Need, Runner};
use run::diagnosis::Failure;
use run::{Bench, Checked, Subject, Verdict, baseline};
use sys::Slot;

use super::cpus::Choice;
use super::output::Checks;

pub struct CheckRun<'a> {
    pub check: &'a Check,
    pub subject: Subject,
    pub choice: Choice<'a>,
    pub bench: Bench<'a>,
    pub slot: &'a Slot<'a>,
}

impl CheckRun<'_> {
    pub fn perform(&self) -> Result<Checks> {
        let runs = self.choice.runs(&self.check.cpus, &self.check.needs);
        let mut checks = if runs.usual { self.usual()? } else { Checks::default() };
        let sweep = if checks.has_failed() { Vec::new() } else { runs.sweep };
        for cpu in runs.named {
            self.named(self.check.on(cpu), cpu, &mut checks)?;
        }
        for cpu in sweep {
            self.named(Check { required: false, ..self.check.on(cpu) }, cpu, &mut checks)?;
        }
        Ok(checks)
    }

    fn usual(&self) -> Result<Checks> {
        let CheckRun { check, subject, slot, .. } = self;
        let (bench, started) =
            (Bench { runners: &self.choice.usual_runners(), ..self.bench }, Instant::now());
        let mut usual = bench.check(check, subject, slot)?;
        self.explain(&mut usual, check, subject, slot, started.elapsed());
        let again = self.beside("baseline", check);
        let mut on_baseline = baseline::run(bench, check, subject, &usual.record, &again)?;
        let baseline_pass = on_baseline
            .take_if(|it| it.record.outcome == Outcome::Passed)
            .map(|it| it.record.into());
        if let Some(checked) = &mut on_baseline {
            self.explain(checked, check, subject, &again, started.elapsed());
        }
        Ok(Checks {
            results: vec![usual],
            repeats: Vec::from_iter(on_baseline),
            baseline_pass,
            portable: vec![((*check).clone(), subject.clone())],
        })
    }

    fn named(&self, check: Check, cpu: Cpu, checks: &mut Checks) -> Result<()> {
        let (subject, slot) =
            (Subject { cpu, ..self.subject.clone() }, self.beside("check", &check));
        let bench = Bench { runners: &self.choice.named_runners(&check.needs), ..self.bench };
        let needs_hardware = check.needs.contains(&Need::Hardware);
        let lacks_emulator = || {
            (!needs_hardware).then(|| bench.fleet.lacks_emulator(bench.tools, subject.target()))?
        };
        if let Some(reason) = self.choice.rules_out(cpu, &check.needs).or_else(lacks_emulator) {
            let mut record = subject.blank_record(&check, Runner::QemuUser.name());
            record.required = check.required && cpu.serves(self.choice.baseline());
            checks.results.push(Verdict::skipped(reason).enter(record));
            return Ok(());
        }
        let started = Instant::now();
        let mut checked = bench.check(&check, &subject, &slot)?;
        self.explain(&mut checked, &check, &subject, &slot, started.elapsed());
        checks.results.push(checked);
        checks.portable.extend(needs_hardware.then_some((check, subject)));
        Ok(())
    }

    fn explain(
        &self,
        checked: &mut Checked,
        check: &Check,
        subject: &Subject,
        slot: &Slot,
        took: Duration,
    ) {
        let failure = Failure {
            tools: self.bench.tools,
            cpu: subject.cpu,
            baseline: self.choice.baseline(),
            has_vectors: self.choice.has_vectors,
            log: &slot.log(),
            took,
        };
        failure.explain_check(
            checked,
            self.bench,
            check,
            subject,
            &self.beside("diagnosis", check),
        );
    }

    fn beside(&self, stage: &str, check: &Check) -> Slot<'_> {
        let cell = self.subject.tarball.0.cell();
        self.slot.beside(format!("{stage}/{}/{}/{}", cell.product, cell.target, check.name))
    }
}
