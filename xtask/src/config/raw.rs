//! `matrix.toml` as it is written. Values keep their place in the file for error messages.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{self, Deserializer};
use toml::Spanned;

use super::Need;
use super::deb::RawDeb;
use super::github::Github;
use super::runners::{RawLists, RawPolicy};
use super::settings::{Builder, RawSettings};
use crate::cpu::Cpu;
use crate::target::{Arch, GlibcVersion, Libc};

pub type Text = Spanned<String>;
pub type Floors = BTreeMap<Arch, Spanned<GlibcVersion>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub matrix: Matrix,
    #[serde(default)]
    pub product: BTreeMap<Text, Product>,
    #[serde(default)]
    pub inputs: super::inputs::Raw,
    #[serde(default)]
    pub test: Test,
    #[serde(default)]
    pub publish: super::publish::Raw,
    #[serde(default)]
    pub runners: RawLists,
    #[serde(default)]
    pub policy: RawPolicy,
    #[serde(default)]
    pub github: Github,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Matrix {
    pub arch: Option<Spanned<Vec<Arch>>>,
    pub libc: Option<Spanned<Vec<Libc>>>,
    pub glibc: Floors,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Test {
    pub needs: Vec<Need>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a table, as in `[product.NAME]`"
)]
pub struct Product {
    pub name: Option<Text>,
    pub version: Option<Text>,
    pub package: Option<Spanned<OneOrMore>>,
    pub features: Option<Spanned<Vec<String>>>,
    pub default_features: Option<Spanned<bool>>,
    pub make: Option<Spanned<Make>>,
    pub builder: Option<Spanned<Builder>>,
    pub cross_image: Option<Text>,
    pub cargo_test: Option<Spanned<bool>>,
    pub rustflags: Option<Spanned<Vec<String>>>,
    pub cflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub env: BTreeMap<Text, String>,
    pub target: BTreeMap<Text, RawSettings>,
    pub deb: Option<RawDeb>,
    pub targets: Option<Spanned<Vec<Text>>>,
    pub exclude: Vec<Text>,
    pub files: BTreeMap<Text, Text>,
    pub links: BTreeMap<Text, Text>,
    pub libraries: Vec<String>,
    pub glibc: Floors,
    pub baseline: BTreeMap<Arch, Spanned<Cpu>>,
    pub fixtures: Option<Fixtures>,
    pub image: Option<Text>,
    pub check: Vec<Spanned<Check>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as `{ dir = \"tool\" }`")]
pub struct Make {
    pub dir: Option<Text>,
    pub git: Option<Text>,
    pub commit: Option<Text>,
    pub patches: Vec<Text>,
    pub targets: Vec<String>,
    pub variables: BTreeMap<Text, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `run`")]
pub struct Fixtures {
    pub run: Spanned<Vec<String>>,
    #[serde(default)]
    pub inputs: Vec<Text>,
    #[serde(default)]
    pub needs: Vec<Need>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, as in `[[product.NAME.check]]`")]
pub struct Check {
    pub name: Option<Text>,
    pub run: Option<Spanned<Vec<Text>>>,
    pub program: Option<Text>,
    pub args: Option<Spanned<Vec<String>>>,
    pub expect: Option<String>,
    pub needs: Vec<Need>,
    pub targets: Option<Spanned<Vec<Text>>>,
    pub timeout: Option<Spanned<u64>>,
    pub required: bool,
}

/// A string or a list of strings.
pub struct OneOrMore(pub Vec<String>);

impl<'de> Deserialize<'de> for OneOrMore {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            One(String),
            More(Vec<String>),
        }
        match Either::deserialize(from) {
            Ok(Either::One(one)) => Ok(OneOrMore(vec![one])),
            Ok(Either::More(more)) if !more.is_empty() => Ok(OneOrMore(more)),
            _ => Err(de::Error::custom("expected a name or a list of names")),
        }
    }
}
