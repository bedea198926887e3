//! Runs a suite in its build's own tree, or sends it to a runner that cannot see that.

use anyhow::Result;
use log::warn;
use serde::Serialize;

use build::system::Recipe;
use build::{Build, product, suite};
use model::manifest::{CheckRecord, Level, Outcome};
use model::suite::{Portable, Suite};
use model::{Arch, Check, Program, Runner};
use run::{Bench, Checked, Machine, Subject, Verdict};
use sys::{Slot, process};

use super::output::Checks;
use crate::config::SUITE;
use crate::plan::Step;

pub struct SuiteRun<'a> {
    pub recipe: &'a dyn Recipe,
    pub suite: &'a Suite,
    pub build: Build<'a>,
    pub bench: Bench<'a>,
    pub subject: Subject,
    pub slot: &'a Slot<'a>,
}

impl SuiteRun<'_> {
    pub fn perform(&self) -> Result<Checks> {
        let target = self.build.target;
        let runners = self.bench.runners.of(target);
        let first = runners.iter().find(|it| it.rules_out(target, &[]).is_none());
        if matches!(first, Some(Runner::Native | Runner::QemuUser)) {
            return Ok(Checks { results: vec![self.here()?], ..Checks::default() });
        }
        let here = self.recipe.builds_while_testing(self.suite).then(|| self.here()).transpose()?;
        if let Some(Checked { record, details: Some(_), .. }) = &here {
            warn!(
                "the suite of {} failed here, so its tree may lack some test programs",
                record.cell()
            );
        }
        let passed = here.filter(|it| it.record.outcome == Outcome::Passed);
        let (check, subject) = self.packed(passed.as_ref().and(Arch::host()))?;
        let result = match passed.filter(|_| runners.is_empty()) {
            Some(passed) => passed,
            None => self.bench.check(&check, &subject, &self.beside("sent-suite"))?,
        };
        Ok(Checks { results: vec![result], baseline_pass: None, portable: Some((check, subject)) })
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

    /// Only a pass is remembered.
    fn here(&self) -> Result<Checked> {
        let (SuiteRun { build, bench, slot, .. }, runner) =
            (self, Runner::for_target(self.build.target));
        let Machine { emulated, kernel, cpu, .. } =
            bench.fleet.machine(&runner, bench.tools, build.cpu)?;
        let record = CheckRecord {
            level: Level::Suite,
            required: true,
            emulated,
            kernel: Some(kernel),
            cpu: Some(cpu),
            ..CheckRecord::blank(&self.subject.tarball.0, SUITE, runner.name())
        };
        let tools = runner
            .tools(build.target, &[])
            .into_iter()
            .map(|tool| Ok(bench.tools.get(tool)?.version));
        let key = (self.key(), &record, tools.collect::<Result<Vec<_>>>()?);
        if let Some(record) = slot.reuse::<CheckRecord>(&key)?.filter(|_| !bench.again) {
            return Ok(record.into());
        }
        slot.begin()?;
        let (tests, fault) =
            product::suite(self.recipe, *build, self.suite, &self.built(), &slot.log())?;
        let verdict = fault.map_or(Verdict::PASSED, |fault| {
            Verdict::failed(fault, process::log_excerpt(&slot.log()))
        });
        let checked = verdict.enter(CheckRecord { tests, ..record.clone() });
        if checked.details.is_none() {
            slot.keep(&key, &checked.record)?;
        }
        Ok(checked)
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
