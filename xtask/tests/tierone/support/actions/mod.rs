//! Runs a workflow on this machine. Each job starts in empty folders, and sees of the others only
//! their outputs and artifacts.

pub mod expression;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use self::expression::{as_text, expand, is_true};
use super::{Project, finish};

pub struct Actions<'a> {
    pub project: &'a Project,
    /// The `github`, `vars` and `secrets` contexts.
    pub context: Value,
    /// What every step's environment holds besides.
    pub env: Vec<(&'static str, String)>,
    /// Holds each job's folders, `artifacts/` and `summary.md`.
    pub dir: PathBuf,
}

#[derive(Default)]
pub struct Ending {
    /// Each job that ran, as `NAME: RESULT`.
    pub jobs: Vec<String>,
    pub log: String,
}

impl Actions<'_> {
    pub fn run(&self, file: &str) -> Ending {
        let text = self.project.read(&format!(".github/workflows/{file}"));
        let workflow: serde_yaml_ng::Value = serde_yaml_ng::from_str(&text).unwrap();
        let (mut ending, mut done) = (Ending::default(), json!({}));
        for (id, job) in workflow["jobs"].as_mapping().unwrap() {
            let job = serde_json::to_value(job).unwrap();
            let needs = job["needs"]
                .as_array()
                .cloned()
                .unwrap_or_else(|| Vec::from_iter(job.get("needs").cloned()));
            let mut context = self.context.clone();
            for need in needs.iter().map(as_text) {
                context["needs"][&need] =
                    done.get(&need).expect("jobs are listed in order").clone();
            }
            let all_passed = needs.iter().all(|need| done[as_text(need)]["result"] == "success");
            let mut state = json!({ "result": "skipped" });
            if should_run(&job, &context, all_passed) {
                state["result"] = "success".into();
                let matrix = expand(&job["strategy"]["matrix"], &context);
                for entry in matrix["include"].as_array().cloned().unwrap_or(vec![Value::Null]) {
                    context["matrix"] = entry;
                    match self.job(&job, context.clone(), &mut ending) {
                        Some(outputs) => state["outputs"] = outputs,
                        None => state["result"] = "failure".into(),
                    }
                }
            }
            done[id.as_str().unwrap()] = state;
        }
        ending
    }

    /// Returns the job's outputs, if it passed.
    fn job(&self, job: &Value, mut context: Value, ending: &mut Ending) -> Option<Value> {
        let name = as_text(&expand(&job["name"], &context));
        let [workspace, temp] = ["workspace", "temp"].map(|it| self.dir.join(&name).join(it));
        shell("mkdir -p \"$1\" \"$2\"", [&workspace, &temp]);
        context["runner"]["temp"] = json!(temp);
        fs::write(temp.join("path"), "").unwrap();
        let passed = self.steps(job, &mut context, &name, ending);
        ending.jobs.push(format!("{name}: {}", if passed { "passed" } else { "failed" }));
        fs::remove_dir_all(self.dir.join(&name)).unwrap();
        let outputs = job["outputs"].as_object().into_iter().flatten();
        passed.then(|| outputs.map(|(key, value)| (key, expand(value, &context))).collect())
    }

    /// Runs the steps of a job, or of a composite action in the job `name`.
    fn steps(&self, job: &Value, context: &mut Value, name: &str, ending: &mut Ending) -> bool {
        let [workspace, temp] = ["workspace", "temp"].map(|it| self.dir.join(name).join(it));
        let mut passed = true;
        for step in job["steps"].as_array().unwrap() {
            if !should_run(step, context, passed) {
                continue;
            }
            if let Some(folder) = as_text(&step["uses"]).strip_prefix("./") {
                let (runs, mut inside) = composite(&workspace.join(folder), step, context);
                passed &= self.steps(&runs, &mut inside, name, ending);
                continue;
            }
            let Some(script) = step["run"].as_str() else {
                ending.log += &format!("[{name}] uses {} {}\n", step["uses"], step["with"]["path"]);
                self.action(step, context, &workspace);
                continue;
            };
            assert!(!script.contains("${{"), "a value is pasted into a script: {script}");
            let output = temp.join("output");
            fs::write(&output, "").unwrap();
            let added = fs::read_to_string(temp.join("path")).unwrap().replace('\n', ":");
            let given = self.env.iter().find(|it| it.0 == "PATH").map(|it| it.1.clone());
            let options = if step["shell"] == "bash" { "-eo" } else { "+o" };
            let mut bash = Command::new("bash");
            self.project
                .isolate(bash.args([options, "pipefail", "-e", "-c", script]))
                .current_dir(workspace.join(as_text(&job["defaults"]["run"]["working-directory"])))
                .envs(self.env.iter().cloned())
                .env("PATH", added + &given.unwrap_or_else(|| std::env::var("PATH").unwrap()))
                .env("RUNNER_TEMP", &temp)
                .env("GITHUB_ACTOR", as_text(&context["github"]["actor"]))
                .env("TIERONE_WORK_DIR", temp.join("work"))
                .env("GITHUB_OUTPUT", &output)
                .env("GITHUB_PATH", temp.join("path"))
                .env("GITHUB_STEP_SUMMARY", self.dir.join("summary.md"))
                .env("GITHUB_REF_NAME", as_text(&context["github"]["ref_name"]))
                .env("GITHUB_REPOSITORY", as_text(&context["github"]["repository"]));
            for (name, value) in
                [job, step].into_iter().filter_map(|it| it["env"].as_object()).flatten()
            {
                bash.env(name, as_text(&expand(value, context)));
            }
            let run = finish(&mut bash);
            ending.log += &format!("[{name}] {script}\n{}{}", run.stderr, run.stdout);
            passed &= run.status == Some(0);
            for (key, value) in
                fs::read_to_string(output).unwrap().lines().filter_map(|it| it.split_once('='))
            {
                context["steps"][as_text(&step["id"])]["outputs"][key] = value.into();
            }
        }
        passed
    }

    fn action(&self, step: &Value, context: &Value, workspace: &Path) {
        let input = |name: &str| as_text(&expand(&step["with"][name], context));
        let artifacts = self.dir.join("artifacts");
        let (action, commit) = step["uses"].as_str().unwrap().split_once('@').unwrap();
        assert!(commit.len() == 40 && commit.chars().all(|c| c.is_ascii_hexdigit()));
        match action {
            "actions/checkout" => {
                let depth = if input("fetch-depth") == "0" { "" } else { "--depth 1 --no-tags" };
                let submodules = if input("submodules") == "recursive" { "--recurse-submodules" } else { "" };
                assert_eq!(input("persist-credentials"), "false", "the token stays in the checkout");
                shell(
                    &format!("git -c protocol.file.allow=always clone -q --no-local {depth} {submodules} \"$1\" \"$2\""),
                    [&self.project.dir, workspace],
                );
            }
            // Like the real action, this loses the executable bit.
            "actions/upload-artifact" => shell(
                "mkdir -p \"$2\"; if [ -d \"$1\" ]; then cp -r \"$1\"/. \"$2\"; elif [ -e \"$1\" ]; then cp \"$1\" \"$2\"; fi
                 find \"$2\" -type f -exec chmod 644 {} +",
                [&workspace.join(input("path")), &artifacts.join(input("name"))],
            ),
            "actions/download-artifact" => shell(
                &format!("mkdir -p \"$2\"; for found in \"$1\"/{}{}; do cp -r \"$found\"/. \"$2\"; done", input("name"), input("pattern")),
                [&artifacts, &workspace.join(input("path"))],
            ),
            "actions/attest-build-provenance" => {
                shell("cp \"$1\" \"$2\"", [Path::new(&input("subject-checksums")), &self.dir.join("attested")]);
            }
            "actions/cache" => {}
            other => panic!("{other} has no stand-in"),
        }
    }
}

/// The `runs` of the action in `folder`, and the context that `step` gives it.
fn composite(folder: &Path, step: &Value, context: &Value) -> (Value, Value) {
    let text = fs::read_to_string(folder.join("action.yml")).unwrap();
    let action: Value = serde_yaml_ng::from_str(&text).unwrap();
    let mut inside = json!({ "github": context["github"], "runner": context["runner"] });
    for (name, input) in action["inputs"].as_object().unwrap() {
        let value = step["with"].get(name).unwrap_or(&input["default"]);
        inside["inputs"][name] = as_text(&expand(value, context)).into();
    }
    (action["runs"].clone(), inside)
}

/// A condition without a status function also requires that nothing has failed.
fn should_run(item: &Value, context: &Value, all_passed: bool) -> bool {
    let condition = &item["if"];
    (all_passed || as_text(condition).contains("cancelled()"))
        && (condition.is_null() || is_true(&expand(condition, context)))
}

fn shell(script: &str, paths: [&Path; 2]) {
    finish(Command::new("sh").args(["-e", "-c", script, "sh"]).args(paths)).succeeds();
}
