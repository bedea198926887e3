//! The JVM's description of itself, and its heap.

use std::collections::BTreeMap;

use tierone_hotspot::Counters;
use tierone_profile::jfr::{self, Fact};
use tierone_unwind::Memory;

use crate::jvm;
use crate::sys::process;

pub(super) fn properties() -> BTreeMap<String, String> {
    jvm::get().and_then(|vm| vm.attached(|_| vm.env.system_properties())).unwrap_or_default()
}

pub(super) fn information() -> Option<Fact> {
    let (counters, mut properties, memory) =
        (jvm::get()?.counters(), properties(), &process::get().memory);
    let counter = |name| counters.as_ref()?.text(memory, name);
    let started = counters.as_ref().map(|it| it.select("sun.rt.createVmBeginTime", "").sum(memory));
    Some(Fact::Jvm(Box::new(jfr::Jvm {
        name: Some(properties.remove("java.vm.name")?),
        version: properties.remove("java.vm.version"),
        arguments: counter("java.rt.vmArgs"),
        flags: counter("java.rt.vmFlags"),
        command: properties.remove("sun.java.command"),
        started: started.unwrap_or(0),
        pid: std::process::id(),
    })))
}

pub(super) struct Heap {
    ends: Counters,
    last_end: u64,
    collections: Counters,
    committed: [Counters; 2],
    used: Counters,
    reserved: u64,
}

impl Heap {
    pub fn find() -> Option<Self> {
        let (counters, memory) = (jvm::get()?.counters()?, &process::get().memory);
        let ends = counters.select("sun.gc.collector.", ".lastExitTime");
        Some(Self {
            last_end: ends.sum(memory),
            ends,
            collections: counters.select("sun.gc.collector.", ".invocations"),
            committed: ["0", "1"]
                .map(|it| counters.select(&format!("sun.gc.generation.{it}.capacity"), "")),
            used: counters.select("sun.gc.generation.", ".used"),
            reserved: memory
                .u64(jvm::get()?.hotspot.layout().flag_address(memory, "MaxHeapSize")?)?,
        })
    }

    /// The heap as it is, if a collection has ended since the last call.
    pub fn after_collection(&mut self) -> Option<Fact> {
        let memory = &process::get().memory;
        let end = self.ends.sum(memory);
        (std::mem::replace(&mut self.last_end, end) != end).then(|| Fact::Heap {
            collection: self.collections.sum(memory).saturating_sub(1) as u32,
            reserved: self.reserved,
            // G1 pads its counters by a few bytes.
            committed: self
                .committed
                .iter()
                .map(|it| it.sum(memory))
                .sum::<u64>()
                .min(self.reserved),
            used: self.used.sum(memory),
        })
    }
}
