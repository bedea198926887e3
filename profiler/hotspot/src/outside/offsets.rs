//! A JVM's layout as plain numbers, for a walker that is not written in Rust.

use std::ops::Range;

use tierone_unwind::Cpu;

use crate::abi::{METHOD_SLOT, SENDER_SP_SLOT};
use crate::layout::{Integer, Place};
use crate::{Offset, Vm, shared_struct};

shared_struct! {
    /// A number in a code blob. One of 8 bytes is an address, and one of 0 bytes is absent.
    pub(super) struct Field as "field" {
        offset: u32,
        bytes: u16,
        is_signed: u16,
    }
}

impl From<Integer> for Field {
    fn from(integer: Integer) -> Field {
        let (offset, bytes, is_signed) = match integer {
            Integer::I16(offset) => (offset, 2, 1),
            Integer::U16(offset) => (offset, 2, 0),
            Integer::I32(offset) => (offset, 4, 1),
        };
        Field { offset: offset as u32, bytes, is_signed }
    }
}

impl From<Option<Place>> for Field {
    fn from(place: Option<Place>) -> Field {
        match place {
            Some(Place::Pointer(offset)) => Field { offset: offset as u32, bytes: 8, is_signed: 0 },
            Some(Place::FromBlob(offset)) => offset.into(),
            _ => Field { offset: 0, bytes: 0, is_signed: 0 },
        }
    }
}

shared_struct! {
    pub struct Span as "range" {
        pub start: u64,
        pub end: u64,
    }
}

impl From<&Range<u64>> for Span {
    fn from(range: &Range<u64>) -> Span {
        Span { start: range.start, end: range.end }
    }
}

shared_struct! {
    pub(super) struct Heap as "heap" {
        reserved: Span,
        segment_map: u64,
        log2_segment_size: u64,
    }
}

shared_struct! {
    pub struct Offsets as "offsets" {
        /// Addresses.
        heaps: [Heap; 4],
        code: Span,
        interpreter: Span,
        call_stub_return: u64,
        /// Numbers whose sum changes at each safepoint, or 0.
        safepoints: [u64; 2],
        /// Whether code may be freed between two safepoints.
        has_sweeper: u64,
        /// 0 until user space has met a virtual thread.
        enter_special: u64,
        /// In a `JavaThread`.
        continuation_entry: u64,

        /// In a heap block, and in the blob that follows it.
        block_used: u64,
        block_size: u64,
        blob_name: u64,
        compile_id: u64,
        blob_size: Field,
        frame_words: Field,
        original_pc: Field,
        deopt_handlers: [Field; 2],

        /// From a `Method` to its bytecode and names.
        const_method: u64,
        pool: u64,
        pool_holder: u64,
        pool_slots: u64,
        class_name: u64,
        name_index: u64,
        signature_index: u64,
        code_size: u64,
        bytecode: u64,
        symbol_length: u64,
        symbol_body: u64,

        /// In a `JavaThread`, and in what it points to.
        state: u64,
        stack_base: u64,
        os_thread: u64,
        os_thread_id: u64,
        anchor: u64,
        anchor_sp: u64,
        anchor_fp: u64,
        anchor_pc: u64,
        call_wrapper_anchor: u64,
        deoptimization: u64,
        deoptimized_pc: u64,
        deoptimized_caller_pc: u64,
        deoptimized_caller_fp: u64,

        /// The CPU's conventions. Slots are bytes from the frame record, and registers DWARF numbers.
        record_from_fp: u64,
        method_slot: u64,
        sender_sp_slot: u64,
        bcp_slot: u64,
        call_wrapper_slot: u64,
        code_mask: u64,
        sp_register: u64,
        fp_register: u64,
        /// 0 without a link register.
        link_register: u64,
        thread_register: u64,
        method_register: u64,
    }
}

impl Vm {
    /// They change once, when a walk first has to find a virtual thread's carrier.
    pub fn offsets(&self) -> Offsets {
        const NO_HEAP: Heap =
            Heap { reserved: Span { start: 0, end: 0 }, segment_map: 0, log2_segment_size: 0 };
        let layout = &self.layout;
        let (cpu, abi, blobs) = (layout.cpu, &layout.abi, &layout.blobs);
        let (nmethods, methods, threads) = (&layout.nmethods, &layout.methods, &layout.threads);
        let heap = |index: usize| {
            self.heaps.get(index).map_or(NO_HEAP, |heap| Heap {
                reserved: (&heap.reserved).into(),
                segment_map: heap.segment_map,
                log2_segment_size: heap.log2_segment_size.into(),
            })
        };
        let (enter_special, continuation_entry) = self.continuations.known();
        let [deoptimized_pc, deoptimized_caller_pc, deoptimized_caller_fp] =
            self.deoptimization_fields();
        Offsets {
            heaps: std::array::from_fn(heap),
            code: (&self.code).into(),
            interpreter: (&self.interpreter).into(),
            call_stub_return: self.call_stub_return,
            safepoints: self.safepoints.get().copied().flatten().unwrap_or_default(),
            has_sweeper: self.has_sweeper().into(),
            enter_special,
            continuation_entry,

            block_used: layout.heaps.block_used,
            block_size: layout.heaps.block_size,
            blob_name: blobs.name,
            compile_id: nmethods.compile_id,
            blob_size: blobs.size.into(),
            frame_words: blobs.frame_words.into(),
            original_pc: nmethods.original_pc.into(),
            deopt_handlers: [Some(nmethods.deopt_handler), nmethods.method_handle_deopt_handler]
                .map(Field::from),

            const_method: methods.const_method,
            pool: methods.pool,
            pool_holder: methods.pool_holder,
            pool_slots: methods.pool_slots,
            class_name: methods.class_name,
            name_index: methods.name_index,
            signature_index: methods.signature_index,
            code_size: methods.code_size,
            bytecode: methods.bytecode,
            symbol_length: methods.symbol_length,
            symbol_body: methods.symbol_body,

            state: threads.state,
            stack_base: threads.stack_base,
            os_thread: threads.os_thread,
            os_thread_id: threads.os_thread_id,
            anchor: threads.anchor,
            anchor_sp: threads.anchor_sp,
            anchor_fp: threads.anchor_fp,
            anchor_pc: threads.anchor_pc,
            call_wrapper_anchor: threads.call_wrapper_anchor,
            deoptimization: threads.deoptimization,
            deoptimized_pc,
            deoptimized_caller_pc,
            deoptimized_caller_fp,

            record_from_fp: cpu.frame_record(0),
            method_slot: 0.words(METHOD_SLOT),
            sender_sp_slot: 0.words(SENDER_SP_SLOT),
            bcp_slot: 0.words(abi.bcp_slot),
            call_wrapper_slot: 0.words(abi.call_wrapper_slot),
            code_mask: cpu.code_address(u64::MAX),
            sp_register: cpu.sp().into(),
            fp_register: cpu.fp().into(),
            link_register: cpu.link().unwrap_or(0).into(),
            thread_register: abi.thread_register.into(),
            method_register: match cpu {
                Cpu::X64 => 3,
                Cpu::Arm64 => 12,
                Cpu::Riscv64 => 31,
            },
        }
    }
}
