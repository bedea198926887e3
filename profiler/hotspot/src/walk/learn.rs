//! Puts what a walk has worked out about a frame into the memo, for later walks.

use std::ops::Range;

use tierone_unwind::{Cursor, Machine, Memory, NativeUnwinder};

use super::Progress;
use super::known::{Role, Way};
use crate::blob::{Blob, BlobKind};
use crate::outside::Guide;
use crate::{Frame, Offset, Vm};

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    /// The frame of `blob` at `here` is complete, and shows as `frames`.
    pub(super) fn learn_complete(
        &self,
        vm: &Vm,
        blob: &Blob,
        (here, role): (&Cursor, Role),
        frames: Range<usize>,
    ) -> Option<()> {
        let frames = self.lasting(frames)?;
        // Deoptimized frames share a pc, wherever they were.
        if vm.is_deopt_handler(self.memory, blob, here.pc) {
            return None;
        }
        let called = if blob.is_method() { 0 } else { Way::CALLED_RUNTIME };
        let way = u64::from(u32::try_from(blob.frame_size).ok()?) | called;
        self.remember(vm, blob, (here, role), Way(way), frames)
    }

    /// Running `machine` from `here` in a method has led to `caller`, and the walk on from there.
    pub(super) fn learn_unsettled(
        &self,
        vm: &Vm,
        blob: &Blob,
        (here, caller): (&Cursor, &Cursor),
        machine: &Machine<M>,
        frames: Range<usize>,
    ) -> Option<()> {
        let frames = self.lasting(frames)?;
        let size = u64::from(u32::try_from(caller.sp.checked_sub(here.sp)?).ok()?);
        // If the machine has not moved, the caller is only a guess. What the stubs after the code
        // do depends on what came before, and a wrapper may have changed stacks.
        if machine.pc() == here.pc
            || here.pc >= blob.part(self.memory, vm.layout.nmethods.stubs)?
            || (blob.kind == BlobKind::Wrapper && size > blob.frame_size)
        {
            return None;
        }
        // A slot holds its value from when it is written until sp passes it.
        let unless_in = |slot: u64, flag: u64| {
            let is_empty = slot < here.sp || machine.stores().any(|(address, _)| address == slot);
            if is_empty { flag } else { 0 }
        };
        let way = Way(size
            | unless_in(caller.sp.words(-1), Way::PC_IN_LINK)
            | unless_in(caller.sp.words(-2), Way::FP_IS_KEPT));
        self.remember_if_right(vm, blob, (here, caller), way, frames)?;
        (way.0 == blob.frame_size).then(|| self.learn_body(vm, blob, here))?
    }

    /// The stub at `here` was the last frame to be recorded, and returns to `caller`.
    pub(super) fn learn_stub(
        &self,
        vm: &Vm,
        blob: &Blob,
        (here, caller): (&Cursor, &Cursor),
    ) -> Option<()> {
        let frames = self.lasting(self.depth.checked_sub(1)?..self.depth)?;
        if self.walker.cpu.frame_record(here.fp) < here.sp {
            return None;
        }
        self.remember_if_right(vm, blob, (here, caller), Way(Way::BY_FP), frames)
    }

    /// A guide's frames mean nothing to another walk, nor do those of a stack that may have changed.
    fn lasting(&self, frames: Range<usize>) -> Option<&[Frame]> {
        self.frames.get(frames).filter(|_| self.guide.is_none() && self.is_still)
    }

    fn remember_if_right(
        &self,
        vm: &Vm,
        blob: &Blob,
        (here, caller): (&Cursor, &Cursor),
        way: Way,
        frames: &[Frame],
    ) -> Option<()> {
        way.caller(self.walker.cpu, self.memory, self.stack.end, here)
            .filter(|(found, _)| found == caller)?;
        self.remember(vm, blob, (here, Role::of_unsettled(here)), way, frames)
    }

    fn remember(
        &self,
        vm: &Vm,
        blob: &Blob,
        (here, role): (&Cursor, Role),
        way: Way,
        frames: &[Frame],
    ) -> Option<()> {
        let witnesses = vm.blob_witnesses(blob);
        vm.memo_of(role).remember(self.memory, role.key(here.pc), &witnesses, way.0, frames)
    }
}

impl Vm {
    /// No two compilations share an id. But a freed blob may stay as it was while the end of its
    /// block is used again.
    pub(super) fn blob_witnesses(&self, blob: &Blob) -> [u64; 3] {
        let (heaps, fields) = (&self.layout.heaps, &self.layout.nmethods);
        let identity = if blob.is_method() { fields.compile_id } else { self.layout.blobs.name };
        let block = blob.address.wrapping_sub(heaps.block_size);
        [block.plus(heaps.block_length), block.plus(heaps.block_used), blob.address.plus(identity)]
    }
}
