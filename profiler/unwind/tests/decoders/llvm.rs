//! Has LLVM's disassembler say what random bytes are.

use std::io::Write;
use std::process::{Command, Stdio};

use tierone_unwind::Cpu;

#[derive(Debug)]
pub struct Instruction {
    pub bytes: Vec<u8>,
    pub mnemonic: String,
    pub operands: Vec<String>,
}

fn flags(cpu: Cpu) -> &'static [&'static str] {
    match cpu {
        Cpu::X64 => &["-triple=x86_64", "-output-asm-variant=1"],
        Cpu::Arm64 => {
            &["-triple=aarch64", "-mattr=+v8.4a,+sve2,+fullfp16,+crypto", "-M=no-aliases"]
        }
        Cpu::Riscv64 => &[
            "-triple=riscv64",
            "-mattr=+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbs,+zfh",
            "-M=no-aliases",
            "-M=numeric",
        ],
    }
}

/// The instructions among `candidates`, each in the encoding that LLVM gives it.
pub fn disassemble(
    cpu: Cpu,
    candidates: impl Iterator<Item = Vec<u8>>,
) -> Option<Vec<Instruction>> {
    let spell = |bytes: Vec<u8>| String::from_iter(bytes.iter().map(|byte| format!("{byte:#x} ")));
    // Brackets keep an instruction from running into the next candidate.
    let input = String::from_iter(candidates.map(|bytes| format!("[{}]\n", spell(bytes))));
    let mut llvm = Command::new(tierone_harness::program("llvm-mc")?);
    llvm.args(["--disassemble", "--show-encoding"]).args(flags(cpu));
    let mut llvm =
        llvm.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // It reads all its input before it writes.
    llvm.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = String::from_utf8(llvm.wait_with_output().unwrap().stdout).unwrap();
    Some(output.lines().filter_map(parse).collect())
}

fn parse(line: &str) -> Option<Instruction> {
    let (text, encoding) = line.split_once(" encoding: [")?;
    let byte = |text: &str| u8::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let text = text.trim_end_matches(['#', '/']).trim();
    let (mnemonic, operands) = text.split_once('\t').unwrap_or((text, ""));
    Some(Instruction {
        bytes: encoding.trim_end_matches(']').split(',').map(byte).collect::<Option<_>>()?,
        mnemonic: mnemonic.into(),
        operands: operands.split(", ").map(String::from).collect(),
    })
}
