//! Names the frames of one JVM, while its memory and files are still there.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use tierone_hotspot::{self as hotspot, Lines, Tier, Vm};
use tierone_profile::{Frame, FrameKind, Method, MethodId};
use tierone_symbols::{CodeId, Native, Symbol, SymbolKind, Symbolizer};
use tierone_unwind::Memory;

use crate::store::{FrameId, Store};
use crate::{Gap, Map};

/// Past this, frames are forgotten and named again.
const MAX_REMEMBERED: usize = 1 << 18;

pub(crate) struct Names {
    native: Rc<Native>,
    symbols: Symbolizer<Rc<Native>>,
    /// Only JFR and a collector get lines. Without them, far fewer stacks are distinct.
    keeps_lines: bool,
    generated: Map<hotspot::Frame, FrameId>,
    functions: Map<CodeId, FrameId>,
    methods: Map<hotspot::MethodId, (MethodId, Lines)>,
}

impl Names {
    pub fn new(native: Rc<Native>, keeps_lines: bool) -> Names {
        let (generated, functions, methods) = Default::default();
        Names {
            symbols: Symbolizer::new(native.clone()),
            native,
            keeps_lines,
            generated,
            functions,
            methods,
        }
    }

    /// For a new store.
    pub fn forget(&mut self) {
        self.generated.clear();
        self.functions.clear();
        self.methods.clear();
    }

    pub fn name(
        &mut self,
        vm: &Vm,
        memory: &impl Memory,
        store: &mut Store,
        frame: hotspot::Frame,
    ) -> FrameId {
        use hotspot::FrameKind::*;
        if self.generated.len() + self.functions.len() > MAX_REMEMBERED {
            self.forget();
        }
        let kind = match frame.kind() {
            Native { pc } => {
                let code = self.native.locate(memory, pc);
                if let Some(&known) = self.functions.get(&code) {
                    return known;
                }
                let place = self.symbols.representative(code);
                let name = || function(store, self.symbols.resolve(place));
                let named = *self.functions.entry(place).or_insert_with(name);
                return *self.functions.entry(code).or_insert(named);
            }
            Java { method, tier, .. } if !self.keeps_lines => Java { method, bci: None, tier },
            kind => kind,
        };
        if let Some(cause) = cause_of(kind) {
            store.count_failure(cause, 1);
        }
        *self.generated.entry(hotspot::Frame::new(kind)).or_insert_with(|| match kind {
            Java { method, bci, tier }
                if let Some(method) = known_method(&mut self.methods, vm, store, method) =>
            {
                java(store, method, bci, tier)
            }
            Stub { pc } if let Some(name) = vm.stub_name(memory, pc) => {
                store.frame(Method::native("", &name), FrameKind::Cpp)
            }
            _ => store.marker(cause_of(kind).unwrap_or("unknown")),
        })
    }
}

fn cause_of(kind: hotspot::FrameKind) -> Option<&'static str> {
    match kind {
        hotspot::FrameKind::Failure(failure) => Some(failure.name()),
        hotspot::FrameKind::Custom(payload) => Some(Gap::from_payload(payload).name()),
        _ => None,
    }
}

fn known_method<'a>(
    known: &'a mut Map<hotspot::MethodId, (MethodId, Lines)>,
    vm: &Vm,
    store: &mut Store,
    id: hotspot::MethodId,
) -> Option<&'a (MethodId, Lines)> {
    if let Entry::Vacant(place) = known.entry(id) {
        let hotspot::Method { class, name, signature, modifiers, lines } = vm.method(id)?;
        let method =
            Method::Java { class, name, descriptor: signature, modifiers: modifiers.into() };
        place.insert((store.method(method), lines));
    }
    known.get(&id)
}

fn java(
    store: &mut Store,
    (method, lines): &(MethodId, Lines),
    bci: Option<u16>,
    tier: Tier,
) -> FrameId {
    let line = bci.and_then(|bci| lines.at(bci)).unwrap_or(0);
    let kind = match tier {
        Tier::Interpreted => FrameKind::Interpreted,
        Tier::C1 => FrameKind::C1,
        Tier::C2 | Tier::Native => FrameKind::Compiled,
        Tier::Inlined => FrameKind::Inlined,
    };
    store.intern_frame(Frame { method: *method, kind, line, bci: bci.map_or(0, Into::into) })
}

pub(crate) fn function(store: &mut Store, symbol: Symbol) -> FrameId {
    let kind = match symbol.kind {
        SymbolKind::C => FrameKind::Native,
        SymbolKind::Cpp | SymbolKind::Rust => FrameKind::Cpp,
        SymbolKind::Kernel => FrameKind::Kernel,
    };
    store.frame(Method::Native { library: symbol.library, name: symbol.name }, kind)
}
