//! Finds the code blob that holds an address.

use std::ops::Range;

use tierone_unwind::Memory;

use crate::layout::Place;
use crate::{Layout, Offset, Vm};

/// A segment map entry says how many segments to go back, or that the segment is free.
const FREE_SEGMENT: u8 = 0xff;

/// A step covers up to 254 segments, but blocks that were merged leave shorter ones.
const MAX_SEGMENT_STEPS: usize = 4096;

pub(crate) struct CodeHeap {
    address: u64,
    pub reserved: Range<u64>,
    pub segment_map: u64,
    pub log2_segment_size: u32,
}

impl CodeHeap {
    pub fn read(layout: &Layout, memory: &impl Memory, address: u64) -> Option<CodeHeap> {
        let fields = &layout.heaps;
        let space = address.plus(fields.memory);
        let start = memory.u64(space.plus(fields.space_start))?;
        Some(CodeHeap {
            address,
            reserved: start..memory.u64(space.plus(fields.space_reserved_end))?,
            segment_map: memory.u64(address.plus(fields.segment_map).plus(fields.space_start))?,
            log2_segment_size: memory.u32(address.plus(fields.log2_segment_size))? & 31,
        })
    }

    /// The address of each block. The JVM may change the heap meanwhile, so it can miss some.
    pub fn blocks(&self, layout: &Layout, memory: &impl Memory) -> impl Iterator<Item = u64> {
        let fields = &layout.heaps;
        let end = memory.u64(self.address.plus(fields.memory).plus(fields.space_committed_end));
        let end = end.unwrap_or(0).min(self.reserved.end);
        std::iter::successors(Some(self.reserved.start), move |&block| {
            let segments = memory.u32(block.plus(fields.block_length))?;
            let next = block.checked_add(u64::from(segments) << self.log2_segment_size)?;
            (segments != 0 && next < end).then_some(next)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlobKind {
    /// A method compiled from bytecode.
    Compiled,
    /// The wrapper of a native method, or a method that the JVM wrote by hand.
    Wrapper,
    /// Moves arguments between the interpreter's convention and the compilers'.
    Adapter,
    /// Calls Java code for the foreign function API.
    Upcall,
    /// Finds the target of a virtual or interface call, and jumps to it.
    Dispatch,
    Stub,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Blob {
    pub address: u64,
    pub end: u64,
    pub kind: BlobKind,
    /// In bytes, with the return address; 0 if the blob has no frame, or no fixed one.
    pub frame_size: u64,
}

impl Blob {
    /// Enough of the nmethod at `address` to find its parts.
    pub fn nmethod(address: u64) -> Blob {
        Blob { address, end: address, kind: BlobKind::Compiled, frame_size: 0 }
    }

    pub fn contains(&self, pc: u64) -> bool {
        (self.address..self.end).contains(&pc)
    }

    pub fn is_method(&self) -> bool {
        matches!(self.kind, BlobKind::Compiled | BlobKind::Wrapper)
    }

    /// Whether a frame of it that is in such a call has the blob's size.
    pub fn is_regular(&self, called_java: bool) -> bool {
        self.frame_size != 0 && (self.is_method() || !called_java)
    }

    #[inline]
    pub fn part(&self, memory: &impl Memory, place: Place) -> Option<u64> {
        let (base, offset) = match place {
            Place::Pointer(pointer) => return memory.u64(self.address.plus(pointer)),
            Place::FromBlob(offset) => (self.address, offset),
            Place::FromPointer(pointer, offset) => {
                (memory.u64(self.address.plus(pointer))?, offset)
            }
            Place::FromBlobTwice(first, offset) => {
                (self.address.wrapping_add_signed(first.read(memory, self.address)?), offset)
            }
        };
        Some(base.wrapping_add_signed(offset.read(memory, self.address)?))
    }
}

impl Vm {
    #[inline]
    pub(crate) fn blob_at(&self, memory: &impl Memory, pc: u64) -> Option<Blob> {
        let heap = self.heaps.iter().find(|heap| heap.reserved.contains(&pc))?;
        let mut segment = (pc - heap.reserved.start) >> heap.log2_segment_size;
        for _ in 0..MAX_SEGMENT_STEPS {
            match memory.u8(heap.segment_map.plus(segment))? {
                FREE_SEGMENT => break,
                0 => {
                    let block = heap.reserved.start + (segment << heap.log2_segment_size);
                    return self.blob_in(memory, block).filter(|blob| blob.contains(pc));
                }
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        None
    }

    #[inline]
    pub(crate) fn blob_in(&self, memory: &impl Memory, block: u64) -> Option<Blob> {
        let Layout { heaps, blobs, .. } = &self.layout;
        if memory.u8(block.plus(heaps.block_used))? == 0 {
            return None;
        }
        let address = block.plus(heaps.block_size);
        // Only JDK 23 and later export a blob's kind, but the start of its name always tells it.
        let name = memory.u64(address.plus(blobs.name))?;
        let kind = match &memory.u64(name)?.to_le_bytes() {
            b"nmethod\0" => BlobKind::Compiled,
            b"native n" => BlobKind::Wrapper,
            b"I2C/C2I " => BlobKind::Adapter,
            b"vtable c" => BlobKind::Dispatch,
            [b'u' | b'U', b'p', b'c', b'a', b'l', b'l', ..] => BlobKind::Upcall,
            _ => BlobKind::Stub,
        };
        Some(Blob {
            address,
            end: address.wrapping_add_signed(blobs.size.read(memory, address)?),
            kind,
            frame_size: blobs.frame_words.read(memory, address)?.max(0) as u64 * 8,
        })
    }
}
