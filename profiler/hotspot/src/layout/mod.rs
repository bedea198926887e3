//! Where this JVM keeps the things that a walk reads.
//!
//! Fields are chosen by their presence in the JVM's tables, not by its version. The version
//! decides only what the tables cannot tell: register conventions and the integer encoding.

mod parts;
mod tables;

use std::fmt;

use tierone_unwind::{Cpu, Memory};

pub(crate) use parts::Place;
use parts::{Blobs, Flags, Heaps, Methods, Nmethods, Threads};
pub(crate) use tables::{Tables, c_string};

use crate::Offset;
use crate::abi::Abi;
use crate::objects::Shapes;

/// Only the fields of these types are read, which saves most of the start-up time.
const TYPES: &str = "AbstractInterpreter Abstract_VM_Version CodeBlob CodeCache CodeHeap \
    CompiledMethod ConstMethod ConstantPool Flag GenericGrowableArray GrowableArray<int> \
    GrowableArrayBase HeapBlock HeapBlock::Header JVMFlag JavaCallWrapper JavaFrameAnchor \
    JavaThread Klass Method OSThread PcDesc StubQueue StubRoutines Symbol Thread VirtualSpace \
    nmethod vframeArray";

const OLDEST_VERSION: u32 = 8;
const MAX_FLAGS: u64 = 10_000;

/// Why a JVM cannot be profiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LayoutError {
    /// It lacks this symbol.
    NotHotSpot(String),
    /// Its tables lack this type or field.
    Missing(String),
    UnknownType {
        field: String,
        found: String,
    },
    UnknownVersion(String),
    Unreadable(&'static str),
    /// It has not generated its interpreter yet.
    NotStarted,
}

impl fmt::Display for LayoutError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::NotHotSpot(symbol) => {
                format!("it is not HotSpot, as it does not export {symbol}")
            }
            Self::Missing(name) => format!("its tables do not describe {name}"),
            Self::UnknownType { field, found } => format!("its {field} has the type `{found}`"),
            Self::UnknownVersion(release) => format!("its release is `{release}`"),
            Self::Unreadable(what) => format!("{what} cannot be read"),
            Self::NotStarted => return formatter.write_str("the JVM has not finished starting"),
        };
        write!(
            formatter,
            "unsupported JVM: {cause}; use a HotSpot server or client VM of JDK 8 to 25"
        )
    }
}

impl std::error::Error for LayoutError {}

/// An integer field, by its type and offset.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Integer {
    I16(u64),
    U16(u64),
    I32(u64),
}

impl Integer {
    #[inline]
    pub fn read(self, memory: &impl Memory, object: u64) -> Option<i64> {
        Some(match self {
            Integer::I16(offset) => (memory.u16(object.plus(offset))? as i16).into(),
            Integer::U16(offset) => memory.u16(object.plus(offset))?.into(),
            Integer::I32(offset) => (memory.u32(object.plus(offset))? as i32).into(),
        })
    }
}

/// The layout of one JVM build. It can be read as soon as libjvm is loaded.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) cpu: Cpu,
    pub(crate) java_version: u32,
    pub(crate) abi: Abi,
    pub(crate) heaps: Heaps,
    pub(crate) blobs: Blobs,
    pub(crate) nmethods: Nmethods,
    pub(crate) methods: Methods,
    pub(crate) threads: Threads,
    pub(crate) shapes: Option<Shapes>,
    flags: Flags,
}

impl Layout {
    /// Reads the tables. `symbol` gives the address of a symbol that libjvm exports.
    pub fn read(
        cpu: Cpu,
        memory: &impl Memory,
        symbol: impl Fn(&str) -> Option<u64>,
    ) -> Result<Layout, LayoutError> {
        let tables = Tables::read(memory, symbol, TYPES)?;
        let java_version = java_version(&tables, memory)?;
        Ok(Layout {
            cpu,
            java_version,
            abi: Abi::new(cpu, java_version),
            heaps: Heaps::new(&tables)?,
            blobs: Blobs::new(&tables)?,
            nmethods: Nmethods::new(&tables)?,
            methods: Methods::new(&tables)?,
            threads: Threads::new(&tables)?,
            shapes: None,
            flags: Flags::new(&tables)?,
        })
    }

    /// The feature release, such as 8 or 21.
    pub fn java_version(&self) -> u32 {
        self.java_version
    }

    /// The address of the variable behind a `-XX` flag.
    pub fn flag_address(&self, memory: &impl Memory, name: &str) -> Option<u64> {
        let flags = &self.flags;
        let first = memory.u64(flags.array)?;
        let is_named = |flag: &u64| {
            memory.u64(flag.plus(flags.name)).filter(|&text| text != 0).is_some_and(|text| {
                let expected = name.bytes().chain([0]);
                expected.zip(0..).all(|(byte, at)| memory.u8(text.plus(at)) == Some(byte))
            })
        };
        let count = memory.u64(flags.count)?.min(MAX_FLAGS);
        let flag = (0..count).map(|at| first.plus(at.wrapping_mul(flags.size))).find(is_named)?;
        memory.u64(flag.plus(flags.address))
    }

    pub(crate) fn flag(&self, memory: &impl Memory, name: &str) -> Option<bool> {
        self.flag_address(memory, name).map(|at| memory.u8(at) == Some(1))
    }

    pub(crate) fn spells(&self, memory: &impl Memory, symbol: u64, text: &str) -> bool {
        let fields = &self.methods;
        let body = symbol.plus(fields.symbol_body);
        memory.u16(symbol.plus(fields.symbol_length)) == Some(text.len() as u16)
            && text.bytes().zip(0..).all(|(byte, at)| memory.u8(body.plus(at)) == Some(byte))
    }

    /// What each byte of a compressed integer is raised by, so that it is never zero.
    pub(crate) fn compression_bias(&self) -> u8 {
        (self.java_version >= 20).into()
    }
}

fn java_version(tables: &Tables, memory: &impl Memory) -> Result<u32, LayoutError> {
    let release = memory
        .u64(tables.offset("Abstract_VM_Version::_s_vm_release")?)
        .and_then(|text| c_string(memory, text))
        .ok_or(LayoutError::Unreadable("its release"))?;
    let digits = release.split(|letter: char| !letter.is_ascii_digit()).next();
    // JDK 8 has a single code heap, and reports HotSpot's own version, which is 25.
    match (digits.and_then(|digits| digits.parse().ok()), tables.has("CodeCache::_heap")) {
        (Some(25), true) => Ok(OLDEST_VERSION),
        (Some(version), false) if version > OLDEST_VERSION => Ok(version),
        _ => Err(LayoutError::UnknownVersion(release)),
    }
}
