//! `--help` and `--version`.

use super::flags::{self, Flag};
use super::values::Kind;
use crate::program::Program;
use crate::report::INTERFACE_VERSION;

pub const COMPARE: &str = "usage: neper compare BEFORE AFTER

Says whether two results differ by more than their noise. Each file holds the stdout of three or
more runs, as --repeat or --precision prints it, with or without --json.

The status is 0 if no difference was found, 2 if one was, and 1 for an error.";

pub fn version() -> String {
    let own = option_env!("TIERONE_VERSION").unwrap_or(env!("CARGO_PKG_VERSION"));
    format!("tierone-neper {own}, with the interface of google/neper {INTERFACE_VERSION}")
}

pub fn overview() -> String {
    let workloads: String = Program::ALL
        .iter()
        .map(|program| format!("  {program:<12}{}\n", program.summary()))
        .collect();
    format!(
        "usage: neper WORKLOAD [FLAGS]\n       neper compare BEFORE AFTER\n\n{workloads}\n\
         A link named after a workload runs that workload. `neper WORKLOAD --help` lists its flags."
    )
}

pub fn of(program: Program) -> String {
    let section = |extra: bool| {
        let mut flags: Vec<_> = flags::of(program).filter(|flag| flag.extra == extra).collect();
        flags.sort_by_key(|flag| flag.name);
        flags.into_iter().map(line).collect::<String>()
    };
    format!(
        "usage: {program} [FLAGS]              the server\n       {program} -c -H SERVER [FLAGS] the client\n\n\
         Measures {}.\n\n\
         Flags of google/neper:\n{}{}{}\nFurther flags:\n{}\n\
         NS and SECS also take a unit: ns, us, ms or s.",
        program.summary(),
        section(false),
        row(Some('h'), "help", "Print this help"),
        row(Some('v'), "version", "Print the version of the interface"),
        section(true),
    )
}

fn line(flag: &Flag) -> String {
    let note = match (flag.kind, flag.default) {
        (Kind::OptionalPath(bare), _) => format!(" (alone: {bare})"),
        (Kind::Switch, _) | (_, "" | "0" | "-1") => String::new(),
        (_, default) => format!(" (default {default})"),
    };
    row(
        flag.short,
        &format!("{}{}", flag.name, flag.kind.placeholder()),
        &format!("{}{note}", flag.help),
    )
}

fn row(short: Option<char>, long: &str, help: &str) -> String {
    let short = short.map(|letter| format!("-{letter},")).unwrap_or_default();
    format!("  {short:<3} --{long:<26} {help}\n")
}
