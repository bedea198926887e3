//! Reads the probe's records.

use std::mem::offset_of;

use tierone_hotspot::Failure;
use tierone_hotspot::outside::{Position, Shared};
use tierone_unwind::{Region, Registers};

use crate::shared::{Head, ProbedFrame, ending, frame_kind, span};

const FRAME_BYTES: usize = size_of::<ProbedFrame>();

/// One tick of one thread.
pub struct Sample<'a> {
    pub(crate) time: u64,
    pub(crate) serial: u64,
    pub(crate) tid: u32,
    pub(crate) thread_name: &'a [u8],
    pub(crate) registers: Registers,
    /// The `JavaThread`, or 0.
    pub(crate) thread: u64,
    frames: &'a [[u8; FRAME_BYTES]],
    /// The frames from this one on call each other.
    pub(crate) chain: usize,
    /// Why the chain ends before the thread's first frame.
    pub(crate) failure: Option<Failure>,
    is_whole: bool,
    kernel: &'a [[u8; 8]],
    /// Copies of the thread's memory. The last is the top of its stack.
    pub(crate) spans: [Region<'a>; span::SPANS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Interpreted,
    Compiled(Position),
    Stub,
    Entry,
    /// Stands for a virtual thread's frames in the heap.
    Frozen,
}

/// A frame as the probe saw it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawFrame {
    pub kind: Kind,
    /// Of the method, or of the code blob.
    pub address: u64,
    pub cookie: u32,
    /// The bytecode index, or the pc counted from `address`.
    pub offset: u32,
    /// The low half of the pc on the stack.
    pub pc: u32,
    /// How far fp (interpreted and entry frames) or sp lies above the thread's sp.
    pub place: u32,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn items<const N: usize>(&mut self, count: u64) -> Option<&'a [[u8; N]]> {
        Some(self.bytes(count.checked_mul(N as u64)?)?.as_chunks().0)
    }
}

impl<'a> Sample<'a> {
    pub fn parse(record: &'a [u8]) -> Option<Sample<'a>> {
        let mut reader = Reader(record);
        let head = Head::take(&mut reader.0)?;
        let name = &record[offset_of!(Head, thread_name)..][..head.thread_name.len()];
        let (frames, kernel) = (reader.items(head.frame_count)?, reader.items(head.kernel_count)?);
        let mut spans = [Region { start: 0, bytes: &[] }; span::SPANS];
        for (region, span) in spans.iter_mut().zip(head.spans) {
            *region = Region {
                start: span.start,
                bytes: reader.bytes(span.end.checked_sub(span.start)?)?,
            };
        }
        Some(Sample {
            time: head.time,
            serial: head.serial,
            tid: head.tid as u32,
            thread_name: name.split(|&byte| byte == 0).next()?,
            registers: Registers { pc: head.pc, general: head.registers },
            thread: head.thread,
            frames,
            chain: head.chain.min(head.frame_count) as usize,
            failure: match head.ending {
                ending::BOTTOM => None,
                ending::TRUNCATED => Some(Failure::Truncated),
                ending::BREAK_INTERPRETED => Some(Failure::BreakInterpreted),
                ending::BREAK_STUB => Some(Failure::BreakStub),
                ending::BREAK_ENTRY => Some(Failure::BreakEntry),
                _ => Some(Failure::BreakCompiled),
            },
            is_whole: head.is_whole != 0,
            kernel,
            spans,
        })
    }

    /// Whether the probe walked the stack from the interrupted frame on, and so sent no copy.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Innermost first.
    pub(crate) fn frames(&self) -> impl Iterator<Item = RawFrame> + use<'a> {
        let frames = self.frames.iter().filter_map(|bytes| ProbedFrame::take(&mut &bytes[..]));
        frames.map(|ProbedFrame { address, cookie, offset, pc, place_and_kind }| {
            let kind = match place_and_kind & 7 {
                frame_kind::INTERPRETED => Kind::Interpreted,
                frame_kind::JAVA_CALL => Kind::Compiled(Position::JavaCall),
                frame_kind::RUNTIME_CALL => Kind::Compiled(Position::RuntimeCall),
                frame_kind::ANYWHERE => Kind::Compiled(Position::Anywhere),
                frame_kind::STUB => Kind::Stub,
                frame_kind::FROZEN => Kind::Frozen,
                _ => Kind::Entry,
            };
            RawFrame { kind, address, cookie, offset, pc, place: place_and_kind & !7 }
        })
    }

    /// Innermost first.
    pub(crate) fn kernel_pcs(&self) -> impl Iterator<Item = u64> + use<'a> {
        self.kernel.iter().map(|&bytes| u64::from_le_bytes(bytes))
    }
}
