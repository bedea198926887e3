//! Versions and licences as people write them.

use serde_json::{Value, json};

use crate::support::{NATIVE, Project};

#[test]
fn a_v_before_the_version_and_a_slash_in_the_licence_are_understood() {
    let project = Project::publishable();
    let deb = "deb = { maintainer = \"M\", description = \"D\" }\nmake =";
    project.replace("matrix.toml", "\"1.2.0\"", "\"v1.2.0\"").replace("matrix.toml", "make =", deb);
    // An image from scratch needs a static program, and a package needs glibc.
    project.append("tool/Makefile", "LDFLAGS += -nostdlib -static\n").write("tool/main.c", EXITS);
    project.replace("matrix.toml", "expect = \"hello from tool\"", "");
    let project = project.with_image("base = \"scratch\"\nlicense = \"MIT/Apache-2.0\"\n");
    project.run("release --tag v1.2.0 --publish --dir site").succeeds();
    assert_eq!(project.names_in("site"), ["latest", "v1.2.0"]);
    assert!(!project.read("dist/SHA256SUMS").contains("v1.2.0"));
    project.shell("dpkg-deb --field dist/tool_1.2.0_*.deb").succeeds().says("Version: 1.2.0\n");
    assert!(project.read("dist/images/tool-gnu/index.json").contains("ref.name\":\"1.2.0\""));
    let blobs = project.shell("grep -hI licenses dist/images/tool-gnu/blobs/sha256/*").succeeds();
    assert!(!blobs.says("licenses\":\"MIT OR Apache-2.0\"").stdout.contains("MIT/"));

    project.append("matrix.toml", "[publish]\nversion = \"V2.0\"\n");
    project.run("release --tag v1.2.0").exits(2).says("this source is v2.0;");
}

const EXITS: &str = r#"void _start(void) {
#ifdef __aarch64__
    __asm__ volatile("mov x8, 93; mov x0, 0; svc 0");
#else
    __asm__ volatile("syscall" :: "a"(60), "D"(0));
#endif
}
"#;

#[test]
fn the_sbom_has_an_expression_for_each_licence_that_is_one() {
    let project = Project::empty();
    let package = |name: &str, license: &str| {
        format!(
            "[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2024\"\nlicense = \"{license}\"\n"
        )
    };
    let needs = "[dependencies]\nold.path = \"old\"\nown.path = \"own\"\n[workspace]\n";
    project
        .write("Cargo.toml", &(package("hello", "MIT/Apache-2.0") + needs))
        .write("src/main.rs", "fn main() {}\n")
        .write("matrix.toml", "[product.hello]\npackage = \"hello\"\n");
    for (name, license) in [("old", "mit or Zlib"), ("own", "See https://example.org/terms")] {
        project.write(&format!("{name}/Cargo.toml"), &package(name, license));
        project.write(&format!("{name}/src/lib.rs"), "");
    }
    project.run(&format!("release --target {NATIVE}")).succeeds();
    let sbom: Value = serde_json::from_str(&project.read("dist/hello-1.0.0.cdx.json")).unwrap();
    let licenses = |pointer: &str| &sbom.pointer(pointer).unwrap()["licenses"][0];
    assert_eq!(*licenses("/metadata/component"), json!({ "expression": "MIT OR Apache-2.0" }));
    assert_eq!(*licenses("/components/1"), json!({ "expression": "MIT OR Zlib" }));
    assert_eq!(licenses("/components/2")["license"]["name"], "See https://example.org/terms");
}
