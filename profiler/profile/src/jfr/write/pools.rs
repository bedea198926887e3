//! The constants that events refer to. Each is written once in each chunk that uses it.

use super::buffer::Buffer;
use super::fact::GC_MOMENTS;
use super::mark::Texts;
use super::schema::{Type, TypeIds};
use crate::jfr::{FRAME_TYPES, KERNEL_DESCRIPTOR, NATIVE_DESCRIPTOR, THREAD_STATES};
use crate::{Frame, FrameKind, Method, MethodId, Methods, Set, Thread};

/// Resolves the ids in events. An id must keep its meaning for the whole recording.
pub trait Constants {
    /// Appends the stack's frames, leaf first, and says whether it was truncated.
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool;
    fn thread(&mut self, tid: u32) -> Thread;
    /// If so, [`Constants::thread`] gives it its carrier's `tid`.
    fn is_virtual(&self, _tid: u32) -> bool {
        false
    }
    /// An internal name or a descriptor: `java/lang/String`, `[B`.
    fn class(&mut self, id: u32) -> String;
    /// The table that the frames of [`Constants::stack`] refer to.
    fn methods(&self) -> &Methods;
}

const NATIVE_MODIFIER: u32 = 0x100;

/// The ids that a chunk uses, of which the first `written` are in the file.
#[derive(Debug)]
pub(super) struct Used<T> {
    ids: Set<T>,
    written: usize,
}

impl<T> Default for Used<T> {
    fn default() -> Self {
        Self { ids: Set::default(), written: 0 }
    }
}

impl<T: Copy + Eq + std::hash::Hash> Used<T> {
    pub fn add(&mut self, id: T) {
        self.ids.insert(id);
    }

    fn pending(&self) -> Vec<T> {
        self.ids[self.written..].iter().copied().collect()
    }

    fn commit(&mut self) {
        self.written = self.ids.len();
    }
}

/// A class that an event names by the caller's id, or that a method names by its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ClassRef {
    Object(u32),
    Owner(u64),
}

impl ClassRef {
    pub fn key(self) -> u64 {
        match self {
            Self::Object(id) => u64::from(id) * 2 + 1,
            Self::Owner(symbol) => symbol * 2,
        }
    }
}

/// Key 0 reads as null, so every id is stored one higher.
pub(super) fn key(id: u32) -> u64 {
    u64::from(id) + 1
}

#[derive(Debug, Default)]
pub(super) struct ChunkPools {
    pub stacks: Used<u32>,
    pub threads: Used<u32>,
    pub classes: Used<ClassRef>,
    methods: Used<MethodId>,
    method_bits: Vec<u64>,
    kernel_methods: Set<MethodId>,
    packages: Used<u64>,
    symbols: Used<u64>,
    enums_written: bool,
}

#[derive(Debug, Default)]
pub(super) struct Pools {
    pub chunk: ChunkPools,
    pub strings: Texts,
    pub user_kinds: Texts,
    /// Outlives the chunk, as the JDK's reader assumes that a key keeps its meaning.
    texts: Set<String>,
}

/// The pools of one record.
#[derive(Default)]
struct Batch {
    ids: TypeIds,
    count: u64,
    bytes: Buffer,
}

impl Batch {
    fn pool<T>(&mut self, class: Type, entries: Vec<T>, mut write: impl FnMut(&mut Buffer, T)) {
        // The JDK's reader rejects an empty pool.
        if !entries.is_empty() {
            self.count += 1;
            self.bytes.ints(&[self.ids.of(class), entries.len() as u64]);
            (entries.into_iter()).for_each(|entry| write(&mut self.bytes, entry));
        }
    }

    fn names(&mut self, class: Type, names: &[&str]) {
        self.pool(class, (0..).zip(names).collect(), |out, (key, name)| {
            out.int(key);
            out.string(Some(name));
        });
    }
}

impl Pools {
    /// Appends the count of pools, then the pools of everything not yet committed.
    pub fn write(&mut self, ids: &TypeIds, constants: &mut dyn Constants, out: &mut Buffer) {
        let mut batch = Batch { ids: ids.clone(), ..Batch::default() };
        if !self.chunk.enums_written {
            batch.names(Type::FrameKind, &FRAME_TYPES);
            batch.names(Type::ThreadState, &THREAD_STATES);
            batch.names(Type::GcWhen, &GC_MOMENTS);
        }
        batch.pool(Type::Thread, self.chunk.threads.pending(), |out, tid| {
            write_thread(out, tid, &constants.thread(tid), constants.is_virtual(tid));
        });
        batch.pool(Type::String, self.strings.pending(), Texts::write);
        batch.pool(Type::UserEventKind, self.user_kinds.pending(), Texts::write);
        // Each pool adds to those after it.
        let mut frames = Vec::new();
        batch.pool(Type::StackTrace, self.chunk.stacks.pending(), |out, id| {
            frames.clear();
            let truncated = constants.stack(id, &mut frames);
            out.ints(&[key(id), truncated.into(), frames.len() as u64]);
            frames.iter().for_each(|frame| self.write_frame(out, frame));
        });
        batch.pool(Type::Method, self.chunk.methods.pending(), |out, id| {
            self.write_method(out, id, &constants.methods()[id]);
        });
        batch.pool(Type::Class, self.chunk.classes.pending(), |out, class| {
            let name = match class {
                ClassRef::Object(id) => constants.class(id),
                ClassRef::Owner(symbol) => self.texts[symbol as usize - 1].clone(),
            };
            self.write_class(out, class, &name);
        });
        batch.pool(Type::Package, self.chunk.packages.pending(), |out, name| {
            out.ints(&[name, name]);
        });
        batch.pool(Type::Symbol, self.chunk.symbols.pending(), |out, symbol| {
            out.int(symbol);
            out.string(Some(&self.texts[symbol as usize - 1]));
        });
        out.int(batch.count);
        out.0.extend(batch.bytes.0);
    }

    /// Notes that what [`Pools::write`] last produced has reached the file.
    pub fn commit(&mut self) {
        self.strings.commit();
        self.user_kinds.commit();
        let chunk = &mut self.chunk;
        chunk.enums_written = true;
        chunk.stacks.commit();
        chunk.threads.commit();
        chunk.classes.commit();
        chunk.methods.commit();
        chunk.packages.commit();
        chunk.symbols.commit();
    }

    fn symbol(&mut self, text: &str) -> u64 {
        let known = self.texts.get_index_of(text);
        let symbol = known.unwrap_or_else(|| self.texts.insert_full(text.into()).0) as u64 + 1;
        self.chunk.symbols.add(symbol);
        symbol
    }

    fn write_frame(&mut self, out: &mut Buffer, frame: &Frame) {
        // Most frames are of methods that earlier ones had, and a bit is cheaper to find.
        let (word, bit) = (frame.method.0 as usize / 64, 1 << (frame.method.0 % 64));
        let met = &mut self.chunk.method_bits;
        met.resize(met.len().max(word + 1), 0);
        if met[word] & bit == 0 {
            met[word] |= bit;
            self.chunk.methods.add(frame.method);
        }
        if frame.kind == FrameKind::Kernel {
            self.chunk.kernel_methods.insert(frame.method);
        }
        let (line, bci) = (frame.line.into(), frame.bci.into());
        out.ints(&[key(frame.method.0), line, bci, frame.kind as u64]);
    }

    fn write_method(&mut self, out: &mut Buffer, id: MethodId, method: &Method) {
        let (class, name, descriptor, modifiers) = match method {
            Method::Java { class, name, descriptor, modifiers } => {
                // `jfr print` fails on a descriptor without brackets.
                let descriptor = if descriptor.is_empty() { "()V" } else { descriptor };
                (class.as_str(), name, descriptor, *modifiers)
            }
            Method::Native { library, name } => {
                let kernel = self.chunk.kernel_methods.contains(&id);
                let descriptor = if kernel { KERNEL_DESCRIPTOR } else { NATIVE_DESCRIPTOR };
                let file = library.rsplit('/').next().unwrap_or_default();
                (file, name, descriptor, NATIVE_MODIFIER)
            }
        };
        let class = ClassRef::Owner(self.symbol(class));
        self.chunk.classes.add(class);
        let (name, descriptor) = (self.symbol(name), self.symbol(descriptor));
        out.ints(&[key(id.0), class.key(), name, descriptor, modifiers.into(), 0]);
    }

    fn write_class(&mut self, out: &mut Buffer, class: ClassRef, name: &str) {
        let name = crate::naming::without_descriptor(name);
        let element = crate::naming::without_descriptor(name.trim_start_matches('['));
        let package = crate::naming::split_hidden(element).0.rsplit_once('/');
        let package = package.map_or(0, |(package, _)| self.symbol(package));
        if package != 0 {
            self.chunk.packages.add(package);
        }
        out.ints(&[class.key(), 0, self.symbol(name), package, 0]);
    }
}

fn write_thread(out: &mut Buffer, key: u32, thread: &Thread, is_virtual: bool) {
    let tid = if is_virtual { thread.tid } else { key.into() };
    let name = match thread.name.is_empty() {
        true => &format!("[tid={tid}]"),
        false => &thread.name,
    };
    out.int(key.into());
    out.string(Some(name));
    out.int(tid);
    out.string((thread.java_id != 0).then_some(name));
    out.ints(&[thread.java_id, is_virtual.into()]);
}
