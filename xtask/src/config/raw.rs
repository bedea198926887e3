//! `matrix.toml` as it is written. Values keep their place in the file for error messages, and the
//! doc comments are what editors show.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::de::DeValue;

use build::{Layer, system};
use model::bench::{FEWEST_REPEATS, Figure};
use model::{
    Arch, Cpu, GlibcVersion, Libc, Mistake, Need, Source, Spanned, TargetName, Text, Unread,
    document,
};
use pack::format;

use super::github::Github;
use super::inputs::RawInputs;
use super::publish::RawPublish;
use super::runners::{RawLists, RawPolicy};
use super::suite::RawSuite;

pub type Floors = BTreeMap<Arch, Spanned<GlibcVersion>>;
pub type Products<'a> = BTreeMap<Text, ProductTable<'a>>;

const PLAIN_NAME: &str = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$";

/// What `tierone release` builds, and what must run on each target before it ships.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Tierone's matrix.toml", extend("required" = ["product"]))]
pub struct File {
    pub matrix: Matrix,
    /// The products, each under a key of your choice.
    #[schemars(extend("minProperties" = 1))]
    product: BTreeMap<Text, RawProduct>,
    pub inputs: RawInputs,
    pub test: Test,
    pub publish: RawPublish,
    /// Each target's runners, in order of preference.
    #[schemars(extend("propertyNames" = { "$ref": "#/definitions/TargetWord" }))]
    pub runners: RawLists,
    pub policy: RawPolicy,
    pub github: Github,
}

/// The targets of every product.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Matrix {
    /// Architectures to build. By default x64, arm64 and riscv64.
    #[schemars(length(min = 1))]
    pub arch: Option<Spanned<Vec<Arch>>>,
    /// C libraries to build for.
    #[schemars(length(min = 1))]
    pub libc: Option<Spanned<Vec<Libc>>>,
    /// The oldest glibc to run on, by architecture.
    #[schemars(extend("propertyNames" = { "$ref": "#/definitions/Arch" }))]
    pub glibc: Floors,
}

/// The workspace's own tests on the host.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Test {
    /// JDKs that `tierone test` sets up for them.
    pub needs: Vec<Need>,
}

/// One program or library, with the key of one build system.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a table, as in `[product.NAME]`"
)]
pub struct RawProduct {
    /// Starts the file names. By default the product's key.
    #[schemars(pattern(PLAIN_NAME))]
    pub name: Option<Text>,
    /// By default the first package's. Required with any build system but Cargo.
    #[schemars(pattern(PLAIN_NAME))]
    pub version: Option<Text>,
    /// As in Cargo.
    pub default_features: Option<Spanned<bool>>,
    /// Settings for a target, an architecture or a libc.
    #[schemars(extend("propertyNames" = { "$ref": "#/definitions/TargetWord" }))]
    pub target: BTreeMap<TargetName, Layer>,
    /// Build only for these.
    #[schemars(length(min = 1))]
    pub targets: Option<Spanned<Vec<TargetName>>>,
    /// Do not build for these.
    pub exclude: Vec<TargetName>,
    /// Place in the tarball = a file or folder: the project's or one in `$OUT_DIR/` with `package`, and otherwise the build's.
    pub files: BTreeMap<Text, Text>,
    /// Place in the tarball = where the symbolic link leads, from the link's folder.
    pub links: BTreeMap<Text, Text>,
    /// Folder in the tarball = another product, whose tarballs for all its targets go there.
    pub carries: BTreeMap<Text, Text>,
    /// Shared libraries that the audit allows, besides libc's own and those in the tarball.
    pub libraries: Vec<String>,
    /// The oldest glibc to run on, by architecture.
    #[schemars(extend("propertyNames" = { "$ref": "#/definitions/Arch" }))]
    pub glibc: Floors,
    /// The oldest CPU to run on, by architecture.
    #[schemars(extend("propertyNames" = { "$ref": "#/definitions/Arch" }))]
    pub baseline: BTreeMap<Arch, Spanned<Cpu>>,
    /// CPUs to build a further tarball for, such as `rva23`.
    pub profiles: Vec<Spanned<Cpu>>,
    /// Whether RISC-V vector code is tried on more CPUs without being asked. True by default.
    pub sweep: Option<bool>,
    pub fixtures: Option<RawFixtures>,
    /// An image definition: a file, or NAME for images/NAME.toml.
    pub image: Option<Text>,
    /// Whether the project's own tests run on each target, or a table that says how.
    pub suite: Option<Spanned<RawSuite>>,
    /// What must run on each target.
    pub check: Vec<Spanned<RawCheck>>,
    /// What `tierone bench` measures.
    pub bench: Vec<Spanned<RawBench>>,
}

/// Makes files for the checks, on the host.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `run`")]
pub struct RawFixtures {
    /// The command, which fills $TIERONE_FIXTURES.
    #[schemars(length(min = 1))]
    pub run: Spanned<Vec<String>>,
    /// It runs again when these change.
    #[serde(default)]
    pub inputs: Vec<Text>,
    /// The JDK that it needs.
    #[serde(default)]
    pub needs: Vec<Need>,
}

/// A benchmark, with `run`, `script` or `program` as for a check.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, as in `[[product.NAME.bench]]`")]
pub struct RawBench {
    /// For --name and the results.
    #[schemars(pattern(PLAIN_NAME))]
    pub name: Option<Text>,
    /// A program in the tarball and its arguments. There is no shell.
    #[schemars(length(min = 1))]
    pub run: Option<Spanned<Vec<Text>>>,
    /// A binary of the Cargo workspace, built for the target and not shipped.
    pub program: Option<Text>,
    /// A script of the project, which is not shipped and starts in the unpacked tarball.
    pub script: Option<Text>,
    /// The arguments of `program` or `script`.
    pub args: Option<Spanned<Vec<String>>>,
    /// Text that each run must print near its end.
    pub expect: Option<String>,
    /// What the runner must have.
    pub needs: Vec<Need>,
    /// Where the benchmark applies.
    #[schemars(length(min = 1))]
    pub targets: Option<Spanned<Vec<TargetName>>>,
    /// Further CPUs to count its instructions on.
    pub cpus: Vec<Spanned<Cpu>>,
    /// In seconds for one run, and 120 by default. A count gets ten times that.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT))]
    pub timeout: Option<Spanned<u64>>,
    /// The runs that come first and are left out. 1 by default.
    #[schemars(range(max = MOST_RUNS))]
    pub warmup: Option<Spanned<u32>>,
    /// The runs that are timed. 10 by default.
    #[schemars(range(min = FEWEST_REPEATS, max = MOST_RUNS))]
    pub repeats: Option<Spanned<u32>>,
    /// Numbers that the program prints, by name. They are reported from hardware only.
    pub figures: BTreeMap<Text, Figure>,
    /// The name of a number that the program prints, by which times and counts are divided.
    pub per: Option<Text>,
    /// Count only the instructions of these files of the tarball.
    pub only: Vec<Text>,
    /// The change, in percent, that is still no regression. By default 0.5 for a count and otherwise 10.
    #[schemars(range(min = 0))]
    pub tolerance: Option<Spanned<f64>>,
}

/// A check, with `run`, `script` or `program`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, as in `[[product.NAME.check]]`")]
pub struct RawCheck {
    /// For --check and the manifest.
    #[schemars(pattern(PLAIN_NAME))]
    pub name: Option<Text>,
    /// A program in the tarball and its arguments. There is no shell.
    #[schemars(length(min = 1))]
    pub run: Option<Spanned<Vec<Text>>>,
    /// A binary of the Cargo workspace, built for the target and not shipped.
    pub program: Option<Text>,
    /// A script of the project, which is not shipped and starts in the unpacked tarball.
    pub script: Option<Text>,
    /// The arguments of `program` or `script`.
    pub args: Option<Spanned<Vec<String>>>,
    /// Text that the check must print, on either stream.
    pub expect: Option<String>,
    /// What the runner must have.
    pub needs: Vec<Need>,
    /// Where the check applies.
    #[schemars(length(min = 1))]
    pub targets: Option<Spanned<Vec<TargetName>>>,
    /// The CPUs to run on. An architecture that has none here keeps its usual ones.
    pub cpus: Vec<Spanned<Cpu>>,
    /// In seconds, and 120 by default.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT))]
    pub timeout: Option<Spanned<u64>>,
    /// Whether a skip of this check stops `publish`.
    pub required: bool,
}

pub const MOST_RUNS: u32 = 1000;
pub const LONGEST_TIMEOUT: u64 = 24 * 60 * 60;

/// A product's table, with the keys that have other owners set apart.
pub struct ProductTable<'a> {
    pub raw: RawProduct,
    pub settings: Layer,
    /// The values of build systems and formats, by their keys.
    pub unread: BTreeMap<&'static str, Unread<'a>>,
}

pub fn split(source: &Source) -> Result<(File, Products<'_>), Mistake> {
    let mut whole = source.whole()?;
    let mut products = Products::new();
    if let Some(tables) = table(&mut whole).and_then(|it| table(it.get_mut("product")?)) {
        for (key, value) in std::mem::take(tables) {
            products.insert(
                Text::new(key.span(), key.into_inner().into()),
                split_product(source, value)?,
            );
        }
    }
    Ok((source.read(whole, &[])?, products))
}

fn split_product<'a>(source: &Source, mut value: Unread<'a>) -> Result<ProductTable<'a>, Mistake> {
    let systems = system::ALL.iter().map(|it| it.key());
    let owned = Vec::from_iter(systems.chain(format::OPT_IN.iter().map(|it| it.key)));
    let settings = document::take_keys(&mut value, &Layer::PRODUCT_KEYS);
    let unread =
        owned.iter().filter_map(|&key| Some((key, table(&mut value)?.remove(key)?))).collect();
    Ok(ProductTable {
        settings: source.read(settings, &[])?,
        raw: source.read(value, &[&owned[..], &Layer::PRODUCT_KEYS].concat())?,
        unread,
    })
}

fn table<'a, 'b>(value: &'b mut Unread<'a>) -> Option<&'b mut toml::de::DeTable<'a>> {
    match value.get_mut() {
        DeValue::Table(table) => Some(table),
        _ => None,
    }
}
