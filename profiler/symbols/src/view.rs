//! The modules of a process as one walk sees them.

use std::cell::{Cell, OnceCell};

use tierone_unwind::{Cursor, Memory, NativeUnwinder};

use crate::modules::{Library, Map, Reading};
use crate::{CodeId, Native, cfi};

/// It takes the map of modules once, when it first needs it, and keeps that until it is dropped.
pub struct View<'a> {
    native: &'a Native,
    map: OnceCell<Reading<'a, Map>>,
    /// Most frames lie in the same library as the one before.
    last: Cell<usize>,
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn new(native: &'a Native) -> View<'a> {
        View { native, map: OnceCell::new(), last: Cell::new(usize::MAX) }
    }

    /// An id for the instruction at `pc` that can be named even after its library is unloaded.
    #[inline]
    pub fn locate(&self, memory: &impl Memory, pc: u64) -> CodeId {
        self.library(memory, pc).map_or(CodeId::from_address(pc), |library| library.code_id(pc))
    }

    #[inline]
    fn library(&self, memory: &impl Memory, pc: u64) -> Option<&Library> {
        let permanent = self.native.permanent.get().into_iter().flatten();
        let last = self.map.get().and_then(|map| map.libraries().get(self.last.get()));
        let mut likely = permanent.chain(last);
        likely.find(|library| library.code().contains(&pc)).or_else(|| self.search(memory, pc))
    }

    #[inline(never)]
    fn search(&self, memory: &impl Memory, pc: u64) -> Option<&Library> {
        if self.map.get().is_none() {
            // `get_or_init` could panic.
            let _ = self.map.set(self.native.modules.map());
        }
        let map = self.map.get()?;
        self.last.set(map.live_position(memory, pc)?);
        map.libraries().get(self.last.get())
    }
}

impl NativeUnwinder for View<'_> {
    /// Steps by call frame information, and over PLT stubs and signal frames. Above a thread's
    /// outermost frame, the result has pc 0.
    #[inline]
    fn step<M: Memory>(&self, memory: &M, cursor: &Cursor) -> Option<Cursor> {
        self.native.stepper.step(memory, self.library(memory, cursor.lookup_pc()), cursor)
    }

    fn restore<M: Memory>(
        &self,
        memory: &M,
        cursor: &Cursor,
        register: u8,
        value: Option<u64>,
    ) -> Option<u64> {
        let library = self.library(memory, cursor.lookup_pc())?;
        self.native.stepper.restore(memory, library, cursor, (register, value))
    }

    fn function_start<M: Memory>(&self, memory: &M, cursor: &Cursor) -> Option<u64> {
        let pc = cursor.lookup_pc();
        cfi::function_start(memory, self.library(memory, pc)?.eh_frame_hdr()?, pc)
    }
}
