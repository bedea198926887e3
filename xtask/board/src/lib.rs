//! The terminal, and the verbs that need no project. `tierone` has them too.

pub mod bench;
pub mod check;
pub mod machines;
pub mod narrow;
pub mod progress;
pub mod terminal;

/// The crates of the program, by their folders, for building it where no checkout is at hand.
pub const SOURCES: [(&str, model::CrateSource); 6] = [
    ("model", model::SOURCE),
    ("sys", sys::SOURCE),
    ("remote", remote::SOURCE),
    ("tools", tools::SOURCE),
    ("run", run::SOURCE),
    (
        "board",
        (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src")),
    ),
];
