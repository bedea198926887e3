//! Installs the kit in a mount namespace whose `/etc`, `/opt` and `/var/lib` are thrown away.

use std::process::Command;

use crate::support::fake_github::{FakeGithub, REPO, TOKEN};
use crate::support::{Project, Run, finish, program, skip};

/// Also stands in for the commands that reach past a mount namespace, and records their calls.
const BOARD: &str = r#"
mount -t tmpfs run /run
cp -r "$KIT" /run/kit
mount -o bind,ro /proc/sys /proc/sys
for dir in /etc /opt /var/lib; do
    mkdir -p /run/upper$dir /run/work$dir
    mount -t overlay -o lowerdir=$dir,upperdir=/run/upper$dir,workdir=/run/work$dir overlay $dir
done
mkdir /run/bin
for name in apt-get sysctl systemctl; do printf '#!/bin/sh\necho "called %s $*"\n' $name >/run/bin/$name; done
printf '#!/bin/sh\necho riscv64\n' >/run/bin/uname
chmod +x /run/bin/*
PATH=/run/bin:$PATH
tar -czf runner.tar.gz -C runner .
set_up() {
    /run/kit/install.sh --token-file token --api "$API" --runner runner.tar.gz \
        --sha256 "$(sha256sum <runner.tar.gz | cut -c1-64)" "$@"
}
unit=/etc/systemd/system/tierone-runner.service
# Runs one of the unit's commands as the user that systemd would.
as_systemd() {
    command=$(sed -n "s/^$1=//p" $unit) user=$(sed -n 's/^User=//p' $unit)
    case $command in
    +*) ${command#+} ;;
    *) setpriv --reuid "$user" --regid "$user" --clear-groups $command ;;
    esac
}
"#;

const RUNNER: &str = r#"#!/bin/sh
test ! -e leftover && test ! -e "$HOME/leftover" && touch leftover "$HOME/leftover" || exit
test ! -r /etc/tierone-runner/authorization || exit
test $((0x$(sed -n 's/^SigIgn:.//p' /proc/self/status) & 2)) = 0 || exit
echo "Running job: Runner version v1 is deprecated and cannot receive messages"
echo "job as $(id -un) with $ACTIONS_RUNNER_INPUT_JITCONFIG"
"#;

fn on_a_board(github: &FakeGithub, token: &str, script: &str) -> Option<Run> {
    for needed in ["curl", "jq", "setpriv", "systemd-analyze", "systemd-sysusers", "unshare"] {
        program(needed)?;
    }
    if finish(Command::new("unshare").args(["--mount", "true"])).status != Some(0) {
        skip("it takes root to make a mount namespace with a second user");
        return None;
    }
    let project = Project::empty();
    project.write("token", &format!("\u{feff}{token}\r\n")).write("runner/run.sh", RUNNER);
    let mut board = Command::new("unshare");
    board
        .args(["--mount", "--propagation", "private", "sh", "-ec", &format!("{BOARD}{script}")])
        .env("KIT", concat!(env!("CARGO_MANIFEST_DIR"), "/../runners/self-hosted"))
        .env("API", github.url());
    let run = finish(project.isolate(&mut board));
    assert!(!run.stdout.contains(token) && !run.stderr.contains(token));
    Some(run)
}

#[test]
fn each_job_gets_a_new_registration_a_clean_folder_and_no_token() {
    let github = FakeGithub::start();
    let script = format!(
        "set_up --repo {REPO} --labels self-hosted,lab
         systemd-analyze verify $unit 2>&1 | grep tierone-runner && exit 1
         systemd-analyze verify $unit
         as_systemd ExecStartPre; as_systemd ExecStart
         echo 'a power cut leaves the folder and the registration'
         as_systemd ExecStartPre; as_systemd ExecStart; as_systemd ExecStopPost
         test -z \"$(ls /var/lib/tierone-runner)\"
         grep paranoid /etc/sysctl.d/90-tierone-runner.conf"
    );
    let Some(run) = on_a_board(&github, TOKEN, &script) else {
        return;
    };
    run.succeeds()
        .says("called systemctl enable tierone-runner.service")
        .says("kernel.perf_event_paranoid = 1")
        .says("job as tierone-runner with 1:self-hosted,lab")
        .says("job as tierone-runner with 2:self-hosted,lab");
    assert!(github.state().runners.is_empty());
}

#[test]
fn a_retired_runner_stops_the_service_and_says_what_to_do() {
    let message = "echo An error occured: Runner version v2.1.0 is deprecated and cannot receive messages. >&2";
    let by_status = r#"[ "$ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE" != 1 ] || exit 7"#;
    let retrying = format!("for try in 1 2 3; do {message}; sleep 1; done; echo never stopped");
    for (runner, retired) in
        [(by_status, true), (message, true), (&retrying, true), ("exit 1", false)]
    {
        let script = format!(
            "printf '#!/bin/sh\\n%s\\n' '{runner}' >runner/run.sh
             tar -czf runner.tar.gz -C runner .
             set_up --repo {REPO}
             as_systemd ExecStartPre
             as_systemd ExecStart || status=$?
             as_systemd ExecStopPost
             grep -qx \"RestartPreventExitStatus=${{status-0}}\" $unit || echo restarted"
        );
        let github = FakeGithub::start();
        let Some(run) = on_a_board(&github, TOKEN, &script) else {
            return;
        };
        let run = run.succeeds();
        assert_eq!(run.stdout.contains("restarted"), !retired, "{runner}");
        assert_eq!(run.stderr.contains("GitHub has retired"), retired, "{runner}");
        assert_eq!(run.stderr.contains("--runner URL --sha256 DIGEST"), retired);
        assert!(!run.stdout.contains("never stopped") && github.state().runners.is_empty());
    }
}

#[test]
fn bad_settings_install_nothing_and_a_bad_token_is_named() {
    let script = format!(
        "set_up --repo 'a/b c' || set_up --repo {REPO} --sha256 {} || test ! -e $unit
         set_up --repo {REPO}
         as_systemd ExecStartPre",
        "0".repeat(64)
    );
    let Some(run) = on_a_board(&FakeGithub::start(), "expired-token", &script) else {
        return;
    };
    run.exits(1)
        .says("give --repo OWNER/REPO")
        .says("does not have the SHA-256")
        .says("Bad credentials");
}
