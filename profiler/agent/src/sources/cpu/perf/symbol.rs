//! Finds the function or the variable that an event names.

use std::ffi::CString;

use tierone_perf::Event;

use crate::sys::{guard, log, process};

/// 0 for an event that names none.
pub(super) fn address(event_name: &str, event: &Event) -> Result<u64, String> {
    let Some(name) = event.place().and_then(|place| place.symbol.as_deref()) else {
        return Ok(0);
    };
    let native = &process::get().native;
    native.refresh();
    let fits = |address: &u64| !event.is_user_code() || native.contains(*address);
    if let Some(address) = exported(name).filter(fits) {
        return Ok(address);
    }
    let mut found = native.search(name);
    found.retain(|it| fits(&it.address) && !guard::is_own_code(it.address));
    let Some((first, others)) = found.split_first() else {
        let kind = if event.is_user_code() { "function" } else { "variable or function" };
        return Err(format!(
            "Unknown event '{event_name}': `list` shows the events, and no library that is loaded \
             has a symbol for a {kind} {name}"
        ));
    };
    if let Some(other) = others.first() {
        let [first, other] = [first, other].map(|it| format!("{} at {:#x}", it.name, it.address));
        let count = found.len();
        log::warn(&format!(
            "{count} symbols match {name}, and only {first} is sampled. For another, such as \
             {other}, give its mangled name or its address"
        ));
    }
    Ok(first.address)
}

/// The loader knows which allocator the process uses, and which `strcmp` suits its CPU.
fn exported(name: &str) -> Option<u64> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and the result is used only as a number.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as u64).filter(|it| *it != 0)
}
