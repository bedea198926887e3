//! Frames that may have any shape: the interrupted one, and those that called stubs or C code.
//!
//! Where the code allows more than one caller, each is tried, and one from which the walk fails is
//! taken back.

use tierone_unwind::{Cursor, Machine, Memory, NativeUnwinder, Registers};

use super::known::Role;
use super::{DONE, Next, Outcome, Progress, is_broken};
use crate::abi::LAST_SP_SLOT;
use crate::blob::{Blob, BlobKind};
use crate::continuation::THREAD_SIZE;
use crate::outside::Guide;
use crate::settle::Exit;
use crate::step::live_words;
use crate::{Caller, Failure, FrameKind, Offset, Step, Vm};

impl<'a, M: Memory, N: NativeUnwinder, G: Guide> Progress<'a, M, N, G> {
    #[inline(never)]
    pub(super) fn unsettled(
        &mut self,
        vm: &Vm,
        cursor: Cursor,
        registers: Option<&Registers>,
    ) -> Outcome {
        // Generated code sets the anchor shortly before it calls the JVM, and clears it soon after.
        let anchor = self.anchor.take();
        let depth = self.depth;
        if let Some(outcome) = self.shortcut(vm, cursor, registers).filter(|it| !is_broken(it)) {
            return outcome;
        }
        self.depth = depth;
        self.unknown(vm, cursor, registers, anchor)
    }

    /// Walks on from `here`, if that takes no reading of its code.
    fn shortcut(
        &mut self,
        vm: &Vm,
        here: Cursor,
        registers: Option<&Registers>,
    ) -> Option<Outcome> {
        if vm.interpreter.contains(&here.pc) {
            let step = self.running_interpreted(vm, &here, registers)?;
            return Some(
                self.record(vm, step.activation).and_then(|()| self.complete(vm, step.caller)),
            );
        }
        let Some((rest, role)) = self.follow_known(vm, here, Role::of_unsettled(&here)) else {
            return Some(Ok(DONE));
        };
        match role.complete(rest) {
            Some(caller) => Some(self.complete(vm, caller)),
            // The interpreter's line is in a register, which only running a stub restores.
            None if rest == here || vm.interpreter.contains(&rest.pc) => None,
            None => Some(Ok(Next::Unsettled(rest))),
        }
    }

    /// The interpreted frame at `here`, if it is plainly complete.
    #[inline(never)]
    fn running_interpreted(
        &self,
        vm: &Vm,
        here: &Cursor,
        registers: Option<&Registers>,
    ) -> Option<Step> {
        let load = live_words(self.memory, &self.stack, here);
        load(self.walker.cpu.frame_record(here.fp).words(LAST_SP_SLOT)).filter(|&sp| sp == 0)?;
        let bcp = registers.and_then(|all| all.get(vm.layout.abi.bcp_register));
        vm.top_interpreted(self.memory, here.sp, here.fp, bcp, load)
    }

    #[inline(never)]
    fn unknown(
        &mut self,
        vm: &Vm,
        cursor: Cursor,
        registers: Option<&Registers>,
        anchor: Option<Cursor>,
    ) -> Outcome {
        let depth = self.depth;
        let outcome = self.settle(vm, cursor, registers, false);
        if matches!(outcome, Ok(Next::Native(_))) {
            // The JVM has called a stub of its own.
            self.anchor = self.anchor.or(anchor);
        }
        if !is_broken(&outcome) {
            return outcome;
        }
        self.depth = depth;
        match anchor {
            Some(anchor) => Ok(Next::Complete(Caller::Runtime(anchor))),
            None => self.settle(vm, cursor, registers, true),
        }
    }

    #[inline(never)]
    fn settle(
        &mut self,
        vm: &Vm,
        cursor: Cursor,
        registers: Option<&Registers>,
        thorough: bool,
    ) -> Outcome {
        let mut machine = Machine::new(self.walker.cpu, self.memory, &cursor, self.stack.end);
        match registers {
            Some(registers) => machine.know(registers),
            None => machine.set(vm.layout.abi.thread_register, Some(self.thread)),
        }
        if self.thread != 0 {
            machine.expose(self.thread..self.thread.plus(THREAD_SIZE));
        }
        if thorough && cursor.interrupted {
            machine.trust_red_zone();
        } else if thorough {
            self.restore_preserved(&mut machine, &cursor);
        }
        let mut here = cursor;
        loop {
            self.spend()?;
            if vm.interpreter.contains(&here.pc) {
                return self.interpreter(vm, &mut machine);
            }
            if !vm.is_generated(here.pc) {
                return Ok(Next::Native(here));
            }
            let blob = vm.blob_at(self.memory, here.pc).ok_or(Failure::UnknownJava)?;
            // Only stubs and the interpreter hand an exception on. Elsewhere, the register may
            // still hold the pc of an earlier one.
            if blob.kind != BlobKind::Stub {
                machine.set(vm.layout.abi.exception_pc_register, None);
            }
            if blob.is_method() {
                return self.method(vm, &mut machine, &blob, here, thorough);
            }
            self.push(FrameKind::Stub { pc: here.lookup_pc() })?;
            match vm.settle_stub(self.memory, &mut machine, &blob, !here.interrupted) {
                Some(Exit::Return) => {
                    let sp = machine.sp().ok_or(Failure::BreakStub)?;
                    let caller = Cursor::at_return(machine.pc(), sp, machine.fp().unwrap_or(0));
                    self.learn_stub(vm, &blob, (&here, &caller));
                    here = caller;
                }
                // The stubs that mount a virtual thread run in its carrier's frame.
                Some(Exit::Jump { .. })
                    if blob.kind == BlobKind::Stub
                        && let Some(carrier) = self.carrier_at(vm, &machine) =>
                {
                    return self.mounting(vm, carrier, Failure::BreakStub);
                }
                exit => return self.leave(vm, &machine, exit, Failure::BreakStub),
            }
        }
    }

    fn method(
        &mut self,
        vm: &Vm,
        machine: &mut Machine<M>,
        blob: &Blob,
        here: Cursor,
        thorough: bool,
    ) -> Outcome {
        if vm.is_deopt_handler(self.memory, blob, here.pc) {
            return self.complete(vm, Caller::Java(here));
        }
        let first = self.depth;
        self.record(
            vm,
            vm.activation_at(self.memory, blob, here.pc).ok_or(Failure::BreakCompiled)?,
        )?;
        let frames = first..self.depth;
        if let Some(caller) = self.caller_of_body(vm, blob, &here).filter(|_| !thorough) {
            let next = self.follow(vm, Caller::Java(caller), Failure::BreakCompiled)?;
            self.learn_complete(vm, blob, (&here, Role::Interrupted), frames);
            return Ok(next);
        }
        // A virtual thread's yield ends by taking the carrier's sp from the thread. Until then,
        // the way out that counts is the one for a thread that cannot yield.
        machine.expose(0..0);
        let exit = vm.settle_method(self.memory, machine, blob, thorough);
        let next = self.leave(vm, machine, exit, Failure::BreakCompiled)?;
        if let Some(Exit::Frame(caller)) = exit {
            self.learn_unsettled(vm, blob, (&here, &caller), machine, frames);
        }
        Ok(next)
    }

    fn interpreter(&mut self, vm: &Vm, machine: &mut Machine<M>) -> Outcome {
        match vm.settle_interpreter(self.memory, machine) {
            Ok(step) => {
                self.record(vm, step.activation)?;
                self.follow(vm, step.caller, Failure::BreakInterpreted)
            }
            Err(exit) => self.leave(vm, machine, exit, Failure::BreakInterpreted),
        }
    }

    /// Walks on from the end of a frame, which is to `blame` if that leads nowhere.
    fn leave(
        &mut self,
        vm: &Vm,
        machine: &Machine<M>,
        exit: Option<Exit>,
        blame: Failure,
    ) -> Outcome {
        match exit {
            Some(Exit::Frame(caller)) => self.follow(vm, Caller::Java(caller), blame),
            Some(Exit::Jump { target, through_adapter }) => {
                let depth = self.depth;
                for caller in vm.callers_after_jump(self.memory, machine, target, through_adapter) {
                    let outcome = match caller {
                        Caller::Runtime(cursor) if !self.stack.contains(&cursor.sp) => Err(blame),
                        Caller::Runtime(cursor) => Ok(Next::Unsettled(cursor)),
                        _ => self.complete(vm, caller),
                    };
                    if !is_broken(&outcome) {
                        return outcome;
                    }
                    self.depth = depth;
                }
                Err(blame)
            }
            // A virtual thread is being mounted, and has no frames on the stack yet.
            Some(Exit::StackSwitch) => self.mounting(vm, self.carrier(vm).ok_or(blame)?, blame),
            Some(Exit::Return) | None => Err(blame),
        }
    }

    /// The frame under the thread's virtual thread, if that is where `machine` has its sp.
    fn carrier_at(&self, vm: &Vm, machine: &Machine<M>) -> Option<Cursor> {
        let sp = machine.sp().filter(|_| self.thread != 0)?;
        vm.continuation_entry_at(self.memory, self.thread, sp)
    }

    /// Walks on from a stub that is about to bring frames back from the heap.
    fn mounting(&mut self, vm: &Vm, carrier: Cursor, blame: Failure) -> Outcome {
        self.frozen(vm, carrier.sp)?;
        self.follow(vm, Caller::Runtime(carrier), blame)
    }

    fn follow(&mut self, vm: &Vm, caller: Caller, blame: Failure) -> Outcome {
        self.complete(vm, caller).map_err(|failure| match failure {
            Failure::UnknownJava => blame,
            other => other,
        })
    }
}
