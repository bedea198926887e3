use serde_json::json;

use crate::cargo_projects::hello;
use crate::support::{NATIVE, Project, soaks};

fn with_keys(project: Project, product: &str, keys: &str) -> Project {
    let table = format!("[product.{product}]");
    project.replace("matrix.toml", &table, &format!("{table}\n{keys}"));
    project
}

fn tool(keys: &str) -> Project {
    with_keys(Project::tool(), "tool", &format!("targets = [\"{NATIVE}\"]\n{keys}"))
}

const CHECK: &str = "[[product.tool.check]]\nrun = [\"bin/tool\"]\nexpect = \"hello from tool\"";
const DEBIAN: &str = "builder = \"debian\"";

#[test]
fn debians_gcc_takes_gccs_flags_and_the_floor_is_what_the_files_need() {
    let project = tool(DEBIAN);
    let makefile = "all:\n\tmkdir -p out\n\t$(CC) -E -dM - </dev/null | grep '__GNUC__ 14'\n\
        \techo '#include \"main.cc\"' | $(CXX) -O2 -flto -c -o main.o -xc++ -\n\
        \t$(AR) rc main.a main.o && $(NM) main.a | grep main\n\
        \t$(CXX) -Wl,--exclude-libs,ALL -o out/tool main.a\n";
    let source = "#include <iostream>\nint main() { std::cout << \"hello from tool\" __DATE__; }\n";
    project.write("tool/Makefile", makefile).write("tool/main.cc", source);
    project.replace("matrix.toml", CHECK, "");
    project.run("release").succeeds();
    let artifact = &project.manifest()["artifacts"][0];
    assert_eq!(artifact["glibc_floor"], "2.39", "{artifact}");
    assert_eq!(artifact["packages"], json!({ "libstdc++.so.6": "libstdc++6" }));

    project.replace(
        "matrix.toml",
        DEBIAN,
        &format!("{DEBIAN}\nglibc = {{ x64 = \"2.28\", arm64 = \"2.28\" }}"),
    );
    project.run("release").exits(1).says("above the glibc floor 2.28");
}

#[test]
fn debians_gcc_sees_nothing_of_the_host_and_leaves_no_trace_of_the_cache() {
    let project = tool(DEBIAN);
    let search = "\t! $(CXX) -I/usr/include -L /usr/lib -v -xc++ main.c 2>&1 | grep -E '^ /usr/|[=:L]/usr/lib/'\n";
    project.append("tool/Makefile", search);
    project.run("lock").succeeds().says("libc6-dev for").says("g++-14-");
    let said = project.run("release").succeeds().says("1 passed").stderr;
    assert!(!said.contains("does not pin"), "{said}");
    project.run("verify --rebuild").succeeds();
}

#[test]
fn debians_gcc_links_for_cargo() {
    let project = with_keys(hello(), "hello", &format!("{DEBIAN}\ntargets = [\"{NATIVE}\"]"));
    project.run("release").succeeds();
    let comment = "tar xzf dist/*-debug.tar.gz -O | grep -a 'GCC: (Debian 14'";
    project.shell(comment).succeeds();
}

#[test]
fn what_debian_cannot_serve_is_refused_with_the_remedy() {
    for (keys, remedy) in [
        (DEBIAN, "keep zig for musl"),
        ("packages = [\"zlib1g-dev\"]", "exclude = [\"musl\"]"),
        ("host-packages = [\"gperf=3.1\"]", "one Debian package's name"),
    ] {
        with_keys(Project::tool(), "tool", keys).run("plan").exits(2).says(remedy);
    }
    tool("packages = [\"libyaml.dev\"]")
        .run("release")
        .exits(1)
        .says("has no package `libyaml.dev`");
}

#[test]
fn a_library_of_packages_is_found_allowed_and_declared() {
    let keys = "packages = [\"LibYAML-dev\"]\ndeb = { maintainer = \"A <a@example.org>\", description = \"A tool\" }";
    let source = "#include <stdio.h>\n#include <yaml.h>\n\
        int main(void) { return printf(\"hello from tool %s\", yaml_get_version_string()) < 0; }\n";
    for builder in ["", DEBIAN] {
        let project = tool(&format!("{keys}\n{builder}"));
        project.write("tool/main.c", source).replace("matrix.toml", CHECK, "");
        project.replace("tool/Makefile", "$(LDFLAGS)", "$$(pkg-config --libs yaml-0.1)");
        project.append(
            "tool/Makefile",
            "\t! pkg-config --list-all | grep -v -e ^yaml -e pkg -e crypt\n",
        );
        project.run("release").succeeds();
        project.shell("dpkg-deb --field dist/*.deb Depends").says("libyaml-0-2");
        assert!(project.read("dist/tool-1.2.0.cdx.json").contains("pkg:deb/debian/libyaml-0-2@"));
    }
}

#[test]
fn host_packages_come_first_on_the_path() {
    let project = tool("host-packages = [\"gperf\", \"bison\"]");
    project.write("tool/a.y", "%%\nstart: 'a';\n");
    let uses = "\techo word | gperf | grep in_word_set\n\tbison --version | grep 3.8\n\tbison a.y\n\
        \tbison --print-datadir | grep -v ^/usr/share\n";
    project.append("tool/Makefile", uses).run("release").succeeds();
}

#[test]
fn assemblers_that_are_given_absolute_paths_keep_them_out() {
    let keys = "targets = [\"x64-gnu\"]\nhost-packages = [\"nasm\", \"yasm\"]";
    let code = "%include \"body.inc\"\nsection .note.GNU-stack noalloc noexec\n";
    let make = with_keys(Project::tool(), "tool", keys);
    let makefile = "all:\n\tmkdir -p out\n\
    \tcd out && nasm -g -F dwarf -f elf64 -I$(CURDIR)/parts/ -MD $(CURDIR)/a.d -o $(CURDIR)/a.o $(CURDIR)/a.asm\n\
    \tgrep '^$(CURDIR)/a.o' a.d\n\
    \tyasm -g dwarf2 -f elf64 -I $(CURDIR)/parts/ -o b.o $(CURDIR)/a.asm\n\
    \t$(CC) -o out/tool main.c a.o b.o\n";
    make.write("tool/Makefile", makefile)
        .write("tool/a.asm", code)
        .write("tool/parts/body.inc", "here: ret\n");

    let cargo = with_keys(hello(), "hello", keys);
    let script = r#"fn main() {
    let object = std::env::var("OUT_DIR").unwrap() + "/a.o";
    let source = std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/a.asm";
    let mut nasm = std::process::Command::new("nasm");
    assert!(nasm.args(["-g", "-felf64", "-o", &object, &source]).status().unwrap().success());
    println!("cargo::rustc-link-arg={object}");
}"#;
    cargo.write("build.rs", script).write("a.asm", code).write("body.inc", "here: ret\n");

    for project in [make, cargo] {
        project.run("release").succeeds();
        project.shell("tar xzf dist/*-debug.tar.gz -O | grep -a a.asm").succeeds();
    }
}

#[test]
fn autoreconf_and_other_generators_run_from_the_cache() {
    if !soaks() {
        return;
    }
    let names =
        ["autoconf", "automake", "libtool", "autopoint", "gettext", "flex", "nasm", "python3"];
    let project = tool(&format!("{DEBIAN}\nhost-packages = {names:?}"));
    let configure = "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\n\
        AM_GNU_GETTEXT_VERSION([0.21])\nAM_GNU_GETTEXT([external])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let catalog = "msgid \"\"\nmsgstr \"Content-Type: text/plain; charset=ISO-8859-2\\n\"\n";
    project
        .write("tool/a/configure.ac", configure)
        .write(
            "tool/a/Makefile.am",
            "SUBDIRS =\nlib_LTLIBRARIES = liba.la\nliba_la_SOURCES = a.l\n",
        )
        .write("tool/a/a.l", "%option noyywrap\n%%\na ;\n")
        .replace("tool/a/configure.ac", "LT_INIT", "AC_PROG_LEX([noyywrap])\nLT_INIT")
        .write("tool/a.po", catalog)
        .write("tool/a.asm", "ret\n");
    let uses = "\tcd a && autoreconf -fi && ./configure --host=$(CROSS_COMPILE:-=) && make\n\
        \ttest -e a/.libs/liba.so && grep 'automake 1.17' a/Makefile.in && grep 'libtool) 2.5' a/ltmain.sh\n\
        \tmsgconv -t UTF-8 a.po && msgfmt a.po && nasm -f elf64 a.asm\n\
        \tpython3 -c 'import ssl, sqlite3, sys; assert sys.version_info[:2] == (3, 13)'\n";
    project.append("tool/Makefile", uses).run("release").succeeds();
}

#[test]
fn a_failed_build_names_the_package_that_it_lacks() {
    let project = Project::tool();
    project.replace("tool/main.c", "stdio.h", "yaml.h");
    project.release_native().exits(1).says("give the product `packages = [\"libyaml-dev\"]`");
    project.run("release --target riscv64-musl").exits(1).says("name it in `uses`");
    project.write("tool/Makefile", "all:\n\tragel a.rl\n");
    project.release_native().exits(1).says("`host-packages = [\"ragel\"]`");
}

#[test]
fn a_failed_suite_names_the_program_or_the_submodule_that_it_lacks() {
    let project = tool("suite = true");
    project.write(
        ".gitmodules",
        "[submodule \"a\"]\n\tpath = tool/cases\n[submodule \"b\"]\n\tpath = unused\n",
    );
    project.append("tool/Makefile", "check:\n\tcat $$PWD/cases/first; ragel -v\n");
    let failed = project.release_native();
    let failed = failed.exits(1).says("`host-packages = [\"ragel\"]`");
    assert!(!failed.says("the submodule tool/cases is empty").stderr.contains("submodule unused"));
}

#[test]
fn code_that_only_older_compilers_take_gets_the_flag() {
    let project = tool(DEBIAN);
    project.append("tool/main.c", "int *old(long *number) { return number; }\n");
    let flag = "\"-Wno-error=incompatible-pointer-types\"";
    project.release_native().exits(1).says(&format!("add {flag} to `cflags`"));
    project.replace("matrix.toml", DEBIAN, &format!("{DEBIAN}\ncflags = [{flag}]"));
    project.release_native().succeeds();
}
