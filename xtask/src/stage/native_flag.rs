//! Refuses a build that was told to suit the CPU of the machine that made it.
//!
//! A smoke check may never reach the code that such a flag changes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use memchr::memmem;

use crate::config::Settings;
use crate::cpu::Cpu;
use crate::target::Target;

const LONGEST_LOG: u64 = 64 << 20;
const CPU_FLAGS: [&str; 4] = ["-march=", "-mcpu=", "-Ctarget-cpu=", "target-cpu="];

/// Looks at the product's own flags, and at the commands that the build printed to `log`.
pub fn refuse(settings: &Settings, target: Target, baseline: Cpu, log: &Path) -> Result<()> {
    let mut printed = Vec::new();
    if let Ok(file) = File::open(log) {
        file.take(LONGEST_LOG).read_to_end(&mut printed)?;
    }
    let Some(flag) = find(settings, target, &printed) else {
        return Ok(());
    };
    bail!(
        "it is built with `{flag}`, so it needs whatever CPU this machine has, and its baseline is {baseline}; \
         remove the flag, or name a CPU in `cflags`, which come last, and in `baseline`"
    )
}

fn find(settings: &Settings, target: Target, printed: &[u8]) -> Option<String> {
    let rust = last_choice(settings.rustflags.iter().map(String::as_str));
    let c = last_choice(settings.cflags.iter().map(String::as_str));
    let own = [rust, c].into_iter().flatten().find(is_native).map(str::to_owned);
    if own.is_some() || c.is_some() || memmem::find(printed, b"=native").is_none() {
        return own;
    }
    // A generator that the host's compiler builds is not shipped.
    let prefix = format!("{}-", target.gnu_triple());
    let printed = String::from_utf8_lossy(printed).replace("\\\n", " ");
    let in_command = |line: &str| {
        let words = line.split_whitespace();
        let is_compiler = |word: &str| {
            word.rsplit_once(&prefix).is_some_and(|it| ["gcc", "g++", "cc", "c++"].contains(&it.1))
        };
        last_choice(words.skip_while(|word| !is_compiler(word)))
            .filter(is_native)
            .map(str::to_owned)
    };
    // Tierone's own lines quote the whole build's command, with variables that it may not use.
    printed.lines().filter(|line| !line.starts_with("$ ")).find_map(in_command)
}

fn last_choice<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    words.filter(|word| CPU_FLAGS.iter().any(|flag| word.starts_with(flag))).last()
}

fn is_native(flag: &&str) -> bool {
    flag.ends_with("=native")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_choice_for_the_targets_compiler_counts() {
        let target = "x64-gnu".parse().unwrap();
        let found =
            |settings: &Settings, log: &str| find(settings, target, log.as_bytes()).is_some();
        let native = "x86_64-linux-gnu-gcc -O3 \\\n -march=native a.c";
        assert!(found(&Settings::default(), native));
        for harmless in [
            "cc -march=native generator.c",
            "x86_64-linux-gnu-gcc -mtune=native a.c",
            "x86_64-linux-gnu-gcc -march=native -march=x86-64 a.c",
            "checking whether -march=native works... yes",
        ] {
            assert!(!found(&Settings::default(), harmless), "{harmless}");
        }
        let cflags = vec!["-march=x86-64".to_owned()];
        assert!(!found(&Settings { cflags, ..Settings::default() }, native));
        let rustflags = vec!["-C".to_owned(), "target-cpu=native".to_owned()];
        assert!(found(&Settings { rustflags, ..Settings::default() }, ""));
    }
}
