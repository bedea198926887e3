use crate::support::{NATIVE, Project, finish, soaks};

pub const MATRIX: &str = r#"[product.hello]
package = "hello"

[[product.hello.check]]
run = ["bin/hello"]
expect = "hello one flagged"
"#;

/// One package whose output shows a file, a variable and a flag of the build.
pub fn hello() -> Project {
    let project = Project::empty();
    project
        .write("matrix.toml", MATRIX)
        .write("Cargo.toml", "[package]\nname = \"hello\"\nversion = \"0.3.0\"\nedition = \"2024\"\n[workspace]\n")
        .write(".cargo/config.toml", "[build]\nrustflags = [\"--cfg\", \"flagged\", \"-Aunexpected_cfgs\"]\n")
        .write("word.txt", "one")
        .write(
            "src/main.rs",
            r#"fn main() {
                let flag = if cfg!(flagged) { "flagged" } else { "plain" };
                println!("hello {} {flag}{}", include_str!("../word.txt"), option_env!("SUFFIX").unwrap_or(""));
                assert!(std::panic::catch_unwind(|| panic!("unwinding works")).is_err());
            }"#,
        );
    project
}

#[test]
fn a_program_with_a_library_and_c_code_serves_both_libcs_from_any_folder() {
    let project = hello();
    project
        .append("Cargo.toml", "[lib]\ncrate-type = [\"cdylib\"]\n")
        .write("src/lib.rs", "unsafe extern \"C\" { safe fn from_c() -> i32; }\n#[unsafe(no_mangle)] pub extern \"C\" fn answer() -> i32 { from_c() }\n")
        .write("answer.c", "int from_c(void) { return 42; }\n")
        .write(
            "build.rs",
            r#"fn main() {
                let var = |name: &str| std::env::var(name).unwrap();
                let (cc, object) = (var(&format!("CC_{}", var("TARGET").replace('-', "_"))), var("OUT_DIR") + "/answer.o");
                let source = var("CARGO_MANIFEST_DIR") + "/answer.c";
                assert!(std::process::Command::new(cc).args(["-fPIC", "-c", &source, "-o", &object]).status().unwrap().success());
                println!("cargo::rustc-link-arg-cdylib={object}");
            }"#,
        );
    project.run("release --target riscv64").succeeds();
    project
        .shell("tar -tzf dist/hello-0.3.0-linux-riscv64-musl.tar.gz")
        .says("lib/libhello.so")
        .says("bin/hello");
    let manifest = project.manifest();
    let musl = manifest["artifacts"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["target"] == "riscv64-musl")
        .unwrap();
    assert_eq!(musl["libraries"], serde_json::json!(["libc.so"]));
    project.run("verify --rebuild").succeeds();
}

#[test]
fn every_kind_of_input_is_watched() {
    let project = hello();
    project.release_native().succeeds();
    assert_eq!(project.release_native().succeeds().steps_done(), [""; 0]);

    let release = || project.command(&format!("release --target {NATIVE}"));
    project.replace("matrix.toml", "flagged", "flagged!");
    finish(release().env("SUFFIX", "!")).succeeds();
    project.release_native().exits(1).says("did not print");

    project.replace("matrix.toml", "one flagged!", "two flagged").write("word.txt", "two");
    project.release_native().succeeds();

    project
        .replace("matrix.toml", "two", "old")
        .write("word.txt", "old")
        .shell("touch -d 2001-01-01 word.txt")
        .succeeds();
    project.release_native().succeeds();

    project.replace("matrix.toml", "flagged", "plain").write(".cargo/config.toml", "");
    project.release_native().succeeds();

    project.replace("matrix.toml", "plain", "flagged");
    finish(release().env("RUSTFLAGS", "--cfg flagged")).succeeds();
}

#[test]
fn test_runs_the_workspaces_tests_and_then_test_programs_on_the_target() {
    let project = hello();
    project
        .replace("Cargo.toml", "[workspace]", "[workspace]\nmembers = [\"probe\"]")
        .write("probe/Cargo.toml", "[package]\nname = \"probe\"\nedition = \"2024\"\n")
        .write(
            "probe/src/main.rs",
            r#"fn main() {
                if std::env::args().len() > 1 { println!("not today"); std::process::exit(77); }
                let mut hello = std::process::Command::new(std::env::var("TIERONE_EXEC").unwrap());
                assert!(hello.arg("bin/hello").status().unwrap().success());
                println!("on {}", std::env::consts::ARCH);
            }
            #[test] fn on_the_host() { assert!(!std::path::Path::new("broken").exists()); }"#,
        )
        .append("matrix.toml", "[[product.hello.check]]\nprogram = \"probe\"\nexpect = \"on riscv64\"\ntargets = [\"riscv64\"]\n")
        .append("matrix.toml", "[[product.hello.check]]\nprogram = \"probe\"\nargs = [\"skip\"]\ntargets = [\"riscv64\"]\n");
    let test = format!("test --target {NATIVE} --target riscv64-musl");
    project
        .run(&test)
        .succeeds()
        .says("test on_the_host ... ok")
        .says("2 passed")
        .says("probe-2: not today");
    assert!(!project.path("dist").exists());

    project.write("probe/broken", "");
    project.run(&test).exits(1).says("tests failed on the host");
}

#[test]
fn cargo_test_runs_on_the_target_with_doctests_and_the_packages_own_program() {
    let project = hello();
    project
        .replace("matrix.toml", "\n\n", "\ncargo-test = true\ntarget.arm64.cargo-test = false\n\n")
        .write("src/lib.rs", "//! ```\n//! assert_eq!(std::env::consts::ARCH, \"riscv64\");\n//! ```\n")
        .write(
            "tests/program.rs",
            r#"#[test] fn starts() {
                let printed = std::process::Command::new(env!("CARGO_BIN_EXE_hello")).output().unwrap().stdout;
                let word = std::fs::read_to_string("word.txt").unwrap();
                assert!(String::from_utf8(printed).unwrap().contains(&word) && word != "one more");
            }"#,
        );
    project.run("test --target riscv64-musl").succeeds().says("2 passed");
    let log = project.read("../work/logs/cargo-test/hello/riscv64-musl.log");
    assert!(log.contains("test starts ... ok") && log.contains("(line 1) ... ok"), "{log}");

    let alone = "test --product hello --target riscv64-musl --check cargo-test";
    project.write("word.txt", "two").run(alone).succeeds().says("1 passed");
    project.write("word.txt", "one more").run(alone).exits(1).says("starts").says(alone);

    project.run("test --target arm64 --check cargo-test").exits(2).says("unknown check");
    assert!(!project.run("plan").succeeds().stdout.contains("cargo-test"));
    project.run("workflows").succeeds();
    let targets = "test --target x64-gnu --target x64-musl --target riscv64-gnu";
    assert!(project.read(".github/workflows/ci.yml").contains(targets));
}

#[test]
fn a_virtual_workspace_ships_features_and_extra_files_for_the_targets_left() {
    let project = Project::empty();
    project
        .write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"crates/*\"]\n")
        .write("crates/words/Cargo.toml", "[package]\nname = \"words\"\nedition = \"2024\"\n")
        .write("crates/words/src/lib.rs", "pub const ANSWER: i32 = 42;\n")
        .write(
            "crates/app/Cargo.toml",
            "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2024\"\n[dependencies]\nwords.path = \"../words\"\n\
             [features]\ndefault = [\"a\"]\na = []\nb = []\nc = []\n",
        )
        .write(
            "crates/app/src/main.rs",
            r#"fn main() { println!("{} {:?}", words::ANSWER, [cfg!(feature = "a"), cfg!(feature = "b"), cfg!(feature = "c")]) }"#,
        )
        .write("doc/app.1", "A manual.\n");
    project.run("init").succeeds();
    let settings = "default-features = false\nfeatures = [\"b\"]\ntarget.riscv64.features = [\"c\"]\n\
                    exclude = [\"x64\", \"arm64\", \"musl\"]\nfiles = { \"share/man\" = \"doc\" }\npackage =";
    project.replace("matrix.toml", "package =", settings);
    project.append("matrix.toml", "expect = \"42 [false, true, true]\"\n");
    assert_eq!(project.run("release").succeeds().stdout.matches("1 passed").count(), 1);
    project.shell("tar -tzf dist/app-1.0.0-linux-riscv64.tar.gz").says("share/man/app.1");
}

#[test]
fn a_dependency_may_have_the_packages_own_name() {
    let project = hello();
    project
        .append("Cargo.toml", "[dependencies]\nold = { package = \"hello\", path = \"../old\" }\n")
        .write(
            "../old/Cargo.toml",
            "[package]\nname = \"hello\"\nversion = \"0.2.0\"\nedition = \"2024\"\n",
        )
        .write("../old/src/lib.rs", "");
    project.run(&format!("test --product hello --target {NATIVE}")).succeeds().says("1 passed");
}

#[test]
fn a_dependency_that_lacks_the_target_is_named_with_a_remedy() {
    let project = hello();
    project
        .append("Cargo.toml", "[dependencies]\nold.path = \"../old\"\n")
        .write("../old/Cargo.toml", "[package]\nname = \"old\"\nedition = \"2024\"\n")
        .write(
            "../old/src/lib.rs",
            "#[cfg(target_arch = \"riscv64\")] compile_error!(\"what CPU?\");",
        );
    project.run("release --target riscv64-musl").exits(1).says("run `cargo update old`");
}

#[test]
fn a_build_script_links_cpp_that_throws() {
    // zig first builds its C++ library.
    if !soaks() {
        return;
    }
    let project = hello();
    project
        .replace("matrix.toml", "hello one flagged", "caught 42")
        .write("src/main.rs", "unsafe extern \"C\" { safe fn caught() -> i32; }\nfn main() { println!(\"caught {}\", caught()) }")
        .write("caught.cpp", "extern \"C\" int caught() { try { throw 42; } catch (int it) { return it; } }\n")
        .write(
            "build.rs",
            r#"fn main() {
                let var = |name: &str| std::env::var(name).unwrap();
                let tool = |name: &str| std::process::Command::new(var(&format!("{name}_{}", var("TARGET").replace('-', "_"))));
                let [object, library] = ["caught.o", "libcaught.a"].map(|name| format!("{}/{name}", var("OUT_DIR")));
                assert!(tool("CXX").args(["-fPIC", "-c", "caught.cpp", "-o", &object]).status().unwrap().success());
                assert!(tool("AR").args(["rcs", &library, &object]).status().unwrap().success());
                println!("cargo::rustc-link-search={}", var("OUT_DIR"));
                println!("cargo::rustc-link-lib=static=caught\ncargo::rustc-link-lib=stdc++");
            }"#,
        );
    project.run("release --target riscv64-gnu").succeeds().says("1 passed");
}

#[test]
fn a_file_that_a_build_script_writes_can_ship() {
    let project = hello();
    let script = "fn main() { std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/a.bash\", \"complete\").unwrap() }";
    project.write("build.rs", script).replace(
        "matrix.toml",
        "package =",
        "files.'share/a' = '$OUT_DIR/a.bash'\npackage =",
    );
    project.release_native().succeeds();
    project.shell("tar -xzOf dist/*64.tar.gz --wildcards '*/share/a'").says("complete");
    project
        .replace("matrix.toml", "a.bash", "b.bash")
        .release_native()
        .exits(1)
        .says("wrote `b.bash` into $OUT_DIR");
}
