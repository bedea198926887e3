//! Names the frames of one JVM, while its memory and files are still there.

use std::rc::Rc;

use tierone_hotspot::{self as hotspot, Vm};
use tierone_names::{self as names, Namer};
use tierone_symbols::{CodeId, Native};
use tierone_unwind::Memory;

use crate::store::{FrameId, Store};
use crate::{Gap, Map};

/// Past this, frames are forgotten and named again.
const MAX_REMEMBERED: usize = 1 << 18;

pub(crate) struct Names {
    native: Rc<Native>,
    namer: Namer<Rc<Native>>,
    /// Only JFR and a collector get lines. Without them, far fewer stacks are distinct.
    keeps_lines: bool,
    generated: Map<hotspot::Frame, FrameId>,
    in_libraries: Map<CodeId, FrameId>,
}

impl Names {
    pub fn new(native: Rc<Native>, keeps_lines: bool) -> Names {
        let (generated, in_libraries) = Default::default();
        Names { namer: Namer::new(native.clone()), native, keeps_lines, generated, in_libraries }
    }

    /// For a new store.
    pub fn forget(&mut self) {
        self.generated.clear();
        self.in_libraries.clear();
        self.namer.forget();
    }

    pub fn name(
        &mut self,
        vm: &Vm,
        memory: &impl Memory,
        store: &mut Store,
        frame: hotspot::Frame,
    ) -> FrameId {
        use hotspot::FrameKind::*;
        if self.generated.len() + self.in_libraries.len() > MAX_REMEMBERED {
            self.forget();
        }
        let kind = match frame.kind() {
            Native { pc } => {
                let code = self.native.locate(memory, pc);
                let name = || store.frame(|methods| self.namer.function(methods, code));
                return *self.in_libraries.entry(code).or_insert_with(name);
            }
            Java { method, tier, .. } if !self.keeps_lines => Java { method, bci: None, tier },
            kind => kind,
        };
        if let Some(cause) = cause_of(kind) {
            store.count_failure(cause, 1);
        }
        let name = |methods: &mut _| match kind {
            Java { method, bci, tier }
                if let Some(frame) = self.namer.java(methods, vm, method, bci, tier) =>
            {
                frame
            }
            Stub { pc } if let Some(name) = vm.stub_name(memory, pc) => names::stub(methods, &name),
            _ => names::marker(methods, cause_of(kind).unwrap_or("unknown")),
        };
        *self.generated.entry(hotspot::Frame::new(kind)).or_insert_with(|| store.frame(name))
    }
}

fn cause_of(kind: hotspot::FrameKind) -> Option<&'static str> {
    match kind {
        hotspot::FrameKind::Failure(failure) => Some(failure.name()),
        hotspot::FrameKind::Custom(payload) => Some(Gap::from_payload(payload).name()),
        _ => None,
    }
}
