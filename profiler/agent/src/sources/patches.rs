//! Keeps a set of hooks in every library that is wanted, as libraries come and go.

use std::sync::{LazyLock, Mutex};

use tierone_symbols::Library;

use crate::sys::got::{Hook, Slots};
use crate::sys::{guard, lock, process};

/// Rewriting a slot changes the protection of its page, which other sets of hooks share.
static REWRITING: Mutex<()> = Mutex::new(());

pub(super) struct Patches {
    /// Each replacement has its original's signature.
    hooks: LazyLock<Vec<Hook>>,
    /// `None` while the hooks are out.
    state: Mutex<Option<State>>,
}

#[derive(Clone)]
struct State {
    is_wanted: fn(&Library) -> bool,
    seen: Vec<Library>,
}

impl Patches {
    /// # Safety
    /// Each replacement has its original's signature.
    pub const unsafe fn new(hooks: fn() -> Vec<Hook>) -> Self {
        Self { hooks: LazyLock::new(hooks), state: Mutex::new(None) }
    }

    /// Says how many slots it has hooked.
    pub fn apply(&self, is_wanted: fn(&Library) -> bool) -> usize {
        *lock(&self.state) = Some(State { is_wanted, seen: Vec::new() });
        self.catch_up()
    }

    /// Hooks the libraries that the last refresh has found, and says in how many slots.
    pub fn catch_up(&self) -> usize {
        let libraries = process::get().native.libraries();
        let state = lock(&self.state).as_ref().filter(|it| it.seen != libraries).cloned();
        let Some(State { is_wanted, seen }) = state else { return 0 };
        let new = libraries.iter().filter(|library| is_wanted(library) && !seen.contains(library));
        let found: Vec<_> = new.filter_map(|library| self.slots_of(library)).collect();
        if let Some(state) = lock(&self.state).as_mut() {
            found.iter().for_each(|slots| redirect(slots, true));
            state.seen = libraries;
        }
        found.iter().map(Slots::count).sum()
    }

    pub fn remove(&self) {
        let Some(State { is_wanted, seen }) = lock(&self.state).take() else { return };
        for slots in seen.iter().filter(|it| is_wanted(it)).filter_map(|it| self.slots_of(it)) {
            redirect(&slots, false);
        }
    }

    fn slots_of(&self, library: &Library) -> Option<Slots<'_>> {
        if guard::is_own_code(library.code().start) {
            return None;
        }
        Slots::find(&process::get().native, library, &self.hooks)
    }
}

fn redirect(slots: &Slots, to_replacement: bool) {
    let _alone = lock(&REWRITING);
    // SAFETY: `Patches::new` was promised that the hooks fit, and the lock keeps other threads out.
    unsafe { slots.redirect(to_replacement) };
}
