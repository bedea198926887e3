//! What a change rebuilds, and what the compiler is spared.

use crate::cargo_projects::hello;
use crate::support::{NATIVE, Project};

fn builds(project: &Project) -> bool {
    project.release_native().succeeds().steps_done().iter().any(|step| step.starts_with("build"))
}

#[test]
fn a_comment_in_the_matrix_rebuilds_nothing() {
    let with_suite = Project::tool();
    with_suite.replace("matrix.toml", "files =", "suite.run = ['out/tool']\nfiles =");
    for project in [Project::tool(), with_suite, hello()] {
        project.write(".gitignore", "/dist\nCargo.lock\n").commit("Start");
        assert!(builds(&project));
        assert!(!builds(project.append("matrix.toml", "# A remark.\n")));
    }
}

#[test]
fn a_build_depends_on_what_it_opens_and_on_what_a_listing_shows() {
    let project = Project::tool();
    project.write(".gitignore", "/dist").write("notes", "a").write("tool/flag", "").commit("Start");
    assert!(builds(&project));
    project.write("notes", "another").commit("Change what no build reads");
    assert!(!builds(&project));
    assert!(builds(project.write("tool/flag", "no longer empty")));
    assert!(builds(project.write("elsewhere", "")));

    assert!(builds(project.append("tool/Makefile", "\tcat ../notes ../matrix.toml\n")));
    assert!(builds(project.write("notes", "a third")));
    assert!(builds(project.append("matrix.toml", "# A remark.\n")));

    assert!(builds(project.append("tool/Makefile", "\tgit describe --always\n")));
    project.commit("Change only the commit");
    assert!(builds(&project));
}

#[test]
fn a_crate_that_includes_the_matrix_gets_its_comments() {
    let project = hello();
    project.append("src/main.rs", "const _: &str = include_str!(\"../matrix.toml\");\n");
    assert!(builds(&project));
    assert!(builds(project.append("matrix.toml", "# A remark.\n")));
}

#[test]
fn an_object_is_compiled_again_only_if_it_could_differ() {
    for builder in ["zig", "debian"] {
        let project = Project::tool();
        let makefile = "all: main.o word.o\n\tmkdir out; $(CC) -o out/tool $^\n\tcat word.d; echo runs: $$(wc -l <../../tools/read-dirs)\n\
            %.o: %.c\n\t$(CC) -MMD -Ifirst -Isecond -c $<\n";
        project
            .replace("matrix.toml", "files = {", &format!("targets = ['{NATIVE}']\nbuilder = '{builder}'\nfiles = {{"))
            .replace("matrix.toml", "expect = \"hello from tool\"", "")
            .write("tool/Makefile", makefile)
            .write("tool/main.c", "int puts(const char *);\nextern const char word[];\nint main(void) { puts(word); }\n")
            .write("tool/word.c", "#include <word.h>\n#warning a remark\nconst char word[] = WORD;\n")
            .write("tool/first/other.h", "")
            .write("tool/second/word.h", "#define WORD \"one\"\n");
        // Returns how often a compiler ran.
        let prints = |word: &str| {
            project.release_native().succeeds();
            project.shell("tar -xzf dist/*64.tar.gz -C .. && ../tool-*/bin/tool").says(word);
            let log = project.read(&format!("../work/logs/build/tool/{NATIVE}.log"));
            assert!(log.contains("a remark") && log.contains("/word.h"), "{log}");
            log.lines().find_map(|it| it.strip_prefix("runs: ")).unwrap().parse::<u8>().unwrap()
        };
        prints("one");
        project.append("tool/Makefile", "# No object changes.\n");
        let linking = prints("one");
        project.write("tool/second/word.h", "#define WORD \"two\"\n");
        assert_eq!(prints("two"), linking + 1);
        project.write("tool/first/word.h", "#define WORD \"six\"\n");
        assert_eq!(prints("six"), linking + 1);

        project.write("tool/first/word.h", "#if __has_include(<ten.h>)\n#define WORD \"ten\"\n#else\n#define WORD \"nil\"\n#endif\n");
        prints("nil");
        project.write("tool/second/ten.h", "");
        prints("ten");
    }
}
