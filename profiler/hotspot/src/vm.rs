//! A running JVM: its layout, where its code lies, and the methods seen so far.

use std::ops::Range;
use std::sync::OnceLock;

use tierone_unwind::Memory;

use crate::blob::CodeHeap;
use crate::continuation::Continuations;
use crate::layout::c_string;
use crate::memo::Memo;
use crate::method_table::MethodTable;
use crate::{Layout, LayoutError, Method, MethodId, Offset};

/// HotSpot has at most four code heaps.
const MAX_HEAPS: u32 = 8;

/// What every walk of one JVM shares. It reserves 36 MiB of address space for method names and
/// call sites, of which only the part in use takes memory.
pub struct Vm {
    pub(crate) layout: Layout,
    pub(crate) heaps: Vec<CodeHeap>,
    pub(crate) code: Range<u64>,
    pub(crate) interpreter: Range<u64>,
    pub(crate) call_stub_return: u64,
    /// Of calls and of methods.
    pub(crate) memo: Memo,
    /// Of interrupted instructions. Most are met only once, and would push the calls out.
    pub(crate) passing: Memo,
    /// Where the JVM counts them.
    pub(crate) safepoints: OnceLock<Option<[u64; 2]>>,
    /// libjvm's code, if a caller there can be found by fp.
    pub(crate) framed_code: Range<u64>,
    pub(crate) methods: MethodTable,
    pub(crate) continuations: Continuations,
}

impl Vm {
    /// Finds the generated code, which exists from JVMTI's `VMStart` on.
    pub fn new(layout: Layout, memory: &impl Memory) -> Result<Vm, LayoutError> {
        Self::find_code(layout, memory).ok_or(LayoutError::NotStarted)
    }

    fn find_code(layout: Layout, memory: &impl Memory) -> Option<Vm> {
        let fields = &layout.heaps;
        let pointer = |address| memory.u64(address).filter(|&pointer| pointer != 0);
        let root = pointer(fields.root)?;
        let heaps: Vec<CodeHeap> = match fields.array {
            None => vec![CodeHeap::read(&layout, memory, root)?],
            Some((length, data)) => {
                let data = pointer(root.plus(data))?;
                (0..memory.u32(root.plus(length))?.min(MAX_HEAPS))
                    .map(|index| {
                        CodeHeap::read(&layout, memory, pointer(data.words(index.into()))?)
                    })
                    .collect::<Option<_>>()?
            }
        };
        let code = heaps.iter().map(|heap| heap.reserved.start).min()?
            ..heaps.iter().map(|heap| heap.reserved.end).max()?;
        let queue = pointer(fields.interpreter)?;
        let start = pointer(queue.plus(fields.queue_start))?;
        let interpreter = start..start.plus(memory.u32(queue.plus(fields.queue_length))?.into());
        let call_stub_return = pointer(fields.call_stub_return)?;
        Some(Vm {
            layout,
            heaps,
            code,
            interpreter,
            call_stub_return,
            memo: Memo::new(13),
            passing: Memo::new(10),
            safepoints: OnceLock::new(),
            framed_code: 0..0,
            methods: MethodTable::new(),
            continuations: Continuations::default(),
        })
    }

    /// Spends 1.3 MiB now on the tables that every walk uses, so that walks take no page faults
    /// there.
    pub fn make_resident(&self) {
        self.memo.make_resident();
        self.passing.make_resident();
        self.methods.make_resident();
    }

    /// HotSpot is always built with frame pointers, so calls within `libjvm` need no unwind table.
    pub fn note_own_code(&mut self, libjvm: Range<u64>) {
        if self.layout.cpu.ends_frames_with_record() {
            self.framed_code = libjvm;
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The interpreter's code, which never changes once the JVM has started.
    pub fn interpreter(&self) -> Range<u64> {
        self.interpreter.clone()
    }

    /// Whether `pc` lies in the space for generated code.
    #[inline]
    pub fn is_generated(&self, pc: u64) -> bool {
        self.code.contains(&pc)
    }

    /// A method that a walk has met, even if its class has since been unloaded or redefined.
    pub fn method(&self, id: MethodId) -> Option<Method> {
        Method::from_record(&self.methods, id)
    }

    /// The name of the code blob at `pc`. Many stubs share a blob, and only JVMTI names each.
    pub fn stub_name(&self, memory: &impl Memory, pc: u64) -> Option<String> {
        let blob = self.blob_at(memory, pc)?;
        c_string(memory, memory.u64(blob.address.plus(self.layout.blobs.name))?)
    }
}
