//! Names the hooks that are shown as frames, as the library that ships has no symbols.

use std::sync::Mutex;

use tierone_symbols::CodeId;

use super::got::Hook;
use super::{lock, process};

static NAMES: Mutex<Vec<(CodeId, String)>> = Mutex::new(Vec::new());

/// Its name is that of the function that it stands in for, with `_hook`.
pub(crate) fn note(hook: &Hook) {
    let process = process::get();
    let code = process.native.locate(&process.memory, hook.replacement);
    if get(code).is_none() {
        lock(&NAMES).push((code, format!("{}_hook", hook.name.to_string_lossy())));
    }
}

pub(crate) fn get(code: CodeId) -> Option<String> {
    lock(&NAMES).iter().find(|it| it.0 == code).map(|it| it.1.clone())
}
