//! A step runs again when anything that it can see has changed, and only then.

use crate::cargo_projects::hello;
use crate::snapshot::{shipped, shipping};
use crate::support::{NATIVE, Project, Run, TIERONE, finish, program};

const NEW_LAYOUT: [(&str, &str); 2] =
    [("RUSTC_BOOTSTRAP", "1"), ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")];

fn release_with(project: &Project, variables: &[(&str, &str)]) -> Run {
    let mut release = project.command(&format!("release --target {NATIVE}"));
    finish(release.envs(variables.iter().copied())).succeeds()
}

/// What the one program in the native tarball prints.
fn printed(project: &Project, variables: &[(&str, &str)]) -> String {
    release_with(project, variables);
    let run = "rm -rf ../x; mkdir ../x; tar -xzf dist/*64.tar.gz -C ../x; ../x/*/bin/*";
    project.shell(run).succeeds().stdout.trim().to_owned()
}

#[test]
fn a_variable_is_in_the_key_or_out_of_sight() {
    let project = shipping("echo \"[$$EDITION$$GITHUB_RUN_ID]\" >out");
    release_with(&project, &[("EDITION", "debug")]);
    assert_eq!(shipped(&project), "[debug]\n");
    release_with(&project, &[("GITHUB_RUN_ID", "1")]);
    assert_eq!(shipped(&project), "[]\n");
    let elsewhere = [("GITHUB_RUN_ID", "2"), ("TERM", "other"), ("SSH_AUTH_SOCK", "/other")];
    assert_eq!(release_with(&project, &elsewhere).steps_done(), [""; 0]);

    // As `cargo xtask` sets it.
    for folder in ["a", "b"] {
        let libraries = format!("/opt/lib:{TIERONE}-{folder}");
        let run = release_with(&project, &[("LD_LIBRARY_PATH", &libraries)]);
        assert_eq!(run.steps_done().is_empty(), folder == "b");
    }

    project.append("matrix.toml", "\n[inputs]\nenv = [\"GITHUB_RUN_ID\"]\n");
    for id in ["3", "4"] {
        release_with(&project, &[("GITHUB_RUN_ID", id)]);
        assert_eq!(shipped(&project), format!("[{id}]\n"));
    }
}

#[test]
fn a_checkout_and_a_work_folder_from_an_archive_are_reused_whole() {
    for project in [Project::publishable(), hello()] {
        project.release_native().succeeds();
        let restore = "cd ..; tar -cf all.tar 'my project' work; find 'my project' work -mindepth 1 -delete; tar -xmf all.tar";
        project.shell(restore).succeeds();
        assert_eq!(project.release_native().succeeds().steps_done(), [""; 0]);
    }
}

#[test]
fn a_runs_own_outputs_change_no_key() {
    let project = shipping("touch out");
    let release =
        || project.run("release --out new/out --publish --dir other/site --allow-untested");
    release().succeeds();
    assert_eq!(release().succeeds().steps_done(), [""; 0]);
}

#[test]
fn a_header_and_a_library_outside_the_project_are_in_the_key() {
    let mut builders = vec![("zig", NATIVE, "")];
    if program("riscv64-linux-gnu-gcc").is_some() {
        builders.push(("gcc", "riscv64-gnu", "glibc.riscv64 = \"2.99\"\n"));
    }
    for (builder, target, floor) in builders {
        let project = Project::tool();
        let outside = project.scratch.path().display().to_string();
        project
            .replace("matrix.toml", "make =", &format!("builder = \"{builder}\"\nexclude = [\"musl\"]\n{floor}make ="))
            .replace("tool/Makefile", "main.c $(LDFLAGS)", &format!("main.c -L{outside}/lib -lnone"))
            .write("../lib/libnone.a", "!<arch>\n")
            .write("../word.h", "#define WORD \"hello from tool\"\n")
            .write("tool/main.c", &format!("#include \"{outside}/word.h\"\nint puts(const char *);\nint main(void) {{ puts(WORD); }}\n"));
        let release = || project.run(&format!("release --target {target}"));
        release().succeeds();
        assert_eq!(release().succeeds().steps_done(), [""; 0]);
        project.write("../lib/libnone.a", "not an archive");
        release().exits(1).says("libnone.a");
        project.write("../lib/libnone.a", "!<arch>\n");
        release().succeeds();
        project.write("../word.h", "#define WORD \"bye\"\n");
        release().exits(1).says("did not print");
    }
}

#[test]
fn a_build_script_runs_again_for_what_it_does_not_admit_to_reading() {
    let project = hello();
    project
        .replace("matrix.toml", "expect = \"hello one flagged\"\n", "")
        .replace("matrix.toml", "\n\n", "\nfiles = { made = \"src/made.rs\" }\n\n")
        .write("src/made.rs", "stale")
        .write(".gitignore", "/dist\n/src/made.rs\n")
        .write("../outside.h", "far1")
        .write("words.c", "c1\n#include \"../outside.h\"\n")
        .write("src/main.rs", "fn main() { println!(include!(\"made.rs\")) }")
        .write(
            "build.rs",
            r#"fn main() {
                let var = |name: &str| std::env::var(name).unwrap_or_default();
                let run = |program: &str, args: &str| {
                    let done = std::process::Command::new(program).args(args.split(' ')).output().unwrap();
                    String::from_utf8(done.stdout).unwrap()
                };
                let c = run(&var(&format!("CC_{}", var("TARGET").replace('-', "_"))), "-E -P words.c");
                let all = [c, var("TIERONE_VERSION"), var("EDITION"), run("git", "describe --tags")].join(" ");
                let all = all.split_whitespace().collect::<Vec<_>>().join(" ");
                std::fs::write("src/made.rs", format!("{all:?}")).unwrap();
                println!("cargo::rerun-if-changed=build.rs");
            }"#,
        )
        .commit("Start");
    assert_eq!(printed(&project, &[]), "c1 far1 0.3.0");
    assert_eq!(release_with(&project, &[]).steps_done(), [""; 0]);
    project.shell("tar -xzOf dist/*64.tar.gz --wildcards '*/made'").says("c1 far1");
    assert!(project.read("src/made.rs") == "stale" && !project.path("Cargo.lock").exists());

    project.replace("words.c", "c1", "c2").shell("touch -d 2001-01-01 words.c").succeeds();
    assert_eq!(printed(&project, &[]), "c2 far1 0.3.0");
    assert_eq!(printed(project.write("../outside.h", "far2"), &[]), "c2 far2 0.3.0");
    project
        .replace("matrix.toml", "package =", "version = \"2\"\npackage =")
        .shell("git tag v2")
        .succeeds();
    assert_eq!(printed(&project, &[]), "c2 far2 2 v2");
    project.replace("src/main.rs", "println!(", "println!(\"{}!\", ");
    assert_eq!(printed(&project, &[]), "c2 far2 2 v2!");
    assert_eq!(printed(&project, &[("EDITION", "pro")]), "c2 far2 2 pro v2!");
}

#[test]
fn a_change_compiles_only_the_packages_that_it_can_reach() {
    for layout in [&[][..], &NEW_LAYOUT] {
        let project = hello();
        let manifest = |name: &str| format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\n");
        project
            .append("Cargo.toml", "[dependencies]\nmember.path = \"member\"\nforeign = \"1\"\n")
            .append(
                ".cargo/config.toml",
                "[source]\ncrates-io.replace-with = \"v\"\nv.directory = \"../vendor\"\n",
            )
            .append(
                ".cargo/config.toml",
                "[env]\nSETTINGS = { value = \"settings\", relative = true }\n",
            )
            .write("settings/any.h", "")
            .write("member/Cargo.toml", &manifest("member"))
            .write("member/src/lib.rs", "")
            .write("../vendor/foreign/Cargo.toml", &manifest("foreign"))
            .write("../vendor/foreign/src/lib.rs", "")
            .write("../vendor/foreign/.cargo-checksum.json", "{\"files\": {}}");
        let compiled = |changed: &str| {
            release_with(project.append(changed, "\n"), layout);
            let log = project.read(&format!("../work/logs/build/hello/{NATIVE}.log"));
            let names = ["foreign", "member", "hello"].into_iter();
            names.filter(|name| log.contains(&format!("Compiling {name} "))).collect::<Vec<_>>()
        };
        project.write("notes", "");
        assert_eq!(compiled("notes"), ["foreign", "member", "hello"]);
        assert_eq!(compiled("src/main.rs"), ["hello"]);
        assert_eq!(compiled("notes"), ["member", "hello"]);
        assert_eq!(compiled("settings/any.h"), ["foreign", "member", "hello"]);
    }
}

#[test]
fn a_relative_path_leads_out_of_the_project_and_nothing_there_is_harmed() {
    let project = hello();
    project
        .replace("matrix.toml", "expect = \"hello one flagged\"\n", "")
        .replace("src/main.rs", "../word.txt", "../../beside/word.txt")
        .write("../beside/word.txt", "one");
    assert_eq!(printed(&project, &[]), "hello one flagged");
    assert_eq!(release_with(project.write("../new", ""), &[]).steps_done(), [""; 0]);
    assert_eq!(printed(project.write("../beside/word.txt", "two"), &[]), "hello two flagged");

    project.append("matrix.toml", "\n[inputs]\nignored = [\"../beside\"]\n");
    assert_eq!(printed(project.write("../beside/word.txt", "six"), &[]), "hello six flagged");
    project.run("clean").succeeds();
    assert_eq!(project.read("../beside/word.txt") + &project.read("../new"), "six");
}

#[test]
fn a_dependency_behind_a_link_is_built_and_left_as_it_is() {
    for link in ["ln -s \"$OTHER\" link", "ln -s \"$OTHER\" ../far; ln -s ../far link"] {
        let (project, other) = (hello(), Project::empty());
        other
            .write("part/Cargo.toml", "[package]\nname = \"part\"\n")
            .write("part/src/lib.rs", "pub const WORD: &str = \"one\";")
            .commit("Start");
        project
            .replace("matrix.toml", "expect = \"hello one flagged\"\n", "")
            .replace("Cargo.toml", "[workspace]", "[dependencies]\npart.path = \"link/part\"")
            .write("src/main.rs", "fn main() { println!(\"{}\", part::WORD) }")
            .shell(&format!("OTHER='{}'; {link}", other.dir.display()))
            .succeeds();
        project.commit("Start");
        let state = || other.shell("find . -printf '%p %T@\\n' | sort").stdout;
        let before = state();
        assert_eq!(printed(&project, &[]), "one");
        assert_eq!(state(), before);
        other.replace("part/src/lib.rs", "one", "two");
        assert_eq!(printed(&project, &[]), "two");
    }
}

#[test]
fn a_committed_lock_file_is_never_rewritten() {
    let project = hello();
    project.write(".gitignore", "/dist\n").shell("cargo generate-lockfile --offline").succeeds();
    let lock = project.read("Cargo.lock");
    project.replace("Cargo.toml", "0.3.0", "0.4.0").commit("Forget the lock file");
    project.release_native().exits(1).says("run `cargo update --workspace`");
    assert_eq!(project.read("Cargo.lock"), lock);

    project.append(".gitignore", "Cargo.lock\n").shell("git rm -q --cached Cargo.lock").succeeds();
    project.commit("Ignore it");
    project.release_native().succeeds();
    assert_eq!(project.read("Cargo.lock"), lock);
    assert_eq!(project.manifest()["uncommitted_inputs"], serde_json::json!(["Cargo.lock"]));
}

#[test]
fn cargo_builds_in_its_new_layout_with_configuration_from_above_the_project() {
    let project = hello();
    project.shell("mv .cargo ..; echo 'include = [\"more.toml\"]' | cat - ../.cargo/config.toml >c; mv c ../.cargo/config.toml").succeeds();
    let suffix =
        |text: &str| project.write("../.cargo/more.toml", &format!("env.SUFFIX = \"{text}\"\n"));
    let release = |variables: &[(&str, &str)]| {
        // The work folder is the default one, within the project.
        let mut release = project.command(&format!("release --target {NATIVE}"));
        release.env_remove("TIERONE_WORK_DIR").envs(variables.iter().copied());
        finish(&mut release)
    };
    project.replace("matrix.toml", "flagged", "flagged!");
    suffix("!");
    release(&NEW_LAYOUT).succeeds();
    project.write("word.txt", "two");
    release(&NEW_LAYOUT).exits(1).says("hello two flagged!");
    suffix("?");
    release(&NEW_LAYOUT).exits(1).says("hello two flagged?");
}

#[test]
fn jemalloc_gets_the_largest_page_of_arm64_unless_the_project_chooses() {
    let project = hello();
    project
        .write(
            "src/main.rs",
            "fn main() { println!(\"{:?}\", option_env!(\"JEMALLOC_SYS_WITH_LG_PAGE\")) }",
        )
        .replace("matrix.toml", "hello one flagged\"", "Some(\\\"16\\\")\"");
    project.run("release --target arm64-gnu").succeeds();
    project.append(".cargo/config.toml", "[env]\nJEMALLOC_SYS_WITH_LG_PAGE = \"14\"\n");
    project.run("release --target arm64-gnu").exits(1).says("Some(\"14\")");
}
