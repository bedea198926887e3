use crate::support::{NATIVE, Project, TOOL_MATRIX, soaks};

#[test]
fn one_command_builds_runs_and_seals_six_targets() {
    let project = Project::tool();
    let commit = project.commit("Start");
    let run = project.run("release").succeeds();
    assert!(
        run.stdout.contains("riscv64-musl") && run.stdout.matches("1 passed").count() == 6,
        "{}",
        run.stdout
    );
    assert!(!run.stderr.contains('\x1b'), "a pipe gets plain lines");

    let mut expected = vec![
        "SHA256SUMS".to_owned(),
        "install.sh".to_owned(),
        "tool-1.2.0.cdx.json".to_owned(),
        "manifest.json".to_owned(),
        "report.html".to_owned(),
    ];
    for arch in ["x64", "arm64", "riscv64"] {
        expected.extend(
            ["", "-debug", "-musl", "-musl-debug"]
                .map(|it| format!("tool-1.2.0-linux-{arch}{it}.tar.gz")),
        );
    }
    expected.sort();
    assert_eq!(project.names_in("dist"), expected);
    assert_eq!(project.names_in("tool"), ["Makefile", "main.c"]);
    project.shell("cd dist && sha256sum --strict -c SHA256SUMS").succeeds();
    project.run("verify").succeeds().says("14 files match");

    let manifest = project.manifest();
    assert_eq!(
        (&manifest["schema"], &manifest["commit"], &manifest["dirty"]),
        (&1.into(), &commit.into(), &false.into())
    );
    assert!(manifest["tools"]["zig"].is_string() && manifest["tools"]["qemu-user"].is_string());
    let checks = manifest["checks"].as_array().unwrap();
    assert_eq!(checks.len(), 6);
    for check in checks {
        let is_foreign =
            check["target"].as_str().unwrap().split('-').next() != NATIVE.split('-').next();
        assert_eq!((&check["outcome"], &check["emulated"]), (&"passed".into(), &is_foreign.into()));
    }
    assert_eq!(project.run("release").succeeds().steps_done(), [""; 0]);
    assert_eq!(project.manifest(), manifest);
}

#[test]
fn after_a_change_only_new_bytes_are_packaged_and_checked() {
    let project = Project::tool();
    project.append(
        "matrix.toml",
        &TOOL_MATRIX
            .replace("product.tool", "product.other")
            .replace("dir = \"tool\"", "dir = \"other\""),
    );
    project.shell("cp -r tool other").succeeds();
    project.release_native().succeeds();

    project.replace("other/main.c", "from tool", "from tool, again");
    let run = project.release_native().succeeds();
    let steps = ["audit other T", "build other T", "check other T tool", "package other T"];
    assert_eq!(run.steps_done(), steps.map(|step| step.replace('T', NATIVE)));

    project.append("other/Makefile", "# The program stays the same.\n");
    assert_eq!(project.release_native().succeeds().steps_done(), [format!("build other {NATIVE}")]);
}

#[test]
fn a_compiler_set_outright_and_a_leftover_build_do_not_reach_the_tarball() {
    let project = Project::tool();
    project.replace("tool/Makefile", "all:", "CC = cc\nall:");
    project.shell("make -C tool").succeeds();
    project.run("release --target riscv64-gnu").succeeds().says("1 passed");

    project.write("tool/Makefile", "all:\n");
    project.run("release --target riscv64-gnu").exits(1).says("such as out/tool, are not copied");
}

#[test]
fn commands_written_for_gcc_mean_the_same_to_zig() {
    let project = Project::tool();
    let recipe = [
        "$(CC) --version",
        "$(CC) -Werror -fsyntax-only main.c words.c",
        "$(CC) -c main.c -o /dev/null && test ! -e main.o",
        "$(CC) -MM main.c words.c >rules && test $$(grep -c '[.]o:' rules) = 2",
        "$(CC) -O2 -Wp,-DFROM_WP -fPIC -c main.c words.c",
        "$(CC) -shared words.o -o libwords.so -Wl,-h,libwords.so.1,-Bsymbolic-functions",
        "grep -qa libwords.so.1 libwords.so",
        "echo 'int unused;' | $(CC) main.c words.c -x c - -o probe",
        "mkdir out",
        "$(CC) main.o words.o -o out/tool -Wl,--warn-common,-Map,tool.map -Wl,-rpath-link -Wl,.",
    ];
    project
        .write("tool/Makefile", &format!("all:\n\t{}\n", recipe.join("\n\t")))
        .write("tool/words.c", "const char *words(void) { return \"hello from tool\"; }\n")
        .write(
            "tool/main.c",
            "#include <assert.h>\n#include <stdio.h>\nconst char *words(void);\n\
             int main(void) {\n#ifdef FROM_WP\nassert(puts(words()) > -1);\n#endif\n}\n",
        );
    project.release_native().succeeds().says("1 passed");
}

#[test]
fn a_function_may_ask_for_vectors_beyond_the_baseline() {
    let project = Project::tool();
    project.append(
        "tool/main.c",
        r#"#include <immintrin.h>
#ifdef __SSE3__
#error The rest of the program is beyond the baseline.
#endif
__attribute__((target("avx512f"))) void fill(void *at) { _mm512_storeu_si512(at, _mm512_set1_epi32(1)); }
"#,
    );
    project.run("release --target x64-gnu").succeeds().says("1 passed");
}

#[test]
fn a_file_that_make_did_not_build_is_named() {
    let project = Project::tool();
    project.replace("matrix.toml", "out/tool", "out/tol");
    project.release_native().exits(1).says("make left no `out/tol`");
}

#[test]
fn an_upstream_at_a_pinned_commit_is_patched_and_ships_its_own_licence() {
    let (upstream, project) = (Project::tool(), Project::tool());
    upstream.write("LICENSE", "Theirs.\n");
    let commit = upstream.commit("Pinned");
    upstream.replace("tool/main.c", "from tool", "from a patched tool");
    project.write("fix.patch", &upstream.shell("git diff").succeeds().stdout);
    upstream.write("tool/main.c", "broken").commit("Later");
    let source = format!(
        "git = \"file://{}\", commit = \"{commit}\", patches = [\"fix.patch\"], dir =",
        upstream.dir.display()
    );
    project.replace("matrix.toml", "dir =", &source).replace(
        "matrix.toml",
        "from tool",
        "from a patched tool",
    );
    project.shell("rm -r tool").succeeds();
    project.run("release --target riscv64-musl").succeeds().says("1 passed");
    project.shell("tar -xzOf dist/*-musl.tar.gz --wildcards '*/LICENSE'").says("Theirs.");

    project.replace("fix.patch", "stdio", "stdlib");
    project.run("release --target riscv64-musl").exits(1).says("fix.patch does not apply");
    project.replace("matrix.toml", &commit, "main");
    project.run("plan").exits(2).says("give the full id");
}

#[test]
fn settings_for_a_target_reach_only_that_target() {
    let project = Project::tool();
    project
        .write("tool/main.c", "#include <stdio.h>\nint main(void) { return printf(\"%d %d %d\", FLAG, VARIABLE, ENV) < 0; }\n")
        .replace("tool/Makefile", "-O2", "-O2 -DVARIABLE=$(V) -DENV=$$E")
        .replace("matrix.toml", "targets = [\"all\"] }", "variables = { V = \"1\" } }\nenv = { E = \"1\" }")
        .replace("matrix.toml", "\"hello from tool\"", "\"1 1 1\"\ntargets = [\"riscv64-gnu\"]")
        .append("matrix.toml", r#"
[[product.tool.check]]
run = ["bin/tool"]
expect = "1 2 3"
targets = ["riscv64-musl"]

[product.tool.target.riscv64-musl]
env = { E = "3" }

[product.tool.target.musl]
variables = { V = "2" }
env = { E = "2" }

[product.tool.target.riscv64]
cflags = ["-DFLAG=1"]
"#);
    assert_eq!(
        project.run("release --target riscv64").succeeds().stdout.matches("1 passed").count(),
        2
    );
}

#[test]
fn cpp_an_archive_and_cross_compile_reach_a_stripped_tarball_with_its_debug_twin() {
    // zig first builds its C++ library.
    if !soaks() {
        return;
    }
    let project = Project::tool();
    project
        .write("tool/words.c", "const char *words(void) { return \"hello from tool\"; }\n")
        .write(
            "tool/main.cpp",
            "#include <iostream>\nextern \"C\" const char *words();\n\
             int main() { try { throw std::string(words()); } catch (std::string &it) { std::cout << it; } }\n",
        )
        .write(
            "tool/Makefile",
            "CXX = g++\nAR = ar\nSTRIP = strip\nall:\n\tmkdir out\n\t$(CROSS_COMPILE)gcc -c words.c\n\
             \t$(AR) rc libwords.a words.o\n\t$(CROSS_COMPILE)ranlib libwords.a\n\
             \t$(CXX) -s -o out/tool main.cpp libwords.a\n\t$(STRIP) out/tool\n",
        );
    project.run("release --target riscv64-gnu").succeeds().says("1 passed");
    project.shell("tar -xzOf dist/*-debug.tar.gz | grep -qa main.cpp").succeeds();
}

#[test]
fn gccs_habits_work_with_zig_too() {
    let project = Project::tool();
    let makefile = "all:\n\tmkdir out; $(CC) -E -dM - </dev/null | grep __linux__\n\
        \t$(CC) $(ARCH) -E -dM main.c | grep $(MACRO)\n\
        \techo 'V1 { global: main; absent; };' >map; $(CC) -shared -fPIC -Wl,--version-script,map -o a.so main.c\n\
        \tprintf '#include \"main.c\"\\nchar day[] = __DATE__;' | $(CC) -O2 -Wl,--exclude-libs,ALL -o out/tool -xc -\n";
    let flags = "target.riscv64.variables = { ARCH = '-march=rv64gcv_zba -mabi=lp64d', MACRO = '__riscv_zba' }\n\
        target.arm64.variables = { ARCH = '-march=armv8.2-a+crc+dotprod', MACRO = 'FEATURE_DOTPROD' }\n\
        target.x64.variables = { ARCH = '-march=x86-64-v3 -mtune=generic', MACRO = 'AVX2' }\nfiles =";
    project.write("tool/Makefile", makefile).replace("matrix.toml", "files =", flags);
    project.run("release --target gnu").succeeds();
    project.replace("tool/Makefile", "-shared", "-shared -Wl,--exclude-libs,ALL");
    project.release_native().exits(1).says("builds with GCC itself");
}
