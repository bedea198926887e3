//! What the JSON Schema of `matrix.toml` says of the types that are written as words.

use std::borrow::Cow;
use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::arch::Arch;
use crate::cpu::Cpu;
use crate::github::GithubRepo;
use crate::glibc::GlibcVersion;
use crate::need::Need;
use crate::oci::Location;
use crate::runner::Runner;
use crate::spanned::{Spanned, TargetWord};
use crate::target::{Libc, Target};

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

macro_rules! described {
    ($($name:ty => $schema:expr,)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

described! {
    Arch => words(Arch::all(), &arches()),
    Libc => words(Libc::ALL, LIBCS),
    TargetWord => targets(),
    Need => words(Need::NAMES.map(|it| it.0), "jvm-[0-9]+"),
    Runner => words([Runner::Native, Runner::QemuUser, Runner::Vm], "ssh:.+"),
    Cpu => examples(Cpu::all()),
    GlibcVersion => json_schema!({ "type": "string", "pattern": r"^[0-9]+(\.[0-9]+){1,2}$" }),
    GithubRepo => examples(["owner/repo"]),
    Location => examples(["registry.example.org/team"]),
}

const LIBCS: &str = "gnu|glibc|musl";

/// An editor offers `usual`, and also accepts the pattern `others` and any other letter case.
pub fn words(usual: impl IntoIterator<Item = impl ToString>, others: &str) -> Schema {
    let usual = Vec::from_iter(usual.into_iter().map(|it| it.to_string()));
    let pattern =
        if others.is_empty() { "[A-Z]".to_owned() } else { format!("^({others})$|[A-Z]") };
    json_schema!({ "type": "string", "anyOf": [{ "enum": usual }, { "pattern": pattern }] })
}

fn examples(all: impl IntoIterator<Item = impl ToString>) -> Schema {
    let all = Vec::from_iter(all.into_iter().map(|it| it.to_string()));
    json_schema!({ "type": "string", "examples": all })
}

fn arches() -> String {
    let names = BTreeSet::from_iter(Arch::all().flat_map(Arch::names));
    Vec::from_iter(names).join("|").replace('_', "[-_]")
}

fn targets() -> Schema {
    let usual = Target::all()
        .map(|it| it.to_string())
        .chain(Arch::all().map(|it| it.to_string()))
        .chain(Libc::ALL.map(|it| it.to_string()));
    words(usual, &format!("({})((-unknown)?(-linux)?-({LIBCS}))?|{LIBCS}", arches()))
}
