//! Events about the machine and the JVM, which belong to no thread.

use super::buffer::Buffer;
use super::clock::Clock;
use super::schema::{Type, TypeIds};

/// The keys of `jdk.types.GCWhen`.
pub(super) const GC_MOMENTS: [&str; 2] = ["Before GC", "After GC"];
const AFTER_GC: u64 = 1;

/// Shares run from 0 to 1, and times of day are milliseconds since the epoch.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// Shares of all CPUs together.
    CpuLoad {
        user: f32,
        system: f32,
        machine: f32,
    },
    /// In bytes, after a collection.
    Heap {
        collection: u32,
        reserved: u64,
        committed: u64,
        used: u64,
    },
    Os {
        version: String,
    },
    Cpu {
        model: String,
        description: String,
        sockets: u32,
        cores: u32,
        threads: u32,
    },
    Jvm(Box<Jvm>),
    Property {
        key: String,
        value: String,
    },
    Library {
        path: String,
        start: u64,
        end: u64,
    },
    Process(Box<Process>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Jvm {
    pub name: Option<String>,
    pub version: Option<String>,
    pub arguments: Option<String>,
    pub flags: Option<String>,
    pub command: Option<String>,
    pub started: u64,
    pub pid: u32,
}

/// Any process of the machine. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    pub command: String,
    pub user: u32,
    /// The kernel's letter.
    pub state: u8,
    pub started: u64,
    pub user_seconds: f32,
    pub system_seconds: f32,
    /// Of one CPU, since the look before.
    pub cpu_share: f32,
    pub threads: u32,
    pub size: u64,
    pub resident: u64,
    pub anonymous: u64,
    pub files: u64,
    pub shared: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub read: u64,
    pub written: u64,
}

impl Fact {
    pub(super) fn write(&self, time: u64, (clock, ids): (&Clock, &TypeIds), out: &mut Buffer) {
        out.record(ids.of(self.class()), |out| {
            out.int(clock.ticks(time));
            self.write_fields(out);
        });
    }

    fn class(&self) -> Type {
        match self {
            Self::CpuLoad { .. } => Type::CpuLoad,
            Self::Heap { .. } => Type::HeapSummary,
            Self::Os { .. } => Type::OsInformation,
            Self::Cpu { .. } => Type::CpuInformation,
            Self::Jvm(_) => Type::JvmInformation,
            Self::Property { .. } => Type::SystemProperty,
            Self::Library { .. } => Type::NativeLibrary,
            Self::Process(_) => Type::ProcessSample,
        }
    }

    fn write_fields(&self, out: &mut Buffer) {
        match self {
            Self::CpuLoad { user, system, machine } => out.floats(&[*user, *system, *machine]),
            &Self::Heap { collection, reserved, committed, used } => {
                // The space's addresses count from 0, as some collectors have no single range.
                out.ints(&[
                    collection.into(),
                    AFTER_GC,
                    0,
                    committed,
                    committed,
                    reserved,
                    reserved,
                    used,
                ]);
            }
            Self::Os { version } => out.strings(&[version]),
            Self::Cpu { model, description, sockets, cores, threads } => {
                out.strings(&[model, description]);
                out.ints(&[*sockets, *cores, *threads].map(u64::from));
            }
            Self::Jvm(jvm) => {
                for text in [&jvm.name, &jvm.version, &jvm.arguments, &jvm.flags, &jvm.command] {
                    out.string(text.as_deref());
                }
                out.ints(&[jvm.started, jvm.pid.into()]);
            }
            Self::Property { key, value } => out.strings(&[key, value]),
            Self::Library { path, start, end } => {
                out.strings(&[path]);
                out.ints(&[*start, *end]);
            }
            Self::Process(it) => {
                out.ints(&[it.pid.into(), it.parent.into()]);
                out.strings(&[&it.name, &it.command]);
                out.int(it.user.into());
                out.0.push(it.state);
                out.int(it.started);
                out.floats(&[it.user_seconds, it.system_seconds, it.cpu_share]);
                out.ints(&[
                    it.threads.into(),
                    it.size,
                    it.resident,
                    it.anonymous,
                    it.files,
                    it.shared,
                ]);
                out.ints(&[it.minor_faults, it.major_faults, it.read, it.written]);
            }
        }
    }
}
