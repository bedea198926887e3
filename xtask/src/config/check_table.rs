//! Checks a product's `[[check]]` tables and its `fixtures`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use build::Scope;
use build::fixtures::Fixtures;
use model::{
    Arch, Check, Cpu, Mistake, Program, Source, Spanned, Target, TargetName, Text, suggest,
};
use sys::files;

use super::cpus;
use super::raw::{LONGEST_TIMEOUT, RawCheck, RawFixtures};
use super::suite::SUITE;

const DEFAULT_TIMEOUT: u64 = 120;

/// `kind` is what messages call each. `places` are those that the product fills in its tarball.
pub fn check_all(
    scope: &Scope,
    (kind, raw): (&str, Vec<Spanned<RawCheck>>),
    targets: &[Target],
    places: &[PathBuf],
    baselines: &BTreeMap<Arch, Cpu>,
) -> Result<Vec<Check>, Mistake> {
    let source = scope.source;
    let mut names: Vec<String> = Vec::new();
    for name in raw.iter().filter_map(|check| check.get_ref().name.as_ref()) {
        if names.contains(name.get_ref()) {
            return Err(
                source.mistake(name.span(), format!("another {kind} has this name; rename one"))
            );
        }
        names.push(source.plain_name(name)?);
    }

    let mut checks = Vec::new();
    for check in raw {
        let (program, args) = command(scope, kind, &check, places)?;
        let check = check.into_inner();
        let timeout = match check.timeout {
            None => DEFAULT_TIMEOUT,
            Some(seconds) if (1..=LONGEST_TIMEOUT).contains(seconds.get_ref()) => {
                seconds.into_inner()
            }
            Some(seconds) => {
                return Err(source.mistake(
                    seconds.span(),
                    format!("give a time limit of 1 to {LONGEST_TIMEOUT} seconds"),
                ));
            }
        };
        checks.push(Check {
            name: check.name.map_or_else(|| free_name(&program, &mut names), Spanned::into_inner),
            program,
            args,
            expect: check.expect,
            needs: check.needs,
            targets: narrow(source, targets, check.targets.as_ref())?,
            cpus: cpus::named(source, &check.cpus, baselines)?,
            named_cpu: None,
            timeout,
            required: check.required,
        });
    }
    Ok(checks)
}

fn command(
    scope: &Scope,
    kind: &str,
    check: &Spanned<RawCheck>,
    places: &[PathBuf],
) -> Result<(Program, Vec<String>), Mistake> {
    let source = scope.source;
    let RawCheck { run, program, script, args, .. } = check.get_ref();
    let arguments = || args.as_ref().map(|it| it.get_ref().clone()).unwrap_or_default();
    match (run, program, script) {
        (Some(run), None, None) => {
            if let Some(args) = args {
                return Err(source.mistake(
                    args.span(),
                    "`args` goes with `program` or `script`; add these to `run`",
                ));
            }
            let [first, rest @ ..] = run.get_ref().as_slice() else {
                return Err(source.mistake(
                    run.span(),
                    "`run` is empty; write it like [\"bin/tool\", \"--version\"]",
                ));
            };
            let path = shipped(source, first, places)?;
            Ok((Program::Shipped(path), rest.iter().map(|arg| arg.get_ref().clone()).collect()))
        }
        (None, Some(bin), None) => Ok((test_program(scope, bin)?, arguments())),
        (None, None, Some(name)) => {
            let text = files::read_text(&scope.project_path(name)?).unwrap_or_default();
            if !text.starts_with("#!") {
                return Err(
                    source.mistake(name.span(), "this is no script; start it with `#!/bin/sh`")
                );
            }
            Ok((Program::Script(name.get_ref().into()), arguments()))
        }
        _ => Err(source.mistake(
            check.span(),
            format!("give this {kind} either `run`, `script` or `program`"),
        )),
    }
}

/// A path in the tarball.
pub fn shipped(source: &Source, name: &Text, places: &[PathBuf]) -> Result<PathBuf, Mistake> {
    let path = source.inner_path(name, "the tarball")?;
    if places.iter().any(|place| path.starts_with(place)) {
        return Ok(path);
    }
    let hint = suggest(name.get_ref(), places.iter().map(|place| place.to_string_lossy()));
    Err(source.mistake(name.span(), format!("the tarball has no `{}`; {hint}", path.display())))
}

fn test_program(scope: &Scope, bin: &Text) -> Result<Program, Mistake> {
    let packages = scope.workspace.map_or(&[][..], |workspace| &workspace.packages);
    let name = bin.get_ref();
    match packages.iter().find(|package| package.bins.contains(name)) {
        Some(package) => Ok(Program::Test { package: package.name.clone(), bin: name.clone() }),
        None => {
            let hint = suggest(name, packages.iter().flat_map(|package| &package.bins));
            Err(scope
                .source
                .mistake(bin.span(), format!("the Cargo workspace has no binary `{name}`; {hint}")))
        }
    }
}

/// Names a check after its program, with a number from the second on.
fn free_name(program: &Program, taken: &mut Vec<String>) -> String {
    let base = match program {
        Program::Shipped(path) | Program::Script(path) => {
            path.file_name().unwrap_or_default().to_string_lossy().into_owned()
        }
        Program::Test { bin, .. } => bin.clone(),
        Program::Suite(_) => SUITE.to_owned(),
    };
    let mut name = base.clone();
    for number in 2.. {
        if !taken.contains(&name) {
            break;
        }
        name = format!("{base}-{number}");
    }
    taken.push(name.clone());
    name
}

pub fn fixtures(scope: &Scope, raw: RawFixtures) -> Result<Fixtures, Mistake> {
    if raw.run.get_ref().is_empty() {
        return Err(scope
            .source
            .mistake(raw.run.span(), "`run` is empty; write it like [\"sh\", \"fixtures.sh\"]"));
    }
    let run = raw.run.into_inner();
    let mut inputs =
        raw.inputs.iter().map(|input| scope.project_path(input)).collect::<Result<Vec<_>, _>>()?;
    let scripts =
        run.iter().filter(|word| !word.starts_with('/')).map(|word| scope.root.join(word));
    let scripts =
        scripts.filter(|script| script.is_file()).flat_map(|script| script.canonicalize());
    scope.named.borrow_mut().extend(scripts);
    inputs.extend(run.iter().map(|word| scope.root.join(word)).filter(|script| script.is_file()));
    Ok(Fixtures { run, inputs, needs: raw.needs })
}

/// Those of `targets` that a `targets` key selects.
pub fn narrow(
    source: &Source,
    targets: &[Target],
    filter: Option<&Spanned<Vec<TargetName>>>,
) -> Result<Vec<Target>, Mistake> {
    let Some(filter) = filter else {
        return Ok(targets.to_vec());
    };
    let wanted = source.targets(&source.choices(Some(filter.clone()), &[])?)?;
    Ok(targets.iter().copied().filter(|target| wanted.contains(target)).collect())
}
