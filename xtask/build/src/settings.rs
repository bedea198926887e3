//! How a product is built for one target: its own keys, then its `[product.NAME.target.ID]` tables.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use model::oci::Reference;
use model::{
    Cpu, Libc, Mistake, Profile, Source, Spanned, Target, TargetName, Text, Tool, stored_as_text,
    suggest,
};

/// Where the C compiler and the linker come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Builder {
    #[default]
    Zig,
    /// Debian 13's GCC, from the tool cache.
    Debian,
    /// The distribution's cross compilers.
    Gcc,
    /// Those of a container image, through `cross`.
    Cross,
}

#[derive(Debug, Default, Serialize)]
pub struct Settings {
    pub builder: Builder,
    /// The CPU that the compilers may take for granted, in a build for a profile.
    pub profile: Option<Cpu>,
    pub cross_image: Option<String>,
    /// Whether `test` runs `cargo test` for the target. It changes no build.
    #[serde(skip)]
    pub cargo_test: bool,
    pub packages: Vec<String>,
    pub host_packages: Vec<String>,
    /// The keys of other products, with those that they use.
    pub uses: Vec<String>,
    pub features: Vec<String>,
    pub rustflags: Vec<String>,
    pub cflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// For Make's command line.
    pub variables: BTreeMap<String, String>,
}

/// These add to the product's lists, and override its other values.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a table, as in `[product.NAME.target.riscv64]`"
)]
pub struct Layer {
    /// Where the C compiler and the linker come from.
    builder: Option<Spanned<Builder>>,
    /// The container image for the builder `cross`. By default cross's own.
    cross_image: Option<Text>,
    /// Whether `tierone test` runs the packages' `cargo test` on the target.
    cargo_test: Option<Spanned<bool>>,
    /// Debian 13's packages for the target, such as `libssl-dev`.
    packages: Vec<Text>,
    /// Debian 13's packages whose programs the build runs, such as `gperf`.
    host_packages: Vec<Text>,
    /// Other products of this file, which are built first and which this build sees.
    pub uses: Vec<Text>,
    /// Cargo features.
    features: Option<Spanned<Vec<String>>>,
    /// Flags for rustc, after the project's own.
    rustflags: Option<Spanned<Vec<String>>>,
    /// Added to every C or C++ compilation.
    cflags: Vec<String>,
    /// Added to every link.
    ldflags: Vec<String>,
    /// The build's environment.
    env: BTreeMap<Text, String>,
    /// Variables for Make's command line.
    pub variables: BTreeMap<Text, String>,
}

/// `own` has the product's own keys, and `tables` its `target` tables.
pub fn check(
    source: &Source,
    own: &Layer,
    tables: &BTreeMap<TargetName, Layer>,
    targets: &[Target],
) -> Result<BTreeMap<Target, Settings>, Mistake> {
    let mut layers = vec![(Target::all().collect::<Vec<_>>(), own)];
    for (name, layer) in tables {
        layers.push((source.targets([name])?, layer));
    }
    // The more targets a table covers, the earlier it applies.
    layers.sort_by_key(|(covered, _)| std::cmp::Reverse(covered.len()));
    for (_, layer) in &layers {
        layer.check_values(source)?;
    }

    let mut all = BTreeMap::new();
    for &target in targets {
        let applying = || {
            layers.iter().filter(|(covered, _)| covered.contains(&target)).map(|(_, layer)| *layer)
        };
        let mut settings = Settings::default();
        applying().for_each(|layer| layer.apply_to(&mut settings));
        if let Some(chosen) = applying().filter_map(|layer| layer.builder.as_ref()).next_back()
            && settings.builder == Builder::Gcc
            && target.libc == Libc::Musl
        {
            let text = format!(
                "gcc cannot build for {target}, as distributions have no cross compilers for musl; \
                 choose it in the product's `target.gnu` table, or add `exclude = [\"musl\"]`"
            );
            return Err(source.mistake(chosen.span(), text));
        }
        refuse_debian(source, &Vec::from_iter(applying()), &settings, target)?;
        all.insert(target, settings);
    }
    if let Some(image) = layers.iter().find_map(|(_, layer)| layer.cross_image.as_ref())
        && !layers.iter().any(|(_, layer)| layer.uses_cross().is_some())
    {
        return Err(
            source.mistake(image.span(), "this key is for cross; add `builder = \"cross\"`")
        );
    }
    Ok(all)
}

/// Debian has its compilers and libraries for glibc only, and a container sees neither.
fn refuse_debian(
    source: &Source,
    applying: &[&Layer],
    settings: &Settings,
    target: Target,
) -> Result<(), Mistake> {
    let package = applying.iter().find_map(|layer| layer.packages.first());
    let any_package = package
        .or(applying.iter().find_map(|layer| layer.host_packages.first().or(layer.uses.first())));
    let chosen = applying.iter().rev().find_map(|layer| layer.builder.as_ref());
    let (span, text) = match (target.libc, settings.builder, package, any_package, chosen) {
        (Libc::Musl, _, Some(package), ..) => (
            package.span(),
            format!(
                "Debian's packages are built for glibc, and cannot serve {target}; add `exclude = [\"musl\"]`, \
                 or move `packages` to the product's `target.gnu` table and give `target.musl` a product in `uses`"
            ),
        ),
        (Libc::Musl, Builder::Debian, .., Some(chosen)) => (
            chosen.span(),
            format!(
                "Debian's GCC cannot build for {target}; keep zig for musl with `target.musl.builder = \"zig\"`, \
                 or add `exclude = [\"musl\"]`"
            ),
        ),
        (_, Builder::Cross, _, Some(package), _) => (
            package.span(),
            "cross's container does not see this; put it in the image, or choose another `builder`"
                .to_owned(),
        ),
        _ => return Ok(()),
    };
    Err(source.mistake(span, text))
}

impl Settings {
    /// Makes every compiler build for `cpu`, which has a profile.
    pub fn aim_at(&mut self, cpu: Cpu) {
        let Some(Profile { rustflag, go: [name, value], .. }) = cpu.row().profile else { return };
        self.profile = Some(cpu);
        self.rustflags.push(rustflag.to_owned());
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// It comes before a project's own flags, which may raise it for single files.
    pub fn march(&self) -> Option<String> {
        Some(format!("-march={}", self.profile?.row().profile?.march))
    }
}

impl Layer {
    /// The keys that also stand in a product's own table.
    pub const PRODUCT_KEYS: [&str; 11] = [
        "builder",
        "cross-image",
        "cargo-test",
        "packages",
        "host-packages",
        "uses",
        "features",
        "rustflags",
        "cflags",
        "ldflags",
        "env",
    ];

    fn uses_cross(&self) -> Option<&Spanned<Builder>> {
        self.builder.as_ref().filter(|builder| *builder.get_ref() == Builder::Cross)
    }

    /// For a build system other than Cargo, which is called `system`.
    pub fn refuse_cargo_keys(&self, source: &Source, system: &str) -> Result<(), Mistake> {
        let refuse = |span, text: String| Err(source.mistake(span, text));
        if let Some(list) = self.features.as_ref().or(self.rustflags.as_ref()) {
            refuse(
                list.span(),
                format!("this key is for Cargo; give {system} `variables` or `cflags` instead"),
            )
        } else if let Some(builder) = self.uses_cross() {
            refuse(
                builder.span(),
                format!(
                    "cross builds only with Cargo; choose `zig`, `debian` or `gcc` for {system}"
                ),
            )
        } else if let Some(key) = &self.cargo_test {
            refuse(
                key.span(),
                format!("this key is for Cargo; give a {system} product a `check` instead"),
            )
        } else {
            Ok(())
        }
    }

    fn check_values(&self, source: &Source) -> Result<(), Mistake> {
        if let Some(image) = &self.cross_image
            && let Err(problem) = image.get_ref().parse::<Reference>()
        {
            return Err(source.mistake(image.span(), problem));
        }
        // apt would take anything else for an option, a pattern or a package to remove.
        let is_package = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && !name.ends_with('-')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let mut packages = self.packages.iter().chain(&self.host_packages);
        if let Some(name) = packages.find(|name| !is_package(name.get_ref().trim())) {
            let text = "write one Debian package's name, such as `libssl-dev`, with no version or architecture";
            return Err(source.mistake(name.span(), text));
        }
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        match self.env.keys().chain(self.variables.keys()).find(|name| !is_name(name.get_ref())) {
            Some(name) => {
                Err(source.mistake(name.span(), "name a variable with letters, digits and `_`"))
            }
            None => Ok(()),
        }
    }

    /// Lists grow, and other values are replaced.
    fn apply_to(&self, settings: &mut Settings) {
        let pair = |(name, value): (&Text, &String)| (name.get_ref().clone(), value.clone());
        if let Some(builder) = &self.builder {
            settings.builder = *builder.get_ref();
        }
        if let Some(image) = &self.cross_image {
            settings.cross_image = Some(image.get_ref().trim().to_owned());
        }
        if let Some(wanted) = &self.cargo_test {
            settings.cargo_test = *wanted.get_ref();
        }
        let package = |name: &Text| name.get_ref().trim().to_lowercase();
        settings.packages.extend(self.packages.iter().map(package));
        settings.host_packages.extend(self.host_packages.iter().map(package));
        settings.uses.extend(self.uses.iter().map(|name| name.get_ref().clone()));
        settings.features.extend(self.features.iter().flat_map(Spanned::get_ref).cloned());
        settings.rustflags.extend(self.rustflags.iter().flat_map(Spanned::get_ref).cloned());
        settings.cflags.extend_from_slice(&self.cflags);
        settings.ldflags.extend_from_slice(&self.ldflags);
        settings.env.extend(self.env.iter().map(pair));
        settings.variables.extend(self.variables.iter().map(pair));
    }
}

impl Builder {
    pub fn compiler(self, target: Target) -> Tool {
        match self {
            Builder::Zig => Tool::Zig,
            Builder::Debian => Tool::DebianGcc(target.arch),
            Builder::Gcc => Tool::Gcc(target.arch),
            Builder::Cross => Tool::Cross,
        }
    }

    /// The builder of what is compiled outside any container, as fixtures are.
    pub fn on_host(self) -> Builder {
        if self == Builder::Cross { Builder::Zig } else { self }
    }
}

impl JsonSchema for Builder {
    fn schema_name() -> Cow<'static, str> {
        "Builder".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        model::schema::words([Builder::Zig, Builder::Debian, Builder::Gcc, Builder::Cross], "")
    }
}

impl FromStr for Builder {
    type Err = String;

    fn from_str(text: &str) -> Result<Builder, String> {
        match text.trim().to_lowercase().as_str() {
            "zig" => Ok(Builder::Zig),
            "debian" => Ok(Builder::Debian),
            "gcc" => Ok(Builder::Gcc),
            "cross" => Ok(Builder::Cross),
            _ => Err(format!(
                "unknown builder `{text}`; {}",
                suggest(text, ["zig", "debian", "gcc", "cross"])
            )),
        }
    }
}

impl fmt::Display for Builder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Builder::Zig => "zig",
            Builder::Debian => "debian",
            Builder::Gcc => "gcc",
            Builder::Cross => "cross",
        })
    }
}

stored_as_text!(Builder);
