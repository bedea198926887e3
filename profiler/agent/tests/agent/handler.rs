//! Follows every call that the signal handlers and the hooks on libc can make, in the optimized
//! library's machine code. That covers the paths which no test run takes. `TIERONE_RELEASE_AGENT`
//! names such libraries, of any CPU and separated by colons, to check in place of a new build.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::rig::output_of;
use crate::support::build_agent;

const HANDLERS: [&str; 4] =
    ["traps::on_trap", "timer::on_cpu_signal", "wall::on_wall_signal", "guard::on_fault"];

/// Each is named after the function that it stands in for, and may call that.
const HOOKS: [&str; 7] =
    ["malloc", "calloc", "realloc", "memalign", "aligned_alloc", "posix_memalign", "free"];

/// Each with the functions that it may call, which take the caller's lock.
const LOCK_HOOKS: [(&str, [&str; 2]); 3] = [
    ("mutex_lock", ["pthread_mutex_timedlock", "pthread_mutex_lock"]),
    ("read_lock", ["pthread_rwlock_tryrdlock", "pthread_rwlock_rdlock"]),
    ("write_lock", ["pthread_rwlock_trywrlock", "pthread_rwlock_wrlock"]),
];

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

fn release_agents() -> &'static [PathBuf] {
    static AGENTS: OnceLock<Vec<PathBuf>> = OnceLock::new();
    AGENTS.get_or_init(|| match std::env::var_os("TIERONE_RELEASE_AGENT") {
        Some(given) => std::env::split_paths(&given).collect(),
        None => vec![build_agent("release")],
    })
}

/// How one CPU's code reads.
struct Dialect {
    /// In ELF's header.
    machine: u8,
    objdump: &'static str,
    /// Whether a line is a call through a vtable or a function pointer.
    calls_dynamically: fn(&str) -> bool,
}

const DIALECTS: [Dialect; 3] = [
    Dialect {
        machine: 62,
        objdump: "x86_64-linux-gnu-objdump",
        calls_dynamically: |line| {
            let is_indirect = line.contains("\tcall") && line.contains(" *") && line.contains('(');
            is_indirect && !line.contains("(%rip)") && !line.contains("(%rsp)")
        },
    },
    Dialect {
        machine: 183,
        objdump: "aarch64-linux-gnu-objdump",
        calls_dynamically: |line| line.contains("\tblr"),
    },
    Dialect {
        machine: 243,
        objdump: "riscv64-linux-gnu-objdump",
        calls_dynamically: |line| line.contains("\tjalr") && !line.contains(" <"),
    },
];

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

/// A library that ships has its symbols in the debug tarball.
fn with_symbols(library: &Path) -> PathBuf {
    let separate = library.with_file_name(".debug/libasyncProfiler.so.debug");
    if separate.exists() { separate } else { library.into() }
}

impl Library {
    fn read(path: &Path) -> Option<Self> {
        let machine = std::fs::read(path).unwrap()[18];
        let dialect = DIALECTS.iter().find(|it| it.machine == machine).expect("a known CPU");
        let program = tierone_harness::program(dialect.objdump)?;
        let objdump = |flags: &[&str]| output_of(Command::new(&program).args(flags).arg(path));
        let listing = objdump(&["-d", "-C", "--no-show-raw-insn"]);
        let symbols =
            output_of(Command::new("nm").args(["-C", "--defined-only"]).arg(with_symbols(path)));
        let own =
            symbols.lines().filter_map(|line| line.split_once(" t ").or(line.split_once(" T ")));
        let stubs = listing.lines().filter_map(|line| line.strip_suffix(">:")?.split_once(" <"));
        let named = own.chain(stubs.filter(|it| it.1.ends_with("@plt")));
        // `$x` and `.L1` are marks for disassemblers and linkers.
        let mut functions: BTreeMap<_, _> = (named.filter(|it| !it.1.starts_with(['$', '.'])))
            .filter_map(|(start, name)| {
                Some((hex(start)?, Function { name: name.into(), ..Function::default() }))
            })
            .collect();
        for line in listing.lines() {
            let address = line.split_once(":\t").and_then(|it| hex(it.0.trim()));
            let Some((_, function)) = address.and_then(|it| functions.range_mut(..=it).next_back())
            else {
                continue;
            };
            // `adrp` names a page, at whose start a function or a slot lies only by chance.
            let operands = line.split_once(" <").map(|it| it.0).filter(|it| !it.contains("\tadrp"));
            function
                .mentions
                .extend(operands.and_then(|it| hex(it.rsplit([' ', '\t', ',']).next()?)));
            function.calls_dynamically |= (dialect.calls_dynamically)(line);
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
        Some(Self { functions, slots })
    }

    fn name(&self, node: &Node) -> String {
        match node {
            Node::Own(address) => self.functions[address].name.clone(),
            Node::Import(name) => name.clone(),
        }
    }

    fn callees(&self, address: u64) -> Vec<Node> {
        let function = &self.functions[&address];
        let target = |address: &u64| {
            let stub = self.functions.get(address).and_then(|it| it.name.strip_suffix("@plt"));
            let import = stub.map(|name| Node::Import(name.into()));
            import.or_else(|| self.slots.get(address).cloned()).unwrap_or(Node::Own(*address))
        };
        let is_function =
            |node: &Node| !matches!(node, Node::Own(it) if !self.functions.contains_key(it));
        let dynamic = function.calls_dynamically.then(|| Node::Import("[dynamic call]".into()));
        function.mentions.iter().map(target).filter(is_function).chain(dynamic).collect()
    }

    /// A chain of calls from `root` to each thing that a handler must not reach.
    fn violations(&self, root: &str, own_imports: &[&str]) -> Vec<String> {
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
                    Node::Import(_)
                        if SAFE_IMPORTS.iter().chain(own_imports).any(|it| *it == name) => {}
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
fn handlers_and_hooks_cannot_allocate_lock_wait_panic_or_touch_thread_locals() {
    for agent in release_agents() {
        let Some(library) = Library::read(agent) else { continue };
        let of_handlers = HANDLERS.iter().flat_map(|it| library.violations(it, &[]));
        let of_hook =
            |name, imports: &[&str]| library.violations(&format!("hooks::{name}"), imports);
        let of_hooks = HOOKS.iter().flat_map(|name| of_hook(name, &[name]));
        let of_locks = LOCK_HOOKS.iter().flat_map(|(name, imports)| of_hook(name, imports));
        let violations: Vec<_> = of_handlers.chain(of_hooks).chain(of_locks).collect();
        assert!(violations.is_empty(), "{agent:?}:\n{}", violations.join("\n"));

        // Commands do all of these things, so the search must find them there.
        let found = library.violations("Agent_OnAttach", &[]).join("\n");
        for kind in ["malloc", "lock_contended", "panic_bounds_check", "[dynamic call]"] {
            assert!(found.contains(kind), "{agent:?}: the search is blind to {kind}");
        }
        // arm64 reaches a thread-local variable through a pointer.
        let found = library.violations("lookups::before_lookup", &[]);
        let is_direct = |it: &&String| it.matches("->").count() == 1;
        let is_local =
            |it: &String| it.ends_with("__tls_get_addr") || it.ends_with("[dynamic call]");
        assert!(
            found.iter().filter(is_direct).any(is_local),
            "{agent:?}: the search is blind to thread-locals"
        );
    }
}

#[test]
fn the_library_binds_at_load_and_exports_only_its_entry_points() {
    for agent in release_agents() {
        let dynamic = output_of(Command::new("readelf").arg("-d").arg(agent));
        assert!(dynamic.contains("NOW"), "lazy binding would run the loader in a handler");
        let symbols = output_of(Command::new("nm").args(["-D", "--defined-only"]).arg(agent));
        assert!(symbols.contains("Agent_OnLoad"));
        for name in symbols.lines().filter_map(|line| line.rsplit(' ').next()) {
            let starts = ["Agent_", "JNI_On", "Java_one_profiler_", "asprof_"];
            assert!(starts.iter().any(|it| name.starts_with(it)), "{name} is exported");
        }
    }
}
