//! Runs tests that may find out only as they run that they cannot. Rust's own harness counts
//! such a test as passed, and this one counts it as ignored.
//!
//! A test target sets `harness = false` in `Cargo.toml`, and its root has:
//!
//! ```no_run
//! #[macro_use]
//! extern crate tierone_harness;
//!
//! fn main() -> std::process::ExitCode {
//!     tierone_harness::run()
//! }
//! ```
//!
//! The import replaces `#[test]` in every module.

mod runner;

use std::cell::RefCell;
use std::env;
use std::path::PathBuf;

#[doc(hidden)]
pub use inventory::submit;
#[doc(hidden)]
pub use runner::Test;
pub use runner::run;
pub use tierone_harness_macros::test;

thread_local! {
    /// Why this thread's test left something out. `None` on a thread that is not a test's.
    static SKIPS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Counts the calling test as skipped, for a cause that no installation cures, such as the CPU
/// or a privilege. The test may go on with its other parts, and a failure there still counts.
pub fn skip(reason: &str) {
    let reason = Vec::from_iter(reason.split_whitespace()).join(" ");
    SKIPS.with_borrow_mut(|skips| {
        let Some(skips) = skips else {
            panic!("only the thread of a test of tierone-harness can skip ({reason})");
        };
        if !skips.contains(&reason) {
            skips.push(reason);
        }
    });
}

/// Whether to run a test that takes minutes or needs a registry. If not, it counts as skipped.
pub fn soaks() -> bool {
    let wanted = env::var_os("TIERONE_SOAK").is_some();
    if !wanted {
        skip("it takes minutes; set TIERONE_SOAK=1 to run it");
    }
    wanted
}

/// Fails the calling test for the lack of `tool` if `CI` is set, and otherwise skips it.
#[track_caller]
pub fn lacks(tool: &str) {
    let is_off = |value: &str| ["", "0", "false"].contains(&value.to_lowercase().as_str());
    assert!(
        env::var_os("CI").is_none_or(|value| is_off(&value.to_string_lossy())),
        "{tool} is missing, which fails a test when CI is set; install it, or unset CI to skip"
    );
    skip(&format!("{tool} is missing"));
}

/// Finds a program, or else the calling test [`lacks`] it.
#[track_caller]
pub fn program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian keeps servers there, and out of an ordinary user's PATH.
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|it| it.is_file());
    if found.is_none() {
        lacks(name);
    }
    found
}
