//! The types that our recordings declare.

use crate::Map;

/// Events keep async-profiler's ids. [`TypeIds`] moves the rest, and may move those too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    ExecutionSample = 101,
    AllocationInNewTlab = 102,
    AllocationOutsideTlab = 103,
    MonitorEnter = 104,
    ThreadPark = 105,
    CpuLoad = 106,
    ActiveSetting = 108,
    OsInformation = 109,
    CpuInformation = 110,
    JvmInformation = 111,
    SystemProperty = 112,
    NativeLibrary = 113,
    HeapSummary = 114,
    MethodTrace = 115,
    Window = 117,
    LiveObject = 118,
    WallClockSample = 119,
    Malloc = 120,
    Free = 121,
    NativeLock = 122,
    Span = 123,
    UserEvent = 124,
    ProcessSample = 125,
    TraceContext = 160,
    SampleWeight = 161,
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
    Percentage,
    VirtualSpace,
    GcWhen,
    UserEventKind,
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
        const TYPES_AT_MOST: u64 = 64;
        const A_PRIME: u64 = 4_999_999;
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
pub(super) enum Field {
    Plain(Type),
    Pooled(Type),
    Array(Type),
    /// A `long` with an annotation and its value.
    Quantity(Type, Option<&'static str>),
    /// A `float` from 0 to 1.
    Share,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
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

pub(super) type Fields = &'static [(&'static str, Field)];

use Field::{Array, Plain, Pooled, Quantity, Share};

const TIME: Field = Quantity(Type::Timestamp, Some("TICKS"));
const SPAN: Field = Quantity(Type::Timespan, Some("TICKS"));
const BYTES: Field = Quantity(Type::DataAmount, Some("BYTES"));
const DATE: Field = Quantity(Type::Timestamp, Some("MILLISECONDS_SINCE_EPOCH"));
const PLACE: Field = Quantity(Type::MemoryAddress, None);
const TEXT: Field = Plain(Type::String);
const INT: Field = Plain(Type::Int);
const START: (&str, Field) = ("startTime", TIME);
const DURATION: (&str, Field) = ("duration", SPAN);
const THREAD: (&str, Field) = ("eventThread", Pooled(Type::Thread));
const SAMPLED: (&str, Field) = ("sampledThread", Pooled(Type::Thread));
const STACK: (&str, Field) = ("stackTrace", Pooled(Type::StackTrace));
const STATE: (&str, Field) = ("state", Pooled(Type::ThreadState));
const OBJECT: (&str, Field) = ("objectClass", Pooled(Type::Class));
const SIZE: (&str, Field) = ("allocationSize", BYTES);
const ADDRESS: (&str, Field) = ("address", PLACE);
const NAME: (&str, Field) = ("name", Pooled(Type::Symbol));
const MODIFIERS: (&str, Field) = ("modifiers", INT);
const VALUE: (&str, Field) = ("value", TEXT);

const fn event(label: &'static str) -> Role {
    Role::Event { label }
}

/// async-profiler's reader decodes its events by position, and takes whatever follows the last field
/// for the next event. So those keep exactly its fields, and what we add is an event of its own.
#[rustfmt::skip]
pub(super) const TYPES: &[(Type, &str, Role, Fields)] = &[
    (Type::Boolean, "boolean", Role::Data, &[]),
    (Type::Int, "int", Role::Data, &[]),
    (Type::Long, "long", Role::Data, &[]),
    // Some of these serve no field, but some readers refuse a recording that lacks a primitive type.
    (Type::Byte, "byte", Role::Data, &[]),
    (Type::Char, "char", Role::Data, &[]),
    (Type::Short, "short", Role::Data, &[]),
    (Type::Float, "float", Role::Data, &[]),
    (Type::Double, "double", Role::Data, &[]),
    (Type::String, "java.lang.String", Role::Data, &[]),
    (Type::Class, "java.lang.Class", Role::Data,
        &[("classLoader", Pooled(Type::ClassLoader)), NAME, ("package", Pooled(Type::Package)), MODIFIERS]),
    (Type::Thread, "java.lang.Thread", Role::Data,
        &[("osName", TEXT), ("osThreadId", Plain(Type::Long)),
          ("javaName", TEXT), ("javaThreadId", Plain(Type::Long)),
          ("virtual", Plain(Type::Boolean))]),
    (Type::ClassLoader, "jdk.types.ClassLoader", Role::Data, &[("type", Pooled(Type::Class)), NAME]),
    (Type::FrameKind, "jdk.types.FrameType", Role::Simple, &[("description", TEXT)]),
    (Type::ThreadState, "jdk.types.ThreadState", Role::Simple, &[("name", TEXT)]),
    (Type::StackTrace, "jdk.types.StackTrace", Role::Data,
        &[("truncated", Plain(Type::Boolean)), ("frames", Array(Type::StackFrame))]),
    (Type::StackFrame, "jdk.types.StackFrame", Role::Data,
        &[("method", Pooled(Type::Method)), ("lineNumber", INT),
          ("bytecodeIndex", INT), ("type", Pooled(Type::FrameKind))]),
    (Type::Method, "jdk.types.Method", Role::Data,
        &[("type", Pooled(Type::Class)), NAME, ("descriptor", Pooled(Type::Symbol)), MODIFIERS,
          ("hidden", Plain(Type::Boolean))]),
    (Type::Package, "jdk.types.Package", Role::Data, &[NAME]),
    (Type::UserEventKind, "profiler.types.UserEventType", Role::Simple, &[("name", Plain(Type::String))]),
    (Type::Symbol, "jdk.types.Symbol", Role::Simple, &[("string", TEXT)]),
    (Type::GcWhen, "jdk.types.GCWhen", Role::Simple, &[("when", TEXT)]),
    (Type::VirtualSpace, "jdk.types.VirtualSpace", Role::Data,
        &[("start", PLACE), ("committedEnd", PLACE), ("committedSize", BYTES), ("reservedEnd", PLACE), ("reservedSize", BYTES)]),

    (Type::Label, "jdk.jfr.Label", Role::Annotation, &[VALUE]),
    (Type::Category, "jdk.jfr.Category", Role::Annotation, &[("value", Array(Type::String))]),
    (Type::Content, "jdk.jfr.ContentType", Role::Annotation, &[]),
    (Type::Timestamp, "jdk.jfr.Timestamp", Role::Unit, &[VALUE]),
    (Type::Timespan, "jdk.jfr.Timespan", Role::Unit, &[VALUE]),
    (Type::DataAmount, "jdk.jfr.DataAmount", Role::Unit, &[VALUE]),
    (Type::MemoryAddress, "jdk.jfr.MemoryAddress", Role::Unit, &[]),
    (Type::Percentage, "jdk.jfr.Percentage", Role::Unit, &[]),

    (Type::ExecutionSample, "jdk.ExecutionSample", event("Method Profiling Sample"),
        &[START, SAMPLED, STACK, STATE]),
    (Type::WallClockSample, "profiler.WallClockSample", event("Wall Clock Sample"),
        &[START, SAMPLED, STACK, STATE, ("samples", INT), ("timeSpan", SPAN)]),
    (Type::AllocationInNewTlab, "jdk.ObjectAllocationInNewTLAB", event("Allocation in new TLAB"),
        &[START, THREAD, STACK, OBJECT, SIZE, ("tlabSize", BYTES)]),
    (Type::AllocationOutsideTlab, "jdk.ObjectAllocationOutsideTLAB", event("Allocation outside TLAB"),
        &[START, THREAD, STACK, OBJECT, SIZE]),
    (Type::LiveObject, "profiler.LiveObject", event("Live Object"),
        &[START, THREAD, STACK, OBJECT, SIZE, ("allocationTime", TIME)]),
    (Type::MonitorEnter, "jdk.JavaMonitorEnter", event("Java Monitor Blocked"),
        &[START, DURATION, THREAD, STACK, ("monitorClass", Pooled(Type::Class)),
          ("previousOwner", Pooled(Type::Thread)), ADDRESS]),
    (Type::ThreadPark, "jdk.ThreadPark", event("Java Thread Park"),
        &[START, DURATION, THREAD, STACK, ("parkedClass", Pooled(Type::Class)),
          ("timeout", Quantity(Type::Timespan, Some("NANOSECONDS"))),
          ("until", DATE), ADDRESS]),
    (Type::Malloc, "profiler.Malloc", event("Native Allocation"),
        &[START, THREAD, STACK, ADDRESS, ("size", BYTES)]),
    (Type::Free, "profiler.Free", event("Native Deallocation"), &[START, THREAD, STACK, ADDRESS]),
    (Type::NativeLock, "profiler.NativeLock", event("Native Lock"),
        &[START, DURATION, THREAD, STACK, ADDRESS]),
    (Type::MethodTrace, "jdk.MethodTrace", event("Method Trace"),
        &[START, DURATION, THREAD, STACK, ("method", Pooled(Type::Method))]),
    (Type::Span, "profiler.Span", event("Span"), &[START, DURATION, THREAD, ("tag", Pooled(Type::String))]),
    (Type::UserEvent, "profiler.UserEvent", event("User Event"),
        &[START, THREAD, ("type", Pooled(Type::UserEventKind)), ("data", Plain(Type::String))]),
    (Type::TraceContext, "profiler.TraceContext", event("Trace Context of a Sample"),
        &[START, THREAD, ("traceId", Pooled(Type::String)), ("spanId", Pooled(Type::String))]),
    (Type::Window, "profiler.Window", event("Profiling Window"), &[START, DURATION, THREAD]),
    (Type::SampleWeight, "profiler.SampleWeight", event("Weight of the Next Sample"), &[START, ("weight", Plain(Type::Long))]),
    (Type::ActiveSetting, "jdk.ActiveSetting", event("Recording Setting"),
        &[START, ("id", Plain(Type::Long)), ("name", TEXT), VALUE]),

    (Type::CpuLoad, "jdk.CPULoad", event("CPU Load"),
        &[START, ("jvmUser", Share), ("jvmSystem", Share), ("machineTotal", Share)]),
    (Type::HeapSummary, "jdk.GCHeapSummary", event("Heap Summary"),
        &[START, ("gcId", INT), ("when", Pooled(Type::GcWhen)), ("heapSpace", Plain(Type::VirtualSpace)), ("heapUsed", BYTES)]),
    (Type::OsInformation, "jdk.OSInformation", event("OS Information"), &[START, ("osVersion", TEXT)]),
    (Type::CpuInformation, "jdk.CPUInformation", event("CPU Information"),
        &[START, ("cpu", TEXT), ("description", TEXT), ("sockets", INT), ("cores", INT), ("hwThreads", INT)]),
    (Type::JvmInformation, "jdk.JVMInformation", event("JVM Information"),
        &[START, ("jvmName", TEXT), ("jvmVersion", TEXT), ("jvmArguments", TEXT), ("jvmFlags", TEXT),
          ("javaArguments", TEXT), ("jvmStartTime", DATE), ("pid", Plain(Type::Long))]),
    (Type::SystemProperty, "jdk.InitialSystemProperty", event("Initial System Property"), &[START, ("key", TEXT), VALUE]),
    (Type::NativeLibrary, "jdk.NativeLibrary", event("Native Library"),
        &[START, ("name", TEXT), ("baseAddress", PLACE), ("topAddress", PLACE)]),
    (Type::ProcessSample, "profiler.ProcessSample", event("Process Sample"),
        &[START, ("pid", INT), ("ppid", INT), ("name", TEXT), ("cmdLine", TEXT), ("uid", INT), ("state", Plain(Type::Byte)),
          ("processStartTime", DATE), ("cpuUser", Plain(Type::Float)), ("cpuSystem", Plain(Type::Float)), ("cpuPercent", Share),
          ("threads", INT), ("vmSize", BYTES), ("vmRss", BYTES), ("rssAnon", BYTES), ("rssFiles", BYTES), ("rssShmem", BYTES),
          ("minorFaults", Plain(Type::Long)), ("majorFaults", Plain(Type::Long)), ("ioRead", BYTES), ("ioWrite", BYTES)]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_that_async_profiler_decodes_end_where_it_stops_reading() {
        for (class, last) in [
            (Type::ExecutionSample, "state"),
            (Type::WallClockSample, "timeSpan"),
            (Type::AllocationInNewTlab, "tlabSize"),
            (Type::AllocationOutsideTlab, "allocationSize"),
            (Type::LiveObject, "allocationTime"),
            (Type::MonitorEnter, "address"),
            (Type::ThreadPark, "address"),
            (Type::Malloc, "size"),
            (Type::Free, "address"),
            (Type::NativeLock, "address"),
            (Type::MethodTrace, "method"),
            (Type::Span, "tag"),
        ] {
            let (.., fields) = TYPES.iter().find(|row| row.0 == class).unwrap();
            assert_eq!(fields.last().unwrap().0, last, "{class:?}");
        }
    }
}
