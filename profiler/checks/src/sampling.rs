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
    finds_hot_method("cpu-clock")?;
    samples_cycles_or_says_why_not()
}

/// Many CPUs have no counter that a VM may use, and some have one without an interrupt.
fn samples_cycles_or_says_why_not() -> Result<()> {
    let scratch = jvm::scratch()?;
    let agent = format!(
        "-agentpath:{}=start,event=cycles,interval=20m,log=stdout,collapsed",
        jvm::library().display()
    );
    let said = jvm::output_of(jvm::java(&scratch)?.args([&agent, "Hot"]))?;
    std::fs::remove_dir_all(scratch)?;
    match said.lines().find(|line| {
        line.starts_with("[ERROR] Perf events unavailable") || line.contains("no interrupt")
    }) {
        Some(reason) => println!("{reason}"),
        None => jvm::expect_samples(&said, "Hot.main;Hot.burn", 1)?,
    }
    Ok(())
}
