//! Guesses whose frame is on top after code has jumped away.

use tierone_unwind::{Cursor, Machine, Memory};

use crate::blob::{Blob, BlobKind};
use crate::{Caller, Vm};

/// How far an adapter can move sp: 255 arguments and some alignment.
const MAX_ARGUMENT_BYTES: u64 = 4096;

impl Vm {
    /// The frames to which the code that `machine` has just jumped to may return, likeliest first.
    pub(crate) fn callers_after_jump<M: Memory>(
        &self,
        memory: &M,
        machine: &Machine<M>,
        target: Option<u64>,
        through_adapter: bool,
    ) -> impl Iterator<Item = Caller> + use<M> {
        let abi = &self.layout.abi;
        let here = |pc| Some(Cursor::at_return(pc, machine.sp()?, machine.fp().unwrap_or(0)));
        let tail_call = machine.caller_at_entry();
        let adapted = tail_call.filter(|_| through_adapter).and_then(|caller| {
            let sp = machine.get(abi.sender_sp_register)?;
            (sp.wrapping_sub(caller.sp) < MAX_ARGUMENT_BYTES).then_some(Cursor { sp, ..caller })
        });
        let throwing = machine.get(abi.exception_pc_register).and_then(here);
        let arrival = target.and_then(here);

        // An exception handler runs in its method's frame, whatever the registers still hold.
        let (guesses, other) = match target.and_then(|pc| self.method_around(memory, pc)) {
            Some(blob) => {
                let throwing = throwing.filter(|at| blob.contains(at.pc));
                ([None, None, throwing, arrival], arrival)
            }
            None => ([adapted, tail_call, throwing, arrival], adapted.or(tail_call)),
        };
        let compiled = guesses.map(|at| at.filter(|at| self.is_compiled_call(memory, at)));
        let thread = machine.get(abi.thread_register).filter(|_| compiled == [None; 4]);
        let frozen = guesses
            .into_iter()
            .flatten()
            .find(|at| thread.is_some_and(|thread| self.is_return_barrier(memory, thread, at.pc)));
        // These frames are found by fp, so a stale return address says less about them.
        let by_fp = guesses
            .into_iter()
            .flatten()
            .find(|at| self.interpreter.contains(&at.pc) || at.pc == self.call_stub_return);
        let java = compiled.into_iter().flatten().chain(frozen).chain(by_fp).map(Caller::Java);
        java.chain(other.filter(|at| self.is_generated(at.pc)).map(Caller::Runtime))
    }

    /// The compiled method in whose body `pc` lies.
    fn method_around(&self, memory: &impl Memory, pc: u64) -> Option<Blob> {
        let blob = self.blob_at(memory, pc).filter(|blob| blob.kind == BlobKind::Compiled)?;
        (pc >= self.frame_built_at(memory, &blob)?).then_some(blob)
    }
}
