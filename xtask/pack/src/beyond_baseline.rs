//! Whether a file needs more of a CPU than its product promises.
//!
//! Only what the file says of itself counts. Its instructions are for the baseline run to judge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use model::{Arch, Cpu};
use sys::archive::Entry;
use sys::elf::producers::{self, Producer};
use sys::elf::{Elf, extensions, riscv};

use crate::contents::Contents;

/// What each file holds code for beyond the oldest CPU. Only RISC-V files tell.
pub fn extensions(contents: &Contents, arch: Arch) -> BTreeMap<String, Vec<String>> {
    let held = |(place, entry): (&PathBuf, &Entry)| {
        let Entry::File { source, .. } = entry else { return None };
        let names = extensions::beyond(source, |name| Cpu::oldest(arch).has(name));
        (!names.is_empty()).then(|| (place.display().to_string(), Vec::from_iter(names)))
    };
    contents.entries.iter().filter_map(held).collect()
}

pub fn fault(elf: &Elf, path: &Path, baseline: Cpu) -> Option<String> {
    let lacks = |cpu: Cpu| {
        let extensions = elf.riscv_isa.iter().flat_map(|isa| riscv::beyond(isa, |it| cpu.has(it)));
        let level = elf.x64_level.filter(|level| !cpu.has(level));
        Vec::from_iter(extensions.chain(level.map(str::to_owned))).join(", ")
    };
    let extra = Some(lacks(baseline)).filter(|it| !it.is_empty())?;
    let (mut name, mut flag) = (baseline.row().id.to_owned(), None);
    if elf.riscv_isa.is_some() {
        // RISC-V writes its names in capitals.
        name = name.to_uppercase();
        flag = compiled_whole(&producers::of(path), baseline)?;
    }
    let flag = flag.map_or("the `-march`, `-mcpu` or `target-feature` flag".to_owned(), |it| {
        format!("`{it}`")
    });
    let enough = baseline.newer().find(|&cpu| lacks(cpu).is_empty());
    let declare = enough.map(|cpu| format!(", or give the product `{}`", cpu.declaration()));
    Some(format!(
        "uses extensions beyond {name} ({extra}); remove {flag}{}",
        declare.unwrap_or_default()
    ))
}

/// The ISA attribute is the union over all objects. If some were compiled for the baseline, they may
/// guard the others, and there is no answer. Otherwise it has the flag, if that is known.
fn compiled_whole(producers: &[Producer], baseline: Cpu) -> Option<Option<String>> {
    let is_raised = |flag: &&String| {
        let isa =
            flag.split_once('=').map_or("", |it| it.1).replace("generic_", "").replace('+', "_");
        !riscv::beyond(&isa, |it| baseline.has(it)).is_empty()
    };
    let flags = producers
        .iter()
        .filter_map(|it| if let Producer::C(flag) = it { Some(flag.as_ref()) } else { None });
    let raised = Vec::from_iter(flags.map(|flag| flag.filter(is_raised)));
    let flag = raised.iter().flatten().next().map(ToString::to_string);
    let is_mixed =
        if producers.contains(&Producer::Rust) { flag.is_some() } else { raised.contains(&None) };
    (!is_mixed).then_some(flag)
}
