//! The engines find a hot method under `main`.

use crate::{Result, jvm};

/// The program burns a second, which is 100 samples.
fn finds_hot_method(event: &str) -> Result<()> {
    let profile = jvm::profile(&format!("event={event},interval=10ms"), &["Hot"])?;
    jvm::expect_samples(&profile, "Hot.main;Hot.burn", 50)
}

pub fn hot_method() -> Result<()> {
    finds_hot_method("cpu")
}

/// Unlike `cpu`, a named perf event has no fallback.
pub fn perf_events() -> Result<()> {
    finds_hot_method("cpu-clock")
}
