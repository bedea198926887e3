//! Checks a product's `[[bench]]` tables.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use build::Scope;
use model::bench::{Benchmark, FEWEST_REPEATS, Method, metric};
use model::{Arch, Cpu, Mistake, Source, Spanned, Target};

use super::check_table;
use super::raw::{MOST_RUNS, RawBench, RawCheck};

const DEFAULT_REPEATS: u32 = 10;

/// The arguments are those of [`check_table::check_all`].
pub fn check_all(
    scope: &Scope,
    raw: Vec<Spanned<RawBench>>,
    targets: &[Target],
    places: &[PathBuf],
    baselines: &BTreeMap<Arch, Cpu>,
) -> Result<Vec<Benchmark>, Mistake> {
    let methods = raw
        .iter()
        .map(|it| method(scope.source, it.get_ref(), places))
        .collect::<Result<Vec<_>, _>>()?;
    let as_check = |raw: Spanned<RawBench>| {
        let span = raw.span();
        let RawBench {
            name,
            run,
            program,
            script,
            args,
            expect,
            needs,
            targets,
            cpus,
            timeout,
            ..
        } = raw.into_inner();
        Spanned::new(
            span,
            RawCheck {
                name,
                run,
                program,
                script,
                args,
                expect,
                needs,
                targets,
                cpus,
                timeout,
                required: false,
            },
        )
    };
    let raw = raw.into_iter().map(as_check).collect();
    let checks = check_table::check_all(scope, ("benchmark", raw), targets, places, baselines)?;
    Ok(checks.into_iter().zip(methods).map(|(check, method)| Benchmark { check, method }).collect())
}

fn method(source: &Source, raw: &RawBench, places: &[PathBuf]) -> Result<Method, Mistake> {
    let runs = |given: &Option<Spanned<u32>>, range: RangeInclusive<u32>, why: &str| match given {
        Some(it) if !range.contains(it.get_ref()) => Err(source
            .mistake(it.span(), format!("give {} to {} runs{why}", range.start(), range.end()))),
        _ => Ok(given.as_ref().map(|it| *it.get_ref())),
    };
    if let Some(it) =
        raw.tolerance.as_ref().filter(|it| !(0.0..f64::INFINITY).contains(it.get_ref()))
    {
        return Err(source.mistake(it.span(), "give a percentage of 0 or more"));
    }
    let mut figures = BTreeMap::new();
    for (name, figure) in &raw.figures {
        if metric::ALL.contains(&name.get_ref().as_str()) {
            let remedy = format!("name it otherwise, and set `after = \"{}\"`", name.get_ref());
            return Err(
                source.mistake(name.span(), format!("Tierone has a metric of this name; {remedy}"))
            );
        }
        figures.insert(source.line(name)?, figure.clone());
    }
    Ok(Method {
        warmup: runs(&raw.warmup, 0..=MOST_RUNS, "")?.unwrap_or(1),
        repeats: runs(&raw.repeats, FEWEST_REPEATS..=MOST_RUNS, ", as fewer have no 95% interval")?
            .unwrap_or(DEFAULT_REPEATS),
        figures,
        per: raw.per.as_ref().map(|it| source.line(it)).transpose()?,
        only: raw
            .only
            .iter()
            .map(|it| check_table::shipped(source, it, places))
            .collect::<Result<_, _>>()?,
        tolerance: raw.tolerance.as_ref().map(|it| *it.get_ref()),
    })
}
