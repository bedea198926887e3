//! Checks one `[product.NAME]` table.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;

use build::system::{self, BuildSystem, Declared, Keys};
use build::{Scope, documents, settings};
use model::{Arch, GlibcVersion, Mistake, Source, Spanned, Target, Text, resolve_inside, suggest};
use pack::contents::Places;
use pack::format;

use super::product::Product;
use super::raw::{self, ProductTable, RawProduct};
use super::suite::{self, RawSuite};
use super::{bench_table, check_table, cpus, image};

type Floors = BTreeMap<Arch, GlibcVersion>;

pub fn check(
    scope: &Scope,
    key: &Text,
    mut table: ProductTable,
    matrix: &[Target],
    floors: &Floors,
) -> Result<Product, Mistake> {
    let source = scope.source;
    source.plain_name(key)?;
    let (system, span, declared) = declare(scope, key, &mut table)?;
    let ProductTable { raw, mut settings, mut unread } = table;
    settings.variables = declared.variables;
    let name = raw.name.as_ref().unwrap_or(key);
    let version = raw.version.as_ref().map(|text| source.plain_version(text)).transpose()?;
    let version = version.or(declared.version).ok_or_else(|| {
        source.mistake(
            key.span(),
            format!("a {} product needs a version; add `version = \"1.0.0\"`", system.name()),
        )
    })?;
    let links = links(source, &raw.links)?;
    let mut places = places(
        source,
        &raw,
        declared.built.into_iter().map(|place| (place, span.clone())).collect(),
    )?;
    // Every path starts with the empty one.
    places.extend(declared.installs.then(PathBuf::new));
    let mut files = declared.files;
    files.extend(documents::find(&declared.documents, &places));

    let mut targets = check_table::narrow(source, matrix, raw.targets.as_ref())?;
    let excluded = source.targets(&raw.exclude)?;
    targets.retain(|target| !excluded.contains(target));
    if targets.is_empty() {
        return Err(source.mistake(key.span(), "no target of `[matrix]` is left for this product; widen `targets` or shorten `exclude`"));
    }
    let mut glibc = floors.clone();
    glibc.extend(glibc_floors(source, &raw.glibc)?);
    let mut formats = format::always();
    for format in format::OPT_IN {
        formats.extend(
            unread.remove(format.key).map(|it| (format.read)(source, it, name)).transpose()?,
        );
    }
    let carried = |(place, other): (&Text, &Text)| {
        Ok((source.inner_path(place, "the tarball")?, other.get_ref().clone()))
    };
    let baselines = cpus::baselines(source, &raw.baseline)?;
    let mut product = Product {
        key: key.get_ref().clone(),
        name: source.plain_name(name)?,
        version,
        about: declared.about,
        recipe: declared.recipe,
        settings: settings::check(source, &settings, &raw.target, &targets)?,
        formats,
        files,
        links,
        carries: raw.carries.iter().map(carried).collect::<Result<_, Mistake>>()?,
        libraries: raw.libraries,
        glibc,
        profile: None,
        sweeps: raw.sweep.unwrap_or(true),
        fixtures: raw
            .fixtures
            .map(|fixtures| check_table::fixtures(scope, fixtures))
            .transpose()?,
        checks: check_table::check_all(scope, ("check", raw.check), &targets, &places, &baselines)?,
        benchmarks: bench_table::check_all(scope, raw.bench, &targets, &places, &baselines)?,
        baselines,
        targets,
        suite: None,
        image: None,
    };
    if let Some(raw) = raw.suite {
        product.suite = suite::check(source, raw, &product.checks, &product.baselines)?;
    }
    if let Some(name) = &raw.image {
        product.image = Some(image::check(scope, name, &product, &places)?);
    }
    Ok(product)
}

/// Has the product's one build system read its key, whose place it returns too.
fn declare(
    scope: &Scope,
    key: &Text,
    table: &mut ProductTable,
) -> Result<(&'static dyn BuildSystem, Range<usize>, Declared), Mistake> {
    let mut chosen =
        system::ALL.iter().filter_map(|&it| Some((it, table.unread.remove(it.key())?)));
    let Some((system, value)) = chosen.next() else {
        let tables = Vec::from_iter(system::ALL[1..].iter().map(|it| it.key())).join("`, `");
        let text = format!(
            "this product has nothing to build; add `package = \"NAME\"`, or a table among `{tables}`"
        );
        return Err(scope.source.mistake(key.span(), text));
    };
    if let Some((other, value)) = chosen.next() {
        let text = format!("a product has `{}` or `{}`; remove one", system.key(), other.key());
        return Err(scope.source.mistake(value.span(), text));
    }
    let keys = Keys {
        span: value.span(),
        files: &table.raw.files,
        has_suite: table
            .raw
            .suite
            .as_ref()
            .is_some_and(|it| !matches!(it.get_ref(), RawSuite::Switch(false))),
        default_features: table.raw.default_features.as_ref(),
        layers: iter::once(&table.settings).chain(table.raw.target.values()).collect(),
    };
    Ok((system, value.span(), system.read(value, &keys, scope)?))
}

/// Each of `carried` must be a product that carries none, so that none has to be built before itself.
pub fn check_carried(
    source: &Source,
    carried: &[Text],
    products: &BTreeMap<String, Product>,
) -> Result<(), Mistake> {
    for text in carried {
        let name = text.get_ref();
        let problem = match products.get(name) {
            Some(product) if product.carries.is_empty() => continue,
            Some(_) => format!("`{name}` carries a product itself; name one that carries none"),
            None => format!("unknown product `{name}`; {}", suggest(name, products.keys())),
        };
        return Err(source.mistake(text.span(), problem));
    }
    Ok(())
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
/// `named` starts as those of the build, each with its cause in the file.
fn places(
    source: &Source,
    raw: &RawProduct,
    mut named: Vec<(PathBuf, Range<usize>)>,
) -> Result<Vec<PathBuf>, Mistake> {
    for place in raw.files.keys().chain(raw.links.keys()).chain(raw.carries.keys()) {
        named.push((source.inner_path(place, "the tarball")?, place.span()));
    }
    named.sort_by(|a, b| a.0.cmp(&b.0));
    for [(outer, _), (inner, span)] in named.array_windows() {
        if inner.starts_with(outer) {
            let text = format!(
                "`{}` collides with `{}` in the tarball; rename one",
                inner.display(),
                outer.display()
            );
            return Err(source.mistake(span.clone(), text));
        }
    }
    Ok(named.into_iter().map(|(place, _)| place).collect())
}
