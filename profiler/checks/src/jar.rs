//! The shipped jar finds the library beside it, and runs a command as a Java agent.

use std::fs;

use crate::{Result, jvm};

pub fn check() -> Result<()> {
    let (scratch, jar) = (jvm::scratch()?, tierone_testkit::shipped("lib/async-profiler.jar"));
    let agent = format!("-javaagent:{}=start,interval=5ms,collapsed,file=stacks", jar.display());
    jvm::output_of(jvm::java(&scratch)?.arg(agent).arg("Hot"))?;
    let stacks = fs::read_to_string(scratch.join("stacks"))?;
    fs::remove_dir_all(scratch)?;
    jvm::expect_samples(&stacks, "Hot.main;Hot.burn", 50)
}
