//! The symbol versions of libstdc++ and libgcc_s that systems of each glibc release have.

use model::GlibcVersion;

const FAMILIES: [&str; 3] = ["GLIBCXX_", "CXXABI_", "GCC_"];

/// A glibc, and the newest version of each family in the oldest GCC that distributions paired
/// with it. These are the bounds that Python's manylinux wheels keep to.
const SYSTEMS: [(&str, [&str; 3]); 7] = [
    ("2.17", ["3.4.19", "1.3.7", "4.8.0"]),
    ("2.24", ["3.4.22", "1.3.10", "4.8.0"]),
    ("2.27", ["3.4.24", "1.3.11", "7.0.0"]),
    ("2.31", ["3.4.28", "1.3.12", "7.0.0"]),
    ("2.34", ["3.4.29", "1.3.13", "11.0.0"]),
    ("2.35", ["3.4.30", "1.3.13", "12.0.0"]),
    ("2.39", ["3.4.33", "1.3.15", "14.0.0"]),
];

/// A version that some systems with the floor's glibc lack.
#[derive(Debug, PartialEq)]
pub struct TooNew {
    /// The newest of its family that they all have.
    pub bound: String,
    /// The lowest floor that would do, if one is known.
    pub floor: Option<GlibcVersion>,
}

pub fn too_new(version: &str, floor: GlibcVersion) -> Option<TooNew> {
    let family = FAMILIES.iter().position(|prefix| version.starts_with(prefix))?;
    // Names that are no number, such as CXXABI_TM_1, stand outside the order.
    let needed = numbers(&version[FAMILIES[family].len()..])?;
    let systems = || {
        let rows = SYSTEMS.iter();
        rows.filter_map(|(glibc, bounds)| {
            Some((glibc.parse::<GlibcVersion>().ok()?, bounds[family]))
        })
    };
    let has_it = |bound: &str| numbers(bound).is_some_and(|bound| needed <= bound);
    let (_, bound) = systems().rfind(|(glibc, _)| *glibc <= floor)?;
    (!has_it(bound)).then(|| TooNew {
        bound: format!("{}{bound}", FAMILIES[family]),
        floor: systems().find(|(_, bound)| has_it(bound)).map(|(glibc, _)| glibc),
    })
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}
