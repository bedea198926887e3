//! Small projects of each build system, from `init` to a release that has passed their own tests.

use serde_json::Value;

use crate::support::{NATIVE, Project, program};

/// A library, a program that uses it, and a test that passes unless it gets an argument.
fn sources() -> Project {
    let project = Project::empty();
    project
        .write("greet.h", "const char *greeting(void);\n")
        .write("greet.c", "const char *greeting(void) { return \"hello\"; }\n")
        .write("main.c", "#include <stdio.h>\n#include \"greet.h\"\nint main(void) { return puts(greeting()) < 0; }\n")
        .write("probe.c", "#include \"greet.h\"\nint main(int count, char **words) { return *greeting() != 'h' || count > 1; }\n")
        .write("greet.pc", "prefix=/usr/local\nName: greet\nDescription: Greets\nVersion: 2.1\nCflags: -I/usr/local/include\n");
    project
}

pub fn cmake() -> Project {
    let project = sources();
    project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.10)\nproject(Greet VERSION 2.1 LANGUAGES C)\n\
        find_library(MATH m REQUIRED)\nfind_path(OF_THE_HOST zlib.h)\n\
        if(OF_THE_HOST OR CMAKE_CROSSCOMPILING)\n  message(FATAL_ERROR \"not as on the target\")\nendif()\n\
        add_library(greet SHARED greet.c)\nadd_executable(hello main.c)\nadd_executable(probe EXCLUDE_FROM_ALL probe.c)\n\
        target_link_libraries(hello greet ${MATH})\ntarget_link_libraries(probe greet)\n\
        enable_testing()\nadd_test(NAME good COMMAND probe)\nadd_test(NAME \"a.bad+one\" COMMAND probe fail)\n\
        install(TARGETS greet hello)\ninstall(FILES greet.h TYPE INCLUDE)\ninstall(FILES greet.pc DESTINATION lib/pkgconfig)\n");
    project
}

pub fn meson() -> Project {
    let project = sources();
    project.write("meson.build", "project('greet', 'c', version: '2.1')\ngreet = shared_library('greet', 'greet.c', install: true)\n\
        assert(get_option('buildtype') == 'plain' and get_option('optimization') == '3')\n\
        executable('hello', 'main.c', link_with: greet, install: true)\nprobe = executable('probe', 'probe.c', link_with: greet)\n\
        test('good', probe)\ntest('a.bad+one', probe, args: ['fail'])\n\
        install_headers('greet.h')\ninstall_data('greet.pc', install_dir: 'lib/pkgconfig')\n");
    project
}

const MAKEFILE: &str = "VERSION = 2.1\nall: hello\nlibgreet.so: greet.c\n\t$(CC) -shared -fPIC -Wl,-soname,$@ -o $@ greet.c\n\
    hello: main.c libgreet.so\n\t$(CC) -o $@ main.c -L. -lgreet\nprobe: probe.c greet.c\n\t$(CC) -o $@ $^\n\
    check: probe\n\t@test \"$$PWD\" = \"$${PWD%/}\" && ./probe && echo 'PASS: good'\n\t@./probe fail || { echo 'FAIL: a.bad+one'; false; }\n\
    install: all\n\tinstall -sDt $(DESTDIR)$(prefix)/bin hello\n\tinstall -Dt $(DESTDIR)$(prefix)/lib libgreet.so\n\
    \tinstall -m644 -Dt $(DESTDIR)$(prefix)/include greet.h\n\tinstall -m644 -Dt $(DESTDIR)$(prefix)/lib/pkgconfig greet.pc\n";

pub fn make() -> Project {
    let project = sources();
    project.write("Makefile", MAKEFILE);
    project
}

fn configure() -> Project {
    let project = sources();
    let script = "#!/bin/sh\nset -e\n$CC -o conftest probe.c greet.c && ./conftest\n\
                  { echo \"prefix = ${1#--prefix=}\"; echo CC = gcc; cat Makefile.in; } >Makefile\n";
    project
        .write("configure", script)
        .write("Makefile.in", &MAKEFILE.replace("DESTDIR", "DSTROOT"))
        .write("VERSION", "2.1\n");
    project
}

pub fn tests_of(manifest: &Value, target: &str) -> Vec<String> {
    let checks = manifest["checks"].as_array().unwrap();
    let suite = checks.iter().find(|it| it["name"] == "suite" && it["target"] == target).unwrap();
    let describe = |test: &Value| {
        let words = ["name", "outcome", "reason"].map(|key| test[key].as_str());
        Vec::from_iter(words.into_iter().flatten()).join(": ")
    };
    suite["tests"].as_array().unwrap().iter().map(describe).collect()
}

/// The project's one failing test stops its release, until that test is left out.
fn passes_its_suite_but_for(project: &Project, bad: &str, good: &str) -> String {
    project.run("init").succeeds();
    let release = format!("release --target {NATIVE} --target riscv64-gnu");
    project.run(&release).exits(1).says(&format!("suite failed: 1 of 2 tests failed: {bad}"));
    let failed = [format!("{bad}: failed: it fails on {NATIVE} too"), format!("{good}: passed")];
    assert_eq!(tests_of(&project.manifest(), "riscv64-gnu"), failed);

    project.replace(
        "matrix.toml",
        "suite = true",
        &format!("suite.skip.'{bad}' = 'it is <meant> to fail'"),
    );
    project.run(&release).succeeds().says("1 of 2 tests");
    assert_eq!(project.run(&release).succeeds().steps_done(), [""; 0]);
    assert!(!project.run("verify").succeeds().stderr.contains("no check ran"));
    project
        .run("report --format junit")
        .says(&format!("name=\"{bad}\"><skipped message=\"it is &lt;meant&gt; to fail\"/>"));
    let tarball = format!("dist/*-linux-{}.tar.gz", NATIVE.trim_end_matches("-gnu"));
    let listing = format!(
        "mkdir ../here && tar -C ../here --strip-components=1 -xzf {tarball} && cd ../here && find . -type f | sort | xargs"
    );
    project
        .shell(&listing)
        .succeeds()
        .stdout
        .replace("./", "")
        .replace("THIRD-PARTY-LICENSES.txt ", "")
}

fn ships_what_it_installs(project: Project) {
    let shipped = passes_its_suite_but_for(&project, "a.bad+one", "good");
    assert_eq!(shipped, "bin/hello include/greet.h lib/libgreet.so lib/pkgconfig/greet.pc\n");
    assert_eq!(project.manifest()["tag"], "v2.1");
    project.shell("../here/bin/hello").succeeds().says("hello");
    assert!(
        project.read("../here/lib/pkgconfig/greet.pc").contains("-I${pcfiledir}/../../include")
    );
}

#[test]
fn a_cmake_project_needs_only_init() {
    ships_what_it_installs(cmake());
}

#[test]
fn a_meson_project_needs_only_init() {
    ships_what_it_installs(meson());
}

#[test]
fn a_tests_own_time_limit_allows_for_the_suites_beside_it() {
    let [cmake, meson] = [cmake(), meson()];
    // Tests that are discovered after the build, as GoogleTest's are, lie in such a file.
    cmake
        .write("below/found.cmake", "add_test(slow sleep 2)\nset_tests_properties(slow PROPERTIES TIMEOUT 1)\n")
        .write("below/CMakeLists.txt", "set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/found.cmake)\n")
        .replace("CMakeLists.txt", "add_test(NAME \"a.bad+one\" COMMAND probe fail)", "add_subdirectory(below)");
    meson.replace(
        "meson.build",
        "probe, args: ['fail']",
        "find_program('sleep'), args: ['2'], timeout: 1",
    );
    for project in [cmake, meson] {
        project.run("init").succeeds();
        project.run(&format!("test --jobs 6 --target {NATIVE}")).succeeds().says("2 of 2 tests");
    }
}

#[test]
fn a_make_project_that_installs_itself_needs_only_init() {
    ships_what_it_installs(make());
    let by_prefix = make();
    let filling = "\tsed -i s,/usr/local,$(prefix), $(prefix)/lib/pkgconfig/greet.pc\n";
    by_prefix.write("Makefile", &(MAKEFILE.replace("$(DESTDIR)", "") + filling));
    ships_what_it_installs(by_prefix);
}

#[test]
fn a_project_with_its_own_configure_needs_only_init() {
    ships_what_it_installs(configure());
}

#[test]
fn musl_is_left_out_only_if_no_switch_makes_the_libraries_static() {
    for project in [cmake(), meson(), make()] {
        project.run("init").succeeds();
        assert!(project.read("matrix.toml").contains("exclude = [\"musl\"]  # musl programs"));
    }
    let (project, shared) = (cmake(), "add_library(greet SHARED greet.c)");
    let choice = format!(
        "option(GREET_ENABLE_SHARED \"\" ON)\nif(GREET_ENABLE_SHARED)\n{shared}\nelse()\nadd_library(greet greet.c)\nendif()"
    );
    project.replace("CMakeLists.txt", shared, &choice).replace("CMakeLists.txt", " fail)", ")");
    project.run("init").succeeds();
    project.run("release --target riscv64-musl").succeeds().says("2 of 2 tests");
}

#[test]
fn googletest_stands_in_for_an_empty_submodule_and_for_a_download() {
    let project = Project::empty();
    let text = "cmake_minimum_required(VERSION 3.14)\nproject(greet C CXX)\nadd_subdirectory(third_party/googletest EXCLUDE_FROM_ALL)\n\
        if(NOT EXISTS ${FETCHCONTENT_SOURCE_DIR_GOOGLETEST}/googlemock)\nmessage(FATAL_ERROR no)\nendif()\n";
    project.write("CMakeLists.txt", text).shell("mkdir -p third_party/googletest").succeeds();
    project.run("init").succeeds();
    project.run("release --target riscv64-gnu").succeeds();
}

#[test]
fn a_go_project_needs_only_init() {
    if program("go").is_none() {
        return;
    }
    let project = Project::empty();
    let tests = "package main\n\nimport \"testing\"\n\nfunc TestGood(t *testing.T) { t.Run(\"inner\", func(*testing.T) {}) }\n\
                 func TestBad(t *testing.T) { t.Fatal(\"as planned\") }\n";
    project
        .write("go.mod", "module example.invalid/greet/v2\n\ngo 1.20\n")
        .write("main.go", "package main\n\nfunc main() { println(\"hello\") }\n")
        .write("main_test.go", tests);
    assert_eq!(passes_its_suite_but_for(&project, "TestBad", "TestGood"), "bin/greet\n");
    assert!(project.read("dist/greet-0.1.0.cdx.json").contains("pkg:golang/stdlib@go1."));
}

#[test]
fn a_users_command_finds_the_tools_that_were_set_up() {
    for (project, run) in
        [(cmake(), "['ctest', '-R', 'good']"), (meson(), "['sh', '-c', 'meson test good']")]
    {
        project.run("init").succeeds();
        project.replace("matrix.toml", "suite = true", &format!("suite.run = {run}"));
        project.run(&format!("test --target {NATIVE}")).succeeds().says("1 of 1 tests");
        project.run(&format!("run --target {NATIVE} -- which ninja")).succeeds().says("/ninja-");
    }
}

#[test]
fn a_suite_that_runs_nothing_or_too_long_fails() {
    let project = Project::tool();
    project.append("tool/Makefile", "check:\n").replace(
        "matrix.toml",
        "files =",
        "suite = true\nfiles =",
    );
    project.release_native().exits(1).says("it ran no test");
    project.replace(
        "matrix.toml",
        "suite = true",
        "suite = { run = ['sleep', '600'], timeout = 1 }",
    );
    project.release_native().exits(1).says("timed out after 1 s").says("--check suite");
    project.replace("matrix.toml", "['sleep', '600'], timeout = 1", "['out/tool']");
    project.run(&format!("test --target {NATIVE} --check suite")).succeeds().says("1 of 1 tests");
}

#[test]
fn an_install_goal_that_leaves_destdir_never_runs() {
    for obeying in ["", "\tinstall -Dt $(DESTDIR)/bin out/tool\n"] {
        let project = Project::tool();

        let mark = project.path("../installed");
        let goal = format!(
            "install:\n\tsh -c \"touch '{}'\"\n{obeying}\tcp main.c /nonexistent/tool\n",
            mark.display()
        );
        project.append("tool/Makefile", &goal);
        project.write("matrix.toml", "[product.tool]\nversion = '1'\nmake.dir = 'tool'\n");
        project.release_native().exits(1).says("no `install` goal that obeys DESTDIR");
        project.shell("rm matrix.toml").succeeds();
        project.run("init").succeeds();
        project.release_native().succeeds();
        assert!(!mark.exists());
    }
}

#[test]
fn go_builds_for_the_target_under_a_makefile() {
    if program("go").is_none() {
        return;
    }
    let project = Project::tool();
    project
        .write("tool/Makefile", "all:\n\tgo build -o out/tool main.go\n")
        .write("tool/main.go", "package main\n\nfunc main() { println(\"hello from tool\") }\n");
    project.run("release --target riscv64-gnu").succeeds();
}

#[test]
fn zig_links_an_archive_that_was_asked_to_be_thin() {
    let project = Project::tool();
    let archives = ["csrDT", "-rcT", "--thin rc", "-r -T"].map(|flags| {
        format!("\trm -f libT.a; $(AR) {flags} libT.a main.o; $(CC) -o out/tool libT.a\n")
    });
    project.write("tool/Makefile", &format!("all: main.o\n\tmkdir out\n{}", archives.concat()));
    project.release_native().succeeds();
}

#[test]
fn a_makefile_keeps_the_flags_in_its_ar() {
    let project = Project::tool();
    project.write("tool/Makefile", "AR = ar rc\nall: main.o\n\t$(AR) libmain.a main.o\n\tmkdir out; $(CC) -o out/tool libmain.a\n");
    project.run("release --target riscv64-gnu").succeeds();
}

#[test]
fn a_config_sub_that_does_not_know_the_target_is_not_asked() {
    let project = configure();
    let asking = "# Generated by GNU Autoconf\nbuild=${ac_cv_build:-$(sh config.sub riscv64-linux-gnu)}\n\
                  test $build = riscv64-unknown-linux-gnu\n$CC";
    project.replace("configure", "$CC", asking).write("config.sub", "exit 1\n");
    project.run("init").succeeds();
    project.replace("configure", "echo CC = gcc;", "").replace(
        "Makefile.in",
        "./probe fail",
        "./probe",
    );
    project.run("release --target riscv64-gnu").succeeds();
}

#[test]
fn an_installed_libtool_links_for_the_target() {
    let project = sources();
    let link = "libtool --mode=link --tag=CC $(CC)";
    let makefile = format!(
        "hello:\n\tlibtool --mode=compile --tag=CC $(CC) -c greet.c\n\
         \t{link} -rpath /usr/local/lib -o libgreet.la greet.lo\n\t{link} -o $@ main.c libgreet.la\ncheck:\n\t./hello\n\
         install:\n\tmkdir -p $(DESTDIR)/lib\n\tlibtool --mode=install install libgreet.la $(DESTDIR)/lib\n"
    );
    project.write("Makefile", &makefile).run("init").succeeds();
    project.run("release --target riscv64-gnu --target riscv64-musl").succeeds();
}
