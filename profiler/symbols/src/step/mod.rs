//! One step up the stack.
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]

mod cache;
mod plt;
mod signal;
#[cfg(test)]
mod tests;

use tierone_unwind::{Cpu, Cursor, Memory};

use crate::cfi::{self, Rule};
use crate::modules::Library;
use cache::{Cache, Key};

pub(crate) struct Stepper {
    cpu: Cpu,
    cache: Cache,
}

impl Stepper {
    pub fn new(cpu: Cpu) -> Stepper {
        Stepper { cpu, cache: Cache::new() }
    }

    /// The caller of the frame at `cursor`, whose code lies in `library`.
    #[inline]
    pub fn step(
        &self,
        memory: &impl Memory,
        library: Option<&Library>,
        cursor: &Cursor,
    ) -> Option<Cursor> {
        match library.and_then(|library| self.cache.get(self.cpu, key(library, cursor))) {
            Some(rule) => rule.apply(memory, self.cpu, cursor),
            None => self.step_uncached(memory, library, cursor),
        }
    }

    #[inline(never)]
    fn step_uncached(
        &self,
        memory: &impl Memory,
        library: Option<&Library>,
        cursor: &Cursor,
    ) -> Option<Cursor> {
        // The code tells a signal trampoline: its CFI is often missing or empty, and qemu-user
        // keeps it outside all modules.
        if signal::is_trampoline(memory, self.cpu, cursor) {
            return signal::interrupted_frame(memory, self.cpu, cursor.sp);
        }
        let library = library?;
        let rule = match self.cfi_rule(memory, library, cursor) {
            Some(rule) => rule,
            None if signal::is_in_sigreturn(memory, self.cpu, cursor) => {
                return signal::interrupted_frame(memory, self.cpu, cursor.sp);
            }
            None if library.is_at_entry(cursor.lookup_pc()) => {
                return Some(Cursor::at_return(0, cursor.sp, 0));
            }
            None if cursor.interrupted => plt::rule(memory, self.cpu, cursor.pc)?,
            None => return None,
        };
        rule.apply(memory, self.cpu, cursor)
    }

    /// What a preserved register held in that caller. It is too rarely asked to be cached.
    pub fn restore(
        &self,
        memory: &impl Memory,
        library: &Library,
        cursor: &Cursor,
        (register, value): (u8, Option<u64>),
    ) -> Option<u64> {
        let in_plt = || cursor.interrupted && plt::rule(memory, self.cpu, cursor.pc).is_some();
        cfi::restore_register(memory, self.cpu, library.eh_frame_hdr()?, cursor, (register, value))
            .or_else(|| value.filter(|_| in_plt()))
    }

    fn cfi_rule(&self, memory: &impl Memory, library: &Library, cursor: &Cursor) -> Option<Rule> {
        let pc = cursor.lookup_pc();
        let (rule, code) = cfi::find_rule(memory, self.cpu, library.eh_frame_hdr()?, pc)?;
        let reach = (pc.saturating_sub(code.start), code.end.saturating_sub(pc).saturating_sub(1));
        self.cache.put(self.cpu, key(library, cursor), reach, &rule);
        Some(rule)
    }
}

#[inline]
fn key(library: &Library, cursor: &Cursor) -> Key {
    Key { id: library.code_id(cursor.lookup_pc()), is_interrupted: cursor.interrupted }
}
