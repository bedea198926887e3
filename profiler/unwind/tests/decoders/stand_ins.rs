//! A stand-in must do what the machine does, which the other tests hold to LLVM. The machine has
//! no flags, so the agent's tests run the conditions on a CPU.

use tierone_unwind::{Cpu, Cursor, Flow, Machine, Region, Registers, StandIn};

use super::CODE;

/// Says whether the first instruction has a stand-in.
fn agrees(cpu: Cpu, bytes: &[u8], random: &mut fastrand::Rng) -> bool {
    let memory = Region { start: CODE, bytes };
    let Some(stand_in) = StandIn::find(cpu, &memory, CODE).filter(|it| it.address == CODE) else {
        return false;
    };
    let mut general: [u64; 32] = std::array::from_fn(|_| random.u64(1 << 40..1 << 47) & !15);
    if cpu == Cpu::Riscv64 {
        general[0] = 0;
    }
    let registers = Registers { pc: CODE, general };
    let mut machine = Machine::new(cpu, &memory, &Cursor::at_return(CODE, 0, 0), u64::MAX);
    machine.know(&registers);
    let flow = machine.step();
    let Some(outcome) = stand_in.run(&memory, &registers, random.u64(..)) else {
        assert_eq!((cpu, flow), (Cpu::X64, Flow::Return(None)), "{bytes:02x?}");
        return false;
    };
    assert!(outcome.pc == machine.pc() || flow == Flow::Branch(outcome.pc), "{bytes:02x?}");
    if let Some((register, value)) = outcome.register {
        general[usize::from(register)] = value;
    }
    if cpu == Cpu::Riscv64 {
        machine.set(0, Some(0));
    }
    let after: [_; 32] = std::array::from_fn(|number| machine.get(number as u8));
    assert_eq!(after, general.map(Some), "{bytes:02x?}");
    let store = outcome.store.map(|(address, word)| (address, Some(word)));
    assert_eq!(machine.stores().next(), store, "{bytes:02x?}");
    true
}

#[test]
fn stand_ins_do_what_their_instructions_do() {
    for cpu in Cpu::ALL {
        let mut random = fastrand::Rng::with_seed(3);
        let is_stood_in_for = |round: &u32| {
            let mut bytes = random.u128(..).to_le_bytes();
            match (cpu, round % 4) {
                (Cpu::X64, 0) => {
                    bytes[0] = random.u8(0x48..0x50);
                    bytes[1] = random.choice([0x81, 0x83, 0x89, 0x8d]).unwrap();
                }
                (Cpu::Arm64, 0) => {
                    let mov = 0xaa00_03e0 | random.u32(..) & 0x1f_001f;
                    bytes[..4].copy_from_slice(&mov.to_le_bytes());
                }
                _ => {}
            }
            agrees(cpu, &bytes, &mut random)
        };
        assert!((0..20_000).filter(is_stood_in_for).count() > 1000);
    }
}

#[test]
fn a_breakpoint_follows_what_it_cannot_stand_in_for() {
    let find = |cpu, bytes: &[u8]| {
        let found = StandIn::find(cpu, &Region { start: CODE, bytes }, CODE);
        found.map(|it| (it.address - CODE, it.has_arguments))
    };
    // paciasp; stp x29, x30, [sp, #-128]!; mov x5, x4
    let signed = [0xd503_233f_u32, 0xa9b8_7bfd, 0xaa04_03e5].map(u32::to_le_bytes);
    assert_eq!(find(Cpu::Arm64, signed.as_flattened()), Some((8, true)));
    // xor edi, edi; push rbp
    assert_eq!(find(Cpu::X64, &[0x31, 0xff, 0x55]), Some((2, false)));
    // jmp rdi, and another's breakpoint
    assert_eq!(find(Cpu::X64, &[0xff, 0xe7, 0x55]), None);
    assert_eq!(find(Cpu::X64, &[0xcc, 0x55]), None);
    assert_eq!(find(Cpu::Riscv64, &[0x02, 0x90, 0x41, 0x11]), None);
}
