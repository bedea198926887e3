//! The types that our recordings declare, and the metadata record that declares them.

use super::buffer::Buffer;
use crate::jfr::METADATA_RECORD;
use crate::{Map, Set};

/// Events keep async-profiler's ids. [`TypeIds`] moves the rest, and may move those too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    ExecutionSample = 101,
    AllocationInNewTlab = 102,
    AllocationOutsideTlab = 103,
    MonitorEnter = 104,
    ThreadPark = 105,
    ActiveSetting = 108,
    MethodTrace = 115,
    Window = 117,
    LiveObject = 118,
    WallClockSample = 119,
    Malloc = 120,
    Free = 121,
    NativeLock = 122,
    Boolean = 400,
    Int,
    Long,
    String,
    Class,
    Thread,
    ClassLoader,
    FrameKind,
    ThreadState,
    StackTrace,
    StackFrame,
    Method,
    Package,
    Symbol,
    Label,
    Category,
    Content,
    Timestamp,
    Timespan,
    DataAmount,
    MemoryAddress,
    Byte,
    Char,
    Short,
    Float,
    Double,
}

/// The JDK's reader takes a constant from the chunk before when its type id and key are the same,
/// even if that chunk is another recording's: after `jfrsync`, `resume` or `cat`. So each
/// recording has type ids of its own.
#[derive(Clone, Debug, Default)]
pub(super) struct TypeIds {
    offset: u64,
    /// Empty unless another recorder's chunks share the file.
    events: Vec<(Type, u64)>,
}

impl TypeIds {
    pub fn for_start(nanos: u64) -> Self {
        const TYPES_AT_MOST: u64 = 32;
        const A_PRIME: u64 = 9_999_991;
        const ABOVE_THE_JDKS: u64 = 1 << 16;
        Self { offset: ABOVE_THE_JDKS + nanos % A_PRIME * TYPES_AT_MOST, events: Vec::new() }
    }

    /// `jfr summary` takes an event's id to mean the same in every chunk. So each event gets the id
    /// that the other recorder has for its name, or else one that no recorder uses.
    pub fn agree_with(&mut self, other: &Map<String, u64>) {
        const UNUSED: u64 = 1 << 30;
        let events = TYPES.iter().filter(|(_, _, role, _)| matches!(role, Role::Event { .. }));
        let id_of = |&(class, name, ..): &(Type, &str, Role, Fields)| {
            (class, other.get(name).copied().unwrap_or(UNUSED + class as u64))
        };
        self.events = events.map(id_of).collect();
    }

    pub fn of(&self, class: Type) -> u64 {
        if class as u64 >= Type::Boolean as u64 {
            return class as u64 + self.offset;
        }
        self.events.iter().find(|it| it.0 == class).map_or(class as u64, |it| it.1)
    }
}

#[derive(Clone, Copy)]
enum Field {
    Plain(Type),
    Pooled(Type),
    Array(Type),
    /// A `long` with an annotation and its value.
    Quantity(Type, Option<&'static str>),
}

#[derive(Clone, Copy)]
enum Role {
    Data,
    /// Readers show its only field in its place.
    Simple,
    Annotation,
    /// An annotation that says how to show a number.
    Unit,
    Event {
        label: &'static str,
    },
}

type Fields = &'static [(&'static str, Field)];

use Field::{Array, Plain, Pooled, Quantity};

const TIME: Field = Quantity(Type::Timestamp, Some("TICKS"));
const SPAN: Field = Quantity(Type::Timespan, Some("TICKS"));
const BYTES: Field = Quantity(Type::DataAmount, Some("BYTES"));
const START: (&str, Field) = ("startTime", TIME);
const DURATION: (&str, Field) = ("duration", SPAN);
const THREAD: (&str, Field) = ("eventThread", Pooled(Type::Thread));
const SAMPLED: (&str, Field) = ("sampledThread", Pooled(Type::Thread));
const STACK: (&str, Field) = ("stackTrace", Pooled(Type::StackTrace));
const STATE: (&str, Field) = ("state", Pooled(Type::ThreadState));
const OBJECT: (&str, Field) = ("objectClass", Pooled(Type::Class));
const SIZE: (&str, Field) = ("allocationSize", BYTES);
const ADDRESS: (&str, Field) = ("address", Quantity(Type::MemoryAddress, None));
const NAME: (&str, Field) = ("name", Pooled(Type::Symbol));
const MODIFIERS: (&str, Field) = ("modifiers", Plain(Type::Int));
const VALUE: (&str, Field) = ("value", Plain(Type::String));

const fn event(label: &'static str) -> Role {
    Role::Event { label }
}

/// Some readers decode by position, so fields keep async-profiler's order, and ours come last.
#[rustfmt::skip]
const TYPES: &[(Type, &str, Role, Fields)] = &[
    (Type::Boolean, "boolean", Role::Data, &[]),
    (Type::Int, "int", Role::Data, &[]),
    (Type::Long, "long", Role::Data, &[]),
    // No field has these, but some readers refuse a recording that lacks a primitive type.
    (Type::Byte, "byte", Role::Data, &[]),
    (Type::Char, "char", Role::Data, &[]),
    (Type::Short, "short", Role::Data, &[]),
    (Type::Float, "float", Role::Data, &[]),
    (Type::Double, "double", Role::Data, &[]),
    (Type::String, "java.lang.String", Role::Data, &[]),
    (Type::Class, "java.lang.Class", Role::Data,
        &[("classLoader", Pooled(Type::ClassLoader)), NAME, ("package", Pooled(Type::Package)), MODIFIERS]),
    (Type::Thread, "java.lang.Thread", Role::Data,
        &[("osName", Plain(Type::String)), ("osThreadId", Plain(Type::Long)),
          ("javaName", Plain(Type::String)), ("javaThreadId", Plain(Type::Long)),
          ("virtual", Plain(Type::Boolean))]),
    (Type::ClassLoader, "jdk.types.ClassLoader", Role::Data, &[("type", Pooled(Type::Class)), NAME]),
    (Type::FrameKind, "jdk.types.FrameType", Role::Simple, &[("description", Plain(Type::String))]),
    (Type::ThreadState, "jdk.types.ThreadState", Role::Simple, &[("name", Plain(Type::String))]),
    (Type::StackTrace, "jdk.types.StackTrace", Role::Data,
        &[("truncated", Plain(Type::Boolean)), ("frames", Array(Type::StackFrame))]),
    (Type::StackFrame, "jdk.types.StackFrame", Role::Data,
        &[("method", Pooled(Type::Method)), ("lineNumber", Plain(Type::Int)),
          ("bytecodeIndex", Plain(Type::Int)), ("type", Pooled(Type::FrameKind))]),
    (Type::Method, "jdk.types.Method", Role::Data,
        &[("type", Pooled(Type::Class)), NAME, ("descriptor", Pooled(Type::Symbol)), MODIFIERS,
          ("hidden", Plain(Type::Boolean))]),
    (Type::Package, "jdk.types.Package", Role::Data, &[NAME]),
    (Type::Symbol, "jdk.types.Symbol", Role::Simple, &[("string", Plain(Type::String))]),

    (Type::Label, "jdk.jfr.Label", Role::Annotation, &[VALUE]),
    (Type::Category, "jdk.jfr.Category", Role::Annotation, &[("value", Array(Type::String))]),
    (Type::Content, "jdk.jfr.ContentType", Role::Annotation, &[]),
    (Type::Timestamp, "jdk.jfr.Timestamp", Role::Unit, &[VALUE]),
    (Type::Timespan, "jdk.jfr.Timespan", Role::Unit, &[VALUE]),
    (Type::DataAmount, "jdk.jfr.DataAmount", Role::Unit, &[VALUE]),
    (Type::MemoryAddress, "jdk.jfr.MemoryAddress", Role::Unit, &[]),

    (Type::ExecutionSample, "jdk.ExecutionSample", event("Method Profiling Sample"),
        &[START, SAMPLED, STACK, STATE]),
    (Type::WallClockSample, "profiler.WallClockSample", event("Wall Clock Sample"),
        &[START, SAMPLED, STACK, STATE, ("samples", Plain(Type::Int)), ("timeSpan", SPAN)]),
    (Type::AllocationInNewTlab, "jdk.ObjectAllocationInNewTLAB", event("Allocation in new TLAB"),
        &[START, THREAD, STACK, OBJECT, SIZE, ("tlabSize", BYTES)]),
    (Type::AllocationOutsideTlab, "jdk.ObjectAllocationOutsideTLAB", event("Allocation outside TLAB"),
        &[START, THREAD, STACK, OBJECT, SIZE]),
    (Type::LiveObject, "profiler.LiveObject", event("Live Object"),
        &[START, THREAD, STACK, OBJECT, SIZE, ("allocationTime", TIME), ("weight", BYTES)]),
    (Type::MonitorEnter, "jdk.JavaMonitorEnter", event("Java Monitor Blocked"),
        &[START, DURATION, THREAD, STACK, ("monitorClass", Pooled(Type::Class)),
          ("previousOwner", Pooled(Type::Thread)), ADDRESS, ("weight", SPAN)]),
    (Type::ThreadPark, "jdk.ThreadPark", event("Java Thread Park"),
        &[START, DURATION, THREAD, STACK, ("parkedClass", Pooled(Type::Class)),
          ("timeout", Quantity(Type::Timespan, Some("NANOSECONDS"))),
          ("until", Quantity(Type::Timestamp, Some("MILLISECONDS_SINCE_EPOCH"))), ADDRESS, ("weight", SPAN)]),
    (Type::Malloc, "profiler.Malloc", event("Native Allocation"),
        &[START, THREAD, STACK, ADDRESS, ("size", BYTES), ("weight", BYTES)]),
    (Type::Free, "profiler.Free", event("Native Deallocation"), &[START, THREAD, STACK, ADDRESS]),
    (Type::NativeLock, "profiler.NativeLock", event("Native Lock"),
        &[START, DURATION, THREAD, STACK, ADDRESS, ("weight", SPAN)]),
    (Type::MethodTrace, "jdk.MethodTrace", event("Method Trace"),
        &[START, DURATION, THREAD, STACK, ("method", Pooled(Type::Method))]),
    (Type::Window, "profiler.Window", event("Profiling Window"), &[START, DURATION, THREAD]),
    (Type::ActiveSetting, "jdk.ActiveSetting", event("Recording Setting"),
        &[START, ("id", Plain(Type::Long)), ("name", Plain(Type::String)), VALUE]),
];

/// Writes elements depth first, while it gathers the strings that must precede them.
#[derive(Default)]
struct Tree {
    ids: TypeIds,
    strings: Set<String>,
    elements: Buffer,
}

impl Tree {
    fn id(&self, class: Type) -> String {
        self.ids.of(class).to_string()
    }

    fn text(&mut self, text: &str) {
        let index = self.strings.insert_full(text.into()).0;
        self.elements.int(index as u64);
    }

    /// Attributes without a value are left out. The next `children` elements belong to this one.
    fn element(&mut self, name: &str, attributes: &[(&str, Option<&str>)], children: usize) {
        let present = || attributes.iter().filter_map(|(k, v)| Some([*k, (*v)?]));
        self.text(name);
        self.elements.int(present().count() as u64);
        present().flatten().for_each(|text| self.text(text));
        self.elements.int(children as u64);
    }

    fn annotation(&mut self, class: Type, key: &str, value: Option<&str>) {
        self.element("annotation", &[("class", Some(&self.id(class))), (key, value)], 0);
    }

    fn class(&mut self, class: Type, name: &str, role: Role, fields: Fields) {
        let (super_type, annotations) = match role {
            Role::Data | Role::Simple => (None, 0),
            Role::Annotation => (Some("java.lang.annotation.Annotation"), 0),
            Role::Unit => (Some("java.lang.annotation.Annotation"), 1),
            Role::Event { .. } => (Some("jdk.jfr.Event"), 2),
        };
        let class = self.id(class);
        let attributes = [
            ("name", Some(name)),
            ("id", Some(&class)),
            ("superType", super_type),
            ("simpleType", matches!(role, Role::Simple).then_some("true")),
        ];
        self.element("class", &attributes, fields.len() + annotations);
        fields.iter().for_each(|(name, field)| self.field(name, *field));
        match role {
            Role::Unit => self.annotation(Type::Content, "value", None),
            Role::Event { label } => {
                self.annotation(Type::Label, "value", Some(label));
                self.annotation(Type::Category, "value-0", Some("Profiler"));
            }
            _ => {}
        }
    }

    fn field(&mut self, name: &str, field: Field) {
        let class = self.id(match field {
            Plain(class) | Pooled(class) | Array(class) => class,
            Quantity(..) => Type::Long,
        });
        let attributes = [
            ("name", Some(name)),
            ("class", Some(&class)),
            ("constantPool", matches!(field, Pooled(_)).then_some("true")),
            ("dimension", matches!(field, Array(_)).then_some("1")),
        ];
        self.element("field", &attributes, 1 + usize::from(matches!(field, Quantity(..))));
        self.annotation(Type::Label, "value", Some(&label(name)));
        if let Quantity(unit, value) = field {
            self.annotation(unit, "value", value);
        }
    }
}

/// `startTime` becomes `Start Time`, the heading of its column in JDK Mission Control.
fn label(field: &str) -> String {
    let mut label = field[..1].to_ascii_uppercase();
    for letter in field[1..].chars() {
        if letter.is_ascii_uppercase() {
            label.push(' ');
        }
        label.push(letter);
    }
    label
}

pub(super) fn metadata(ids: &TypeIds, ticks: u64, metadata_id: u64) -> Vec<u8> {
    let mut tree = Tree { ids: ids.clone(), ..Tree::default() };
    tree.element("root", &[], 2);
    tree.element("metadata", &[], TYPES.len());
    for &(class, name, role, fields) in TYPES {
        tree.class(class, name, role, fields);
    }
    let region = [("locale", Some("en_US")), ("gmtOffset", Some("0"))];
    tree.element("region", &region, 0);

    let mut out = Buffer::default();
    out.record(METADATA_RECORD, |out| {
        out.ints(&[ticks, 0, metadata_id, tree.strings.len() as u64]);
        tree.strings.iter().for_each(|text| out.string(Some(text)));
        out.0.extend(&tree.elements.0);
    });
    out.0
}
