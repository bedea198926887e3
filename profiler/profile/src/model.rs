//! Stacks and their weights, before any naming or format.

use std::ops::AddAssign;
use std::time::{Duration, SystemTime};

use crate::{Map, Set};

/// How a frame's code ran. The values are JFR's frame types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FrameKind {
    Interpreted = 0,
    /// Compiled by C2 or another top-tier compiler.
    Compiled = 1,
    Inlined = 2,
    /// C code, and failure markers such as `[unknown_Java]`.
    Native = 3,
    /// C++ code and the JVM's stubs.
    Cpp = 4,
    Kernel = 5,
    C1 = 6,
}

impl FrameKind {
    /// Every kind, at the index of its value.
    pub const ALL: [Self; 7] = [
        Self::Interpreted,
        Self::Compiled,
        Self::Inlined,
        Self::Native,
        Self::Cpp,
        Self::Kernel,
        Self::C1,
    ];

    /// What `ann` appends to a frame's name.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Interpreted => "_[0]",
            Self::Compiled => "_[j]",
            Self::Inlined => "_[i]",
            Self::Native | Self::Cpp => "",
            Self::Kernel => "_[k]",
            Self::C1 => "_[1]",
        }
    }
}

/// What a frame runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Java {
        /// The internal name, such as `java/util/HashMap`.
        class: String,
        name: String,
        /// Such as `(I)V`.
        descriptor: String,
        modifiers: u32,
    },
    /// A demangled function, a stub or a failure marker. Only functions have a library.
    Native { library: String, name: String },
}

impl Method {
    pub fn java(class: &str, name: &str, descriptor: &str) -> Self {
        Self::Java {
            class: class.into(),
            name: name.into(),
            descriptor: descriptor.into(),
            modifiers: 0,
        }
    }

    pub fn native(library: &str, name: &str) -> Self {
        Self::Native { library: library.into(), name: name.into() }
    }
}

/// A method's place in its [`Methods`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(pub(crate) u32);

/// Holds each distinct method once. One table can serve many profiles and recordings.
#[derive(Clone, Debug, Default)]
pub struct Methods(Set<Method>);

impl Methods {
    pub fn intern(&mut self, method: Method) -> MethodId {
        MethodId(self.0.insert_full(method).0 as u32)
    }
}

impl std::ops::Index<MethodId> for Methods {
    type Output = Method;

    fn index(&self, id: MethodId) -> &Method {
        &self.0[id.0 as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub method: MethodId,
    pub kind: FrameKind,
    /// The source line, or 0 when unknown.
    pub line: u32,
    /// The bytecode index, or 0 when unknown.
    pub bci: u32,
}

impl Frame {
    pub fn new(method: MethodId, kind: FrameKind) -> Self {
        Self { method, kind, line: 0, bci: 0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The operating system's id.
    pub tid: u64,
    /// Empty when unknown.
    pub name: String,
    /// 0 for a thread that Java does not know.
    pub java_id: u64,
}

/// The allocated or locked object, which is shown as a stack's leaf.
#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    /// An internal name or a descriptor: `java/lang/String`, `[B`, `[Ljava/lang/Object;`.
    pub class: &'a str,
    pub outside_tlab: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    pub samples: u64,
    /// In the unit of the profile's [`Measure`].
    pub total: u64,
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.total = self.total.saturating_add(other.total);
    }
}

/// One or more observations of the same stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// Leaf first.
    pub frames: &'a [Frame],
    /// Set it only when threads are to be told apart: it becomes the root frame.
    pub thread: Option<&'a Thread>,
    pub object: Option<Object<'a>>,
    pub weight: Weight,
}

/// What a profile's totals count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    Cpu,
    Wall,
    Alloc,
    Live,
    Lock,
    NativeMemory,
    NativeLock,
    /// Time inside traced methods.
    Trace,
    /// Occurrences of a named event, such as `cache-misses`.
    Count(String),
    /// Calls of the Java methods that this names.
    Calls(String),
    /// The counts of a collapsed file, which does not say.
    Unknown,
}

impl Measure {
    pub(crate) fn title(&self) -> &str {
        match self {
            Self::Cpu => "CPU profile",
            Self::Wall => "Wall clock profile",
            Self::Alloc => "Allocation profile",
            Self::Live => "Live objects",
            Self::Lock => "Lock profile",
            Self::NativeMemory => "Native memory profile",
            Self::NativeLock => "Native lock profile",
            Self::Trace => "Latency profile",
            Self::Count(event) | Self::Calls(event) => event,
            Self::Unknown => "Flame Graph",
        }
    }

    pub(crate) fn unit(&self) -> &'static str {
        match self {
            Self::Cpu | Self::Wall | Self::Lock | Self::NativeLock | Self::Trace => "ns",
            Self::Alloc | Self::Live | Self::NativeMemory => "bytes",
            Self::Calls(_) => "calls",
            Self::Count(_) | Self::Unknown => "total",
        }
    }
}

/// One level of a stored stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Code(Frame),
    Thread(Thread),
    Object { class: String, outside_tlab: bool },
}

/// Samples of one kind, summed by stack.
#[derive(Clone, Debug)]
pub struct Profile {
    pub measure: Measure,
    pub start: Option<SystemTime>,
    pub duration: Duration,
    /// Counts of samples that failed, by reason. Text output lists them under the total.
    pub failures: Vec<(String, u64)>,
    pub(crate) nodes: Set<Node>,
    /// Indexes into `nodes`, root first.
    pub(crate) stacks: Map<Box<[u32]>, Weight>,
}

impl Profile {
    pub fn new(measure: Measure) -> Self {
        Self {
            measure,
            start: None,
            duration: Duration::ZERO,
            failures: Vec::new(),
            nodes: Set::default(),
            stacks: Map::default(),
        }
    }

    pub fn add(&mut self, sample: Sample) {
        self.place(sample);
    }

    /// Adds the sample, and returns its stack's place in `stacks`.
    pub(crate) fn place(&mut self, sample: Sample) -> usize {
        let thread = sample.thread.cloned().map(Node::Thread);
        let code = sample.frames.iter().rev().copied().map(Node::Code);
        let object = sample.object.map(|object| Node::Object {
            class: object.class.into(),
            outside_tlab: object.outside_tlab,
        });
        let nodes = thread.into_iter().chain(code).chain(object);
        let stack: Vec<_> = nodes.map(|node| self.node(node)).collect();
        self.add_nodes(&stack, sample.weight)
    }

    pub(crate) fn node(&mut self, node: Node) -> u32 {
        self.nodes.insert_full(node).0 as u32
    }

    /// Returns the stack's place in `stacks`.
    pub(crate) fn add_nodes(&mut self, stack: &[u32], weight: Weight) -> usize {
        let Some(place) = self.stacks.get_index_of(stack) else {
            return self.stacks.insert_full(stack.into(), weight).0;
        };
        self.stacks[place] += weight;
        place
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// The sum of all samples.
    pub fn weight(&self) -> Weight {
        let mut sum = Weight::default();
        self.stacks.values().for_each(|weight| sum += *weight);
        sum
    }
}
