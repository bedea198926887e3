//! Runs a suite in its build's own tree, or sends it to a runner that cannot see that.

use std::cell::LazyCell;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use log::warn;
use serde::Serialize;

use build::system::Recipe;
use build::{Build, Builder, product, suite};
use model::manifest::{CheckRecord, Level, Outcome, TestRecord};
use model::suite::{EMULATION_FACTOR, Portable, Suite, patience};
use model::{Arch, Check, Cpu, Program, Runner};
use run::diagnosis::Failure;
use run::{Bench, Checked, Machine, Subject, Verdict};
use sys::{Slot, files};
use tools::world::Emulation;

use super::cpus::Choice;
use super::output::Checks;
use crate::config::SUITE;
use crate::plan::Step;

pub struct SuiteRun<'a> {
    pub recipe: &'a dyn Recipe,
    pub suite: &'a Suite,
    pub build: Build<'a>,
    pub choice: Choice<'a>,
    pub bench: Bench<'a>,
    pub subject: Subject,
    pub slot: &'a Slot<'a>,
}

impl SuiteRun<'_> {
    pub fn perform(&self) -> Result<Checks> {
        let runs = self.choice.runs(&self.suite.cpus, &[]);
        let mut checks = if runs.usual { self.usual()? } else { Checks::default() };
        let sweep = if checks.has_failed() { Vec::new() } else { runs.sweep };
        for cpu in runs.named.into_iter().chain(sweep) {
            checks.results.push(self.here(Some(cpu))?);
        }
        Ok(checks)
    }

    fn usual(&self) -> Result<Checks> {
        let target = self.build.target;
        let runners = self.bench.runners.of(target);
        let first = runners.iter().find(|it| it.rules_out(target, &[]).is_none());
        if matches!(first, Some(Runner::Native | Runner::QemuUser)) {
            return Ok(Checks::of(self.here(None)?));
        }
        // No other machine may be able to run a build for a profile.
        let is_profile = self.choice.product.profile.is_some();
        let runs_here = is_profile || self.recipe.builds_while_testing(self.suite);
        let here = runs_here.then(|| self.here(None)).transpose()?;
        if let Some(Checked { record, details: Some(_), .. }) = &here {
            warn!(
                "the suite of {} failed here, so its tree may lack some test programs",
                record.cell()
            );
        }
        let has_passed = here.as_ref().is_some_and(|it| it.record.outcome == Outcome::Passed);
        let (check, subject) = self.packed(Arch::host().filter(|_| has_passed))?;
        let sent = self.bench.check(&check, &subject, &self.beside("sent-suite"))?;
        let stands_in =
            if is_profile { !sent.record.ran() } else { has_passed && runners.is_empty() };
        let checks = Checks::of(here.filter(|_| stands_in).unwrap_or(sent));
        Ok(Checks { portable: vec![(check, subject)], ..checks })
    }

    fn beside(&self, stage: &str) -> Slot<'_> {
        self.slot
            .beside(format!("{stage}/{}/{}", self.subject.tarball.0.product, self.build.target))
    }

    fn built(&self) -> Slot<'_> {
        self.slot.beside(Step::Build(self.subject.tarball.0.cell()).id())
    }

    fn key(&self) -> impl Serialize {
        (self.suite, self.built().kept_digest())
    }

    /// What the suite runs under on this machine, if not the target's usual runner.
    pub fn emulation(&self, named: Option<Cpu>) -> Option<Emulation> {
        let Build { target, cpu, .. } = self.build;
        let is_too_old = target.arch.is_host() && Machine::local().lacks_cpu(cpu).is_some();
        named.or(is_too_old.then_some(cpu)).map(Emulation::of)
    }

    /// Returns its tests, and why it failed if it did.
    pub fn attempt(
        &self,
        suite: &Suite,
        emulation: Option<&Emulation>,
        log: &Path,
    ) -> Result<(Vec<TestRecord>, Option<String>)> {
        let is_slowed = emulation.is_some() && self.build.target.arch.is_host();
        let suite = &Suite {
            timeout: suite.timeout * if is_slowed { EMULATION_FACTOR } else { 1 },
            ..suite.clone()
        };
        product::suite(self.recipe, Build { emulation, ..self.build }, suite, &self.built(), log)
    }

    /// Only a pass is remembered.
    fn here(&self, named: Option<Cpu>) -> Result<Checked> {
        let (SuiteRun { build, bench, .. }, emulation) = (self, self.emulation(named));
        let name = named.map_or(SUITE.to_owned(), |cpu| format!("{SUITE}@{cpu}"));
        let (slot, cpu) = (&self.beside(&name), named.unwrap_or(build.cpu));
        let runner =
            if emulation.is_some() { Runner::QemuUser } else { Runner::for_target(build.target) };
        let machine = bench.fleet.machine(&runner, bench.tools, cpu)?;
        let record = machine.describe(CheckRecord {
            level: Level::Suite,
            required: cpu.serves(build.cpu),
            named_cpu: named.map(|cpu| cpu.to_string()),
            ..CheckRecord::blank(&self.subject.tarball.0, &name, runner.name())
        });
        let is_contained = named.is_some() && build.settings.builder == Builder::Cross;
        let lack = is_contained.then(|| "cross's container has an emulator of its own".to_owned());
        if let Some(reason) =
            lack.or_else(|| emulation.as_ref().and(self.choice.rules_out(cpu, &[])))
        {
            let required = record.required && !is_contained;
            return Ok(Verdict::skipped(reason).enter(CheckRecord { required, ..record }));
        }
        let tools = runner
            .tools(build.target, &[])
            .into_iter()
            .map(|tool| Ok(bench.tools.get(tool)?.version));
        let key = (self.key(), &record, tools.collect::<Result<Vec<_>>>()?);
        if let Some(record) = slot.reuse::<CheckRecord>(&key)?.filter(|_| !bench.again) {
            return Ok(record.into());
        }
        slot.begin()?;
        let started = Instant::now();
        let (tests, fault) = self.attempt(self.suite, emulation.as_ref(), &slot.log())?;
        let verdict = fault.map_or(Verdict::PASSED, |fault| {
            Verdict::failed(fault, product::suite_failure(*build, &slot.log()))
        });
        let mut checked = verdict.enter(CheckRecord { tests, ..record.clone() });
        if checked.details.is_none() {
            slot.keep(&key, &checked.record)?;
        } else if build.settings.builder != Builder::Cross {
            let failure = Failure {
                tools: bench.tools,
                cpu,
                baseline: build.cpu,
                has_vectors: self.choice.has_vectors,
                log: &slot.log(),
                took: started.elapsed(),
            };
            self.explain(&mut checked, &failure);
        }
        Ok(checked)
    }

    /// Tries the failed tests alone, unless those depend on others to pass.
    fn explain(&self, checked: &mut Checked, failure: &Failure) {
        let limit = failure.patience().as_secs().div_ceil(patience(self.build.target));
        let whole = Suite { timeout: self.suite.timeout.min(limit), ..self.suite.clone() };
        let (mut failed, tests) = (whole.clone(), &checked.record.tests);
        let is_failed =
            |name: &str| tests.iter().any(|it| it.name == name && it.outcome == Outcome::Failed);
        if tests.iter().any(|test| test.outcome == Outcome::Failed) {
            let others = tests.iter().filter(|test| !is_failed(&test.name));
            failed.skip.extend(others.map(|test| (test.name.clone(), String::new())));
        }
        let log = self.beside("diagnosis-suite").log();
        let passes = |suite: &Suite, emulation: &Emulation| {
            files::remove(&log)?;
            anyhow::Ok(self.attempt(suite, Some(emulation), &log)?.1.is_none())
        };
        let chosen = LazyCell::new(|| {
            let is_whole = failed.skip.len() == whole.skip.len();
            let stands_alone = is_whole
                || failure.cpu == failure.baseline
                || passes(&failed, &Emulation::of(failure.baseline)).unwrap_or(false);
            if stands_alone { &failed } else { &whole }
        });
        failure.explain(checked, &|emulation| passes(*chosen, emulation));
    }

    fn packed(&self, passed_on: Option<Arch>) -> Result<(Check, Subject)> {
        let (slot, target) = (self.beside("packed-suite"), self.build.target);
        let portable: Portable = slot.reuse_or(&(self.key(), passed_on), |_| {
            product::pack_suite(self.recipe, self.build, self.suite, &self.built(), &slot)
        })?;
        let check = Check {
            name: SUITE.to_owned(),
            program: Program::Suite(Box::new(Portable { passed_on, ..portable })),
            args: Vec::new(),
            expect: None,
            needs: Vec::new(),
            targets: vec![target],
            cpus: Vec::new(),
            named_cpu: None,
            timeout: self.suite.time_limit(target).as_secs(),
            required: true,
        };
        let subject = Subject {
            test_program: Some(slot.dir().join(suite::ARCHIVE)),
            libraries: Some(slot.dir().join(suite::LIBRARIES)),
            ..self.subject.clone()
        };
        Ok((check, subject))
    }
}
