//! The product × target grid of a manifest, which every report draws in its own way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use model::manifest::{Artifact, ArtifactKind, CheckRecord, Failure, Manifest, Outcome};
use model::{Cell, Cpu, Target};
use sys::text;

pub struct Grid<'a> {
    pub columns: BTreeSet<Column<'a>>,
    pub rows: BTreeMap<String, BTreeMap<Column<'a>, Square<'a>>>,
}

/// A target, or one of the CPUs that checks name there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column<'a> {
    target: Target,
    /// For the order. A newer Tierone may name one that this does not know.
    known: Option<Cpu>,
    cpu: Option<&'a str>,
}

impl fmt::Display for Column<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.target)?;
        self.cpu.map_or(Ok(()), |cpu| write!(f, "@{cpu}"))
    }
}

#[derive(Default)]
pub struct Square<'a> {
    pub tarball: Option<&'a Artifact>,
    pub debug: Option<&'a Artifact>,
    pub checks: Vec<&'a CheckRecord>,
    pub failures: Vec<&'a Failure>,
}

/// How a square is coloured.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Every check passed.
    Passed,
    /// Some passed and none failed.
    Partial,
    Failed,
    NeverRan,
}

impl<'a> Grid<'a> {
    pub fn of(manifest: &'a Manifest) -> Grid<'a> {
        let mut grid = Grid { columns: BTreeSet::new(), rows: BTreeMap::new() };
        for artifact in &manifest.artifacts {
            if artifact.kind == ArtifactKind::Tarball {
                grid.square(artifact.cell(), None).tarball = Some(artifact);
            } else if artifact.kind == ArtifactKind::Debug {
                grid.square(artifact.cell(), None).debug = Some(artifact);
            }
        }
        for check in &manifest.checks {
            grid.square(check.cell(), check.named_cpu.as_deref()).checks.push(check);
        }
        for failure in &manifest.failures {
            if let Some(cell) = &failure.cell {
                grid.square(cell.clone(), None).failures.push(failure);
            }
        }
        grid
    }

    fn square(&mut self, cell: Cell, cpu: Option<&'a str>) -> &mut Square<'a> {
        let column = Column { target: cell.target, known: cpu.and_then(|it| it.parse().ok()), cpu };
        self.columns.insert(column);
        self.rows.entry(cell.product).or_default().entry(column).or_default()
    }

    /// The grid for a terminal.
    pub fn text(&self) -> String {
        let mut rows = vec![
            [String::new()].into_iter().chain(self.columns.iter().map(Column::to_string)).collect(),
        ];
        for (product, squares) in &self.rows {
            let lines = |column| squares.get(column).map_or(vec!["-".to_owned()], Square::lines);
            let columns: Vec<Vec<String>> =
                [vec![product.clone()]].into_iter().chain(self.columns.iter().map(lines)).collect();
            for line in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
                rows.push(
                    columns
                        .iter()
                        .map(|column| column.get(line).cloned().unwrap_or_default())
                        .collect(),
                );
            }
        }
        text::table(&rows)
    }
}

impl Square<'_> {
    pub fn count(&self, outcome: Outcome) -> usize {
        self.checks.iter().filter(|check| check.outcome == outcome).count()
    }

    pub fn standing(&self) -> Standing {
        match self.count(Outcome::Passed) {
            _ if !self.failures.is_empty() || self.count(Outcome::Failed) > 0 => Standing::Failed,
            0 => Standing::NeverRan,
            passed if passed < self.checks.len() => Standing::Partial,
            _ => Standing::Passed,
        }
    }

    /// Such as `3 passed`, `2 passed, 1 skipped`, `1 FAILED`, `build FAILED` or `never ran`.
    pub fn verdict(&self) -> String {
        let first = match (self.failures.first(), self.standing()) {
            (Some(failure), _) => format!("{} FAILED", failure.step),
            (None, Standing::Failed) => format!("{} FAILED", self.count(Outcome::Failed)),
            (None, Standing::NeverRan) => "never ran".to_owned(),
            (None, _) => format!("{} passed", self.count(Outcome::Passed)),
        };
        let rest = [Outcome::Skipped, Outcome::Unknown].map(|outcome| match self.count(outcome) {
            0 => String::new(),
            count => format!(", {count} {}", outcome.word()),
        });
        first + &rest.concat()
    }

    /// Such as `1 REQUIRED skipped`, if skips stop `publish`.
    pub fn required_skips(&self) -> Option<String> {
        let skipped = self.checks.iter().filter(|it| it.outcome == Outcome::Skipped);
        let count = skipped.filter(|check| check.required).count();
        (count > 0).then(|| format!("{count} REQUIRED skipped"))
    }

    /// Such as `41 of 43 tests`, for those that passed among a suite's.
    pub fn tests(&self) -> Option<String> {
        let tests = || self.checks.iter().flat_map(|check| &check.tests);
        let passed = tests().filter(|test| test.outcome == Outcome::Passed).count();
        tests().next().map(|_| format!("{passed} of {} tests", tests().count()))
    }

    /// The runners that ran a check.
    pub fn runners(&self) -> String {
        let ran = self.checks.iter().filter(|check| check.ran());
        Vec::from_iter(ran.map(|check| check.runner.as_str()).collect::<BTreeSet<_>>()).join(", ")
    }

    /// What the tarball needs from the system's C library.
    pub fn libc(&self) -> Option<String> {
        let linkage = &self.tarball?.linkage;
        Some(match linkage.glibc_floor {
            Some(floor) => format!("glibc {floor}+"),
            None if linkage.libraries.is_empty() => "static".to_owned(),
            None => "musl".to_owned(),
        })
    }

    /// Such as `with v, zba`, for the code in the tarball that goes beyond the oldest CPU.
    pub fn extensions(&self) -> Option<String> {
        const SHOWN: usize = 3;
        let all = BTreeSet::from_iter(self.tarball?.linkage.extensions.values().flatten());
        let shown = Vec::from_iter(all.iter().take(SHOWN).map(|name| name.as_str())).join(", ");
        let more = if all.len() > SHOWN { ", …" } else { "" };
        (!all.is_empty()).then(|| format!("with {shown}{more}"))
    }

    fn lines(&self) -> Vec<String> {
        let lines = [
            Some(self.verdict()),
            self.tests(),
            self.required_skips(),
            Some(self.runners()).filter(|runners| !runners.is_empty()),
            self.tarball.map(|tarball| text::size(tarball.size)),
            self.libc(),
            self.extensions(),
        ];
        lines.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use model::manifest::sample::STORED;

    use super::*;

    #[test]
    fn the_text_shows_each_squares_verdict_size_and_floor() {
        let manifest = Manifest::parse(STORED.as_bytes()).unwrap();
        let expected = [
            "       x64-musl      riscv64-gnu",
            "hello  build FAILED  1 passed",
            "                     qemu-user",
            "                     2.05 kB",
            "                     glibc 2.29+",
        ];
        assert_eq!(Grid::of(&manifest).text().lines().collect::<Vec<_>>(), expected);
    }
}
