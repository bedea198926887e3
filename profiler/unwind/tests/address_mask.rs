//! The mask is the process's, so this test has a process of its own.

use tierone_unwind::{Cpu, set_arm64_address_mask};

#[test]
fn a_signature_takes_the_bits_that_the_kernel_leaves() {
    let signed = 0x002a_5b7f_8123_4568;
    assert_eq!(Cpu::Arm64.code_address(signed), 0x5b7f_8123_4568);
    set_arm64_address_mask((1 << 39) - 1);
    assert_eq!(Cpu::Arm64.code_address(signed), 0x7f_8123_4568);
    assert_eq!(Cpu::Riscv64.code_address(signed), signed);
}
