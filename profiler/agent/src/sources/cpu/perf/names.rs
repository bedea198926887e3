//! The perf events that can be asked for by name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EventType {
    pub kind: u32,
    pub config: u64,
    pub default_period: u64,
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;
const RAW: u32 = 4;

const fn event(kind: u32, config: u64, default_period: u64) -> EventType {
    EventType { kind, config, default_period }
}

const fn read_misses(cache: u64) -> u64 {
    cache | 1 << 16
}

pub(super) const CPU_CLOCK: EventType = event(SOFTWARE, 0, 10_000_000);
const TASK_CLOCK: EventType = event(SOFTWARE, 1, 10_000_000);
const CONTEXT_SWITCHES: EventType = event(SOFTWARE, 3, 2);

pub(super) const NAMED: &[(&str, EventType)] = &[
    ("cpu-clock", CPU_CLOCK),
    ("task-clock", TASK_CLOCK),
    ("page-faults", event(SOFTWARE, 2, 1)),
    ("minor-faults", event(SOFTWARE, 5, 1)),
    ("major-faults", event(SOFTWARE, 6, 1)),
    ("context-switches", CONTEXT_SWITCHES),
    ("cycles", event(HARDWARE, 0, 1_000_000)),
    ("instructions", event(HARDWARE, 1, 1_000_000)),
    ("cache-references", event(HARDWARE, 2, 1_000_000)),
    ("cache-misses", event(HARDWARE, 3, 1000)),
    ("branch-instructions", event(HARDWARE, 4, 1_000_000)),
    ("branches", event(HARDWARE, 4, 1_000_000)),
    ("branch-misses", event(HARDWARE, 5, 1000)),
    ("bus-cycles", event(HARDWARE, 6, 1_000_000)),
    ("ref-cycles", event(HARDWARE, 9, 1_000_000)),
    ("L1-dcache-load-misses", event(CACHE, read_misses(0), 1_000_000)),
    ("LLC-load-misses", event(CACHE, read_misses(2), 1000)),
    ("dTLB-load-misses", event(CACHE, read_misses(3), 1000)),
];

impl EventType {
    /// A name from [`NAMED`] in any letter case, or `rNNN` for a raw event in hexadecimal.
    pub fn parse(name: &str) -> Option<Self> {
        let named = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        named.map(|(_, event)| *event).or_else(|| {
            let config = u64::from_str_radix(name.strip_prefix('r')?, 16).ok()?;
            Some(event(RAW, config, 1000))
        })
    }

    pub fn is_clock(self) -> bool {
        self == CPU_CLOCK || self == TASK_CLOCK
    }

    /// Whether it only ever happens in the kernel.
    pub fn needs_kernel(self) -> bool {
        self == CONTEXT_SWITCHES
    }

    pub fn min_period(self) -> u64 {
        match self {
            _ if self.is_clock() => crate::sources::source::MIN_INTERVAL_NANOS,
            // The signal wakes the thread, and going back to sleep is another switch.
            CONTEXT_SWITCHES => 2,
            _ => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_names_and_raw_codes() {
        assert_eq!(EventType::parse("llc-load-misses").unwrap().config, 0x10002);
        assert_eq!(EventType::parse("r1a8").map(|it| (it.kind, it.config)), Some((RAW, 0x1a8)));
        assert_eq!(EventType::parse("ref-cycles").unwrap().kind, HARDWARE);
        assert_eq!(EventType::parse("rubbish"), None);
    }
}
