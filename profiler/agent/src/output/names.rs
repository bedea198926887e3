//! Names stored frames. Symbol tables are read here, so a profile that is never written never
//! pays for them.

use foldhash::HashMap;
use tierone_hotspot::{self as hotspot, Failure};
use tierone_names::{self as names, Namer};
use tierone_profile::{Frame, FrameKind, Method, Methods};
use tierone_symbols::{CodeId, Native, Symbol};

use crate::jvm::{self, Stubs};
use crate::record::store::{Id, Store};
use crate::record::{self, Label};
use crate::sys::{hook_names, process};

/// A long recording forgets its frames past this, and names them again.
const MAX_REMEMBERED: usize = 1 << 20;

/// By the kernel's numbers.
const POLICIES: [&str; 8] = [
    "SCHED_OTHER",
    "SCHED_FIFO",
    "SCHED_RR",
    "SCHED_BATCH",
    "SCHED_ISO",
    "SCHED_IDLE",
    "SCHED_DEADLINE",
    "SCHED_EXT",
];

pub(super) struct Names {
    methods: Methods,
    known: HashMap<u64, Frame>,
    namer: Namer<&'static Native>,
    stubs: Stubs,
    /// Whether `stubs` is of this round.
    are_stubs_fresh: bool,
    /// async-profiler spells some frames without brackets there.
    is_for_jfr: bool,
}

impl Names {
    pub fn new() -> Self {
        let native = &process::get().native;
        native.refresh();
        Self {
            methods: Methods::default(),
            known: HashMap::default(),
            namer: Namer::new(native),
            stubs: Stubs::default(),
            are_stubs_fresh: false,
            is_for_jfr: false,
        }
    }

    pub fn for_jfr() -> Self {
        Self { is_for_jfr: true, ..Self::new() }
    }

    pub fn methods(&self) -> &Methods {
        &self.methods
    }

    pub fn into_methods(self) -> Methods {
        self.methods
    }

    /// Ends a round of naming. The JVM may have new stubs by the next.
    pub fn rest(&mut self) {
        self.are_stubs_fresh = false;
        if self.known.len() > MAX_REMEMBERED {
            self.known = HashMap::default();
            self.namer.forget();
        }
    }

    /// Appends a trace's frames, leaf first, and says whether it was cut short for its depth.
    pub fn stack(&mut self, store: &Store, trace: Id, frames: &mut Vec<Frame>) -> bool {
        let (start, mut is_truncated) = (frames.len(), false);
        for word in store.trace(trace) {
            let kind = hotspot::Frame::from_bits(word).kind();
            is_truncated |= kind == hotspot::FrameKind::Failure(Failure::Truncated);
            if word == Label::CompileTask.frame().to_bits() {
                self.place_compile_task(&mut frames[start..]);
                continue;
            }
            let frame = self.known.get(&word).copied().unwrap_or_else(|| {
                let frame = self.name(kind);
                self.known.insert(word, frame);
                frame
            });
            frames.push(frame);
        }
        if frames.len() == start {
            frames.push(self.marker("no_Java_frame"));
        }
        is_truncated
    }

    fn name(&mut self, kind: hotspot::FrameKind) -> Frame {
        use hotspot::FrameKind::*;
        match kind {
            Java { method, bci, tier } => jvm::get()
                .and_then(|vm| self.namer.java(&mut self.methods, &vm.hotspot, method, bci, tier))
                .unwrap_or_else(|| self.marker("unknown_Java")),
            Stub { pc } => self.stub(pc),
            Kernel { pc } => names::symbol(&mut self.methods, self.namer.symbols.kernel(pc)),
            Custom(payload) => self.label(Label::of(payload)),
            Failure(cause) => self.marker(cause.name()),
            Native { .. } => self.marker("unknown"),
        }
    }

    /// Moves the last frame up to where a compiler begins its work. Without libjvm's symbols, it
    /// stays the root.
    fn place_compile_task(&self, frames: &mut [Frame]) {
        let is_entry = |frame: &Frame| matches!(&self.methods[frame.method], Method::Native { name, .. } if name.ends_with("Compiler::compile_method"));
        if let Some(entry) = frames.iter().rposition(is_entry) {
            frames[entry..].rotate_right(1);
        }
    }

    fn label(&mut self, label: Label) -> Frame {
        let name = match label {
            Label::Code(code) => return self.function(code),
            Label::Overflow => return self.marker("storage_overflow"),
            Label::CompileTask => return self.marker("unknown"),
            Label::Cpu(cpu) if self.is_for_jfr => format!("CPU-{cpu}"),
            Label::Cpu(cpu) => format!("[CPU-{cpu}]"),
            Label::Policy(policy) => {
                return self.marker(POLICIES.get(policy as usize).unwrap_or(&"SCHED_UNKNOWN"));
            }
            Label::Address(pc) => format!("{pc:#x}"),
            Label::Receiver(class) => {
                let class = record::class_name(class).unwrap_or_else(|| "unknown".into());
                return Frame::new(
                    self.methods.intern(Method::java(&class, "", "")),
                    FrameKind::Inlined,
                );
            }
        };
        Frame::new(self.methods.intern(Method::native("", &name)), FrameKind::Native)
    }

    fn function(&mut self, code: CodeId) -> Frame {
        let symbols = &mut self.namer.symbols;
        match hook_names::get(code) {
            Some(name) => {
                names::symbol(&mut self.methods, Symbol { name, ..symbols.resolve(code) })
            }
            None => self.namer.function(&mut self.methods, code),
        }
    }

    fn stub(&mut self, pc: u64) -> Frame {
        let name = jvm::get().and_then(|vm| {
            // Asking takes the JVM through its whole code cache.
            if self.stubs.name(pc).is_none() && !std::mem::replace(&mut self.are_stubs_fresh, true)
            {
                self.stubs = Stubs::of(vm);
            }
            let reported = self.stubs.name(pc);
            reported.map(str::to_owned).or_else(|| vm.hotspot.stub_name(&process::get().memory, pc))
        });
        names::stub(&mut self.methods, name.as_deref().unwrap_or("[unknown_stub]"))
    }

    fn marker(&mut self, cause: &str) -> Frame {
        names::marker(&mut self.methods, cause)
    }
}
