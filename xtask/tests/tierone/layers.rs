//! The rules of the toolchain's and the agent's layout that Cargo cannot enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

/// A module's path in its crate.
type Module = Vec<String>;

/// Each crate's modules, with their text short of their tests.
fn crates() -> BTreeMap<PathBuf, BTreeMap<Module, String>> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let below = fs::read_dir(top).unwrap().map(|entry| entry.unwrap().path());
    let dirs = below.chain([top.to_owned()]).filter(|dir| dir.join("Cargo.toml").exists());
    let all: BTreeMap<_, _> = dirs
        .filter(|dir| !dir.ends_with("testkit"))
        .map(|dir| (dir.strip_prefix(top).unwrap().to_owned(), modules(&dir.join("src"))))
        .collect();
    assert!(all.len() >= 9, "{:?}", all.keys());
    all
}

fn modules(src: &Path) -> BTreeMap<Module, String> {
    let files = WalkDir::new(src).into_iter().map(|entry| entry.unwrap().into_path());
    let files =
        files.filter(|it| it.extension().is_some_and(|it| it == "rs") && !it.ends_with("tests.rs"));
    let module = |file: PathBuf| {
        let path = file.strip_prefix(src).unwrap().with_extension("");
        let mut name: Module = path.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        // A program beside a library is a crate of its own.
        let is_root = name == ["lib"] || name == ["main"] && !src.join("lib.rs").exists();
        name.pop_if(|last| last == "mod" || is_root);
        let text = fs::read_to_string(&file).unwrap();
        (name, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
    };
    files.map(module).collect()
}

/// Every path in `tokens`, with the groups of a `use` spelt out.
fn paths(tokens: TokenStream, prefix: &[String], found: &mut Vec<Module>) {
    let (mut path, mut is_open) = (prefix.to_vec(), true);
    for token in tokens {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ':' => {
                // The second of `::` stands alone, as does the one after a field's name.
                is_open |= mark.spacing() == proc_macro2::Spacing::Joint;
                continue;
            }
            TokenTree::Ident(name) => {
                if !is_open {
                    path = prefix.to_vec();
                }
                path.push(name.to_string());
            }
            TokenTree::Group(group) => {
                let continues = is_open && group.delimiter() == Delimiter::Brace;
                paths(group.stream(), if continues { &path } else { &[] }, found);
                path = prefix.to_vec();
            }
            _ => path = prefix.to_vec(),
        }
        found.push(path.clone());
        is_open = false;
    }
}

/// The modules that `module` names anything of.
fn imports(module: &Module, all: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let mut found = Vec::new();
    paths(all[module].parse().unwrap(), &[], &mut found);
    let longest = Vec::from_iter(
        found.array_windows().filter(|[path, next]| !next.starts_with(path)).map(|[path, _]| path),
    );
    let owner = |path: &&Module| {
        let mut full = module.clone();
        for (index, part) in path.iter().enumerate() {
            match part.as_str() {
                "crate" if index == 0 => full.clear(),
                "super" => drop(full.pop()),
                "self" => {}
                _ => full.push(part.clone()),
            }
        }
        (0..=full.len()).rev().map(|length| full[..length].to_vec()).find(|it| all.contains_key(it))
    };
    longest
        .iter()
        .filter(|path| path.len() > 1)
        .filter_map(owner)
        .filter(|it| it != module)
        .collect()
}

/// The modules that are left when those that import none of the rest are taken away, in turn.
fn in_cycles(all: &BTreeMap<Module, String>) -> BTreeMap<String, Vec<String>> {
    let mut left: BTreeMap<_, _> = all.keys().map(|it| (it.clone(), imports(it, all))).collect();
    loop {
        let names = BTreeSet::from_iter(left.keys().cloned());
        left.values_mut().for_each(|imported| imported.retain(|it| names.contains(it)));
        let imported = BTreeSet::from_iter(left.values().flatten().cloned());
        left.retain(|name, imports| !imports.is_empty() && imported.contains(name));
        if left.len() == names.len() {
            let spell = |module: &Module| module.join("::");
            return left
                .iter()
                .map(|(name, to)| (spell(name), to.iter().map(spell).collect()))
                .collect();
        }
    }
}

#[test]
fn no_module_imports_one_that_imports_it() {
    let cycles = crates().into_iter().map(|(name, modules)| (name, in_cycles(&modules)));
    let cycles = Vec::from_iter(cycles.filter(|(_, cycle)| !cycle.is_empty()));
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn the_agents_modules_use_only_those_below_them() {
    const LAYERS: [&[&str]; 6] =
        [&["sys"], &["jvm"], &["record"], &["sources", "output"], &["session"], &["entry"]];
    let all = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../profiler/agent/src"));
    assert_eq!(in_cycles(&all), BTreeMap::new());
    let layer = |top: &str| LAYERS.iter().position(|it| it.contains(&top)).expect(top);
    for module in all.keys().filter(|it| !it.is_empty()) {
        for imported in imports(module, &all).iter().filter(|it| !it.is_empty()) {
            let (from, to) = (&module[0], &imported[0]);
            assert!(from == to || layer(to) < layer(from), "{module:?} uses {imported:?}");
        }
    }
}

#[test]
fn a_cycle_is_found_however_it_is_spelt() {
    let cycle = |parent: &str, child: &str| {
        let module = |name: &str, text: &str| {
            (name.split('/').map(str::to_owned).collect(), text.to_owned())
        };
        in_cycles(
            &[module("a", parent), module("a/b", child), module("c", "use crate::a::b::B;")].into(),
        )
        .len()
    };
    assert_eq!(cycle("pub use self::b::B;", "use std::fs; // use super::A;"), 0);
    assert_eq!(cycle("pub use self::b::B;", "use super::{A, other::Thing};"), 2);
    assert_eq!(cycle("fn f() { b::run() }", "fn g(it: crate::a::A) {}"), 2);
    assert_eq!(cycle("", "fn g() { format!(\"{}\", crate::c::C); }"), 2);
}

/// The modules that hold any of `texts`, as `CRATE/MODULE`.
fn holding(texts: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (name, modules) in crates() {
        let holders = modules.iter().filter(|(_, code)| texts.iter().any(|it| code.contains(it)));
        found.extend(holders.map(|(module, _)| name.join(module.join("/")).display().to_string()));
    }
    found
}

#[test]
fn the_environment_is_read_in_one_place() {
    assert_eq!(holding(&["env::var(", "env::var_os(", "env::vars"]), ["sys/env"]);
}

#[test]
fn only_the_command_line_prints() {
    let mut printers = holding(&["print!(", "println!(", "io::stdout", "io::stderr"]);
    printers.retain(|it| !it.starts_with("cli") && !it.starts_with("board/"));
    assert_eq!(printers, [""; 0]);
}

#[test]
fn git_is_started_in_one_place() {
    assert_eq!(holding(&["new(\"git\")", "shell, \"git "]), ["sys/git"]);
}
