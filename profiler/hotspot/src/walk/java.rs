//! Runs of complete frames.

use tierone_unwind::{Cursor, Memory, NativeUnwinder};

use super::known::{Role, Run};
use super::{CStack, DONE, Next, Outcome, Progress};
use crate::blob::BlobKind;
use crate::outside::Guide;
use crate::step::live_words;
use crate::thread::Deoptimization;
use crate::{Activation, Caller, Failure, Frame, FrameKind, Step, Tier, Vm};

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    /// Walks on for as long as frames have a fixed layout.
    #[inline(never)]
    pub(super) fn complete(&mut self, vm: &Vm, mut at: Caller) -> Outcome {
        // A frame that leads nowhere is to blame, rather than the place where it leads.
        let mut blame = Failure::UnknownJava;
        while let Some((cursor, called_java)) = at.frame() {
            self.spend()?;
            if self.guide.as_mut().is_some_and(|guide| guide.takes_over(&cursor, called_java)) {
                self.has_java = true;
                break;
            }
            let Some(rest) = self.follow_known(vm, cursor, Role::of_complete(called_java)) else {
                break;
            };
            if rest.0 != cursor {
                blame = self.last_to_blame(rest.1);
            }
            match self.new_frame(vm, rest, &mut blame)? {
                Next::Complete(caller) => at = caller,
                next => return Ok(next),
            }
        }
        Ok(DONE)
    }

    /// Records the frames that the memo knows, and gives the first that it does not.
    #[inline]
    pub(super) fn follow_known(
        &mut self,
        vm: &Vm,
        at: Cursor,
        role: Role,
    ) -> Option<(Cursor, Role)> {
        let room = self.frames.get_mut(self.depth..).filter(|_| self.guide.is_none());
        let Some(room) = room else { return Some((at, role)) };
        let passes_entries = self.walker.cstack != CStack::Vmx;
        let Run { depth, rest } = vm.follow_known(
            self.memory,
            (&self.stack, self.epoch),
            (at, role),
            passes_entries,
            room,
        );
        let is_java = |frame: &Frame| matches!(frame.kind(), FrameKind::Java { .. });
        self.has_java = self.has_java || room.iter().take(depth).any(is_java);
        self.depth += depth;
        rest
    }

    /// The failure for the frame last passed, whose caller has `role`.
    #[cold]
    fn last_to_blame(&self, role: Role) -> Failure {
        let last = self.depth.checked_sub(1).and_then(|last| self.frames.get(last));
        match last.map(|frame| frame.kind()) {
            Some(FrameKind::Stub { .. }) => Failure::BreakStub,
            _ if role == Role::RuntimeCall => Failure::BreakEntry,
            Some(FrameKind::Java { tier: Tier::Interpreted, .. }) => Failure::BreakInterpreted,
            _ => Failure::BreakCompiled,
        }
    }

    /// Steps over one frame by the JVM's own records, and leaves it the `blame`.
    #[cold]
    #[inline(never)]
    fn new_frame(&mut self, vm: &Vm, (here, role): (Cursor, Role), blame: &mut Failure) -> Outcome {
        let (memory, called_java) = (self.memory, role == Role::JavaCall);
        if !self.stack.contains(&here.sp) {
            return Err(*blame);
        }
        let load = live_words(memory, &self.stack, &here);
        if vm.interpreter.contains(&here.pc) {
            *blame = Failure::BreakInterpreted;
            let step = vm.interpreted(memory, here.fp, None, load).ok_or(*blame)?;
            self.record(vm, step.activation)?;
            return Ok(Next::Complete(step.caller));
        }
        if here.pc == vm.call_stub_return {
            *blame = Failure::BreakEntry;
            let step = vm.entry(memory, here.fp, load).ok_or(*blame)?;
            return match self.walker.cstack {
                CStack::Vmx => self.enter_native(&here, step),
                _ => Ok(Next::Complete(step.caller)),
            };
        }
        let blob = vm.blob_at(memory, here.pc).ok_or(*blame)?;
        if !blob.is_regular(called_java) {
            return if self.thread != 0 && vm.is_return_barrier(memory, self.thread, here.pc) {
                let carrier = self.carrier(vm).filter(|it| !blob.is_method() && it.sp >= here.sp);
                let carrier = carrier.ok_or(Failure::BreakContinuation)?;
                self.behind_barrier(vm, carrier.sp)?;
                Ok(Next::Complete(Caller::Runtime(carrier)))
            } else if !called_java || blob.kind == BlobKind::Upcall {
                Ok(Next::Unsettled(here))
            } else {
                Err(*blame)
            };
        }
        let step = vm.step_over(memory, &blob, &here, called_java, load).ok_or(*blame)?;
        *blame = if blob.is_method() { Failure::BreakCompiled } else { Failure::BreakStub };
        let first = self.depth;
        self.record(vm, step.activation)?;
        self.learn_complete(vm, &blob, (&here, role), first..self.depth);
        Ok(Next::Complete(step.caller))
    }

    /// Goes on to the native frames that made the call at `cursor` into Java code.
    fn enter_native(&mut self, cursor: &Cursor, step: Step) -> Outcome {
        let Activation::Entry(native) = step.activation else { return Err(Failure::BreakEntry) };
        self.push(FrameKind::Stub { pc: cursor.lookup_pc() })?;
        if let Caller::Runtime(older) = step.caller {
            self.anchor = Some(older);
        }
        Ok(Next::Native(native))
    }

    pub(super) fn record(&mut self, vm: &Vm, activation: Activation) -> Result<(), Failure> {
        match activation {
            Activation::Interpreted { .. } | Activation::Compiled { .. }
                if let Some(guide) = &mut self.guide =>
            {
                self.has_java = true;
                let deferred = guide.defer(activation);
                self.push(FrameKind::Custom(deferred))
            }
            Activation::Interpreted { method, bci } => {
                let method =
                    vm.identify(self.memory, self.epoch, method, Failure::BreakInterpreted)?;
                self.has_java = true;
                self.push(FrameKind::Java { method, bci, tier: Tier::Interpreted })
            }
            Activation::Compiled { nmethod, scope } => {
                self.has_java = true;
                vm.expand(self.memory, self.epoch, nmethod, scope, |frame| self.push(frame))
            }
            Activation::Stub { pc } => self.push(FrameKind::Stub { pc }),
            Activation::Entry(_) => Ok(()),
        }
    }

    /// Records the frame that is being replaced, as the JVM described it before it began.
    #[cold]
    pub(super) fn deoptimizing(
        &mut self,
        vm: &Vm,
        frame: &Deoptimization,
    ) -> Result<Next, Failure> {
        self.anchor = None;
        let blob = vm.blob_at(self.memory, frame.pc).filter(|blob| blob.is_method());
        let activation = blob.and_then(|blob| vm.activation_at(self.memory, &blob, frame.pc));
        self.record(vm, activation.ok_or(Failure::BreakCompiled)?)?;
        // The JVM's record passes over the barrier, and names the carrier's frame.
        if let Some(entry) = vm.continuation_entry_at(self.memory, self.thread, frame.caller.sp) {
            match vm.layout.shapes {
                Some(_) => self.frozen(vm, entry.sp)?,
                None => self.push(FrameKind::Failure(Failure::FrozenFrames))?,
            }
        }
        Ok(Next::Complete(Caller::Java(frame.caller)))
    }

    pub(super) fn carrier(&self, vm: &Vm) -> Option<Cursor> {
        let thread = Some(self.thread).filter(|&thread| thread != 0)?;
        vm.continuation_entry(self.memory, thread)
    }
}
