//! Gets from native frames to the Java frame that the JVM noted before it called them.
//!
//! The note is nearly always right. But when the JVM freezes a virtual thread, it moves the note to
//! the carrier's frame, one word at a time, while the virtual thread's frames are still in use.

use tierone_unwind::{Cursor, Memory, NativeUnwinder};

use super::{Outcome, Progress, is_broken};
use crate::blob::BlobKind;
use crate::outside::Guide;
use crate::{Caller, Vm};

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    /// `unwound` is the frame of generated code to which the unwind tables led.
    #[inline(never)]
    pub(super) fn anchored(&mut self, vm: &Vm, anchor: Cursor, unwound: Cursor) -> Outcome {
        let depth = self.depth;
        let has_moved = anchor.sp != unwound.sp && self.is_elsewhere(vm, &anchor, &unwound);
        if has_moved {
            // Freezing marks an interpreted frame as being in a Java call, so it would not settle.
            let outcome = match vm.interpreter.contains(&unwound.pc) {
                true => self.complete(vm, Caller::Runtime(unwound)),
                false => self.unsettled(vm, unwound, None),
            };
            if !is_broken(&outcome) {
                return outcome;
            }
            self.depth = depth;
        }
        let outcome = self.complete(vm, Caller::Runtime(anchor));
        if has_moved || !is_broken(&outcome) {
            return outcome;
        }
        self.depth = depth;
        self.unsettled(vm, unwound, None)
    }

    /// A wrapper notes only its own calls.
    #[inline(never)]
    fn is_elsewhere(&self, vm: &Vm, anchor: &Cursor, unwound: &Cursor) -> bool {
        !vm.interpreter.contains(&anchor.pc)
            && vm
                .blob_at(self.memory, anchor.pc)
                .is_some_and(|blob| blob.kind == BlobKind::Wrapper && !blob.contains(unwound.pc))
    }
}
