//! Each fault is made for real, by a compiler or in a real program's bytes.

use std::fs;

use crate::support::{NATIVE, Project, TOOL_MATRIX, program, skip};

fn with_flags(flags: &str) -> Project {
    let project = Project::tool();
    project.replace("tool/Makefile", "$(LDFLAGS)", flags);
    project
}

/// Runs `command` on the program after the link.
fn with_last_command(command: &str) -> Project {
    let project = Project::tool();
    project.append("tool/Makefile", &format!("\t{command}\n"));
    project
}

#[test]
fn the_wrong_machine_fails() {
    let project = with_last_command("cp /bin/sh $@");
    project
        .run("release --target riscv64-gnu")
        .exits(1)
        .says("bin/tool is built for the wrong machine");
    assert!(!project.names_in("dist").iter().any(|name| name.ends_with(".tar.gz")));
    project.run("verify").exits(1).says("audit of tool riscv64-gnu failed");
}

#[test]
fn the_wrong_float_abi_fails() {
    // Byte 48 holds the header's flags: compressed instructions, and no float ABI.
    let project = with_last_command("printf '\\001' | dd of=$@ bs=1 seek=48 conv=notrunc");
    project.run("release --target riscv64-gnu").exits(1).says("float ABI lp64 instead of lp64d");
}

#[test]
fn the_wrong_interpreter_fails() {
    let project = with_last_command("sed -i s/ld-linux/ld-other/ $@");
    project.release_native().exits(1).says("asks for the interpreter").says("ld-other");
}

#[test]
fn a_program_that_is_compiled_whole_for_more_than_rv64gc_fails() {
    let project = with_flags("-march=rv64gc_zba");
    for builder in ["debian", "zig"] {
        let table = format!("{TOOL_MATRIX}[product.tool.target.gnu]\nbuilder = '{builder}'\n");
        let run = project.write("matrix.toml", &table).run("release --target riscv64-gnu").exits(1);
        run.says("beyond RV64GC (zba); remove `-m").says("baseline = { riscv64 = \"rva22\" }");
    }
    project.replace("matrix.toml", "files =", "baseline = { riscv64 = \"rva22\" }\nfiles =");
    project.run("release --target riscv64-gnu").succeeds();
}

#[test]
fn a_part_for_a_newer_cpu_ships_unless_the_baseline_reaches_it() {
    for builder in ["debian", "zig"] {
        let project = with_flags("extra.o");
        project
            .append("matrix.toml", &format!("[product.tool.target.gnu]\nbuilder = '{builder}'\n"))
            .append("tool/Makefile", "out/tool: extra.o\nextra.o: CFLAGS = -march=rv64gcv\n")
            .write(
                "tool/extra.c",
                "void extra(void) { __asm__(\"vsetivli zero, 1, e8, m1, ta, ma\"); }\n",
            );
        project.run("release --target riscv64-gnu").succeeds();
        project.replace("tool/main.c", "{ return", "{ void extra(void); extra(); return");
        project.run("release --target riscv64-gnu").exits(1).says("illegal instruction");
    }
}

#[test]
fn a_file_marked_with_a_higher_x64_level_fails() {
    if NATIVE != "x64-gnu" {
        return skip("it takes GNU ld for x64");
    }
    if program("gcc").is_none() {
        return;
    }
    let project = with_last_command("gcc -o $@ main.c -Wl,-z,x86-64-v2");
    project.replace("matrix.toml", "files =", "glibc = { x64 = \"2.41\" }\nfiles =");
    project.release_native().exits(1).says("beyond x86-64 (x86-64-v2)");
    project.replace("matrix.toml", "files =", "baseline = { x64 = \"x86-64-v2\" }\nfiles =");
    project.release_native().succeeds();
}

#[test]
fn an_arm64_file_must_suit_64k_pages() {
    let project = with_flags("-Wl,-z,max-page-size=16384");
    project
        .run("release --target arm64-gnu")
        .exits(1)
        .says("aligned to 16384 bytes")
        .says("-Wl,-z,max-page-size=65536");
    project.replace("tool/Makefile", "16384", "65536");
    project.run("release --target arm64-gnu").succeeds();
}

#[test]
fn a_newer_c_plus_plus_library_than_the_floors_fails() {
    if program("g++").is_none() {
        return;
    }
    let project = with_last_command("g++ -shared -fPIC -o $@ newer.cc");
    let source =
        "#include <bits/functexcept.h>\nvoid fail() { std::__throw_bad_array_new_length(); }\n";
    project.write("tool/newer.cc", source);
    project.replace("matrix.toml", "files =", "libraries = [\"libstdc++.so.6\"]\nfiles =");
    project.release_native().exits(1).says("needs GLIBCXX_3.4.29").says("raise `glibc` to 2.34");
}

#[test]
fn a_library_fails_until_it_is_listed() {
    let project = with_last_command(
        "$(CC) -shared -o libextra.so extra.c && $(CC) -O2 -o $@ user.c -L. -lextra",
    );
    project.write("tool/extra.c", "int extra(void) { return 0; }\n");
    project.write("tool/user.c", "int extra(void);\nint main(void) { return extra(); }\n");
    project.release_native().exits(1).says("libextra.so, which is not allowed");

    project.replace(
        "matrix.toml",
        "files =",
        "libraries = [\"libextra.so\", \"./libextra.so\"]\nfiles =",
    );
    // The audit lets it through, and the check then misses a library that this machine lacks.
    let run = project.release_native().exits(1).says("libextra.so: cannot open shared object file");
    assert_eq!(project.manifest()["failures"], serde_json::json!([]));
    assert!(run.steps_done().contains(&format!("audit tool {NATIVE}").as_str()), "{}", run.stderr);
}

#[test]
fn the_hosts_compiler_breaks_the_floor_the_stack_and_musl() {
    if program("gcc").is_none() {
        return;
    }
    let project = with_last_command("gcc -o $@ newer.c -z execstack");
    project.write("tool/newer.c", "int gettid(void);\nint main(void) { return !gettid(); }\n");
    project
        .release_native()
        .exits(1)
        .says("GLIBC_2.30 for gettid, above the glibc floor 2.17")
        .says("executable stack");
    project
        .run(&format!("release --target {}", NATIVE.replace("gnu", "musl")))
        .exits(1)
        .says("is not static");
}

#[test]
fn a_leaked_build_path_fails() {
    let project = with_flags("-DHERE='\"$(CURDIR)\"'");
    project.replace("tool/main.c", "from tool\"", "from tool\" HERE");
    project.release_native().exits(1).says("holds the build path");
    assert!(!project.read("dist/manifest.json").contains(project.scratch.path().to_str().unwrap()));
}

#[test]
fn a_damaged_file_is_named() {
    let project = Project::tool();
    fs::write(project.path("tool/broken"), b"\x7fELF\x02\x01\x01").unwrap();
    project.commit("Start");
    project.replace("matrix.toml", "files = {", "files = { \"share/broken\" = \"broken\",");
    project.release_native().exits(1).says("cannot ship share/broken: it is a damaged ELF file");
}
