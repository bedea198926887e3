//! Where the Java objects behind a virtual thread keep their fields.
//!
//! The JVM's tables do not say, so the classes' own descriptions are read. That runs no Java code
//! and initializes no class.

use tierone_unwind::Memory;

use super::header::{Header, Narrow};
use super::zgc::{self, Zgc};
use crate::compressed::Stream;
use crate::layout::Tables;
use crate::{Layout, Offset};

const TYPES: &str =
    "CompressedKlassPointers CompressedOops InstanceKlass JavaThread Klass vmClasses";
/// The first of the classes that the JVM loads at its start, of which there are under 200.
const FIRST_CLASS: &str = "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]";
const MAX_CLASSES: i64 = 256;
const MAX_FIELDS: u32 = 256;

/// How a field refers to an object.
#[derive(Clone, Copy, Debug)]
pub(super) enum References {
    Plain,
    Narrow(Narrow),
    Coloured(Zgc),
}

/// The field that says where a chunk's frames end.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Bottom(u64),
    /// The chunk's size, and how much of that is arguments of its oldest frame.
    BeforeArguments {
        size: u64,
        arguments: u64,
    },
}

/// Plain numbers are offsets, but for the addresses of classes.
#[derive(Clone, Debug)]
pub(crate) struct Shapes {
    pub(super) references: References,
    pub(super) header: Header,
    pub(super) array_length: u64,
    pub(super) array_bytes: u64,

    pub(super) last_chunk: u64,
    pub(super) chunk_class: u64,
    pub(super) chunk_parent: u64,
    pub(super) chunk_sp: u64,
    pub(super) chunk_end: End,
    pub(super) chunk_words: u64,

    /// In a `JavaThread`.
    pub(super) mounted_thread: u64,
    pub(super) own_thread: u64,
    pub(super) virtual_thread_class: u64,
    pub(super) continuation: u64,
    pub(super) thread_id: u64,
    pub(super) thread_name: u64,
    pub(super) string_class: u64,
    pub(super) string_bytes: u64,
    pub(super) string_coder: u64,
}

impl Shapes {
    pub fn read(
        layout: &Layout,
        memory: &impl Memory,
        symbol: impl Fn(&str) -> Option<u64>,
    ) -> Option<Shapes> {
        let tables = &Tables::read(memory, symbol, &format!("{TYPES} {}", zgc::TYPES)).ok()?;
        let classes = Classes { layout, memory, tables };
        let flag = |name| layout.flag(memory, name);
        let references = if flag("UseZGC") == Some(true) {
            References::Coloured(Zgc::read(
                layout.cpu,
                flag("ZGenerational") != Some(false),
                memory,
                tables,
            )?)
        } else if flag("UseCompressedOops")? {
            References::Narrow(Narrow::read(memory, tables, "CompressedOops", "_narrow_oop")?)
        } else {
            References::Plain
        };
        let header = Header::read(layout, memory, tables)?;
        let array_length = match header {
            Header::Compact(_) => 8,
            Header::Narrow(_) => 12,
            Header::Plain => 16,
        };
        let array_alignment = if layout.java_version < 23 { 8 } else { 4 };

        let chunk = classes.find("jdk/internal/vm/StackChunk")?;
        let (thread, string) =
            (classes.find("java/lang/Thread")?, classes.find("java/lang/String")?);
        let virtual_thread = classes.find("java/lang/VirtualThread")?;
        let instance_size = memory.u32(chunk.plus(tables.offset("Klass::_layout_helper").ok()?))?;
        Some(Shapes {
            references,
            header,
            array_length,
            array_bytes: u64::next_multiple_of(array_length + 4, array_alignment),
            last_chunk: classes.field(classes.find("jdk/internal/vm/Continuation")?, "tail")?,
            chunk_class: chunk,
            chunk_parent: classes.field(chunk, "parent")?,
            chunk_sp: classes.field(chunk, "sp")?,
            chunk_end: match classes.field(chunk, "bottom") {
                Some(bottom) => End::Bottom(bottom),
                None => End::BeforeArguments {
                    size: classes.field(chunk, "size")?,
                    arguments: classes.field(chunk, "argsize")?,
                },
            },
            chunk_words: u64::from(instance_size & !7),
            mounted_thread: tables.offset("JavaThread::_vthread").ok()?,
            own_thread: tables.offset("JavaThread::_threadObj").ok()?,
            virtual_thread_class: virtual_thread,
            continuation: classes.field(virtual_thread, "cont")?,
            thread_id: classes.field(thread, "tid")?,
            thread_name: classes.field(thread, "name")?,
            string_class: string,
            string_bytes: classes.field(string, "value")?,
            string_coder: classes.field(string, "coder")?,
        })
    }
}

struct Classes<'a, M> {
    layout: &'a Layout,
    memory: &'a M,
    tables: &'a Tables,
}

impl<M: Memory> Classes<'_, M> {
    fn find(&self, name: &str) -> Option<u64> {
        let (memory, first) = (self.memory, self.tables.offset(FIRST_CLASS).ok()?);
        let classes = (0..MAX_CLASSES).map_while(|index| memory.u64(first.words(index)));
        classes.filter(|&class| class != 0).find(|class| {
            let symbol = memory.u64(class.plus(self.layout.methods.class_name));
            symbol.is_some_and(|symbol| self.layout.spells(memory, symbol, name))
        })
    }

    /// The offset of a field that `class` itself declares.
    fn field(&self, class: u64, name: &str) -> Option<u64> {
        /// Each of these flags adds a number to a field's five.
        const HAS_MORE: u32 = 0b1_0101;
        const AFTER_LENGTH: u64 = 4;
        let (memory, layout) = (self.memory, self.layout);
        let part = |name| memory.u64(class.plus(self.tables.offset(name).ok()?));
        let slots = part("InstanceKlass::_constants")?.plus(layout.methods.pool_slots);
        let position = part("InstanceKlass::_fieldinfo_stream")?.plus(AFTER_LENGTH);
        let mut stream = Stream { memory, position, bias: layout.compression_bias() };
        let (declared, _injected) = (stream.unsigned()?, stream.unsigned()?);
        for _ in 0..declared.min(MAX_FIELDS) {
            let [index, _signature, offset, _access, flags] = [(); 5].map(|()| stream.unsigned());
            if self.layout.spells(memory, memory.u64(slots.words(index?.into()))?, name) {
                return offset.map(u64::from);
            }
            for _ in 0..(flags? & HAS_MORE).count_ones() {
                stream.unsigned()?;
            }
        }
        None
    }
}
