//! Follows every call that the signal handlers can make, in the optimized library's machine code.
//! That covers the paths which no test run takes. `TIERONE_RELEASE_AGENT` names such a library,
//! with its symbols, to check in place of a new build.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::rig::output_of;
use crate::support::build_agent;

const HANDLERS: [&str; 3] = ["timer::on_cpu_signal", "wall::on_wall_signal", "guard::on_fault"];

/// All that a handler may use from other libraries. None of it allocates or locks.
const SAFE_IMPORTS: &[&str] = &[
    "__errno_location",
    "bcmp",
    "clock_gettime",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "pthread_getspecific",
    "raise",
    "signal",
    "syscall",
];

/// Reached only by a panic that has already begun somewhere else.
const LANDING_PADS: &[&str] = &["_Unwind_Resume", "panic_cannot_unwind", "panic_in_cleanup"];

/// Parts of the names of the standard library's functions that panic, allocate or lock.
const FORBIDDEN: &[&str] =
    &["panic", "_fail", "alloc::", "__rust_", "std::sys::", "[dynamic call]"];

fn release_agent() -> Option<&'static Path> {
    static AGENT: OnceLock<PathBuf> = OnceLock::new();
    if !cfg!(target_arch = "x86_64") {
        tierone_harness::skip("it reads x64 instructions");
        return None;
    }
    tierone_harness::program("objdump")?;
    let given = std::env::var_os("TIERONE_RELEASE_AGENT");
    Some(AGENT.get_or_init(|| given.map_or_else(|| build_agent("release"), Into::into)))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Own(u64),
    Import(String),
}

#[derive(Default)]
struct Function {
    name: String,
    /// Addresses in operands: of code that it calls, and of slots in the global offset table.
    mentions: Vec<u64>,
    calls_dynamically: bool,
}

struct Library {
    functions: BTreeMap<u64, Function>,
    slots: BTreeMap<u64, Node>,
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

impl Library {
    fn read(path: &Path) -> Self {
        let objdump = |flags: &[&str]| output_of(Command::new("objdump").args(flags).arg(path));
        let mut functions = BTreeMap::new();
        for block in objdump(&["-d", "-C", "--no-show-raw-insn"]).split("\n\n") {
            let Some((start, name)) = block.lines().next().and_then(|it| it.split_once(" <"))
            else {
                continue;
            };
            let name = name.trim_end_matches(">:").to_owned();
            let mut function = Function { name, ..Function::default() };
            for line in block.lines().skip(1) {
                let operands = line.split_once(" <").map(|(before, _)| before);
                function.mentions.extend(operands.and_then(|it| hex(it.rsplit(' ').next()?)));
                let is_indirect =
                    line.contains("\tcall") && line.contains(" *") && line.contains('(');
                function.calls_dynamically |=
                    is_indirect && !line.contains("(%rip)") && !line.contains("(%rsp)");
            }
            functions.extend(hex(start).map(|start| (start, function)));
        }
        let slot = |line: &str| {
            let [slot, _, value] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let node = match value.strip_prefix("*ABS*+0x") {
                Some(address) => Node::Own(hex(address)?),
                None if value == "*ABS*" => Node::Own(0),
                None => Node::Import(value.split('@').next()?.into()),
            };
            Some((hex(slot)?, node))
        };
        let slots = objdump(&["-R"]).lines().filter_map(slot).collect();
        Self { functions, slots }
    }

    fn name(&self, node: &Node) -> String {
        match node {
            Node::Own(address) => self.functions[address].name.clone(),
            Node::Import(name) => name.clone(),
        }
    }

    fn callees(&self, address: u64) -> Vec<Node> {
        let function = &self.functions[&address];
        let target =
            |address: &u64| self.slots.get(address).cloned().unwrap_or(Node::Own(*address));
        let is_function =
            |node: &Node| !matches!(node, Node::Own(it) if !self.functions.contains_key(it));
        let dynamic = function.calls_dynamically.then(|| Node::Import("[dynamic call]".into()));
        function.mentions.iter().map(target).filter(is_function).chain(dynamic).collect()
    }

    /// A chain of calls from `root` to each thing that a handler must not reach.
    fn violations(&self, root: &str) -> Vec<String> {
        let (&start, _) = (self.functions.iter().find(|(_, it)| it.name.ends_with(root)))
            .unwrap_or_else(|| panic!("the library has no {root}"));
        let mut seen = std::collections::BTreeSet::from([Node::Own(start)]);
        let mut waiting = VecDeque::from([(start, root.to_owned())]);
        let mut violations = Vec::new();
        while let Some((address, chain)) = waiting.pop_front() {
            for callee in self.callees(address).into_iter().filter(|it| seen.insert(it.clone())) {
                let name = self.name(&callee);
                let chain = format!("{chain} -> {name}");
                match callee {
                    _ if LANDING_PADS.iter().any(|it| name.contains(it)) => {}
                    Node::Import(_) if SAFE_IMPORTS.contains(&name.as_str()) => {}
                    Node::Own(address) if !FORBIDDEN.iter().any(|it| name.contains(it)) => {
                        waiting.push_back((address, chain))
                    }
                    _ => violations.push(chain),
                }
            }
        }
        violations
    }
}

#[test]
fn handlers_cannot_allocate_lock_panic_or_touch_thread_locals() {
    let Some(agent) = release_agent() else { return };
    let library = Library::read(agent);
    let violations: Vec<_> = HANDLERS.iter().flat_map(|it| library.violations(it)).collect();
    assert!(violations.is_empty(), "{}", violations.join("\n"));

    // Commands do all of these things, so the search must find them there.
    let found = library.violations("Agent_OnAttach").join("\n");
    for kind in
        ["malloc", "lock_contended", "panic_bounds_check", "__tls_get_addr", "[dynamic call]"]
    {
        assert!(found.contains(kind), "the search is blind to {kind}");
    }
}

#[test]
fn the_library_binds_at_load_and_exports_only_its_entry_points() {
    let Some(agent) = release_agent() else { return };
    let dynamic = output_of(Command::new("readelf").arg("-d").arg(agent));
    assert!(dynamic.contains("NOW"), "lazy binding would run the loader in a handler");
    let symbols = output_of(Command::new("nm").args(["-D", "--defined-only"]).arg(agent));
    assert!(symbols.contains("Agent_OnLoad"));
    for name in symbols.lines().filter_map(|line| line.rsplit(' ').next()) {
        let is_entry_point = ["Agent_", "JNI_On", "Java_one_profiler_", "asprof_"]
            .iter()
            .any(|it| name.starts_with(it));
        assert!(is_entry_point, "{name} is exported");
    }
}
