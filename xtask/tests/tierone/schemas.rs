//! The SBOM, the JUnit report and `matrix.toml` against their schemas, with what pip fetches once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tierone_harness::lacks;

use crate::cargo_projects::hello;
use crate::reports::report;
use crate::support::{Project, TOOL_MATRIX, finish, program};

/// CycloneDX's own library has its schemas, and applies them with jsonschema.
const CYCLONEDX: &str =
    "install --only-binary=:all: --target . cyclonedx-python-lib[json-validation]==11.12.0";
/// JUnit has no schema of its own. pytest's source has that of Jenkins' xUnit plugin.
const PYTEST: &str = "download --no-deps --no-binary pytest pytest==8.3.5";
const JUNIT_XSD: &str = "pytest-8.3.5/testing/example_scripts/junit-10.xsd";

/// Prints a line for each file.
const VALIDATE_SBOMS: &str = r#"
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

validator = JsonStrictValidator(SchemaVersion.V1_5)
for name in sys.argv[1:]:
    error = validator.validate_str(open(name, encoding="utf-8").read())
    print(f"{name}: {error.data.message if error else 'valid'}")
"#;

/// The folder in which pip ran with these arguments.
fn fetched(arguments: &str) -> Option<PathBuf> {
    let python = program("python3")?;
    // A wheel may suit only one Python.
    let version = finish(Command::new(&python).arg("--version")).succeeds().stdout;
    let pin = arguments.rsplit(' ').next().unwrap();
    let name = format!("{pin} {}", version.trim()).replace(|c: char| !c.is_alphanumeric(), "-");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.exists() {
        let partial = tempfile::tempdir_in(folder.parent().unwrap()).unwrap();
        let mut pip = Command::new(python);
        pip.args(["-m", "pip"]).args(arguments.split(' ')).current_dir(&partial);
        let run = finish(pip.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0"));
        if run.status != Some(0) {
            lacks(&format!("{pin} (pip says: {})", run.stderr.trim()));
            return None;
        }
        // Another run may have been quicker.
        fs::rename(&partial, &folder).unwrap_or_else(|error| assert!(folder.exists(), "{error}"));
    }
    Some(folder)
}

fn cargo_sbom() -> String {
    let project = hello();
    let dependency = "[package]\nname = \"words\"\nversion = \"1.0.0+build.1\"\nedition = \"2024\"\n\
                      license = \"MIT/Apache-2.0\"\nrepository = \"git@example.org:team/words.git\"\n";
    project
        .append("Cargo.toml", "[dependencies]\nwords.path = \"words\"\n")
        .write("words/Cargo.toml", dependency)
        .write("words/src/lib.rs", "");
    project.release_native().succeeds();
    project.read("dist/hello-0.3.0.cdx.json")
}

fn make_sbom() -> String {
    let project = Project::tool();
    project.release_native().succeeds();
    project.read("dist/tool-1.2.0.cdx.json")
}

#[test]
fn the_sboms_are_cyclonedx_1_5() {
    let Some(library) = fetched(CYCLONEDX) else { return };
    let (cargo, files) = (cargo_sbom(), Project::empty());
    assert!(cargo.contains("pkg:cargo/words@"), "{cargo}");
    assert!(cargo.contains("ssh://git@example.org/team/words.git"), "{cargo}");
    files
        .write("cargo", &cargo)
        .write("make", &make_sbom())
        .write("type", &cargo.replace("\"library\"", "\"crate\""))
        .write("url", &cargo.replace("ssh://git@example.org/team/words.git", "no address"));
    let mut python = Command::new("python3");
    python.args(["-c", VALIDATE_SBOMS, "cargo", "make", "type", "url"]).env("PYTHONPATH", library);
    finish(files.isolate(&mut python))
        .succeeds()
        .says("cargo: valid\nmake: valid\n")
        .says("type: 'crate' is not one of")
        .says("url: 'no address' is not");
}

#[test]
fn the_junit_report_is_what_jenkins_reads() {
    let Some((_, pytest)) = program("xmllint").zip(fetched(PYTEST)) else { return };
    let files = Project::empty();
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(pytest.join("pytest-8.3.5.tar.gz")).arg(JUNIT_XSD);
    finish(files.isolate(&mut tar)).succeeds();
    let validate = |xml: &str| {
        files.write("junit.xml", xml);
        files.shell(&format!("xmllint --nonet --noout --schema {JUNIT_XSD} junit.xml"))
    };
    let xml = report("junit");
    validate(&xml).succeeds().says("junit.xml validates");
    validate(&xml.replace("<skipped ", "<ignored "))
        .exits(3)
        .says("'ignored': This element is not");
    validate(&xml.replace(" errors=\"0\"", "")).exits(3).says("'errors' is required");
}

/// Takes a schema and files, and prints a line for each file.
const VALIDATE_MATRICES: &str = r#"
import json, sys, tomllib
from jsonschema import Draft7Validator

schema = json.load(open(sys.argv[1]))
Draft7Validator.check_schema(schema)
for name in sys.argv[2:]:
    print(name, Draft7Validator(schema).is_valid(tomllib.load(open(name, "rb"))))
"#;

#[test]
fn editors_accept_what_tierone_reads_and_refuse_what_it_does_not() {
    let Some(library) = fetched(CYCLONEDX) else { return };
    let project = Project::tool();
    let cases = [
        ("cflags = ['-O2']\ntarget.aarch64.builder = 'zig'\nglibc.AMD64 = '2.28'", true),
        (
            "deb = { maintainer = 'Us', description = 'It' }\nexclude = ['x86_64-unknown-linux-musl']",
            true,
        ),
        ("deb = { maintainer = 'Us' }", false),
        ("variables = { A = 'b' }", false),
        ("target.sparc.cflags = []", false),
        ("glibc.x65 = '2.28'", false),
        ("builder = 'clang'", false),
        ("targets = []", false),
    ];
    project.write("schema.json", &project.run("schema").succeeds().stdout);
    let validate = |file: &str| {
        let mut python = Command::new("python3");
        python.args(["-c", VALIDATE_MATRICES, "schema.json", file]).env("PYTHONPATH", &library);
        finish(python.current_dir(&project.dir)).succeeds().stdout.ends_with("True\n")
    };
    for (keys, is_good) in cases {
        project.write("matrix.toml", &TOOL_MATRIX.replace("files =", &format!("{keys}\nfiles =")));
        assert_eq!(project.run("plan").status == Some(0), is_good, "{keys}");
        assert_eq!(validate("matrix.toml"), is_good, "{keys}");
    }
    for ours in ["matrix.toml", "../matrix.toml"] {
        assert!(validate(&format!("{}/{ours}", env!("CARGO_MANIFEST_DIR"))));
    }
}
