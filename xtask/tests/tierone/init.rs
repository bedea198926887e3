use crate::cargo_projects::hello;
use crate::support::{Project, finish, program};

#[test]
fn a_make_project_releases_after_init() {
    let project = Project::tool();
    project.shell("rm matrix.toml").succeeds();
    project.write("Makefile", "VERSION := 2.5\nall:\n\t$(MAKE) -C tool\n");
    project.run("init").succeeds();
    assert_eq!(project.names_in("tool"), ["Makefile", "main.c"]);
    let schema = project.read("matrix.toml").lines().next().unwrap().replace("#:schema ", "");
    assert_eq!(project.read(&schema), project.run("schema").succeeds().stdout);
    assert!(!project.read("matrix.toml").contains("builder"));
    project.run("release --target riscv64-musl").succeeds().says("1 passed");
    assert!(project.path("dist/tool-2.5-linux-riscv64-musl.tar.gz").exists());
}

#[test]
fn a_cargo_project_releases_after_init_with_the_features_that_its_program_needs() {
    let project = hello();
    project.shell("rm matrix.toml").succeeds();
    project.append("Cargo.toml", "[features]\ncli = []\n[[bin]]\nname = \"greet\"\npath = \"src/main.rs\"\nrequired-features = [\"cli\"]\n");
    project.run("init").succeeds();
    project.release_native().succeeds().says("1 passed");

    project.replace("matrix.toml", "features = [\"cli\"]", "");
    project.release_native().exits(1).says("Cargo did not build bin/greet");
}

#[test]
fn init_overwrites_nothing_and_needs_a_project() {
    let project = Project::tool();
    let before = project.read("matrix.toml");
    project.write(".github/workflows/ci.yml", "mine");
    project.run("init").succeeds().says("kept");
    assert_eq!(project.read(".github/workflows/ci.yml"), "mine");
    assert_eq!(
        project.names_in(".github/workflows"),
        ["ci.yml", "nightly.yml", "release.yml", "tierone-ci.yml"]
    );
    assert_eq!(project.read("matrix.toml"), before);
    Project::empty()
        .run("init")
        .exits(2)
        .says("none of Cargo.toml, go.mod, meson.build, CMakeLists.txt, configure, Makefile");
}

#[test]
fn init_makes_git_ignore_the_output_once_and_keeps_the_rest() {
    for (before, added) in [
        (None, "/dist/\n"),
        (Some("*.o"), "\n/dist/\n"),
        (Some("\u{feff}"), "/dist/\n"),
        (Some("\u{feff}*.o\r\n*.json"), "\r\n/dist/\r\n"),
        (Some("\u{feff}dist\r\n"), ""),
        (Some("dist/*\n"), ""),
        (Some("/dist/\n!dist\n"), "/dist/\n"),
    ] {
        let project = Project::tool();
        project.shell("git init -q && git config core.excludesFile /dev/null").succeeds();
        before.map(|text| project.write(".gitignore", text));
        for _ in 0..2 {
            project.run("init").succeeds();
            assert_eq!(project.read(".gitignore"), before.unwrap_or_default().to_owned() + added);
        }
        project.write("dist/file", "").shell("git check-ignore dist/file").succeeds();
    }

    let before_git = Project::tool();
    for _ in 0..2 {
        before_git.run("init").succeeds();
        assert_eq!(before_git.read(".gitignore"), "/dist/\n");
    }
    before_git.write(".gitignore", "a\0\n\0").run("init").succeeds().says("not in UTF-8");
    assert_eq!(before_git.read(".gitignore"), "a\0\n\0");
}

#[test]
fn bash_completes_verbs() {
    let project = Project::empty();
    project.write("completions", &project.run("completions bash").succeeds().stdout);
    let complete = "source ./completions; COMP_WORDS=(tierone rel) COMP_CWORD=1; _tierone tierone rel tierone; echo ${COMPREPLY[*]}";
    project.shell(&format!("bash -c '{complete}'")).succeeds().says("release");
}

#[test]
fn a_makefile_that_tests_itself_and_links_its_own_library_releases_after_init() {
    let project = Project::empty();
    let makefile = "all: libword.a greet test\ntest: greet\n\tLD_LIBRARY_PATH=. ./greet\n\
        greet: main.c libword.so\n\t$(CC) -o $@ main.c -L. -lword\n\
        libword.so: word.pic\n\t$(CC) -shared -o $@ -Wl,-soname,libword.so.1 $^ && ln -s $@ $@.1\n\
        libword.a: word.o\n\t$(AR) rc $@ $^\n\
        word.pic: word.c\n\t$(CC) -v && $(CC) -dumpmachine >machine && ! grep -F . machine\n\t$(CC) -fPIC -c -o $@ $^\n";
    project
        .write("greet-3.1/Makefile", makefile)
        .write("greet-3.1/word.c", "int word(void) { return 0; }\n")
        .write("greet-3.1/main.c", "int word(void);\nint main(void) { return word(); }\n");
    let run = |arguments| finish(project.command(arguments).current_dir(project.path("greet-3.1")));
    run("init").succeeds();
    assert_eq!(run("release --target riscv64").succeeds().stdout.matches("1 passed").count(), 2);
    project
        .shell("tar -tzf greet-3.1/dist/greet-3.1-linux-riscv64.tar.gz")
        .says("lib/libword.so.1");
}

#[test]
fn tests_and_generators_stay_out_of_what_a_makefile_ships() {
    let project = Project::empty();
    let makefile = "all: a.out libone.so one_test\na.out: table.c\n\t$(CC) table.c\ntable.c: maketab\n\t./maketab >$@\n\
        maketab: gen.c\n\t$(CC) -o $@ gen.c\nlibone.so:\n\t$(CC) -shared -o $@ gen.c\none_test:\n\t$(CC) -o $@ gen.c\n";
    let header =
        "#define ZLIB_VERSION \"1.3\"\n#define MY_VERSION_MAJOR 1\n#define MY_VERSION_MINOR 10\n";
    project
        .write("Makefile", makefile)
        .write("gen.c", "")
        .write("lib/my.h", header)
        .commit("Start");
    project.shell("git tag v1.9").succeeds();
    project.run("init").succeeds();
    let matrix = project.read("matrix.toml");
    assert!(matrix.contains("version = \"1.10\"\n"), "{matrix}");
    assert!(
        matrix.contains(
            "build\n\"bin/my-project\" = \"a.out\"\n\"lib/libone.so\" = \"libone.so\"\n\n"
        ),
        "{matrix}"
    );
}

#[test]
fn init_finds_the_packages_of_each_build_system() {
    let go = "package main\n\n// #cgo windows LDFLAGS: -lssl\n// #cgo pkg-config: yaml-0.1\nimport \"C\"\n";
    let source =
        "#include <stdio.h>\n#include \"yaml.h\"\n#if TLS\n#include <openssl/ssl.h>\n#endif\n";
    for files in [
        [("Makefile", "a:\n\t$(CC) -o a a.c -lm -lyaml\n"), ("a.c", "")],
        [("configure.ac", "AC_CHECK_LIB(yaml, f)\nLIBS=-lssl\n"), ("a.c", source)],
        [
            ("CMakeLists.txt", "add_subdirectory(a)"),
            ("a/CMakeLists.txt", "pkg_check_modules(Y REQUIRED yaml-0.1>=0.1)"),
        ],
        [
            ("meson.build", "subdir('a')"),
            ("a/meson.build", "dependency('yaml-0.1')\ndependency('openssl', required: false)"),
        ],
        [("go.mod", "module a\n"), ("a.go", go)],
        // Without these, no test would run.
        [
            (
                "meson.build",
                "y = dependency('yaml-0.1', required: false)\nif y.found()\ntest('a', a)\nendif",
            ),
            ("a.c", ""),
        ],
        [
            (
                "CMakeLists.txt",
                "pkg_check_modules(Y yaml-0.1)\nif(Y_FOUND)\nadd_subdirectory(tests)\nendif()",
            ),
            ("a.c", ""),
        ],
    ] {
        let project = Project::empty();
        files.iter().for_each(|(name, text)| _ = project.write(name, text));
        project.run("init").succeeds();
        let matrix = project.read("matrix.toml");
        assert!(
            matrix.contains("\npackages = [\"libyaml-dev\"]")
                && matrix.contains("\nexclude = [\"musl\"]  # "),
            "{matrix}"
        );
    }
}

#[test]
fn a_module_that_a_makefile_asks_for_aloud_is_needed() {
    if program("pkg-config").is_none() {
        return;
    }
    let project = Project::empty();
    let text = "ifndef OFF\n  A := $(shell pkg-config --libs yaml-0.1)\n  B := $(shell pkg-config --libs openssl 2>/dev/null)\nendif\nall:\n";
    project.write("Makefile", text).run("init").succeeds();
    assert!(project.read("matrix.toml").contains("\npackages = [\"libyaml-dev\"]"));
}

#[test]
fn init_turns_tests_on_and_says_what_a_tarball_lacks() {
    let project = Project::empty();
    let text = "project(greet)\noption(GREET_BUILD_TESTS \"\" OFF)\noption(GREET_FAST \"\" ON)\n\
        if(GREET_FAST)\nadd_subdirectory(third_party/fast)\nendif()\nadd_test(a b)\n";
    project.write("CMakeLists.txt", text).run("init").succeeds();
    let matrix = project.read("matrix.toml");
    assert!(matrix.contains("[\"-DGREET_BUILD_TESTS=ON\", \"-DGREET_FAST=OFF\"]"), "{matrix}");
    assert!(matrix.contains("it needs third_party/fast"), "{matrix}");
}

#[test]
fn init_looks_below_the_top_and_says_when_it_cannot_choose() {
    let project = Project::empty();
    let makefile = "tool: main.c ../shared.h\n\t$(CC) -o $@ main.c\ncheck: tool\n\t./tool\n";
    project
        .write("code/one/Makefile", makefile)
        .write("code/two/Makefile", "")
        .write("doc/Makefile", "");
    project.run("init").exits(2).says("such as code/one, code/two");
    project.shell("mv code/one code/src && git init -q code").succeeds();
    project.run("init").exits(2).says("such as code/src");
    project.shell("rm -r code/.git").succeeds();
    project.write("code/shared.h", "").write("code/src/main.c", "int main(void) { return 0; }\n");
    project.run("init").succeeds();
    assert!(project.read("matrix.toml").contains("make = { dir = \"code/src\" }"));
    project.release_native().succeeds().says("1 of 1 tests");
}

#[test]
fn of_two_build_systems_init_takes_the_one_with_the_tests() {
    for (recipe, chosen) in [("./probe", "\nmake = "), ("cmake --build out", "\ncmake = ")] {
        let project = Project::empty();
        project.write("CMakeLists.txt", "project(tool C)\n");
        project.write("Makefile", &format!("all:\ntest:\n\t{recipe}\n"));
        project.run("init").succeeds();
        assert!(project.read("matrix.toml").contains(chosen), "{recipe}");
    }
}

#[test]
fn a_configure_that_a_build_cannot_use_is_made_again() {
    for (change, is_made) in
        [("true", false), ("rm Makefile.in", true), ("echo configure >.gitignore", true)]
    {
        let project = Project::empty();
        project
            .shell(&format!(
                "git init -q; touch configure configure.ac Makefile.am Makefile.in; {change}"
            ))
            .succeeds();
        project.run("init").succeeds();
        assert_eq!(project.read("matrix.toml").contains("automake"), is_made, "{change}");
    }
}

#[test]
fn init_turns_off_documents_that_take_a_tool() {
    let cmake = "option(A_DOC \"\" ON)\noption(A_BUILD_DOCS \"\" ON)\nif(A_BUILD_DOCS)\nfind_package(Doxygen REQUIRED)\nendif()\n";
    let meson = "find_program('doxygen', required: get_option('documentation'))\n";
    for (file, text, option) in [
        ("CMakeLists.txt", cmake, "A_BUILD_DOCS=OFF"),
        ("meson.build", meson, "documentation=disabled"),
    ] {
        let project = Project::empty();
        project
            .write("meson.options", "option('documentation', type: 'feature', value: 'enabled')");
        project.write(file, text).run("init").succeeds();
        let matrix = project.read("matrix.toml");
        assert!(
            matrix.contains(&format!("[\"-D{option}\"]")) && !matrix.contains("host-packages"),
            "{matrix}"
        );
    }
}

#[test]
fn a_checkout_gets_texinfo_for_its_manual_and_the_flag_for_its_tests() {
    let project = Project::empty();
    let offer = |flag: &str| format!("AC_ARG_ENABLE(x, [AS_HELP_STRING([{flag}], [help])])\n");
    project.write("configure.ac", &["--enable-slow-tests", "--enable-tests"].map(offer).concat());
    project.write("doc/Makefile.am", "info_TEXINFOS = a.texi\n").run("init").succeeds();
    let matrix = project.read("matrix.toml");
    assert!(
        matrix.contains("options = [\"--enable-tests\"]") && matrix.contains("\"texinfo\""),
        "{matrix}"
    );
}

#[test]
fn for_ci_alone_there_is_one_workflow_and_no_word_of_releases() {
    let project = Project::tool();
    project.shell("rm matrix.toml").succeeds();
    project.write("Makefile", "all:\n\t$(MAKE) -C tool\ncheck:\n\ttool/out/tool\n");
    let said = project.run("init --ci").succeeds().says("run `").says(" test`");
    assert_eq!(project.names_in(".github/workflows"), ["targets.yml"]);
    let workflow = project.read(".github/workflows/targets.yml");
    assert!(workflow.lines().count() < 60, "{workflow}");
    // Here it has to say that it knows of no release of Tierone.
    let workflow = String::from_iter(workflow.lines().filter(|it| !it.contains("::error::")));
    let all = [workflow, project.read("matrix.toml"), said.stdout].concat().to_lowercase();
    assert!(!all.contains("release") && !all.contains("publish"), "{all}");
    project.run("test --target riscv64").succeeds().says("1 of 1 tests");
    assert!(!project.path("dist").exists() && !project.path(".gitignore").exists());
}

#[test]
fn a_crate_that_is_only_a_library_runs_its_tests_after_init() {
    let project = Project::empty();
    let tests = "#[test]\nfn a_missing_program_is_an_error() { assert!(std::process::Command::new(\"/no/such\").spawn().is_err()) }\n\
        #[test]\nfn itself() { assert!(std::process::Command::new(std::env::current_exe().unwrap()).arg(\"--list\").status().unwrap().success()) }\n";
    project
        .write(
            "Cargo.toml",
            "[package]\nname = \"part\"\nversion = \"1.0.0\"\nedition = \"2021\"\n",
        )
        .write("src/lib.rs", tests);
    project.run("init").succeeds();
    assert!(!project.path("Cargo.lock").exists());
    project.run("release --target riscv64-gnu").succeeds().says("2 of 2 tests");
}
