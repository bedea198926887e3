//! Native frames, down to generated code or the thread's first frame.

use tierone_unwind::{Cursor, Flow, Machine, Memory, NativeUnwinder, Verdict};

use super::{CStack, DONE, Next, Progress};
use crate::outside::Guide;
use crate::{Caller, Failure, FrameKind, ThreadState};

/// How many instructions of a function without an unwind table are run to find its return.
const BUDGET: u32 = 600;

/// No code is mapped this low.
const LOWEST_PC: u64 = 4096;

/// An fp further above sp than this is taken for another use of the register.
const MAX_FRAME: u64 = 1 << 20;

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    #[inline(never)]
    pub(super) fn native(&mut self, cursor: Cursor) -> Result<Next, Failure> {
        let cstack = self.walker.cstack;
        let shown = match cstack {
            CStack::Vmx => true,
            CStack::Vm | CStack::Dwarf => !self.has_java,
            CStack::Fp | CStack::No => false,
        };
        let by_fp = (cstack == CStack::Fp && !self.has_java).then(|| self.follow_fp(cursor));
        if by_fp == Some(Err(Failure::Truncated)) {
            return Err(Failure::Truncated);
        }
        let follows = shown || self.needs_tables();
        let end = if follows { self.follow_tables(cursor, shown) } else { Ok(None) };
        if end == Err(Failure::Truncated) {
            return Err(Failure::Truncated);
        }
        match (self.anchor.take(), end) {
            (Some(anchor), Ok(Some(generated))) => Ok(Next::Anchored(anchor, generated)),
            (Some(anchor), _) => Ok(Next::Complete(Caller::Runtime(anchor))),
            (None, Ok(Some(generated))) => Ok(Next::Unsettled(generated)),
            _ if cstack == CStack::No && self.depth == 0 => {
                self.push(FrameKind::Native { pc: cursor.lookup_pc() }).map(|()| DONE)
            }
            _ => end.map(|_| DONE),
        }
    }

    /// Whether only exact steps are sure to find the Java caller. A leaf call notes no anchor, and
    /// the JVM's own code may be moving it.
    fn needs_tables(&self) -> bool {
        let state = || self.walker.vm?.thread_state(self.memory, self.thread);
        self.thread != 0
            && (self.anchor.is_none()
                || matches!(state(), Some(ThreadState::Java | ThreadState::Vm)))
    }

    /// Gives the frame of generated code at which the native frames end, if they end at one.
    fn follow_tables(
        &mut self,
        mut cursor: Cursor,
        shown: bool,
    ) -> Result<Option<Cursor>, Failure> {
        loop {
            self.spend()?;
            if shown {
                self.push(FrameKind::Native { pc: cursor.lookup_pc() })?;
            }
            if let Some(caller) = self.step_within_jvm(&cursor) {
                cursor = caller;
                continue;
            }
            cursor = match self.walker.native.step(self.memory, &cursor) {
                Some(caller) if caller.pc == 0 => return Ok(None),
                Some(caller) => Some(caller).filter(|caller| is_caller(caller, &cursor)),
                None => {
                    self.step_with_lost_fp(&cursor).or_else(|| self.step_without_table(&cursor))
                }
            }
            .ok_or(Failure::BreakNative)?;
            if self.is_generated(cursor.pc) {
                return Ok(Some(cursor));
            }
        }
    }

    /// The caller of a frame that is in a call, if both are libjvm's own.
    #[inline(always)]
    fn step_within_jvm(&self, cursor: &Cursor) -> Option<Cursor> {
        let code = &self.walker.vm?.framed_code;
        let is_framed = !cursor.interrupted && code.contains(&cursor.pc);
        is_framed.then(|| self.step_by_fp(cursor))?.filter(|caller| code.contains(&caller.pc))
    }

    /// The caller of a frame whose table counts from fp, where no younger frame has saved that. The
    /// function's prologue shows how far above sp it puts fp.
    #[inline(never)]
    fn step_with_lost_fp(&self, cursor: &Cursor) -> Option<Cursor> {
        const SP: u64 = 1 << 60;
        let (native, memory) = (self.walker.native, self.memory);
        let start = native.function_start(memory, Some(cursor).filter(|it| it.fp == 0)?)?;
        let mut machine =
            Machine::new(self.walker.cpu, memory, &Cursor::at_return(start, SP, 0), SP);
        let distance = machine.explore(BUDGET, |machine, flow| {
            let distance = || machine.fp()?.checked_sub(machine.sp()?);
            match flow {
                Flow::Return(_) => Verdict::DeadEnd,
                _ if flow == Flow::Call || machine.pc() == cursor.pc => {
                    distance().map_or(Verdict::Continue, Verdict::Found)
                }
                _ => Verdict::Continue,
            }
        })?;
        let caller =
            native.step(memory, &Cursor { fp: cursor.sp.checked_add(distance)?, ..*cursor })?;
        let is_code =
            self.is_generated(caller.pc) || native.function_start(memory, &caller).is_some();
        (is_code && is_caller(&caller, cursor)).then_some(caller)
    }

    #[inline(never)]
    fn step_without_table(&self, cursor: &Cursor) -> Option<Cursor> {
        let mut machine = Machine::new(self.walker.cpu, self.memory, cursor, self.stack.end);
        let by_code = machine.run_to_caller(BUDGET).filter(|caller| is_caller(caller, cursor));
        // If the function keeps no frame pointer, fp may be an older Java frame's, and following
        // it would skip the frames between.
        let by_fp = || self.step_by_fp(cursor).filter(|caller| !self.is_generated(caller.pc));
        by_code.or_else(|| self.step_by_link(cursor)).or_else(by_fp)
    }

    /// The caller of a function without a table that has built no frame, such as a copy routine
    /// that ends in a computed jump. After a call of its own, the link register would point into
    /// the function itself, and so not at code that has a table.
    fn step_by_link(&self, cursor: &Cursor) -> Option<Cursor> {
        let link = Some(self.walker.cpu.code_address(cursor.link)).filter(|&pc| pc != 0)?;
        if self.step_by_fp(cursor).is_some_and(|saved| saved.pc == link) {
            return None;
        }
        let caller = Cursor::at_return(link, cursor.sp, cursor.fp);
        self.walker.native.step(self.memory, &caller).map(|_| caller)
    }

    fn follow_fp(&mut self, mut cursor: Cursor) -> Result<(), Failure> {
        loop {
            self.push(FrameKind::Native { pc: cursor.lookup_pc() })?;
            match self.step_by_fp(&cursor) {
                Some(caller) if !self.is_generated(caller.pc) => cursor = caller,
                _ => return Ok(()),
            }
        }
    }

    #[inline(always)]
    fn step_by_fp(&self, cursor: &Cursor) -> Option<Cursor> {
        let record = self.walker.cpu.frame_record(cursor.fp);
        if record.checked_sub(cursor.sp)? > MAX_FRAME || record >= self.stack.end {
            return None;
        }
        self.walker
            .cpu
            .caller_by_fp(self.memory, cursor.fp)
            .filter(|caller| is_caller(caller, cursor))
    }

    fn is_generated(&self, pc: u64) -> bool {
        self.walker.vm.is_some_and(|vm| vm.is_generated(pc))
    }
}

/// Stacks grow down, except that a signal handler may run on a stack of its own.
fn is_caller(caller: &Cursor, callee: &Cursor) -> bool {
    let rises = caller.sp > callee.sp || (caller.sp == callee.sp && callee.interrupted);
    caller.pc >= LOWEST_PC && (rises || caller.interrupted)
}
