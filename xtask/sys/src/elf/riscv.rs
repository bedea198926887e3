//! The RISC-V psABI's ISA attribute and header flags.

use anyhow::Result;
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::AttributesSection;

const TAG_ARCH: u64 = 5;

pub fn isa_attribute(section: &[u8]) -> Result<Option<String>> {
    for vendor in AttributesSection::<FileHeader64<LE>>::new(LE, section)?.subsections()? {
        let vendor = vendor?;
        if vendor.vendor() != b"riscv" {
            continue;
        }
        for group in vendor.subsubsections() {
            let mut attributes = group?.attributes();
            while let Some(tag) = attributes.read_tag()? {
                // Odd tags hold strings and even ones numbers.
                match tag {
                    TAG_ARCH => {
                        return Ok(Some(
                            String::from_utf8_lossy(attributes.read_string()?).into_owned(),
                        ));
                    }
                    _ if tag % 2 == 1 => drop(attributes.read_string()?),
                    _ => drop(attributes.read_integer()?),
                }
            }
        }
    }
    Ok(None)
}

/// The float ABI that the header's flags name.
pub fn float_abi(flags: u32) -> &'static str {
    ["lp64", "lp64f", "lp64d", "lp64q"][(flags >> 1 & 3) as usize]
}

/// The extensions of an ISA string, such as `rv64i2p1_m2p0_zba1p0`, that `has` declines.
pub fn beyond(isa: &str, has: impl Fn(&str) -> bool) -> Vec<String> {
    let isa = isa.to_lowercase();
    let Some(extensions) = isa.strip_prefix("rv64") else {
        return vec![isa];
    };
    let mut names = Vec::new();
    for part in extensions.split('_') {
        let (letters, long) = part.split_at(part.find(['z', 's', 'x']).unwrap_or(part.len()));
        let mut previous = ' ';
        for letter in letters.chars() {
            let in_version = letter.is_ascii_digit() || letter == 'p' && previous.is_ascii_digit();
            if !in_version {
                names.push(letter.to_string());
            }
            previous = letter;
        }
        names.push(without_version(long).to_owned());
    }
    names.retain(|name| !name.is_empty() && !has(name));
    names
}

fn without_version(extension: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    let name = extension.trim_end_matches(is_digit);
    match name.strip_suffix('p') {
        Some(major) if major.ends_with(is_digit) => major.trim_end_matches(is_digit),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use model::Cpu;

    use super::*;

    fn beyond_baseline(isa: &str) -> Vec<String> {
        beyond(isa, |name| "rv64gc".parse::<Cpu>().unwrap().has(name))
    }

    #[test]
    fn only_extensions_past_rv64gc_are_named() {
        let cases: [(&str, &[&str]); 5] = [
            ("rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0_zca1p0", &[]),
            ("RV64GC", &[]),
            ("rv64imafdcv_zba", &["v", "zba"]),
            (
                "rv64i2p1_v1p0_zvl128b1p0_zicbop1p0_xtheadba1p0",
                &["v", "zvl128b", "zicbop", "xtheadba"],
            ),
            ("rv32i", &["rv32i"]),
        ];
        for (isa, extra) in cases {
            assert_eq!(beyond_baseline(isa), extra);
        }
    }

    #[test]
    fn an_added_extension_is_found_among_any_others() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut parts: Vec<&str> = "m a f d c zicsr zifencei zicntr zmmul zaamo zalrsc zca zcd"
                .split(' ')
                .filter(|_| random.bool())
                .collect();
            let extra = ["v", "h", "zbb", "zve32x", "svinval"][random.usize(..5)];
            parts.insert(random.usize(..=parts.len()), extra);
            let versioned: String = parts
                .iter()
                .map(|it| format!("_{it}{}p{}", random.u8(..20), random.u8(..20)))
                .collect();
            assert_eq!(beyond_baseline(&format!("rv64i2p1{versioned}")), [extra]);
        }
    }
}
