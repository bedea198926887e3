//! Holds every ELF file of a tarball to what its target promises.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err::File;
use memchr::memmem;
use serde::Serialize;

use model::manifest::Linkage;
use model::{Arch, Cpu, GlibcVersion, Libc, Target};
use sys::elf::{Elf, Kind, VersionNeed, riscv};
use sys::{Slot, files};

use crate::beyond_baseline;
use crate::contents::Contents;
use crate::gcc_runtime;

#[derive(Clone, Copy, Serialize)]
pub struct Terms<'a> {
    pub target: Target,
    /// The product's baseline.
    pub cpu: Cpu,
    /// Without one, a glibc target gets the oldest that its files run on.
    pub glibc_floor: Option<GlibcVersion>,
    /// Shared libraries that programs may need besides the C library's own.
    pub extra_libraries: &'a [String],
    /// More of them, each with its Debian package.
    pub packaged: &'a BTreeMap<String, String>,
}

/// `local_dirs` are this machine's folders, whose names no file may hold.
pub fn run(
    terms: &Terms,
    contents: &Contents,
    local_dirs: &[PathBuf],
    slot: &Slot,
) -> Result<Linkage> {
    let target = terms.target;
    let names = contents.entries.keys().filter_map(|place| place.file_name()?.to_str());
    let shipped: BTreeSet<&str> = names.collect();
    slot.reuse_or(&(&contents.digest, terms, local_dirs), |_| {
        let mut report = String::new();
        let mut libraries = BTreeSet::new();
        let mut read = Vec::new();
        for (place, file) in contents.elf_files() {
            let elf = Elf::read(file).with_context(|| format!("cannot ship {}", place.display()))?;
            read.push((place, file, elf));
        }
        let needs = read.iter().flat_map(|(.., elf)| &elf.versions);
        let needs = needs.filter(|it| !shipped.contains(it.library.as_str()));
        let found = needs.filter_map(oldest_glibc).fold(target.arch.row().glibc_floor, Ord::max);
        let glibc_floor = terms.glibc_floor.or((target.libc == Libc::Gnu).then_some(found));
        let terms = &Terms { glibc_floor, ..*terms };
        for (place, file, elf) in read {
            let leak = leaked_path(file, local_dirs)?.map(|path| {
                format!("holds the build path `{path}`, so another folder would give other bytes; remove what embeds it, such as `env!(\"CARGO_MANIFEST_DIR\")`")
            });
            for fault in faults(&elf, file, terms, &shipped).into_iter().chain(leak) {
                report += &format!("\n  {} {fault}", place.display());
            }
            libraries.extend(elf.needed.into_iter().filter(|name| !shipped.contains(name.as_str())));
        }
        ensure!(report.is_empty(), "these files would not serve {target}:{report}");
        let mut packages = terms.packaged.clone();
        packages.retain(|name, package| libraries.contains(name) && !["libc6", "libgcc-s1"].contains(&&**package));
        let extensions = beyond_baseline::extensions(contents, target.arch);
        let listed = extensions.iter().map(|(place, names)| format!("{place}: {}\n", names.join(", ")));
        files::write(&slot.log(), String::from_iter(listed))?;
        Ok(Linkage { glibc_floor, libraries: libraries.into_iter().collect(), packages, extensions })
    })
}

fn faults(elf: &Elf, file: &Path, terms: &Terms, shipped: &BTreeSet<&str>) -> Vec<String> {
    let target = terms.target;
    let is_for = |arch: &Arch| {
        (arch.row().elf_machine, arch.row().is_big_endian) == (elf.machine, elf.is_big_endian)
    };
    if !is_for(&target.arch) {
        let known = Arch::all().find(is_for);
        let actual = known.map_or(format!("ELF machine {}", elf.machine), |it| it.to_string());
        return vec![format!(
            "is built for the wrong machine, {actual} instead of {}; build it with `$(CC)`",
            target.arch
        )];
    }
    let mut faults = Vec::new();
    let abi = riscv::float_abi(elf.flags);
    if let Some(wanted) = target.arch.row().float_abi.filter(|wanted| *wanted != abi) {
        faults
            .push(format!("has the float ABI {abi} instead of {wanted}; remove the `-mabi` flag"));
    }
    faults.extend(beyond_baseline::fault(elf, file, terms.cpu));
    if elf.kind != Kind::Other {
        faults.extend(loading_faults(elf, terms, shipped));
        // A library in the tarball has the versions that its users were linked against.
        let needs = elf.versions.iter().filter(|it| !shipped.contains(it.library.as_str()));
        faults.extend(needs.filter_map(|need| floor_fault(need, terms.glibc_floor?)));
    }
    faults
}

fn loading_faults(elf: &Elf, terms: &Terms, shipped: &BTreeSet<&str>) -> Vec<String> {
    let (libc, loader) = (terms.target.libc, terms.target.loader());
    let mut faults = Vec::new();
    if elf.executable_stack {
        faults.push("has an executable stack; link it with `-z noexecstack`".to_owned());
    }
    let page = terms.target.arch.row().largest_page;
    if let Some(aligned) = elf.largest_page.filter(|&aligned| aligned < page) {
        faults.push(format!(
            "has segments aligned to {aligned} bytes, which a kernel with {} KiB pages cannot map; link it with `-Wl,-z,max-page-size={page}`",
            page >> 10
        ));
    }
    if libc == Libc::Musl && elf.kind == Kind::Program {
        let needs: Vec<&str> =
            elf.interpreter.iter().chain(&elf.needed).map(String::as_str).collect();
        if !needs.is_empty() {
            faults.push(format!(
                "is not static: it needs the interpreter or library {}; link it with `-static`",
                needs.join(", ")
            ));
        }
        return faults;
    }
    if let Some(interpreter) = elf.interpreter.as_ref().filter(|it| **it != loader) {
        faults.push(format!("asks for the interpreter {interpreter} instead of {loader}; remove the `--dynamic-linker` flag"));
    }
    for name in &elf.needed {
        let is_libc = match libc {
            Libc::Gnu => {
                GLIBC_LIBRARIES.contains(&name.as_str())
                    || name == "libgcc_s.so.1"
                    || Path::new(&loader).ends_with(name)
            }
            Libc::Musl => name == "libc.so" || name.starts_with("libc.musl-"),
        };
        let is_named = terms.extra_libraries.contains(name) || terms.packaged.contains_key(name);
        if !is_libc && !is_named && !shipped.contains(name.as_str()) {
            faults.push(format!("needs the library {name}, which is not allowed; link it statically, ship it, or add it to `libraries`"));
        }
    }
    faults
}

/// The oldest glibc whose systems all have what is needed, if any is known to.
fn oldest_glibc(need: &VersionNeed) -> Option<GlibcVersion> {
    match need.version.strip_prefix("GLIBC_") {
        Some("ABI_DT_RELR") => "2.36".parse().ok(),
        // Other names that are no number, such as GLIBC_PRIVATE, promise nothing.
        Some(number) => number.parse().ok(),
        None => gcc_runtime::too_new(&need.version, Arch::X64.row().glibc_floor)?.floor,
    }
}

fn floor_fault(need: &VersionNeed, floor: GlibcVersion) -> Option<String> {
    let VersionNeed { library, version, symbols } = need;
    let symbols = match symbols.as_slice() {
        [] => String::new(),
        all => format!(" for {}", all.join(", ")),
    };
    if version.starts_with("GLIBC_") {
        return oldest_glibc(need).is_none_or(|it| it > floor).then(|| {
            format!("needs {version}{symbols}, above the glibc floor {floor}; avoid it, or raise `glibc`")
        });
    }
    let too_new = gcc_runtime::too_new(version, floor)?;
    let raise = too_new.floor.map(|floor| format!(", or raise `glibc` to {floor}"));
    Some(format!(
        "needs {version}{symbols}, and on systems with glibc {floor} {library} may end at {}; link with `-static-libstdc++ -static-libgcc`, or ship the library{}",
        too_new.bound,
        raise.unwrap_or_default()
    ))
}

/// The first path in `file` that starts with one of `dirs`.
fn leaked_path(file: &Path, dirs: &[PathBuf]) -> Result<Option<String>> {
    const CHUNK: u64 = 1 << 20;
    /// Longer than any folder's name, so that none hides across two chunks.
    const OVERLAP: usize = 4200;
    let mut reader = File::open(file)?;
    let mut window = vec![0];
    while reader.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
        if let Some(path) = dirs.iter().find_map(|dir| path_below(&window, dir)) {
            return Ok(Some(path));
        }
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(None)
}

fn path_below(bytes: &[u8], dir: &Path) -> Option<String> {
    let name = dir.as_os_str().as_encoded_bytes();
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    // Rust packs strings end to end, so only a name as short as `/src` is told by its neighbours.
    let is_short = dir.components().count() <= 2;
    let stands_alone = |at: usize| {
        at > 0
            && !in_name(bytes[at - 1])
            && bytes.get(at + name.len()).is_some_and(|&it| !in_name(it))
    };
    let at = memmem::find_iter(bytes, name).find(|&at| !is_short || stands_alone(at))?;
    let rest = bytes[at + name.len()..]
        .iter()
        .take(60)
        .take_while(|&&it| in_name(it) || it == b'/')
        .count();
    Some(String::from_utf8_lossy(&bytes[at..at + name.len() + rest]).into_owned())
}

/// The libraries of glibc itself, besides the loader.
pub(crate) const GLIBC_LIBRARIES: [&str; 7] = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
];

#[cfg(test)]
mod tests {
    use fs_err as fs;

    use super::*;

    fn faults_of(target: &str, change: impl FnOnce(&mut Elf)) -> String {
        let target: Target = target.parse().unwrap();
        let mut elf = Elf { machine: target.arch.row().elf_machine, flags: 5, ..Elf::default() };
        change(&mut elf);
        let terms = Terms {
            target,
            cpu: Cpu::oldest(target.arch),
            glibc_floor: (target.libc == Libc::Gnu).then_some(target.arch.row().glibc_floor),
            extra_libraries: &["libz.so.1".to_owned()],
            packaged: &BTreeMap::new(),
        };
        faults(&elf, Path::new(""), &terms, &["libown.so"].into()).join("\n")
    }

    fn needing(names: &[&str], kind: Kind) -> impl FnOnce(&mut Elf) {
        move |elf| (elf.needed, elf.kind) = (names.iter().map(|it| it.to_string()).collect(), kind)
    }

    #[test]
    fn libraries_must_be_libc_listed_or_shipped() {
        let allowed = ["libc.so.6", "ld-linux-x86-64.so.2", "libz.so.1", "libown.so"];
        assert_eq!(faults_of("x64-gnu", needing(&allowed, Kind::Program)), "");
        assert!(
            faults_of("x64-gnu", needing(&["libssl.so.3"], Kind::Program)).contains("libssl.so.3")
        );
        assert_eq!(faults_of("x64-musl", needing(&["libc.so"], Kind::Library)), "");
        assert!(
            faults_of("x64-musl", needing(&["libgcc_s.so.1"], Kind::Library)).contains("libgcc_s")
        );
        assert!(faults_of("x64-musl", needing(&["libc.so"], Kind::Program)).contains("not static"));
    }

    #[test]
    fn a_version_above_the_floor_names_its_symbols() {
        let need = |version: &str| {
            let need = VersionNeed {
                library: "libc.so.6".to_owned(),
                version: version.to_owned(),
                symbols: vec!["gettid".to_owned()],
            };
            move |elf: &mut Elf| elf.versions.push(need)
        };
        assert_eq!(faults_of("riscv64-gnu", need("GLIBC_2.29")), "");
        assert!(faults_of("riscv64-gnu", need("GLIBC_2.30")).contains("GLIBC_2.30 for gettid"));
        assert!(faults_of("riscv64-gnu", need("GLIBC_PRIVATE")).contains("GLIBC_PRIVATE"));
    }

    #[test]
    fn the_c_plus_plus_runtime_is_bounded_by_the_floor_unless_it_is_shipped() {
        let faults = |target, library: &str, version: &str| {
            let (library, version) = (library.to_owned(), version.to_owned());
            faults_of(target, |elf| {
                elf.versions.push(VersionNeed { library, version, symbols: Vec::new() })
            })
        };
        for version in ["GLIBCXX_3.4", "GLIBCXX_3.4.19", "CXXABI_1.3.7", "CXXABI_TM_1", "GCC_4.8.0"]
        {
            assert_eq!(faults("x64-gnu", "libstdc++.so.6", version), "");
        }
        for (version, floor) in
            [("GLIBCXX_3.4.20", "2.24"), ("CXXABI_1.3.13", "2.34"), ("GCC_7.0.0", "2.27")]
        {
            assert!(
                faults("x64-gnu", "libstdc++.so.6", version)
                    .ends_with(&format!("`glibc` to {floor}"))
            );
            assert_eq!(faults("x64-gnu", "libown.so", version), "");
        }
        assert_eq!(faults("riscv64-gnu", "libstdc++.so.6", "GLIBCXX_3.4.24"), "");
        assert!(
            faults("riscv64-gnu", "libstdc++.so.6", "GLIBCXX_3.4.99").ends_with("ship the library")
        );
    }

    #[test]
    fn a_soft_float_file_is_refused() {
        assert!(faults_of("riscv64-musl", |elf| elf.flags = 1).contains("float ABI lp64 "));
    }

    #[test]
    fn a_leak_is_found_wherever_it_lies() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let leak = |bytes: &[u8], dir: &str| {
            fs::write(&file, bytes).unwrap();
            leaked_path(file.path(), &[dir.into()]).unwrap()
        };
        for before in [0, (1 << 20) - 5, 1 << 21] {
            let bytes = [vec![b'x'; before], b"/home/me/a.rs\0".to_vec()].concat();
            assert_eq!(leak(&bytes, "/home/me").as_deref(), Some("/home/me/a.rs"));
        }
        assert_eq!(leak(b"\0/src/main.c\0", "/src").as_deref(), Some("/src/main.c"));
        assert_eq!(leak(b"\0std/src/lib.rs\0./src/a.rs\0/srcs\0", "/src"), None);
    }
}
