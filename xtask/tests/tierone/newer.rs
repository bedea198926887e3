//! A release that a newer Tierone sealed.

use serde_json::{Value, json};

use crate::released::sealed;
use crate::support::Project;

const PUBLISH: &str = "publish --out dist --dir site";

fn edit(project: &Project, change: impl FnOnce(&mut Value)) {
    let mut manifest = project.manifest();
    change(&mut manifest);
    project.write("dist/manifest.json", &manifest.to_string());
}

/// Adds a file to `dist/` and its checksums, and returns its record.
fn add_file(project: &Project, name: &str) -> Value {
    project.write(&format!("dist/{name}"), name);
    let line = project.shell(&format!("cd dist && sha256sum {name} | tee -a SHA256SUMS")).stdout;
    json!({ "name": name, "sha256": line[..64], "size": name.len() })
}

fn add_apk(project: &Project, target: &str) {
    let mut apk = add_file(project, &format!("hello-{target}.apk"));
    for (key, value) in
        [("product", "hello"), ("target", target), ("kind", "apk"), ("version", "1.0.0")]
    {
        apk[key] = value.into();
    }
    edit(project, |manifest| manifest["artifacts"].as_array_mut().unwrap().push(apk));
}

#[test]
fn its_files_are_verified_and_published_with_the_rest() {
    let project = sealed();
    add_apk(&project, "arm64-gnu");
    let proof = add_file(&project, "proof.json");
    edit(&project, |manifest| {
        manifest["attestations"] = json!([proof]);
        manifest["checks"][0]["level"] = "suite".into();
        manifest["checks"][0]["retries"] = 2.into();
    });
    project.run("verify dist").succeeds().says("hello-arm64-gnu.apk is of a kind");
    project.run(PUBLISH).succeeds().says("keys of the manifest: attestations, checks.retries");
    project.shell("diff -r -x images -x '.*' dist site/v1.0.0").succeeds();

    project.append("dist/hello-arm64-gnu.apk", "!").append("dist/proof.json", "!");
    add_file(&project, "stray");
    let run = project.run("verify dist").exits(1).says("hello-arm64-gnu.apk has 20 bytes");
    run.says("proof.json has changed").says("lists stray, and the manifest does not");
}

#[test]
fn the_gate_takes_nothing_unknown_for_a_pass() {
    let project = sealed();
    edit(&project, |manifest| manifest["checks"][2]["outcome"] = "flaky".into());
    project.run("verify dist").succeeds().says("an outcome that only a newer Tierone knows");
    project.run("report dist --format markdown").succeeds().says("🟡 1 passed, 1 unknown");
    project.run(PUBLISH).exits(1).says("--allow-unknown");
    let allowed = format!("{PUBLISH} --allow-unknown --dry-run");
    project.run(&allowed).succeeds();

    edit(&project, |manifest| manifest["checks"][0]["outcome"] = "flaky".into());
    add_apk(&project, "x64-gnu");
    let run = project.run(&allowed).exits(1).says("no check ran against hello-x64-gnu.apk");
    run.says("no check ran against hello-1.0.0-linux-arm64.tar.gz");
}

#[test]
fn a_merge_loses_nothing_of_the_manifest_or_the_results() {
    let project = sealed();
    add_apk(&project, "arm64-gnu");
    let mut result = project.manifest()["checks"][2].clone();
    edit(&project, |manifest| {
        manifest["policy"] = json!({ "reviewers": 2 });
        manifest["matrix"][0]["cpu"] = "rva23".into();
        manifest["images"][0]["signed"] = false.into();
        manifest["checks"][2]["runner"] = "none".into();
        manifest["checks"][2]["owner"] = "lab".into();
    });
    let mut expected = project.manifest();
    (result["outcome"], result["level"]) = ("passed".into(), "suite".into());
    result["cases"] = json!({ "passed": 7 });
    result.as_object_mut().unwrap().remove("reason");
    let results = json!({ "schema": 1, "commit": expected["commit"], "checks": [result] });
    project.write("results.json", &results.to_string());
    project.run("merge results.json --out dist").succeeds();

    let merged = project.manifest();
    result["owner"] = "lab".into();
    (expected["checks"][2], expected["report"]) = (result, merged["report"].clone());
    assert_eq!(merged, expected);
    project.run("verify dist").succeeds();
    project.append("dist/report.html", "\n").run("verify dist").exits(1).says("report.html has");
}
