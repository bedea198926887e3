//! The counters that can be asked for by name.

use perf_event_open_sys::bindings::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub(crate) kind: u32,
    pub(crate) config: u64,
    pub(crate) default_period: u64,
}

const fn hardware(id: u32, default_period: u64) -> Counter {
    Counter { kind: PERF_TYPE_HARDWARE, config: id as u64, default_period }
}

const fn software(id: u32, default_period: u64) -> Counter {
    Counter { kind: PERF_TYPE_SOFTWARE, config: id as u64, default_period }
}

const fn read_misses(cache: u32, default_period: u64) -> Counter {
    let config = cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
    Counter { kind: PERF_TYPE_HW_CACHE, config: config as u64, default_period }
}

pub(crate) const CPU_CLOCK: Counter = software(PERF_COUNT_SW_CPU_CLOCK, 10_000_000);
pub(crate) const TASK_CLOCK: Counter = software(PERF_COUNT_SW_TASK_CLOCK, 10_000_000);
pub(crate) const CONTEXT_SWITCHES: Counter = software(PERF_COUNT_SW_CONTEXT_SWITCHES, 2);

pub const NAMED: &[(&str, Counter)] = &[
    ("cpu-clock", CPU_CLOCK),
    ("task-clock", TASK_CLOCK),
    ("page-faults", software(PERF_COUNT_SW_PAGE_FAULTS, 1)),
    ("minor-faults", software(PERF_COUNT_SW_PAGE_FAULTS_MIN, 1)),
    ("major-faults", software(PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1)),
    ("context-switches", CONTEXT_SWITCHES),
    ("cycles", hardware(PERF_COUNT_HW_CPU_CYCLES, 1_000_000)),
    ("instructions", hardware(PERF_COUNT_HW_INSTRUCTIONS, 1_000_000)),
    ("cache-references", hardware(PERF_COUNT_HW_CACHE_REFERENCES, 1_000_000)),
    ("cache-misses", hardware(PERF_COUNT_HW_CACHE_MISSES, 1000)),
    ("branch-instructions", hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1_000_000)),
    ("branches", hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1_000_000)),
    ("branch-misses", hardware(PERF_COUNT_HW_BRANCH_MISSES, 1000)),
    ("bus-cycles", hardware(PERF_COUNT_HW_BUS_CYCLES, 1_000_000)),
    ("ref-cycles", hardware(PERF_COUNT_HW_REF_CPU_CYCLES, 1_000_000)),
    ("L1-dcache-load-misses", read_misses(PERF_COUNT_HW_CACHE_L1D, 1_000_000)),
    ("LLC-load-misses", read_misses(PERF_COUNT_HW_CACHE_LL, 1000)),
    ("dTLB-load-misses", read_misses(PERF_COUNT_HW_CACHE_DTLB, 1000)),
];

impl Counter {
    /// A name from [`NAMED`] in any letter case, or `rNNN` for a raw event in hexadecimal.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let named = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        named.map(|(_, event)| *event).or_else(|| {
            // That is the function, though `ead` is a number too.
            let digits = name.strip_prefix('r').filter(|_| name != "read")?;
            let config = u64::from_str_radix(digits, 16).ok()?;
            Some(Counter { kind: PERF_TYPE_RAW, config, default_period: 1000 })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_names_and_raw_codes() {
        assert_eq!(Counter::parse("llc-load-misses").unwrap().config, 0x10002);
        assert_eq!(
            Counter::parse("r1a8").map(|it| (it.kind, it.config)),
            Some((PERF_TYPE_RAW, 0x1a8))
        );
        assert_eq!(Counter::parse("ref-cycles").unwrap().kind, PERF_TYPE_HARDWARE);
        assert_eq!(["rubbish", "read"].map(Counter::parse), [None; 2]);
    }
}
