//! Finds the functions that counted blocks lie in, by the pages of the files that may have run.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fs_err as fs;

use model::Tool;
use model::bench::Function;
use run::measure::{Block, Counts, PAGE, Trial, page_digest};
use sys::elf::{self, code};
use sys::{archive, files};
use tools::Tools;

/// The rest are summed, to keep a saved file small.
const MOST_FUNCTIONS: usize = 300;
const UNNAMED: &str = "[no symbol]";

/// Together they have all the instructions that count, divided by the work.
pub fn of(tools: &Tools, trial: &Trial, counts: &Counts) -> Result<Vec<Function>> {
    let mut pages = HashMap::<u64, Vec<&Block>>::new();
    counts.blocks.iter().for_each(|block| pages.entry(block.page).or_default().push(block));
    if let Some(debug_files) = &trial.subject.debug_files {
        archive::unpack(debug_files, &counts.tarball.with_file_name(""))?;
    }
    let (only, mut sums) = (&trial.method.only, BTreeMap::<(String, String), u64>::new());
    let folders = match only.is_empty() {
        true => folders(tools, trial, &counts.tarball)?,
        false => only.iter().map(|place| counts.tarball.join(place)).collect(),
    };
    for place in folders {
        let is_shipped = |dir: &Path| !dir.ends_with(".debug");
        let found = if place.is_dir() {
            files::list(&place, is_shipped)?
        } else {
            vec![place.canonicalize().unwrap_or(place)]
        };
        for file in found.iter().filter(|it| !it.is_symlink() && elf::is_elf(it)) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            for (function, instructions) in take_blocks(file, &mut pages)? {
                *sums.entry((function, name.to_string())).or_default() += instructions;
            }
        }
    }
    ensure!(only.is_empty() || !sums.is_empty(), "no instruction of the files in `only` ran");
    let elsewhere = pages.values().flatten().map(|it| it.instructions).sum();
    sums.extend(
        only.is_empty()
            .then(|| ((UNNAMED.to_owned(), "generated or other code".to_owned()), elsewhere)),
    );

    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, instructions)| u64::MAX - instructions);
    let rest = sums.drain(MOST_FUNCTIONS.min(sums.len())..).map(|it| it.1).sum();
    sums.push((("[smaller functions]".to_owned(), "any file".to_owned()), rest));
    let function = |((name, file), sum): (_, u64)| Function {
        name,
        file,
        instructions: sum as f64 / counts.work,
    };
    Ok(sums.into_iter().filter(|it| it.1 > 0).map(function).collect())
}

fn folders(tools: &Tools, trial: &Trial, tarball: &Path) -> Result<Vec<PathBuf>> {
    let (subject, arch) = (trial.subject, trial.subject.target().arch);
    let mut all = vec![tarball.to_owned(), tools.get(Tool::Sysroot(arch))?.path.join("usr/lib")];
    all.extend([&subject.fixtures, &subject.libraries].into_iter().flatten().cloned());
    for version in trial.check.needs.iter().filter_map(|need| need.jvm_version()) {
        all.push(tools.get(Tool::Jvm(arch, version))?.path.join("lib"));
    }
    Ok(all)
}

/// Removes the pages that `file` has, and gives their instructions by function.
fn take_blocks(file: &Path, pages: &mut HashMap<u64, Vec<&Block>>) -> Result<Vec<(String, u64)>> {
    let (bytes, mut executed) = (fs::read(file)?, Vec::new());
    // A folder of libraries may hold files for another machine.
    for segment in code::segments(&bytes).unwrap_or_default() {
        let (start, end) =
            (segment.in_file.start as usize, bytes.len().min(segment.in_file.end as usize));
        for offset in (start - start % PAGE..end).step_by(PAGE) {
            let blocks = pages.remove(&page_digest(&bytes[offset..bytes.len().min(offset + PAGE)]));
            let address =
                segment.address.wrapping_add(offset as u64).wrapping_sub(segment.in_file.start);
            executed.extend(
                blocks
                    .into_iter()
                    .flatten()
                    .map(|it| (address.wrapping_add(it.place), it.instructions)),
            );
        }
    }
    if executed.is_empty() {
        return Ok(Vec::new());
    }
    let debug_file = file
        .with_file_name(".debug")
        .join(file.file_name().unwrap_or_default())
        .with_added_extension("debug");
    let functions = code::functions(&fs::read(debug_file).unwrap_or(bytes))?;
    let mut sums = BTreeMap::<Option<usize>, u64>::new();
    for (address, instructions) in executed {
        let last = functions.partition_point(|it| it.addresses.start <= address).checked_sub(1);
        let holds = |index: &usize| {
            functions[*index].addresses.is_empty() || functions[*index].addresses.contains(&address)
        };
        *sums.entry(last.filter(holds)).or_default() += instructions;
    }
    let name =
        |index: Option<usize>| index.map_or(UNNAMED.to_owned(), |it| readable(&functions[it].name));
    Ok(sums.into_iter().map(|(index, sum)| (name(index), sum)).collect())
}

/// Without what changes from one build to the next: Rust's hash, and the suffix of a compiler's copy.
fn readable(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let copies = [".llvm.", ".constprop.", ".isra.", ".part.", ".lto_priv.", ".cold"];
    let plain =
        &symbol[..copies.iter().filter_map(|it| symbol.find(it)).min().unwrap_or(symbol.len())];
    let cpp =
        plain.starts_with("_Z").then(|| cpp_demangle::Symbol::new(plain).ok()?.demangle().ok());
    cpp.flatten().unwrap_or_else(|| plain.to_owned())
}
