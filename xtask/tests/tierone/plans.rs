//! Snapshots of what `plan` prints.

use insta::assert_snapshot;

use crate::support::Project;

/// riscv64 is foreign to every host that runs these tests, so the plan is the same on each.
const MATRIX: &str = r#"[matrix]
arch = ["riscv64"]

[product.app]
package = "app"
targets = ["gnu"]
deb = { maintainer = "App maintainers", description = "An app" }

[[product.app.check]]
program = "probe"

[product.tool]
version = "1.2.0"
make = { dir = "tool" }
files = { "bin/tool" = "tool" }
targets = ["musl"]
image = "image.toml"

[[product.tool.check]]
run = ["bin/tool"]
"#;

fn plan(flags: &str) -> String {
    let project = Project::empty();
    project
        .write("matrix.toml", MATRIX)
        .write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"2.1.0\"\nedition = \"2021\"\n")
        .write("image.toml", "base = \"scratch\"\n");
    for file in ["src/main.rs", "src/bin/probe.rs", "tool/Makefile"] {
        project.write(file, "");
    }
    project.run(&format!("plan {flags}")).succeeds().stdout
}

#[test]
fn as_text() {
    assert_snapshot!(plan(""));
}

#[test]
fn as_json() {
    // One step a line.
    let json = plan("--json").replace("\n        ", "").replace("\n      ", "");
    assert_snapshot!(json.replace("\n    }", "}"));
}

#[test]
fn for_github() {
    assert_snapshot!(plan("--github"));
}
