//! Turns the frames of a walk into those of a profile, for the agent and for the eBPF sampler.

use std::collections::hash_map::Entry;
use std::ops::Deref;

use foldhash::HashMap;
use tierone_hotspot::{self as hotspot, Lines, Tier, Vm};
use tierone_profile::{Frame, FrameKind, Method, MethodId, Methods};
use tierone_symbols::{CodeId, Native, Symbol, SymbolKind, Symbolizer};

/// A method or a function has many frames, and is named once. So each call must be given the same
/// [`Methods`], until [`forget`](Self::forget).
pub struct Namer<N> {
    pub symbols: Symbolizer<N>,
    java_methods: HashMap<hotspot::MethodId, (MethodId, Lines)>,
    functions: HashMap<CodeId, Frame>,
}

impl<N: Deref<Target = Native>> Namer<N> {
    pub fn new(native: N) -> Self {
        let (java_methods, functions) = Default::default();
        Self { symbols: Symbolizer::new(native), java_methods, functions }
    }

    pub fn forget(&mut self) {
        (self.java_methods, self.functions) = Default::default();
    }

    pub fn function(&mut self, methods: &mut Methods, code: CodeId) -> Frame {
        let place = self.symbols.representative(code);
        *self.functions.entry(place).or_insert_with(|| symbol(methods, self.symbols.resolve(place)))
    }

    pub fn java(
        &mut self,
        methods: &mut Methods,
        vm: &Vm,
        id: hotspot::MethodId,
        bci: Option<u16>,
        tier: Tier,
    ) -> Option<Frame> {
        let (method, lines) = match self.java_methods.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let hotspot::Method { class, name, signature, modifiers, lines } = vm.method(id)?;
                let (descriptor, modifiers) = (signature, modifiers.into());
                let method = Method::Java { class, name, descriptor, modifiers };
                place.insert((methods.intern(method), lines))
            }
        };
        Some(Frame {
            method: *method,
            kind: match tier {
                Tier::Interpreted => FrameKind::Interpreted,
                Tier::C1 => FrameKind::C1,
                Tier::C2 | Tier::Native => FrameKind::Compiled,
                Tier::Inlined => FrameKind::Inlined,
            },
            line: bci.and_then(|bci| lines.at(bci)).unwrap_or(0),
            bci: bci.map_or(0, Into::into),
        })
    }
}

pub fn symbol(methods: &mut Methods, Symbol { name, library, kind }: Symbol) -> Frame {
    let kind = match kind {
        SymbolKind::C => FrameKind::Native,
        SymbolKind::Cpp | SymbolKind::Rust => FrameKind::Cpp,
        SymbolKind::Kernel => FrameKind::Kernel,
    };
    Frame::new(methods.intern(Method::Native { library, name }), kind)
}

/// Code that the JVM has generated for itself.
pub fn stub(methods: &mut Methods, name: &str) -> Frame {
    Frame::new(methods.intern(Method::native("", name)), FrameKind::Cpp)
}

/// A frame that stands for no code, such as the cause of a failure.
pub fn marker(methods: &mut Methods, text: &str) -> Frame {
    Frame::new(methods.intern(Method::native("", &format!("[{text}]"))), FrameKind::Native)
}
