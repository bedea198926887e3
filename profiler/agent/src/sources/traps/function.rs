//! Finds native functions by name, and sets breakpoints in them.

use tierone_symbols::Definition;

use crate::sys::breakpoint::Breakpoint;
use crate::sys::{guard, process};

/// What a breakpoint is for.
pub(super) const BEGIN: u8 = 1;
pub(super) const END: u8 = 2;
pub(super) const IN_NEW_TLAB: u8 = 3;
pub(super) const OUTSIDE_TLAB: u8 = 4;

const MAX_MATCHES: usize = 16;

/// Parts of the names of the C functions that our signal handlers call. A trap there is fatal.
const IN_HANDLERS: [&str; 10] = [
    "bcmp",
    "clock_gettime",
    "errno_location",
    "getcpu",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "pthread_getspecific",
    "syscall",
];

/// Every overload and clone of that name. There is at least one.
pub(super) fn find(name: &str) -> Result<Vec<Definition>, String> {
    let native = &process::get().native;
    let mut found = native.search(name);
    found.retain(|it| native.contains(it.address) && !guard::is_own_code(it.address));
    let is_ours = |it: &Definition| {
        !it.name.starts_with("_Z") && IN_HANDLERS.iter().any(|part| it.name.contains(part))
    };
    match found.len() {
        0 => Err(format!(
            "No loaded library has a symbol for a function {name}: check the name, or install the \
             library's debug symbols"
        )),
        count if count > MAX_MATCHES => Err(format!(
            "{count} functions match {name}, and the limit is {MAX_MATCHES}: give a longer name"
        )),
        _ if found.iter().any(is_ours) => {
            Err(format!("The profiler's signal handlers call {name}: choose another function"))
        }
        _ => Ok(found),
    }
}

/// The handler must be in place.
pub(super) fn trap(functions: &[Definition], tag: u8) -> Result<Vec<Breakpoint>, String> {
    let set = |Definition { name, address }: &Definition| {
        // SAFETY: a symbol in a library's code begins a function, and callers have a handler.
        unsafe { Breakpoint::set(*address, tag, matches!(tag, IN_NEW_TLAB | OUTSIDE_TLAB)) }
            .map_err(|reason| format!("{name} cannot take a breakpoint, as {reason}"))
    };
    functions.iter().map(set).collect()
}
