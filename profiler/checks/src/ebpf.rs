//! Runs a Java program under the shipped `asprof --ebpf`, with attach turned off.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use tierone_testkit::{command, shipped};

use crate::Result;
use crate::jvm::{self, RECORDING, Recording};

/// Runs while the program does, with the pids of the JVM and of `asprof`.
type Meanwhile<'a> = &'a dyn Fn(u32, u32) -> Result<()>;

/// `arguments` are the JVM's flags, `Held` and its arguments.
pub fn profile(options: &str, arguments: &[&str], meanwhile: Meanwhile) -> Result<Recording> {
    let mut recording = Recording { stdout: String::new(), scratch: jvm::scratch()? };
    let mut java = jvm::java(&recording.scratch)?;
    java.arg("-XX:+DisableAttachMechanism").args(arguments);
    let mut java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let stdout = watch(&mut java, options, &recording.scratch, meanwhile);
    // If `asprof` still runs, this ends it too.
    let _ = java.kill();
    java.wait()?;
    recording.stdout = stdout?;
    Ok(recording)
}

fn watch(java: &mut Child, options: &str, scratch: &Path, meanwhile: Meanwhile) -> Result<String> {
    let mut output = BufReader::new(java.stdout.take().ok_or("the JVM has no output")?);
    let mut input = java.stdin.take().ok_or("the JVM has no input")?;
    read_until(&mut output, "ready")?;
    let mut asprof = command(shipped("bin/asprof"))
        .current_dir(scratch)
        .args(["--ebpf", "-d", "86400", "-f", RECORDING, &java.id().to_string()])
        .args(options.split(' '))
        .stderr(Stdio::piped())
        .spawn()?;
    let mut messages = BufReader::new(asprof.stderr.take().ok_or("asprof has no output")?);
    read_until(&mut messages, "Profiling for")?;
    writeln!(input)?;
    meanwhile(java.id(), asprof.id())?;
    let stdout = read_until(&mut output, "cpu_ns=")?;
    // SAFETY: it only sends a signal, to a child that has not been waited for.
    unsafe { libc::kill(asprof.id() as libc::pid_t, libc::SIGINT) };
    print!("{}", io::read_to_string(messages)?);
    match asprof.wait()? {
        status if status.success() => Ok(stdout),
        status => Err(format!("asprof ended with {status}").into()),
    }
}

fn read_until(pipe: &mut impl BufRead, text: &str) -> Result<String> {
    let mut seen = String::new();
    while !seen.contains(text) {
        if pipe.read_line(&mut seen)? == 0 {
            return Err(format!("{seen}expected a line with '{text}'").into());
        }
    }
    Ok(seen)
}
