//! Checks one `[product.NAME]` table.

use std::collections::BTreeMap;

use std::path::{Path, PathBuf};

use toml::Spanned;

use super::raw::{self, Text};
use super::source::{Source, resolve_inside};
use super::{CargoRecipe, MakeSource, Product, Recipe, Scope, checks, deb, image, make, settings};
use crate::cpu::Cpu;
use crate::documents;
use crate::files::names_in;
use crate::manifest::is_plain_name;
use crate::mistake::{Mistake, suggest};
use crate::target::{Arch, GlibcVersion, Target};
use crate::workspace::{About, Package};

type Floors = BTreeMap<Arch, GlibcVersion>;
type Places = BTreeMap<PathBuf, PathBuf>;

pub fn check(
    scope: &Scope,
    key: &Text,
    raw: raw::Product,
    floors: &Floors,
) -> Result<Product, Mistake> {
    let source = scope.source;
    plain_name(source, key)?;
    let name = plain_name(source, raw.name.as_ref().unwrap_or(key))?;

    let mut files = Places::new();
    let mut about = About::default();
    let mut documents_from = vec![scope.root.to_owned()];
    let mut version = raw.version.as_ref().map(|text| plain_version(source, text)).transpose()?;
    let recipe = match (&raw.package, &raw.make) {
        (Some(names), None) => {
            let packages = cargo_packages(scope, names)?;
            // Semver's `+` cannot stand in an image tag or an asset's name.
            version.get_or_insert_with(|| packages[0].version.replace('+', "_"));
            documents_from.insert(0, packages[0].dir.clone());
            about = packages[0].about.clone();
            for (place, from) in &raw.files {
                files.insert(source.inner_path(place, "the tarball")?, project_path(scope, from)?);
            }
            Recipe::Cargo(CargoRecipe {
                packages: packages.iter().map(|package| package.name.clone()).collect(),
                default_features: raw.default_features.as_ref().is_none_or(|it| *it.get_ref()),
                has_library: packages.iter().any(|package| package.cdylib.is_some()),
            })
        }
        (None, Some(make)) => {
            let recipe = make::check(scope, make, &raw)?;
            match &recipe.source {
                MakeSource::Folder(dir) => documents_from.insert(0, dir.clone()),
                // Another project's program ships with that project's documents.
                MakeSource::Git { .. } => documents_from.clear(),
            }
            Recipe::Make(recipe)
        }
        (Some(_), Some(make)) => {
            return Err(
                source.mistake(make.span(), "a product has `package` or `make`; remove one")
            );
        }
        (None, None) => {
            let text = "this product has nothing to build; add `package = \"NAME\"` or `make = { dir = \"DIR\" }`";
            return Err(source.mistake(key.span(), text));
        }
    };
    let version = version.ok_or_else(|| {
        source.mistake(key.span(), "a Make product needs a version; add `version = \"1.0.0\"`")
    })?;
    let links = links(source, &raw.links)?;
    let places = places(scope, &raw)?;
    files.extend(documents::find(&documents_from, &places));

    let mut targets = narrow(source, scope.targets, raw.targets.as_ref())?;
    let excluded = matching(source, &raw.exclude)?;
    targets.retain(|target| !excluded.contains(target));
    if targets.is_empty() {
        return Err(source.mistake(key.span(), "no target of `[matrix]` is left for this product; widen `targets` or shorten `exclude`"));
    }
    let mut glibc = floors.clone();
    glibc.extend(glibc_floors(source, &raw.glibc)?);
    let mut product = Product {
        key: key.get_ref().clone(),
        name,
        version,
        recipe,
        settings: settings::check(source, &raw, &targets)?,
        deb: raw
            .deb
            .as_ref()
            .map(|deb| deb::check(source, raw.name.as_ref().unwrap_or(key), deb))
            .transpose()?,
        files,
        links,
        libraries: raw.libraries,
        glibc,
        baselines: baselines(source, &raw.baseline)?,
        fixtures: raw.fixtures.map(|fixtures| checks::fixtures(scope, fixtures)).transpose()?,
        checks: checks::check_all(scope, raw.check, &targets, &places)?,
        targets,
        about,
        image: None,
    };
    if let Some(name) = &raw.image {
        product.image = Some(image::check(scope, name, &product, &places)?);
    }
    Ok(product)
}

pub fn plain_name(source: &Source, text: &Text) -> Result<String, Mistake> {
    if is_plain_name(text.get_ref()) && text.get_ref().len() <= 64 {
        return Ok(text.get_ref().clone());
    }
    let problem = format!(
        "`{}` goes into file names; use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
        text.get_ref()
    );
    Err(source.mistake(text.span(), problem))
}

pub fn plain_version(source: &Source, text: &Text) -> Result<String, Mistake> {
    Ok(crate::version::bare(&plain_name(source, text)?).to_owned())
}

pub fn glibc_floors(source: &Source, raw: &raw::Floors) -> Result<Floors, Mistake> {
    let floor = |(&arch, version): (&Arch, &Spanned<GlibcVersion>)| {
        let oldest = arch.row().glibc_floor;
        if *version.get_ref() < oldest {
            return Err(source.mistake(
                version.span(),
                format!("the oldest glibc for {arch} is {oldest}; use that or later"),
            ));
        }
        Ok((arch, *version.get_ref()))
    };
    raw.iter().map(floor).collect()
}

fn baselines(
    source: &Source,
    raw: &BTreeMap<Arch, Spanned<Cpu>>,
) -> Result<BTreeMap<Arch, Cpu>, Mistake> {
    let baseline = |(&arch, cpu): (&Arch, &Spanned<Cpu>)| {
        if cpu.get_ref().row().arch != arch {
            let known = Vec::from_iter(Cpu::all_of(arch).map(|it| it.row().id)).join(", ");
            let text = format!("`{}` is no {arch} CPU; choose from {known}", cpu.get_ref());
            return Err(source.mistake(cpu.span(), text));
        }
        Ok((arch, *cpu.get_ref()))
    };
    raw.iter().map(baseline).collect()
}

/// Those of `targets` that a `targets` key selects.
pub fn narrow(
    source: &Source,
    targets: &[Target],
    filter: Option<&Spanned<Vec<Text>>>,
) -> Result<Vec<Target>, Mistake> {
    let Some(filter) = filter else {
        return Ok(targets.to_vec());
    };
    let wanted = matching(source, &source.choices(Some(filter.clone()), &[])?)?;
    Ok(targets.iter().copied().filter(|target| wanted.contains(target)).collect())
}

fn matching(source: &Source, names: &[Text]) -> Result<Vec<Target>, Mistake> {
    let mut targets = Vec::new();
    for name in names {
        targets.extend(
            Target::matching(name.get_ref()).map_err(|error| source.mistake(name.span(), error))?,
        );
    }
    Ok(targets)
}

/// An existing file or folder, named relative to `matrix.toml`.
pub fn project_path(scope: &Scope, text: &Text) -> Result<PathBuf, Mistake> {
    let name = text.get_ref();
    if Path::new(name).is_absolute() {
        return Err(scope.source.mistake(
            text.span(),
            format!("`{name}` is absolute; write it relative to matrix.toml"),
        ));
    }
    let path = scope.root.join(name);
    // A link, and what it leads to.
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let link = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    scope.named.borrow_mut().extend(link.into_iter().chain(path.canonicalize()));
    path.canonicalize().map_err(|error| {
        let neighbours = names_in(path.parent().unwrap_or(scope.root));
        let wanted = path.file_name().unwrap_or_default().to_string_lossy();
        let hint = suggest(&wanted, neighbours.iter().take(200));
        let hint = if hint.starts_with("did") {
            hint.as_str()
        } else {
            "paths start at matrix.toml's folder"
        };
        scope.source.mistake(text.span(), format!("cannot use `{name}`: {error}; {hint}"))
    })
}

fn cargo_packages<'a>(
    scope: &Scope<'a>,
    names: &Spanned<raw::OneOrMore>,
) -> Result<Vec<&'a Package>, Mistake> {
    let mistake = |text: String| scope.source.mistake(names.span(), text);
    let workspace = scope.workspace.ok_or_else(|| {
        mistake("there is no Cargo.toml beside matrix.toml; move the file, or use `make`".into())
    })?;
    let find = |name: &String| match workspace.package(name) {
        Some(package) if package.shipped().next().is_some() => Ok(package),
        Some(_) => Err(mistake(format!(
            "`{name}` has no binary and no cdylib; name a package that has one"
        ))),
        None => {
            let known = workspace.packages.iter().map(|package| &package.name);
            Err(mistake(format!("the workspace has no package `{name}`; {}", suggest(name, known))))
        }
    };
    names.get_ref().0.iter().map(find).collect()
}

fn links(source: &Source, raw: &BTreeMap<Text, Text>) -> Result<Places, Mistake> {
    let mut links = Places::new();
    for (place, destination) in raw {
        links
            .insert(source.inner_path(place, "the tarball")?, PathBuf::from(destination.get_ref()));
    }
    for (place, destination) in raw {
        let from = source.inner_path(place, "the tarball")?;
        let path = from.with_file_name(destination.get_ref());
        // `..` after another link would climb from wherever that one leads.
        let through_link = path
            .ancestors()
            .skip(1)
            .any(|it| resolve_inside(it).is_some_and(|it| links.contains_key(&it)));
        if through_link || resolve_inside(&path).is_none() {
            let text = format!(
                "`{}` may lead out of the tarball; write a direct path, relative to the link's folder",
                destination.get_ref()
            );
            return Err(source.mistake(destination.span(), text));
        }
    }
    Ok(links)
}

/// Every place in the tarball that the product fills, none of them twice or inside another.
fn places(scope: &Scope, raw: &raw::Product) -> Result<Vec<PathBuf>, Mistake> {
    let mut named = Vec::new();
    if let Some(names) = &raw.package {
        let built = cargo_packages(scope, names)?.into_iter().flat_map(Package::shipped);
        named.extend(built.map(|place| (place, names.span())));
    }
    for place in raw.files.keys().chain(raw.links.keys()) {
        named.push((scope.source.inner_path(place, "the tarball")?, place.span()));
    }
    named.sort_by(|a, b| a.0.cmp(&b.0));
    for [(outer, _), (inner, span)] in named.array_windows() {
        if inner.starts_with(outer) {
            let text = format!(
                "`{}` collides with `{}` in the tarball; rename one",
                inner.display(),
                outer.display()
            );
            return Err(scope.source.mistake(span.clone(), text));
        }
    }
    Ok(named.into_iter().map(|(place, _)| place).collect())
}
