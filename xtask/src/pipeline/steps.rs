//! Hands each step's settings and inputs to the crate that does it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use build::system::cargo;
use build::{Build, Builder, Workshop, fixtures};
use model::manifest::{ArtifactKind, CheckRecord, Level};
use model::{Cell, Check, Component, Cpu, Libc, Runner, Target};
use pack::audit::{self, Terms};
use pack::contents::Contents;
use pack::format::image;
use pack::installed::Installation;
use pack::inventory::{self, Inventory};
use pack::package;
use pack::shared::Shared;
use run::{Bench, Checked, Subject, Verdict};
use sys::Slot;

use super::check::CheckRun;
use super::cpus::Choice;
use super::output::{BuiltImage, Checks, Inputs, Output, Packaged};
use super::suite::SuiteRun;
use crate::config::{CARGO_TEST, Product};
use crate::plan::{Goal, Plan, Step};

/// One step of one product on one target.
pub struct Work<'a> {
    pub shop: &'a Workshop<'a>,
    pub shared: Shared<'a>,
    pub bench: Bench<'a>,
    pub products: &'a BTreeMap<String, Product>,
    pub plan: &'a Plan,
    pub cell: &'a Cell,
    /// The folders of the builds that the product uses.
    pub uses: Vec<PathBuf>,
    pub inputs: Inputs<'a>,
    pub slot: &'a Slot<'a>,
}

impl Work<'_> {
    pub fn perform(&self, step: &Step) -> Result<Output> {
        let (product, slot) = (self.product(), self.slot);
        Ok(match step {
            Step::Build(_) => Output::Built(build::product::build(
                &*product.recipe,
                Build {
                    keeps_tree: product.suite.is_some() || self.plan.goal == Goal::Visit,
                    ..self.build()
                },
                slot,
            )?),
            Step::Audit(_) => self.audit()?,
            Step::Package(_) => Output::Packaged(self.package()?),
            Step::TestProgram { package, bin, .. } => {
                Output::TestProgram(cargo::test_program(self.build(), package, bin, slot)?)
            }
            Step::Fixtures(_) => {
                let fixtures = product.fixtures.as_ref().context("there are no fixtures")?;
                Output::Fixtures(fixtures::make(self.build(), fixtures, slot)?)
            }
            Step::Check { name, host_build, .. } => {
                Output::Checked(self.check(name, *host_build)?.perform()?)
            }
            Step::PrepareBench { name, .. } => {
                let check = &product.benchmark(name).context("there is no such benchmark")?.check;
                let portable = vec![(check.clone(), self.subject_of(check, None))];
                Output::Checked(Checks { portable, ..Checks::default() })
            }
            Step::CargoTest(_) => Output::Checked(Checks::of(self.own_tests()?)),
            Step::Suite(_) => Output::Checked(self.suite()?.perform()?),
            Step::CheckInstalled(_, kind) => {
                let mut results = self.check_installed(*kind)?;
                Output::Checked(Checks {
                    repeats: results.split_off(1),
                    results,
                    ..Checks::default()
                })
            }
            Step::Image(_) => Output::Image(self.image()?.into()),
            Step::CheckImage(_) => {
                let (check, subject) = self.inputs.image().check.clone();
                let checks = Checks::of(self.bench.check(&check, &subject, slot)?);
                Output::Checked(Checks { portable: vec![(check, subject)], ..checks })
            }
            Step::Provision(_) | Step::Seal => bail!("this step belongs to no product"),
        })
    }

    pub fn product(&self) -> &Product {
        &self.products[&self.cell.product]
    }

    fn cpu(&self) -> Cpu {
        self.product().baseline(self.cell.target.arch)
    }

    pub fn build(&self) -> Build<'_> {
        let (product, target) = (self.product(), self.cell.target);
        Build {
            shop: self.shop,
            target,
            cpu: self.cpu(),
            emulation: None,
            version: &product.version,
            settings: product.settings(target),
            glibc_floor: product.glibc_floor(target),
            shared_libc: target.libc == Libc::Gnu || product.recipe.needs_shared_libc(),
            keeps_tree: false,
            uses: &self.uses,
            files: &product.files,
        }
    }

    pub fn subject(&self) -> Subject {
        Subject {
            libraries: self.inputs.libraries(self.cell),
            debug_files: Some(self.inputs.artifact(self.cell, ArtifactKind::Debug).1.clone()),
            ..Subject::of(self.inputs.tarball(self.cell).clone(), self.cpu())
        }
    }

    fn audit(&self) -> Result<Output> {
        let (product, target) = (self.product(), self.cell.target);
        let contents = Contents::gather(
            self.inputs.built(),
            &product.files,
            &product.links,
            &self.shared.store.digests,
        )?;
        let terms = Terms {
            target,
            cpu: self.cpu(),
            glibc_floor: product.glibc_floor(target),
            extra_libraries: &product.libraries,
            packaged: &build::packages::libraries(
                &self.shop.tools.shelf,
                product.settings(target),
                target,
            )?,
        };
        let local_dirs = Vec::from_iter(self.shop.path_map().into_iter().map(|(dir, _)| dir));
        let linkage = audit::run(&terms, &contents, &local_dirs, self.slot)?;
        Ok(Output::Audited(contents, linkage))
    }

    fn package(&self) -> Result<Packaged> {
        let (product, target, store) = (self.product(), self.cell.target, self.shared.store);
        let Product { recipe, settings, .. } = product;
        let mut components = build::product::runtime(&**recipe, settings, self.shared.tools)?;
        for used in self.products.values() {
            let users = settings.iter().filter(|(_, it)| it.uses.contains(&used.key));
            let libcs = BTreeSet::from_iter(users.map(|(target, _)| target.libc));
            if !libcs.is_empty() {
                let only_on = libcs.first().copied().filter(|_| libcs.len() == 1);
                let component =
                    build::product::as_component(&*used.recipe, used.identity(), self.shop)?;
                components.push(Component { only_on, ..component });
            }
        }
        let inventory = Inventory::of(
            store,
            product.identity(),
            components,
            &(format!("{recipe:?}"), settings, &self.shop.source.digest),
            || recipe.dependencies(self.shop, settings),
        )?;
        let (contents, linkage) = self.inputs.audited();
        let mut contents = contents.clone();
        contents.offer(
            inventory::NOTICES.as_ref(),
            &inventory.notices_file(target.libc),
            &store.digests,
        )?;
        for (folder, key) in &product.carries {
            for (tarball, file) in self.products[key].cells().map(|cell| self.inputs.tarball(&cell))
            {
                contents.offer(&folder.join(&tarball.name), file, &store.digests)?;
            }
        }
        let formats = product.formats_on(target);
        let libraries = (!linkage.packages.is_empty()).then(|| {
            let slot = self.slot.beside(format!("libraries/{}/{target}", product.key));
            let programs = Vec::from_iter(contents.elf_files().map(|(_, file)| file.to_owned()));
            build::product::libraries(self.build(), &programs, linkage, &slot)
        });
        Ok(Packaged {
            artifacts: package::run(
                self.shared,
                product.identity(),
                target,
                &formats,
                &contents,
                linkage,
                self.slot,
            )?,
            sbom: (inventory.sbom.clone(), inventory.sbom_file()),
            libraries: libraries.transpose()?,
        })
    }

    pub fn check(&self, name: &str, host_build: Option<Target>) -> Result<CheckRun<'_>> {
        let check = self.product().checks.iter().find(|check| check.name == name);
        let check = check.context("there is no such check")?;
        let subject = self.subject_of(check, host_build);
        Ok(CheckRun { check, subject, choice: self.choice(), bench: self.bench, slot: self.slot })
    }

    fn subject_of(&self, check: &Check, host_build: Option<Target>) -> Subject {
        Subject {
            host_build: host_build
                .map(|host| self.inputs.tarball(&self.product().cell(host)).clone()),
            test_program: self
                .inputs
                .test_program()
                .or(check.script().map(|it| self.shop.root.join(it))),
            fixtures: self.inputs.fixtures(),
            ..self.subject()
        }
    }

    pub fn suite(&self) -> Result<SuiteRun<'_>> {
        Ok(SuiteRun {
            recipe: &*self.product().recipe,
            suite: self.product().suite.as_ref().context("there is no suite")?,
            build: self.build(),
            choice: self.choice(),
            bench: self.bench,
            subject: self.subject(),
            slot: self.slot,
        })
    }

    fn choice(&self) -> Choice<'_> {
        Choice {
            product: self.product(),
            target: self.cell.target,
            runners: self.bench.runners,
            has_vectors: self.inputs.tarball(self.cell).0.linkage.has_riscv_vectors(),
            asked: &self.plan.cpus,
            is_release: self.plan.goal == Goal::Seal,
        }
    }

    fn own_tests(&self) -> Result<Checked> {
        let (build, target) = (self.build(), self.cell.target);
        let runner = match build.settings.builder {
            Builder::Cross => "cross",
            _ => Runner::for_target(target).name(),
        };
        let verdict = match self.product().recipe.test(build, self.slot) {
            Ok(()) => Verdict::PASSED,
            Err(error) => Verdict::failed("`cargo test` failed".to_owned(), format!("  {error:#}")),
        };
        let blank = CheckRecord::blank(&self.inputs.tarball(self.cell).0, CARGO_TEST, runner);
        Ok(verdict.enter(CheckRecord {
            level: Level::Unit,
            emulated: !target.arch.is_host(),
            ..blank
        }))
    }

    fn check_installed(&self, kind: ArtifactKind) -> Result<Vec<Checked>> {
        let product = self.product();
        let format = product.formats.iter().find(|format| format.kind() == kind);
        let installation = Installation {
            root: self.shop.root,
            manager: format.and_then(|it| it.manager()).context("nothing installs this format")?,
            package: self.inputs.artifact(self.cell, kind),
            subject: &Subject {
                fixtures: self.inputs.subject().and_then(|it| it.fixtures.clone()),
                ..self.subject()
            },
            smoke_checks: product
                .checks_on(self.cell.target)
                .filter(|it| it.is_plain_smoke() && self.choice().runs(&it.cpus, &[]).usual)
                .collect(),
        };
        installation.check(self.bench, self.slot)
    }

    fn image(&self) -> Result<BuiltImage> {
        let (product, tarball, dir) =
            (self.product(), self.inputs.tarball(self.cell), self.slot.dir());
        let definition = product.image.as_ref().context("there is no image")?;
        let built = image::run(self.shared, product.identity(), definition, tarball, self.slot)?;
        let (check, root) = built.check(definition, &tarball.0, &dir)?;
        Ok(BuiltImage { image: built.image, dir, check: (check, Subject::of(root, self.cpu())) })
    }
}
