//! A crash as gdb describes it, put into words.

use std::path::Path;

use xshell::cmd;

use model::Cpu;
use sys::{files, process};

use super::extension;

pub const ABORT: &str = "SIGABRT";
const ILLEGAL: &str = "SIGILL";
/// [`Crash::read`] takes the answers.
pub const QUESTIONS: [&str; 5] =
    ["set width 0", "set print address off", "backtrace 30", "x/4xb $pc", "x/i $pc"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crash {
    program: String,
    signal: &'static str,
    /// From the innermost, each such as `#0  add (n=3) at vec.c:7`.
    frames: Vec<String>,
    instruction: String,
    code: Vec<u8>,
}

/// The name of a signal that a fault raises, by gdb's number for it.
pub fn signal_name(number: u8) -> Option<&'static str> {
    let names =
        [(4, ILLEGAL), (5, "SIGTRAP"), (6, ABORT), (8, "SIGFPE"), (10, "SIGBUS"), (11, "SIGSEGV")];
    names.into_iter().find(|it| it.0 == number).map(|it| it.1)
}

impl Crash {
    pub fn read(program: &Path, signal: &'static str, printed: &str) -> Crash {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let wrapped = name.strip_prefix('.').and_then(|it| it.strip_suffix(".emulated"));
        let after_address = |line: &str| Some(line.split_once(":\t")?.1.to_owned());
        let mut dump =
            printed.lines().filter(|line| !line.starts_with(['#', '='])).filter_map(after_address);
        let byte = |word: &str| u8::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let current = printed.lines().find(|line| line.starts_with("=>"));
        Crash {
            program: wrapped.unwrap_or(&name).to_owned(),
            signal,
            frames: printed.lines().filter(|it| it.starts_with('#')).map(without_folder).collect(),
            instruction: tidy(&current.and_then(after_address).unwrap_or_default()),
            code: dump.next_back().unwrap_or_default().split('\t').map_while(byte).collect(),
        }
    }

    /// gdb decodes only the RISC-V extensions that a file admits to, and objdump can be told otherwise.
    pub fn decode(&mut self, objdump: &Path, scratch: &Path) {
        if !self.instruction.starts_with(".insn") {
            return;
        }
        let listing = files::write(&scratch.join("code"), &self.code).and_then(|()| {
            let shell = process::shell(scratch)?;
            process::read(cmd!(
                shell,
                "{objdump} -D -b binary -m riscv:rv64 -M max,no-aliases code"
            ))
        });
        let listing = listing.unwrap_or_default();
        let first = listing.lines().find(|line| line.trim_start().starts_with("0:"));
        if let Some(text) = first.and_then(|line| line.splitn(3, '\t').nth(2)) {
            self.instruction = tidy(text);
        }
    }

    /// The extension that it died for, unless `cpu` has that.
    pub fn lacked_extension(&self, cpu: Cpu) -> Option<&'static str> {
        let name = extension::of(cpu.row().arch, &self.instruction, self.code.first()?)?;
        (self.signal == ILLEGAL && !cpu.has(&name.to_lowercase())).then_some(name)
    }

    /// One sentence, which names no folder of this machine.
    pub fn summary(&self, cpu: Cpu) -> String {
        let Crash { program, signal, instruction, .. } = self;
        let has_source = |frame: &&String| *signal != ILLEGAL && frame.contains(") at ");
        let frame = self.frames.iter().find(has_source).or(self.frames.first());
        let place = frame.and_then(|it| place(it)).unwrap_or_default();
        match self.lacked_extension(cpu) {
            Some(name) => format!(
                "{program} got {signal}{place}: `{instruction}` needs {name}, which {cpu} lacks. \
                 Ask the kernel for {name} before that code runs, or raise `baseline`"
            ),
            None if *signal == ILLEGAL => {
                format!("{program} got {signal}{place}, on `{instruction}`")
            }
            None => format!("{program} got {signal}{place}"),
        }
    }

    pub fn backtrace(&self) -> String {
        let frames = String::from_iter(self.frames.iter().map(|frame| format!("\n    {frame}")));
        format!("\n  backtrace of {} at {}:{frames}", self.program, self.signal)
    }
}

/// Such as ` in add at vec.c:7`.
fn place(frame: &str) -> Option<String> {
    let (function, rest) = frame.split_once(' ')?.1.trim_start().split_once(" (")?;
    Some(format!(" in {function}{}", rest.rsplit_once(')')?.1))
}

fn without_folder(frame: &str) -> String {
    match frame.rsplit_once(") from ") {
        Some((call, file)) => format!("{call}) from {}", file.rsplit('/').next().unwrap_or(file)),
        None => frame.to_owned(),
    }
}

fn tidy(instruction: &str) -> String {
    Vec::from_iter(instruction.split_whitespace()).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRINTED: &str = "add (n=3) at vec.c:7\n7\t  sum();\n\
        #0  add (text=\"a) b\") at vec.c:7\n#1  ?? () from /home/me/lib/libc.so.6\n\
        <add+4>:\t0x57\t0x20\t0x05\t0x4a\n=> <add+4>:\tvbrev.v\tv0,v8\n";

    #[test]
    fn an_illegal_instruction_is_blamed_on_its_extension_only_where_that_is_absent() {
        let crash = Crash::read(Path::new("/a/.tool.emulated"), ILLEGAL, PRINTED);
        assert_eq!(crash.code, [0x57, 0x20, 0x05, 0x4a]);
        let start = "tool got SIGILL in add at vec.c:7";
        let on = |cpu: &str| crash.summary(cpu.parse().unwrap());
        assert!(on("rva22-v").starts_with(&format!("{start}: `vbrev.v v0,v8` needs Zvbb,")));
        assert_eq!(on("rva23"), format!("{start}, on `vbrev.v v0,v8`"));
        assert!(crash.backtrace().ends_with("#1  ?? () from libc.so.6"));
    }

    #[test]
    fn any_part_of_an_answer_gives_a_summary() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..500 {
            let kept = String::from_iter(PRINTED.chars().filter(|_| random.u8(..10) > 0));
            let crash = Crash::read(Path::new("tool"), ILLEGAL, &kept);
            assert!(crash.summary("rv64gc".parse().unwrap()).starts_with("tool got SIGILL"));
        }
    }
}
