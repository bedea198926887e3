//! `alloc` without the heap sampler: the allocations for which a thread took a new buffer (TLAB),
//! and those that bypassed it. The JVM tells its own recorder of both, in two functions.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::function::{self, IN_NEW_TLAB, OUTSIDE_TLAB};
use crate::jvm;
use crate::record::{self, Event, Origin};
use crate::sources::sampler::Sampler;
use crate::sources::source::Source;
use crate::sys::breakpoint::{Breakpoint, Hit};

const MAX_NAME_BYTES: usize = 1024;

static SAMPLER: Sampler = Sampler::new();
/// Before JDK 8u262, the functions are not given the object.
static PASSES_OBJECT: AtomicBool = AtomicBool::new(true);

pub(crate) struct Tlab(Vec<Breakpoint>);

pub(super) fn start(interval: u64) -> Result<Tlab, String> {
    let find = |name| {
        let mut found = function::find(name).unwrap_or_default();
        // A compiler's clone may take other arguments.
        found.retain(|it| !it.name.contains('.'));
        Some(found).filter(|it| !it.is_empty()).ok_or(
            "Sampling at TLABs, which alloc does on JDK 8, needs symbols that this libjvm.so lacks: \
             install the JDK's debug symbols",
        )
    };
    let inside = find("AllocTracer::send_allocation_in_new_tlab*")?;
    let outside = find("AllocTracer::send_allocation_outside_tlab*")?;
    PASSES_OBJECT.store(inside.iter().any(|it| it.name.contains("HeapWord")), Relaxed);
    SAMPLER.set_interval(interval);
    let mut breakpoints = function::trap(&inside, IN_NEW_TLAB)?;
    breakpoints.extend(function::trap(&outside, OUTSIDE_TLAB)?);
    Ok(Tlab(breakpoints))
}

impl Source for Tlab {
    fn stop(&mut self) {
        self.0.clear();
    }
}

/// Signal-safe. After the class and the object come the new TLAB's size, if any, and the object's.
#[inline(never)]
pub(super) fn sample(hit: &Hit) -> Option<()> {
    let ([class, second, third, fourth], is_inside) = (hit.arguments, hit.tag == IN_NEW_TLAB);
    let (bytes, next) = if PASSES_OBJECT.load(Relaxed) { (third, fourth) } else { (second, third) };
    let weight = SAMPLER.pick(bytes)?;
    let captured = record::capture(Origin::Here)?;
    let mut name = [0; MAX_NAME_BYTES];
    let name = jvm::get()?.hotspot.class_name(&hit.memory, class, &mut name);
    let (size, tlab_size) = if is_inside { (next, weight) } else { (bytes, 0) };
    let event = Event::Alloc { class: name.map_or(0, record::class_id), size, tlab_size };
    record::commit(&captured, weight, event);
    Some(())
}
