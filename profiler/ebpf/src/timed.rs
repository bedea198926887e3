//! The samples of one period that goes to a collector, each with its time and its JVM.

use tierone_profile::jfr::Constants;
use tierone_profile::options::Options;
use tierone_profile::otlp::{Observation, Period, Resource, ResourceId, StackId};
use tierone_profile::{Measure, Sample, TraceIds, Weight};

use crate::Map;
use crate::jvm::Jvm;
use crate::store::Store;

pub(crate) struct Timed {
    pub period: Period,
    by_thread: bool,
    resources: Map<u32, ResourceId>,
    stacks: Map<(u32, Option<u32>), StackId>,
}

impl Timed {
    pub fn new(options: &Options) -> Self {
        let (resources, stacks) = Default::default();
        Self {
            period: Period::new(options.events.intervals()),
            by_thread: options.threads,
            resources,
            stacks,
        }
    }

    pub fn resource(&mut self, jvm: &Jvm) -> ResourceId {
        let service = || jvm.label.clone().unwrap_or_default();
        let add = || self.period.resource(Resource { service: service(), pid: jvm.pid });
        *self.resources.entry(jvm.pid).or_insert_with(add)
    }

    pub fn add(
        &mut self,
        jvm: &Jvm,
        store: &mut Store,
        sample: &crate::Sample,
        stack: u32,
        weight: Weight,
    ) {
        let (resource, tid) = (self.resource(jvm), self.by_thread.then_some(sample.tid));
        let stack = *self.stacks.entry((stack, tid)).or_insert_with(|| {
            let mut frames = Vec::new();
            store.stack(stack, &mut frames);
            let thread = tid.map(|tid| store.thread(tid));
            self.period.stack(Sample {
                frames: &frames,
                thread: thread.as_ref(),
                ..Sample::default()
            })
        });
        let seen = Observation { stack, ids: TraceIds::NONE, time: sample.time, weight };
        self.period.add(resource, &Measure::Cpu, seen);
    }
}
