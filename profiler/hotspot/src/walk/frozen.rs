//! The frames of a virtual thread that lie in the heap.
//!
//! When a virtual thread is mounted again, only its youngest frames come back to the stack. The
//! rest stay in a list of chunks, laid out as on a stack, but an interpreted frame's pointers into
//! the stack have become distances.

use std::ops::Range;

use tierone_unwind::{Cursor, Memory, NativeUnwinder};

use super::Progress;
use super::known::Role;
use crate::abi::SENDER_SP_SLOT;
use crate::blob::BlobKind;
use crate::outside::Guide;
use crate::{Activation, Failure, Frame, FrameKind, Offset, Tier, Vm};

const UNREADABLE: Failure = Failure::FrozenFrames;

/// A frame in a chunk.
#[derive(Clone, Copy)]
struct Place {
    /// Its pc and fp lie just under this.
    sp: u64,
    /// Its sp before an interpreted callee extended it.
    own_sp: u64,
    called_java: bool,
}

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    /// Records what lies between a frame that returns to the barrier and the carrier's frame at
    /// `entry`, or else a mark.
    #[cold]
    pub(super) fn behind_barrier(&mut self, vm: &Vm, entry: u64) -> Result<(), Failure> {
        let mounted = self.depth;
        self.frozen(vm, entry)?;
        if self.depth == mounted {
            return self.push(FrameKind::Failure(UNREADABLE));
        }
        self.drop_copies(mounted);
        Ok(())
    }

    /// Records the frames in the heap, if walks of this JVM can read it.
    #[inline(never)]
    pub(super) fn frozen(&mut self, vm: &Vm, entry: u64) -> Result<(), Failure> {
        let depth = self.depth;
        match self.chunks(vm, entry) {
            outcome @ (Ok(()) | Err(Failure::Truncated | Failure::MethodTableFull)) => outcome,
            Err(_) => {
                self.depth = depth;
                self.push(FrameKind::Failure(UNREADABLE))
            }
        }
    }

    fn chunks(&mut self, vm: &Vm, entry: u64) -> Result<(), Failure> {
        let Some(shapes) = &vm.layout.shapes else { return Ok(()) };
        let mut object = shapes.last_chunk(self.memory, self.thread, entry).unwrap_or(0);
        while object != 0 {
            self.spend()?;
            let chunk = shapes.chunk(self.memory, object).ok_or(UNREADABLE)?;
            let sp = chunk.frames.start;
            // A thread that was stopped at a monitor has a stub or a wrapper on top.
            let mut next =
                (sp < chunk.frames.end).then_some(Place { sp, own_sp: sp, called_java: false });
            while let Some(at) = next {
                self.spend()?;
                next = self.frozen_frame(vm, &chunk.frames, at)?;
            }
            object = chunk.parent;
        }
        Ok(())
    }

    /// Records one frame, and gives its caller if that is in the same chunk.
    fn frozen_frame(
        &mut self,
        vm: &Vm,
        chunk: &Range<u64>,
        at: Place,
    ) -> Result<Option<Place>, Failure> {
        let (memory, cpu) = (self.memory, self.walker.cpu);
        let words = chunk.start.words(-2)..chunk.end;
        let load = |address: u64| words.contains(&address).then(|| memory.u64(address))?;
        let from = |base: u64, slot: u64| load(slot).map(|distance| base.words(distance as i64));
        let pc = cpu.code_address(load(at.sp.words(-1)).ok_or(UNREADABLE)?);
        if !vm.interpreter.contains(&pc) {
            let here = Cursor::at_return(pc, at.own_sp, 0);
            let (size, called_java) = self.frozen_blob(vm, &here, at.called_java, load)?;
            let sp = at.own_sp.plus(size);
            return Ok((sp < chunk.end.words(-2)).then_some(Place { sp, own_sp: sp, called_java }));
        }
        let fp =
            from(at.sp.words(-2), at.sp.words(-2)).filter(|&fp| fp > at.sp).ok_or(UNREADABLE)?;
        let record = cpu.frame_record(fp);
        let locals = from(fp, record.words(vm.layout.abi.bcp_slot + 1)).ok_or(UNREADABLE)?;
        let own_sp = from(fp, record.words(SENDER_SP_SLOT)).ok_or(UNREADABLE)?;
        let step = vm.interpreted(memory, fp, None, load);
        self.record(vm, step.ok_or(UNREADABLE)?.activation)?;
        let caller = Place { sp: record.plus(16), own_sp, called_java: true };
        Ok((locals.words(1) < chunk.end).then_some(caller))
    }

    /// Records a frame of compiled code. Gives its size, and whether it is a Java method's.
    fn frozen_blob(
        &mut self,
        vm: &Vm,
        here: &Cursor,
        called_java: bool,
        load: impl Fn(u64) -> Option<u64>,
    ) -> Result<(u64, bool), Failure> {
        let room = self.frames.get_mut(self.depth..).unwrap_or_default();
        if let Some((way, count)) = vm.memo.recall(self.memory, Role::JavaCall.key(here.pc), room) {
            self.depth += count;
            self.has_java = true;
            return Ok(((way as u32).into(), true));
        }
        let blob = vm.blob_at(self.memory, here.pc).filter(|it| it.is_regular(called_java));
        let blob = blob.ok_or(UNREADABLE)?;
        // Even on top, a compiled method has stopped at a call with debug information.
        let is_exact = called_java || blob.kind == BlobKind::Compiled;
        let step = vm.step_over(self.memory, &blob, here, is_exact, load).ok_or(UNREADABLE)?;
        let first = self.depth;
        self.record(vm, step.activation)?;
        if matches!(step.activation, Activation::Compiled { .. }) && is_exact {
            self.learn_complete(vm, &blob, (here, Role::JavaCall), first..self.depth);
        }
        Ok((blob.frame_size, blob.is_method()))
    }

    /// From when the JVM has frozen the first `mounted` frames until it leaves the stack, they are
    /// in both places.
    fn drop_copies(&mut self, mounted: usize) -> Option<()> {
        let frames = self.frames.get_mut(..self.depth)?;
        let (on_stack, frozen) = frames.split_at_checked(mounted)?;
        let is_native = |frame: &&Frame| matches!(frame.kind(), FrameKind::Native { .. });
        let java = on_stack.get(on_stack.iter().take_while(is_native).count()..)?;
        let is_copied = |frames: &[Frame]| {
            frames.len() <= frozen.len()
                && frames.iter().zip(frozen).all(|(one, other)| one == other)
        };
        let copies = match java {
            _ if self.was_anchored && is_copied(java) => java.len(),
            // `doYield` itself is not frozen.
            [top, rest @ ..]
                if matches!(top.kind(), FrameKind::Java { tier: Tier::Native, .. })
                    && is_copied(rest) =>
            {
                rest.len()
            }
            _ => return None,
        };
        self.depth -= copies;
        for index in mounted..self.depth {
            *frames.get_mut(index)? = *frames.get(index + copies)?;
        }
        Some(())
    }
}
