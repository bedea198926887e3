//! Reads the Java objects behind a virtual thread: its frozen frames, and its name.
//!
//! A collector may move them meanwhile. The old copy stays right until its place is used again,
//! so each object's class is checked first.

mod header;
mod shapes;
mod zgc;

use std::ops::Range;

pub(crate) use header::Header;
pub(crate) use shapes::Shapes;
use shapes::{End, References};
use tierone_unwind::Memory;

use crate::{Layout, Offset, Vm};

/// Earlier releases have virtual threads only as a preview, and describe their fields otherwise.
const FIRST_VERSION: u32 = 21;

/// A mounted virtual thread. It is valid until its carrier runs on.
#[derive(Clone, Copy, Debug)]
pub struct VirtualThread {
    /// `Thread.threadId()`.
    pub id: u64,
    object: u64,
}

/// Some of a virtual thread's frames, in the heap.
pub(crate) struct Chunk {
    /// From the youngest frame's sp to the oldest one's end.
    pub frames: Range<u64>,
    /// The chunk of older frames, or 0.
    pub parent: u64,
}

impl Shapes {
    fn reference(&self, memory: &impl Memory, field: u64) -> Option<u64> {
        match self.references {
            References::Narrow(narrow) => Some(narrow.widen(memory.u32(field)?.into())),
            _ => self.root(memory, field),
        }
    }

    /// A reference that the JVM itself holds is never narrow.
    fn root(&self, memory: &impl Memory, slot: u64) -> Option<u64> {
        let stored = memory.u64(slot)?;
        match &self.references {
            References::Coloured(zgc) => zgc.object(memory, stored),
            _ => Some(stored),
        }
    }

    /// `object`, if it is of `class`.
    fn instance(&self, memory: &impl Memory, object: u64, class: u64) -> Option<u64> {
        (self.header.class_of(memory, object)? == class).then_some(object)
    }

    fn virtual_thread(&self, memory: &impl Memory, thread: u64) -> Option<u64> {
        let handle = memory.u64(thread.plus(self.mounted_thread)).filter(|&it| it != 0)?;
        // The two handles are neighbours, and the object's class is far away.
        if memory.u64(thread.plus(self.own_thread)).and_then(|own| memory.u64(own))
            == memory.u64(handle)
        {
            return None;
        }
        self.instance(memory, self.root(memory, handle)?, self.virtual_thread_class)
    }

    /// The youngest chunk of the continuation that `thread` runs on the `enterSpecial` frame at `entry`.
    pub fn last_chunk(&self, memory: &impl Memory, thread: u64, entry: u64) -> Option<u64> {
        const LOWEST_OBJECT: u64 = 1 << 16;
        let chunk_of = |continuation: u64| {
            let chunk = self.reference(memory, continuation.plus(self.last_chunk))?;
            self.instance(memory, chunk, self.chunk_class)
        };
        // The frame's own reference has no colour to show that it is stale.
        if matches!(self.references, References::Coloured(_))
            && let Some(mounted) = self.virtual_thread(memory, thread)
        {
            return chunk_of(self.reference(memory, mounted.plus(self.continuation))?);
        }
        // That reference follows a few small numbers and addresses, which differ between releases.
        let words = (1..4).filter_map(|index| memory.u64(entry.words(index)));
        words.filter(|&word| word >= LOWEST_OBJECT && word.is_multiple_of(8)).find_map(chunk_of)
    }

    pub fn chunk(&self, memory: &impl Memory, object: u64) -> Option<Chunk> {
        let chunk = self.instance(memory, object, self.chunk_class)?;
        let number = |field| memory.u32(chunk.plus(field)).map(i64::from);
        let end = match self.chunk_end {
            End::Bottom(bottom) => number(bottom)?,
            End::BeforeArguments { size, arguments } => number(size)? - number(arguments)?,
        };
        let words = chunk.plus(self.chunk_words);
        Some(Chunk {
            frames: words.words(number(self.chunk_sp)?)..words.words(end),
            parent: self.reference(memory, chunk.plus(self.chunk_parent))?,
        })
    }
}

impl Layout {
    /// Lets walks read frames from the heap, and says whether they can. That is of use only where
    /// a thread stands still during its walk. The JVM must have loaded its first classes.
    /// `symbol` is as for [`Layout::read`](Self::read).
    pub fn learn_objects(
        &mut self,
        memory: &impl Memory,
        symbol: impl Fn(&str) -> Option<u64>,
    ) -> bool {
        if self.java_version >= FIRST_VERSION {
            self.shapes = Shapes::read(self, memory, symbol);
        }
        self.shapes.is_some()
    }
}

impl Vm {
    /// The virtual thread that the `JavaThread` at `thread` carries.
    #[inline]
    pub fn virtual_thread(&self, memory: &impl Memory, thread: u64) -> Option<VirtualThread> {
        let shapes = self.layout.shapes.as_ref().filter(|_| thread != 0)?;
        let object = shapes.virtual_thread(memory, thread)?;
        Some(VirtualThread { id: memory.u64(object.plus(shapes.thread_id))?, object })
    }

    /// The thread's name in UTF-16. It ends early if it cannot be read.
    pub fn name_of<M: Memory>(
        &self,
        memory: &M,
        thread: VirtualThread,
    ) -> Option<impl Iterator<Item = u16>> {
        let shapes = self.layout.shapes.as_ref()?;
        let name = shapes.reference(memory, thread.object.plus(shapes.thread_name))?;
        let name = shapes.instance(memory, name, shapes.string_class)?;
        let is_wide = memory.u8(name.plus(shapes.string_coder))? != 0;
        let array = shapes.reference(memory, name.plus(shapes.string_bytes))?;
        let length = u64::from(memory.u32(array.plus(shapes.array_length))?) >> u32::from(is_wide);
        let start = array.plus(shapes.array_bytes);
        Some((0..length).map_while(move |index| match is_wide {
            true => memory.u16(start.plus(2 * index)),
            false => memory.u8(start.plus(index)).map(u16::from),
        }))
    }
}
