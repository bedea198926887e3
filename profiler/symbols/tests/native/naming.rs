use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use tierone_symbols::{CodeId, Native, SymbolKind, Symbolizer};
use tierone_unwind::Memory;

use crate::{Loaded, OwnMemory, Workshop};

fn name(native: &Native, id: CodeId) -> String {
    Symbolizer::new(native).resolve(id).name
}

fn name_at(pc: u64) -> String {
    let native = Native::current();
    name(&native, native.locate(&OwnMemory::open(), pc))
}

#[test]
fn rust_and_libc_functions_have_their_names() {
    let native = Native::current();
    let id = CodeId::from_address(name_at as *const () as u64);
    let symbol = Symbolizer::new(&native).resolve(id);
    assert_eq!(symbol.name, "native::naming::name_at");
    assert_eq!(symbol.kind, SymbolKind::Rust);
    assert_eq!(name_at(libc::qsort as *const () as u64), "qsort");
    assert_eq!(name_at(8), "[unknown]");
}

#[test]
fn the_vdso_is_named_from_memory() {
    let native = Native::current();
    if !native.libraries().iter().any(|it| it.name() == "[vdso]") {
        return tierone_harness::skip("this process has no vDSO");
    }
    let names = ["__vdso_clock_gettime", "__kernel_clock_gettime"];
    let pc = names.iter().find_map(|it| native.find_symbol("[vdso]", it));
    assert!(name_at(pc.unwrap()).ends_with("clock_gettime"));
}

#[test]
fn an_id_outlives_its_library_and_a_successor_does_not_inherit_it() {
    let workshop = Workshop::new();
    let (native, memory) = (Native::current(), OwnMemory::open());
    let path = workshop.library(&["-O2", "-Wl,--build-id"]);
    let other = ["-shared", "-O2", "-Wl,--build-id", "-Dleaf=successor"];
    let other = workshop.compile("libother.so", &other);

    let first = Loaded::open(&path);
    let pc = first.leaf();
    assert!(!native.contains(pc));
    assert!(native.refresh() && !native.refresh());
    assert_eq!(native.find_symbol("libchain.so", "leaf"), Some(pc));
    let id = native.locate(&memory, pc);
    drop(first);

    // It usually takes the place of the first, which the map still shows.
    let second = Loaded::open(&other);
    let early = native.locate(&memory, second.leaf());
    native.refresh();
    assert_eq!(name(&native, id), "leaf");
    assert_eq!(name(&native, early), "successor");

    let again = Loaded::open(&path);
    native.refresh();
    assert_eq!(native.locate(&memory, again.leaf()), id);
}

#[test]
fn a_deleted_or_replaced_library_keeps_its_exported_names() {
    for style in ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv"] {
        let workshop = Workshop::new();
        let path = workshop.library(&["-O2", "-Wl,--build-id", style]);
        let library = Loaded::open(&path);
        fs::remove_file(&path).unwrap();
        for export in [c"outer", c"read_clock", c"raise_nested", c"address_of_leaf"] {
            assert_eq!(name_at(library.address(export)), export.to_str().unwrap());
        }
        workshop.library(&["-O2", "-Wl,--build-id", "-Dleaf=upgraded"]);
        assert_eq!(name_at(library.leaf()), "libchain.so");
    }
}

#[test]
fn a_separate_debug_file_counts_only_if_it_matches() {
    for id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let workshop = Workshop::new();
        let path = workshop.library(&["-O2", id]);
        workshop.objcopy(&["--only-keep-debug", "libchain.so", "chain.debug"]);
        workshop.objcopy(&["-S", "--add-gnu-debuglink=chain.debug", "libchain.so"]);
        let library = Loaded::open(&path);
        assert_eq!(name_at(library.leaf()), "leaf");
        workshop.compile("chain.debug", &["-shared", "-O2", id, "-Dleaf=other"]);
        assert_eq!(name_at(library.leaf()), "libchain.so");
    }
}

#[test]
fn imports_and_their_stubs_are_found() {
    let workshop = Workshop::new();
    let _loaded = Loaded::open(&workshop.library(&["-O2", "-Wl,-z,now"]));
    let native = Native::current();
    let libraries = native.libraries();
    let library = libraries.iter().find(|it| it.name() == "libchain.so");
    let library = library.unwrap();

    let [import] = native.imports(library, &["no_such_function", "qsort"])[..] else {
        panic!("qsort should have one slot");
    };
    let target = OwnMemory::open().u64(import.address).unwrap();
    assert_eq!((import.name, name_at(target).as_str()), (1, "qsort"));

    let mut symbolizer = Symbolizer::new(&native);
    let mut names = (library.code()).map(|pc| symbolizer.resolve(CodeId::from_address(pc)).name);
    assert!(names.any(|name| name == "qsort@plt"));
}

#[test]
fn another_process_is_named_from_outside() {
    let workshop = Workshop::new();
    let mut command = Command::new(workshop.compile("chain", &["-O2", "-DPROGRAM"]));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.unwrap();
    let mut leaf = [0; 8];
    child.stdout.take().unwrap().read_exact(&mut leaf).unwrap();

    let native = Native::of_process(child.id()).unwrap();
    assert!(native.libraries().iter().any(|it| it.name() == "[vdso]"));
    let id = CodeId::from_address(u64::from_le_bytes(leaf));
    assert_eq!(name(&native, id), "leaf");
    child.wait().unwrap();
    assert!(!native.refresh());
    assert!(Native::of_process(child.id()).is_err());
}
