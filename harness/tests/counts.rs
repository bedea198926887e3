//! Runs `fixtures/specimen.rs`, and reads its summary. Rust's own harness judges these tests.

use std::process::Command;

#[track_caller]
fn assert_run(ci: Option<&str>, arguments: &str, status: i32, expected: &[&str]) {
    let mut specimen = Command::new(env!("CARGO_BIN_EXE_harness-specimen"));
    specimen.args(arguments.split_whitespace()).arg("--color=never");
    let output = specimen.env_remove("CI").envs(ci.map(|it| ("CI", it))).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    for part in expected {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn a_skip_is_counted_apart_with_its_reason() {
    let expected = [
        "1 passed; 0 failed; 2 ignored",
        "ignored (no-such-tool is missing)",
        "ignored (it takes another CPU)",
    ];
    for ci in [None, Some(""), Some("0"), Some("False")] {
        assert_run(ci, "sound::", 0, &expected);
    }
}

#[test]
fn with_ci_set_only_a_missing_tool_fails() {
    let expected = ["1 passed; 1 failed; 1 ignored", "no-such-tool is missing, which fails"];
    for ci in ["true", "1"] {
        assert_run(Some(ci), "sound::", 101, &expected);
    }
}

#[test]
fn a_skip_hides_no_failure_and_is_never_lost() {
    assert_run(None, "broken::", 101, &["0 passed; 2 failed; 0 ignored", "other part is wrong"]);
}

#[test]
fn filters_select_as_those_of_rusts_own_harness_do() {
    assert_run(None, "", 101, &["1 passed; 2 failed; 2 ignored; 0 measured; 0 filtered out"]);
    assert_run(None, "finds cpu", 0, &["1 passed; 0 failed; 1 ignored; 0 measured; 3 filtered"]);
    assert_run(None, "--skip broken --skip tool", 0, &["0 passed; 0 failed; 1 ignored"]);
    assert_run(None, "--exact cpu sound::finds_its_tool", 0, &["1 passed; 0 failed; 0 ignored"]);
    assert_run(
        None,
        "--list cpu lacks",
        0,
        &["lacks_a_tool: test\nsound::needs_another_cpu: test"],
    );
}
