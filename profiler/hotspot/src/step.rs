//! Steps over one complete frame of generated code.

use std::ops::Range;

use tierone_unwind::{Cursor, Memory};

use crate::abi::{METHOD_SLOT, SENDER_SP_SLOT};
use crate::blob::{Blob, BlobKind};
use crate::{Offset, Vm};

/// What a frame is running, by the JVM's own addresses. They are valid while the frame lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Interpreted {
        method: u64,
        bci: Option<u16>,
    },
    /// `scope` is the offset of the innermost method's debug information, or 0.
    Compiled {
        nmethod: u64,
        scope: u32,
    },
    Stub {
        pc: u64,
    },
    /// The JVM's call into Java code, made by the native frame at this cursor.
    Entry(Cursor),
}

/// How to go on from a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A complete frame that called a Java method.
    Java(Cursor),
    /// A frame that called the JVM or a stub. It may have no debug information for that call.
    Runtime(Cursor),
    /// The thread has no older Java frame.
    None,
}

impl Caller {
    /// The frame, and whether it called a Java method.
    #[inline]
    pub(crate) fn frame(self) -> Option<(Cursor, bool)> {
        match self {
            Caller::Java(cursor) => Some((cursor, true)),
            Caller::Runtime(cursor) => Some((cursor, false)),
            Caller::None => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub activation: Activation,
    pub caller: Caller,
}

/// Reads words of the stack from the frame at `cursor` up.
#[inline]
pub(crate) fn live_words<M: Memory>(
    memory: &M,
    stack: &Range<u64>,
    cursor: &Cursor,
) -> impl Fn(u64) -> Option<u64> + Copy {
    let (start, end) = (cursor.sp, stack.end);
    move |address| {
        (address.is_multiple_of(8) && (start..end).contains(&address))
            .then(|| memory.u64(address))?
    }
}

impl Vm {
    /// Steps over the complete frame at `at`, on a thread whose stack is `stack`. Gives `None` if
    /// no such frame is there, or if it has no fixed layout: [`Walker`](crate::Walker) goes further.
    pub fn step(&self, memory: &impl Memory, stack: &Range<u64>, at: Caller) -> Option<Step> {
        let (cursor, called_java) = at.frame().filter(|(it, _)| stack.contains(&it.sp))?;
        let load = live_words(memory, stack, &cursor);
        if self.interpreter.contains(&cursor.pc) {
            self.interpreted(memory, cursor.fp, None, load)
        } else if cursor.pc == self.call_stub_return {
            self.entry(memory, cursor.fp, load)
        } else {
            let blob = self.blob_at(memory, cursor.pc).filter(|it| it.is_regular(called_java))?;
            self.step_over(memory, &blob, &cursor, called_java, load)
        }
    }

    /// With `called_java`, the pc must be one to which a Java method can return. That is what
    /// keeps a wrong guess about a younger frame from becoming a wrong stack.
    #[inline]
    pub(crate) fn step_over(
        &self,
        memory: &impl Memory,
        blob: &Blob,
        cursor: &Cursor,
        called_java: bool,
        load: impl Fn(u64) -> Option<u64>,
    ) -> Option<Step> {
        let caller = self.above(cursor.sp, blob.frame_size, &load)?;
        if !blob.is_method() {
            let activation = Activation::Stub { pc: cursor.lookup_pc() };
            return Some(Step { activation, caller: Caller::Runtime(caller) });
        }
        let mut desc = self.pc_desc(memory, blob, cursor.pc)?;
        if !desc.exact && self.is_deopt_handler(memory, blob, cursor.pc) {
            let offset = self.layout.nmethods.original_pc.read(memory, blob.address)?;
            desc = self.pc_desc(memory, blob, load(cursor.sp.wrapping_add_signed(offset))?)?;
        }
        if called_java && blob.kind == BlobKind::Compiled && !desc.exact {
            return None;
        }
        let scope = if desc.exact { desc.scope } else { 0 };
        let activation = Activation::Compiled { nmethod: blob.address, scope };
        Some(Step { activation, caller: Caller::Java(caller) })
    }

    /// The caller of a frame of `size` bytes at `sp`, which ends with a frame record.
    #[inline]
    pub(crate) fn above(
        &self,
        sp: u64,
        size: u64,
        load: impl Fn(u64) -> Option<u64>,
    ) -> Option<Cursor> {
        let sp = sp.checked_add(size)?;
        let pc = self.layout.cpu.code_address(load(sp.words(-1))?);
        Some(Cursor::at_return(pc, sp, load(sp.words(-2)).unwrap_or(0)))
    }

    /// The interpreted frame at `fp`. The frame's copy of the bytecode pointer is only refreshed
    /// for calls, so a running frame passes the register as `live_bcp`.
    #[inline]
    pub(crate) fn interpreted(
        &self,
        memory: &impl Memory,
        fp: u64,
        live_bcp: Option<u64>,
        load: impl Fn(u64) -> Option<u64>,
    ) -> Option<Step> {
        let record = self.layout.cpu.frame_record(fp);
        let method = load(record.words(METHOD_SLOT))?;
        let (code, length) = self.bytecode(memory, method)?;
        let index = |bcp: u64| u16::try_from(bcp.wrapping_sub(code)).ok().filter(|&at| at < length);
        let bci = match live_bcp.and_then(index) {
            Some(bci) => Some(bci),
            None if length == 0 => None,
            None => {
                // In a frame that is built on paper the pointer is unknown, but it is the first.
                let saved = load(record.words(self.layout.abi.bcp_slot)).unwrap_or(code);
                // During a collection, JDK 8 keeps the index itself there.
                Some(index(saved).or_else(|| index(saved.plus(code)))?)
            }
        };
        let mut caller = self.above(record, 16, &load)?;
        // Only a compiled caller is found by its sp, and only there is the saved one sure to lie
        // above this frame.
        if let Some(sp) = load(record.words(SENDER_SP_SLOT)) {
            let imaginary = caller.sp >> 57 != 0;
            caller.sp = if imaginary || sp > caller.sp { sp } else { caller.sp };
        }
        Some(Step {
            activation: Activation::Interpreted { method, bci },
            caller: Caller::Java(caller),
        })
    }

    #[inline]
    pub(crate) fn entry(
        &self,
        memory: &impl Memory,
        fp: u64,
        load: impl Fn(u64) -> Option<u64>,
    ) -> Option<Step> {
        let record = self.layout.cpu.frame_record(fp);
        let native = self.above(record, 16, &load)?;
        let wrapper = load(record.words(self.layout.abi.call_wrapper_slot))?;
        let anchor = wrapper.plus(self.layout.threads.call_wrapper_anchor);
        // The wrapper is a local variable of the native caller.
        load(anchor).filter(|_| wrapper >= native.sp)?;
        let caller = match self.anchored(memory, anchor) {
            Some(older) if older.sp <= wrapper => return None,
            Some(older) => Caller::Runtime(older),
            None => Caller::None,
        };
        Some(Step { activation: Activation::Entry(native), caller })
    }

    /// Whether a Java method can return to `cursor` in a compiled frame.
    #[inline]
    pub(crate) fn is_compiled_call(&self, memory: &impl Memory, cursor: &Cursor) -> bool {
        let is_call = |blob: Blob| match blob.kind {
            BlobKind::Wrapper => true,
            _ => {
                self.pc_desc(memory, &blob, cursor.pc).is_some_and(|desc| desc.exact)
                    || self.is_deopt_handler(memory, &blob, cursor.pc)
            }
        };
        cursor.sp.is_multiple_of(16) && self.blob_at(memory, cursor.pc).is_some_and(is_call)
    }
}
