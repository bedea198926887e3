//! Refuses a build that is told to suit the CPU of the machine that makes it.
//!
//! A smoke check may never reach the code that such a flag changes.

use anyhow::{Result, bail};

use sys::process::quote;

const PROBLEM: &str = "would make the program need whatever CPU this machine has";

/// Shell commands that end a compiler script whose last choice of a CPU is `native`. A probe for
/// the flag then fails, as it does with any cross compiler.
pub fn guard() -> String {
    let advice = quote(format!("{PROBLEM}; {}", remedy("cflags")));
    format!(
        "cpu=''; for word; do case $word in -march=* | -mcpu=*) cpu=$word ;; esac; done\n\
         case $cpu in *=native) echo \"error: $cpu\" {advice} >&2; exit 1 ;; esac"
    )
}

/// For flags that pass through no script of ours. `key` sets them in `matrix.toml`.
pub fn refuse(flags: &[String], key: &str) -> Result<()> {
    let chooses_cpu =
        |flag: &&String| ["-march=", "-mcpu=", "target-cpu="].iter().any(|it| flag.contains(it));
    match flags.iter().rfind(chooses_cpu) {
        Some(flag) if flag.ends_with("=native") => bail!("{flag} {PROBLEM}; {}", remedy(key)),
        _ => Ok(()),
    }
}

fn remedy(key: &str) -> String {
    format!("remove the flag, or name a CPU in `{key}`, which come last, and in `baseline`")
}
