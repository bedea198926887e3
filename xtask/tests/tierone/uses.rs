//! A library that is another product.

use crate::support::Project;

fn with_library() -> Project {
    let project = Project::tool();
    let library = "cmake_minimum_required(VERSION 3.10)\nproject(word C)\noption(BUILD_SHARED_LIBS \"\" ON)\n\
        add_library(word word.c)\ninstall(TARGETS word)\ninstall(FILES word.h TYPE INCLUDE)\n";
    project
        .replace("matrix.toml", "files =", "uses = ['word']\nfiles =")
        .append("matrix.toml", "[product.word]\nversion = '3'\ncmake.dir = 'word'\n")
        .write("word/CMakeLists.txt", library)
        .write("word/word.h", "const char *word(void);\n")
        .write("word/word.c", "const char *word(void) { return \"hello from tool\"; }\n")
        .write(
            "tool/main.c",
            "#include <stdio.h>\n#include <word.h>\nint main(void) { return puts(word()) < 0; }\n",
        )
        .replace("tool/Makefile", "$(LDFLAGS)", "-lword && $@");
    project
}

#[test]
fn a_used_library_serves_both_libcs_and_a_change_to_it_reaches_its_user() {
    let project = with_library();
    let release = || project.run("release --product tool --target riscv64");
    assert_eq!(release().succeeds().stdout.matches("1 passed").count(), 2);
    project.shell("tar -tzf dist/tool-1.2.0-linux-riscv64.tar.gz").says("lib/libword.so");
    assert!(project.read("dist/tool-1.2.0.cdx.json").contains("\"word\""));
    project.replace("word/word.c", "hello", "bye");
    release().exits(1).says("did not print");
}

#[test]
fn what_cannot_be_built_first_is_refused() {
    for (keys, complaint) in [
        ("uses = ['tool']", "built before itself"),
        ("uses = ['wort']", "did you mean `word`?"),
        ("exclude = ['musl']", "`word` is not built for x64-musl"),
    ] {
        with_library().append("matrix.toml", keys).run("plan").exits(2).says(complaint);
    }
}
