//! Which extension an instruction belongs to, by how a disassembler writes it.

use model::Arch;

/// An extension with the words of its instructions. `*` stands for any start or end of a mnemonic, and
/// a word after `,` starts an operand. The first row that fits is taken.
#[rustfmt::skip]
const EXTENSIONS: &[(Arch, &str, &str)] = &[
    (Arch::RISCV64, "Zvbb", "vandn.* vbrev* vclz.v vcpop.v vctz.v vrev8.v vrol.* vror.* vwsll.*"),
    (Arch::RISCV64, "Zvbc", "vclmul*"),
    (Arch::RISCV64, "Zvkg", "vghsh.* vgmul.*"),
    (Arch::RISCV64, "Zvkned", "vaes*"),
    (Arch::RISCV64, "Zvknha", "vsha2*"),
    (Arch::RISCV64, "Zvksed", "vsm4*"),
    (Arch::RISCV64, "Zvksh", "vsm3*"),
    (Arch::RISCV64, "Zvfbfmin", "vfncvtbf16.* vfwcvtbf16.*"),
    (Arch::RISCV64, "Zvfbfwma", "vfwmaccbf16.*"),
    (Arch::RISCV64, "V", "v* ,vl ,vtype ,vx ,vcsr ,vstart"),
    (Arch::RISCV64, "Zba", "sh1add* sh2add* sh3add* add.uw slli.uw zext.w"),
    (Arch::RISCV64, "Zbb", "andn orn xnor clz* ctz* cpop* max* min* sext.b sext.h zext.h rol* ror* orc.b rev8"),
    (Arch::RISCV64, "Zbc", "clmul*"),
    (Arch::RISCV64, "Zbs", "bclr* bext* binv* bset*"),
    (Arch::RISCV64, "Zbkb", "pack* brev8"),
    (Arch::RISCV64, "Zkn", "aes64* sha256* sha512*"),
    (Arch::RISCV64, "Zicond", "czero.*"),
    (Arch::RISCV64, "Zicboz", "cbo.zero"),
    (Arch::RISCV64, "Zicbom", "cbo.*"),
    (Arch::RISCV64, "Zimop", "mop.*"),
    (Arch::RISCV64, "Zawrs", "wrs.*"),
    (Arch::RISCV64, "Zacas", "amocas.*"),
    (Arch::RISCV64, "Zfa", "fli.* fminm.* fmaxm.* fround* fcvtmod.* fleq.* fltq.*"),
    (Arch::RISCV64, "Zfhmin", "flh fsh fmv.x.h fmv.h.x fcvt.s.h fcvt.h.s fcvt.d.h fcvt.h.d"),
    (Arch::RISCV64, "Zfh", "*.h fcvt.h.*"),
    (Arch::ARM64, "SME", "smstart smstop ,za"),
    (Arch::ARM64, "SVE", ",z ,p rdvl addvl cntb cnth cntw cntd incb inch incw incd"),
    (Arch::ARM64, "LSE", "cas* ldadd* ldclr* ldeor* ldset* stadd* stclr* stset* swp*"),
    (Arch::ARM64, "PAuth", "pac* aut* reta* braa* blraa* xpac*"),
    (Arch::ARM64, "DotProd", "sdot udot"),
    (Arch::ARM64, "I8MM", "smmla ummla usmmla usdot sudot"),
    (Arch::ARM64, "RCpc", "ldapr* ldapur* stlur*"),
    (Arch::ARM64, "SHA3", "eor3 rax1 xar bcax"),
    (Arch::X64, "AVX-512", ",%zmm ,%k vpternlog*"),
    (Arch::X64, "FMA", "vfm* vfnm*"),
    (Arch::X64, "AVX or AVX2", "v*"),
    (Arch::X64, "BMI", "andn bextr bls* bzhi mulx pdep pext rorx sarx shlx shrx"),
    (Arch::X64, "SSE4.2", "crc32* pcmpestr* pcmpistr* pcmpgtq popcnt"),
    (Arch::X64, "SSE4.1", "blend* pblend* pextr* pinsr* pmovsx* pmovzx* pmulld pmuldq ptest round*"),
    (Arch::X64, "SSSE3", "pabs* palignr phadd* pmaddubsw pmulhrsw pshufb psign*"),
    (Arch::X64, "SSE3", "addsub* hadd* hsub* lddqu movddup"),
    (Arch::X64, "AES", "aes* pclmul*"),
    (Arch::X64, "SHA", "sha1* sha256*"),
];
/// Two bytes long, these are Zcb's, whatever their names say.
const COMPRESSED: &str = "lbu lh lhu sb sh zext.* sext.b sext.h not mul";

/// `first_byte` is the instruction's own.
pub fn of(arch: Arch, instruction: &str, first_byte: &u8) -> Option<&'static str> {
    let (mnemonic, operands) = instruction.split_once(' ').unwrap_or((instruction, ""));
    let mnemonic = mnemonic.strip_prefix("c.").unwrap_or(mnemonic);
    let fits = |word: &str| match (word.strip_prefix(','), word.split_once('*')) {
        (Some(start), _) => operands.split([',', ' ', '{']).any(|it| it.starts_with(start)),
        (_, Some((start, end))) => mnemonic.starts_with(start) && mnemonic.ends_with(end),
        _ => mnemonic == word,
    };
    let short = [(Arch::RISCV64, "Zcb", COMPRESSED)].into_iter().filter(|_| first_byte & 3 != 3);
    let mut rows = short.chain(EXTENSIONS.iter().copied());
    rows.find(|(of, _, words)| *of == arch && words.split(' ').any(fits)).map(|row| row.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_extension_is_named_and_the_baseline_has_none() {
        for (arch, instruction, first_byte, expected) in [
            (Arch::RISCV64, "vror.vi v1,v2,3", 0x57, Some("Zvbb")),
            (Arch::RISCV64, "vcpop.m a0,v2", 0x57, Some("V")),
            (Arch::RISCV64, "csrr a0,vlenb", 0x73, Some("V")),
            (Arch::RISCV64, "zext.h a0,a0", 0x3b, Some("Zbb")),
            (Arch::RISCV64, "zext.h a0,a0", 0x69, Some("Zcb")),
            (Arch::RISCV64, "lbu a0,0(a0)", 0x03, None),
            (Arch::RISCV64, "unimp", 0, None),
            (Arch::ARM64, "ld1w {z0.s}, p0/z, [x0]", 0, Some("SVE")),
            (Arch::X64, "vpaddd %zmm0,%zmm1,%zmm2", 0x62, Some("AVX-512")),
            (Arch::X64, "ud2", 0x0f, None),
        ] {
            assert_eq!(of(arch, instruction, &first_byte), expected, "{instruction}");
        }
    }
}
