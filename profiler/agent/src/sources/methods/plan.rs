//! Which methods get which probes, and what has come of that.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tierone_classfile::{Class, Method, Pattern, Probes, Receiver};
use tierone_profile::options::{CpuEvent, Events};

use super::calls::RECEIVER_PREFIX;
use crate::sys::{lock, log};

/// The JVM copies its frames by their exact shape, and would refuse to restore it.
const CONTINUATION: &[u8] = b"jdk/internal/vm/Continuation";

pub(super) struct Target {
    text: String,
    pattern: Pattern,
    /// `None` counts calls.
    threshold: Option<u64>,
    has_matched: AtomicBool,
}

pub(super) fn targets(events: &Events) -> Result<Vec<Target>, String> {
    let counted = match &events.cpu {
        Some(CpuEvent::Method(text)) => Some((text, None)),
        _ => None,
    };
    let traced = events.trace.iter().map(|it| (&it.method, Some(it.threshold.as_nanos() as u64)));
    let target = |(text, threshold): (&String, _)| {
        let pattern =
            text.parse().map_err(|expected| format!("Invalid method '{text}': {expected}"))?;
        Ok(Target { text: text.clone(), pattern, threshold, has_matched: false.into() })
    };
    counted.into_iter().chain(traced).map(target).collect()
}

pub(super) struct Plan {
    targets: Vec<Target>,
    receiver: Receiver<'static>,
    rewritten: Mutex<HashSet<Vec<u8>>>,
}

impl Plan {
    pub fn new(targets: Vec<Target>, receiver: Receiver<'static>) -> Self {
        Self { targets, receiver, rewritten: Mutex::default() }
    }

    pub fn wants_class(&self, class: &[u8]) -> bool {
        self.targets.iter().any(|it| it.pattern.matches_class(class)) && can_take_probes(class)
    }

    pub fn wants(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> bool {
        self.targets.iter().any(|it| it.matches(class, name, descriptor))
    }

    pub fn has_rewritten(&self, class: &[u8]) -> bool {
        lock(&self.rewritten).contains(class)
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().filter(|it| !it.has_matched.load(Relaxed)).map(|it| it.text.as_str())
    }

    /// `None` if the class stays as it is.
    pub fn rewrite(&self, class: &Class) -> Option<Vec<u8>> {
        let rewritten = class.rewrite(self.receiver, |method| self.probes(method));
        for (method, reason) in rewritten.left_alone {
            log::warn(&format!("{method} is not profiled: {reason}"));
        }
        rewritten.bytes.inspect(|_| _ = lock(&self.rewritten).insert(class.name().to_vec()))
    }

    /// Of several thresholds, the lowest holds.
    fn probes(&self, method: &Method) -> Probes {
        let mut probes = Probes::default();
        let is_match = |it: &&Target| it.matches(method.class, method.name, method.descriptor);
        for target in self.targets.iter().filter(is_match) {
            target.has_matched.store(true, Relaxed);
            probes.counts |= target.threshold.is_none();
            probes.threshold = probes.threshold.into_iter().chain(target.threshold).min();
            if method.is_intrinsic && target.pattern.is_exact() {
                log::warn(&format!(
                    "{method} is an intrinsic: calls that the JVM replaces are missed"
                ));
            }
        }
        probes
    }
}

impl Target {
    fn matches(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> bool {
        self.pattern.matches_class(class) && self.pattern.matches_member(name, descriptor)
    }
}

/// JDK 8 shows agents the classes that it spins for lambdas, but cannot retransform them. Later
/// ones hide them.
fn can_take_probes(class: &[u8]) -> bool {
    let contains = |part: &[u8]| class.windows(part.len()).any(|it| it == part);
    let is_spun = contains(b"$$Lambda$") || class.starts_with(b"java/lang/invoke/LambdaForm$");
    !is_spun && class != CONTINUATION && !class.starts_with(RECEIVER_PREFIX.as_bytes())
}
