//! Checks an image definition, the file that a product's `image` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use build::Scope;
use model::oci::Location;
use model::{
    About, Libc, Mistake, Program, Source, Spanned, Text, license, resolve_inside, suggest,
};
use pack::format::image::{BaseName, CHECK_NAME, Definition, ImageCheck, NONROOT};

use super::file;
use super::product::Product;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Raw {
    base: Option<Spanned<toml::Value>>,
    packages: Vec<Text>,
    prefix: Option<Text>,
    entrypoint: Option<Spanned<Vec<String>>>,
    cmd: Vec<String>,
    env: BTreeMap<Text, String>,
    user: Option<String>,
    workdir: Option<Text>,
    ports: Vec<Spanned<toml::Value>>,
    description: Option<String>,
    license: Option<String>,
    source: Option<String>,
    labels: BTreeMap<String, String>,
    check: Option<ImageCheck>,
}

/// `name` is a file's path, or stands for `images/NAME.toml`. `places` are those in the tarball.
pub fn check(
    scope: &Scope,
    name: &Text,
    product: &Product,
    places: &[PathBuf],
) -> Result<Definition, Mistake> {
    let mistake = |text: String| scope.source.mistake(name.span(), text);
    let given = name.get_ref();
    let is_path = given.contains('/') || given.to_lowercase().ends_with(".toml");
    let path = Text::new(
        name.span(),
        if is_path { given.clone() } else { format!("images/{given}.toml") },
    );
    let source = file::read(&scope.project_path(&path)?)?;
    let raw: Raw = source.parse()?;
    "localhost".parse().and_then(|host: Location| host.join(&product.name)).map_err(mistake)?;
    if product.checks.iter().any(|check| check.name == CHECK_NAME) {
        return Err(mistake(format!(
            "an image brings a check named `{CHECK_NAME}`; give the product's own another `name`"
        )));
    }

    let bases = raw.base.as_ref().map(|base| bases(&source, base)).transpose()?.unwrap_or_default();
    if let Some(package) = raw
        .packages
        .first()
        .filter(|_| product.targets.iter().all(|it| bases.contains_key(&it.libc)))
    {
        return Err(source
            .mistake(package.span(), "`packages` adds to the default base; remove it or `base`"));
    }
    let prefix = match &raw.prefix {
        Some(text) => resolve_inside(Path::new(text.get_ref().trim_start_matches('/')))
            .filter(|path| path.file_name().is_some())
            .ok_or_else(|| {
                source.mistake(text.span(), "give a folder below the root, such as \"/usr/local\"")
            })?,
        None => Path::new("opt").join(&product.name),
    };
    let mut entrypoint = entrypoint(&source, raw.entrypoint, product, places)?;
    let smoke = product.checks.iter().find(|check| {
        matches!(&check.program, Program::Shipped(path) if path == Path::new(&entrypoint[0]))
            && entrypoint.len() == 1
            && check.needs.is_empty()
    });
    let check = raw.check.unwrap_or_else(|| ImageCheck {
        args: smoke.map_or(&raw.cmd, |check| &check.args).clone(),
        expect: smoke.and_then(|check| check.expect.clone()),
    });
    entrypoint[0] = Path::new("/").join(&prefix).join(&entrypoint[0]).display().to_string();

    let checked = |text: &Text, good: bool, problem: &str| match good {
        true => Ok(text.get_ref().clone()),
        false => Err(source.mistake(text.span(), problem)),
    };
    let package = |text: &Text| {
        let name = text.get_ref();
        let good = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        checked(text, good, "this is not the name of a Debian package")
    };
    let variable = |(name, value): (&Text, &String)| {
        let good = !name.get_ref().is_empty() && !name.get_ref().contains('=');
        Ok((checked(name, good, "a variable needs a name with no `=` in it")?, value.clone()))
    };
    let about = product.about.clone();
    Ok(Definition {
        bases,
        packages: raw.packages.iter().map(package).collect::<Result<_, _>>()?,
        prefix,
        entrypoint,
        cmd: raw.cmd,
        env: raw.env.iter().map(variable).collect::<Result<_, Mistake>>()?,
        user: raw.user.unwrap_or(format!("{NONROOT}:{NONROOT}")),
        workdir: raw
            .workdir
            .map(|dir| checked(&dir, dir.get_ref().starts_with('/'), "give an absolute path"))
            .transpose()?,
        ports: raw.ports.iter().map(|value| port(&source, value)).collect::<Result<_, _>>()?,
        about: About {
            description: raw.description.or(about.description),
            license: raw.license.as_deref().map(license::normalize).or(about.license),
            repository: raw.source.or(about.repository),
        },
        labels: raw.labels,
        check,
    })
}

fn bases(source: &Source, raw: &Spanned<toml::Value>) -> Result<BTreeMap<Libc, BaseName>, Mistake> {
    let base = |value: &toml::Value| match value.as_str() {
        Some(text) if text.trim().eq_ignore_ascii_case("scratch") => Ok(BaseName::Scratch),
        Some(text) => text.parse().map(BaseName::Registry),
        None => {
            Err("give an image's name, or one for each libc as in `{ gnu = \"debian:13-slim\" }`"
                .to_owned())
        }
    };
    let bases: Result<_, String> = match raw.get_ref() {
        toml::Value::Table(table) => {
            table.iter().map(|(libc, value)| Ok((libc.parse()?, base(value)?))).collect()
        }
        value => Libc::ALL.into_iter().map(|libc| Ok((libc, base(value)?))).collect(),
    };
    bases.map_err(|problem| source.mistake(raw.span(), problem))
}

/// By default the program of the first smoke check, or else the first in `bin/`.
fn entrypoint(
    source: &Source,
    raw: Option<Spanned<Vec<String>>>,
    product: &Product,
    places: &[PathBuf],
) -> Result<Vec<String>, Mistake> {
    let example = "write it like `entrypoint = [\"bin/tool\"]`";
    let Some(raw) = raw else {
        let checked = product.checks.iter().find_map(|check| match &check.program {
            Program::Shipped(path) => Some(path),
            _ => None,
        });
        let program = checked.or(places.iter().find(|place| place.starts_with("bin")));
        return program.map(|path| vec![path.display().to_string()]).ok_or_else(|| {
            source.mistake(0..0, format!("the image has no entry point; {example}"))
        });
    };
    let first = raw
        .get_ref()
        .first()
        .ok_or_else(|| source.mistake(raw.span(), format!("this list is empty; {example}")))?;
    let is_shipped = resolve_inside(Path::new(first))
        .is_some_and(|path| places.iter().any(|place| path.starts_with(place)));
    if !is_shipped && !first.starts_with('/') {
        let hint = suggest(first, places.iter().map(|place| place.to_string_lossy()));
        return Err(source.mistake(raw.span(), format!("the tarball has no `{first}`; {hint}")));
    }
    Ok(raw.into_inner())
}

fn port(source: &Source, raw: &Spanned<toml::Value>) -> Result<String, Mistake> {
    let text = raw.get_ref().as_str().map_or_else(|| raw.get_ref().to_string(), str::to_lowercase);
    let (number, protocol) = text.split_once('/').unwrap_or((&text, "tcp"));
    match number.parse::<u16>() {
        Ok(number @ 1..) if ["tcp", "udp", "sctp"].contains(&protocol) => {
            Ok(format!("{number}/{protocol}"))
        }
        _ => Err(source.mistake(raw.span(), "this is no port; write it like 8080 or \"53/udp\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scratch_is_no_image_in_any_letter_case() {
        for base in ["'SCRATCH'", "' Scratch '", "{ gnu = 'scratch', MUSL = 'sCRATCH' }"] {
            let text = format!("base = {base}");
            let source = Source::decode(Path::new("image.toml"), text.as_bytes()).unwrap();
            let found = bases(&source, &source.parse::<Raw>().unwrap().base.unwrap()).unwrap();
            assert!(
                Libc::ALL.iter().all(|libc| matches!(found[libc], BaseName::Scratch)),
                "{base}"
            );
        }
    }
}
