#!/bin/sh
# The life of one job, as tierone-runner.service calls it. `register` and `remove` run as root,
# which alone can read the token; `run` is the unprivileged runner.
set -eu

state=/var/lib/tierone-runner
job=$state/job

# Usage: call METHOD PATH [CURL ARGUMENTS]
call() {
    method=$1 path=$2
    shift 2
    curl --silent --show-error --fail-with-body --max-time 60 --request "$method" \
        --header @/etc/tierone-runner/authorization --header 'Accept: application/vnd.github+json' \
        "$@" "$api/$scope/actions/runners/$path"
}

load_settings() {
    api='' scope='' labels='' name=''
    # shellcheck source=/dev/null
    . /etc/tierone-runner/settings
}

remove() {
    rm -rf "$job"
    [ -s "$state/id" ] || return 0
    # GitHub drops a runner that took its job, but not one that was stopped before.
    call DELETE "$(cat "$state/id")" >/dev/null 2>&1 || true
    rm "$state/id"
}

register() {
    remove
    # A name stays taken for a while after a power cut, so each registration has its own.
    request=$(jq --null-input --arg name "$name-$(cut -c1-8 /proc/sys/kernel/random/uuid)" --arg labels "$labels" \
        '{name: $name, runner_group_id: 1, labels: ($labels | split(",")), work_folder: "_work"}')
    if ! reply=$(call POST generate-jitconfig --header 'Content-Type: application/json' --data "$request"); then
        echo "cannot register with $scope; check the network and the token's rights: $reply" >&2
        exit 1
    fi
    umask 077
    printf '%s' "$reply" | jq --exit-status .runner.id >"$state/id"
    mkdir "$job" "$job/home"
    printf '%s' "$reply" | jq --exit-status --raw-output .encoded_jit_config >"$job/jitconfig"
    # A job can write to the runner's own folder, so each gets a copy.
    cp -a /opt/tierone-runner/runner "$job/runner"
    chown -hR tierone-runner: "$job"
}

# The unit does not restart after this status.
stop_as_retired() {
    echo "error: GitHub has retired this version of the runner, so the service stops." \
        "Run the kit's install.sh again with --runner URL --sha256 DIGEST of a newer riscv64 build." \
        "If this is the newest, GitHub may be at fault: systemctl restart tierone-runner" >&2
    exit 78
}

run() {
    ACTIONS_RUNNER_INPUT_JITCONFIG=$(cat "$job/jitconfig")
    export ACTIONS_RUNNER_INPUT_JITCONFIG HOME="$job/home"
    rm "$job/jitconfig"
    cd "$job/runner"
    # Without this, a retired runner exits 0, as it does after a job. With it, it exits 7.
    export ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE=1
    mkfifo "$job/output"
    # `&` would make jobs ignore the signal that cancels them.
    env --default-signal=INT,QUIT ./run.sh >"$job/output" 2>&1 &
    runner=$!
    while IFS= read -r line || [ -n "$line" ]; do
        printf '%s\n' "$line"
        # Older runners have no such status, and some try again for ever.
        case $line in 'An error occur'*' is deprecated and cannot receive messages'*)
            kill "$runner" 2>/dev/null || true
            stop_as_retired
            ;;
        esac
    done <"$job/output"
    status=0
    wait "$runner" || status=$?
    [ "$status" != 7 ] || stop_as_retired
    exit "$status"
}

case ${1-} in
register) load_settings && register ;;
remove) load_settings && remove ;;
run) run ;;
*) echo "usage: $0 register|run|remove" >&2 && exit 2 ;;
esac
