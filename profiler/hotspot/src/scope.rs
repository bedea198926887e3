//! A compiled method's debug information: which methods, inlined into which, an address runs.

use tierone_unwind::{Memory, partition_point};

use crate::blob::{Blob, BlobKind};
use crate::compressed::Stream;
use crate::epoch::Epoch;
use crate::method_table::mix;
use crate::{Failure, FrameKind, Offset, Tier, Vm};

const C2_LEVEL: u8 = 4;

/// What the debug information says of one address.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PcDesc {
    /// Whether it describes this very address, as it does for every call of a Java method.
    pub exact: bool,
    /// Where the innermost scope is described; 0 if nowhere.
    pub scope: u32,
}

impl Vm {
    /// The first description at or after `pc`. Each covers the instructions that lead up to it.
    #[inline]
    pub(crate) fn pc_desc(&self, memory: &impl Memory, blob: &Blob, pc: u64) -> Option<PcDesc> {
        if blob.kind != BlobKind::Compiled {
            return Some(PcDesc::default());
        }
        let fields = &self.layout.nmethods;
        let offset = pc.wrapping_sub(blob.part(memory, self.layout.blobs.code)?) as i32;
        let first = blob.part(memory, fields.pc_descs)?;
        let bytes = blob.part(memory, fields.pc_descs_end)?.checked_sub(first)?;
        let count = bytes.checked_div(fields.pc_desc_size)?;
        let rows = (first.plus(fields.pc_desc_pc), fields.pc_desc_size, count);
        let index = partition_point(memory, rows, |at| Some((memory.u32(at)? as i32) < offset))?;
        if index == count {
            return Some(PcDesc::default());
        }
        let entry = first.plus(index.wrapping_mul(fields.pc_desc_size));
        let described = memory.u32(entry.plus(fields.pc_desc_pc))? as i32;
        let scope = memory.u32(entry.plus(fields.pc_desc_scope))?;
        Some(PcDesc { exact: described == offset && scope != 0, scope })
    }

    /// Whether the JVM has put `pc` in place of a return address, to deoptimize the frame.
    #[inline]
    pub(crate) fn is_deopt_handler(&self, memory: &impl Memory, blob: &Blob, pc: u64) -> bool {
        let fields = &self.layout.nmethods;
        let is_at = |place| blob.part(memory, place) == Some(pc);
        blob.kind == BlobKind::Compiled
            && (is_at(fields.deopt_handler)
                || fields.method_handle_deopt_handler.is_some_and(is_at))
    }

    /// Gives `emit` the frames of `scope` in the nmethod at `address`, innermost first.
    #[inline]
    pub(crate) fn expand(
        &self,
        memory: &impl Memory,
        epoch: Epoch,
        address: u64,
        mut scope: u32,
        mut emit: impl FnMut(FrameKind) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        const BROKEN: Failure = Failure::BreakCompiled;
        let fields = &self.layout.nmethods;
        let blob = Blob::nmethod(address);
        let tier = match memory.u8(address.plus(fields.level)).ok_or(BROKEN)? {
            0 => Tier::Native,
            C2_LEVEL => Tier::C2,
            _ => Tier::C1,
        };
        // No two compilations share an id, so it and an index stand for one method for ever.
        let compile_id = memory.u32(address.plus(fields.compile_id)).ok_or(BROKEN)?;
        let method = |index: u32| {
            let key = mix(mix(0, address), u64::from(compile_id) << 32 | u64::from(index));
            self.methods.cached(key, || {
                let slot = match index {
                    0 => address.plus(fields.method),
                    _ => blob
                        .part(memory, fields.metadata)
                        .ok_or(BROKEN)?
                        .words(i64::from(index) - 1),
                };
                self.identify(memory, epoch, memory.u64(slot).ok_or(BROKEN)?, BROKEN)
            })
        };
        if scope == 0 {
            return emit(FrameKind::Java { method: method(0)?, bci: None, tier });
        }
        let scopes = blob.part(memory, fields.scopes).ok_or(BROKEN)?;
        let bias = self.layout.compression_bias();
        while scope != 0 {
            let mut stream = Stream { memory, position: scopes.plus(scope.into()), bias };
            let mut next = || stream.unsigned().ok_or(BROKEN);
            let (caller, index, bci_plus_one) = (next()?, next()?, next()?);
            emit(FrameKind::Java {
                method: method(index)?,
                // The entry of a synchronized method has the index -1.
                bci: u16::try_from(bci_plus_one.saturating_sub(1)).ok(),
                tier: if caller == 0 { tier } else { Tier::Inlined },
            })?;
            scope = caller;
        }
        Ok(())
    }
}
