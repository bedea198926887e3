//! What `doctor` says of this machine and of boards.

use anyhow::{Context, Result};

use model::{Arch, Cpu, Runner};
use run::{Fleet, Machine};
use sys::text;
use tools::Tools;
use tools::world::route;

use crate::terminal;

/// Describes this machine, and each board among `runners`.
pub fn print(runners: &[Runner], tools: &Tools) -> Result<()> {
    terminal::print(format!("This machine:\n{}", describe(Machine::local())));
    terminal::print(match route::for_emulator(&std::env::temp_dir())? {
        Ok(route) => format!("  Emulated programs start by themselves, through {route}.\n"),
        Err(cause) => format!("  Emulated programs need $TIERONE_EXEC ({cause}).\n"),
    });
    for board in runners.iter().filter(|it| matches!(it, Runner::Ssh(_))) {
        // A board is what it is, whichever architecture is asked for.
        let machine = Fleet::default().machine(board, tools, Cpu::oldest(Arch::RISCV64));
        terminal::print(format!("\n{board}:\n{}", describe(&machine.context(board.to_string())?)));
    }
    Ok(())
}

fn describe(machine: &Machine) -> String {
    let able = |lack: &Option<String>| {
        lack.as_ref().map_or("yes".to_owned(), |cause| format!("no: {cause}"))
    };
    let emulated = if machine.emulated { " (emulated)" } else { "" };
    let rows = [
        ("  CPU", format!("{}{emulated}", machine.cpu)),
        ("  ISA", machine.isa.clone().unwrap_or(machine.hardware_name.clone())),
        ("  VLEN", machine.vector_bits.map_or("none".to_owned(), |bits| bits.to_string())),
        ("  kernel", machine.kernel.clone()),
        ("  perf events", able(&machine.lacks_perf)),
        ("  eBPF", able(&machine.lacks_ebpf)),
    ];
    text::table(&rows.map(|(name, value)| vec![name.to_owned(), value]))
}
