# Runs a suite's groups, which are the functions above, in a copy of its tree. The last lines that it
# prints have each test's verdict.
work=$TMPDIR/suite
mkdir -p "$work/tree" "$work/taken" "$work/results" && tar -xozf "$TIERONE_TREE" -C "$work/tree" || exit
made=''
trap 'rm -f $made' EXIT
number=0
for link in $links; do
    # Another run of this very suite has it, or was killed and left it.
    until [ ! -e "$link" ] && rm -f "$link" && ln -sn "$work/tree/$number" "$link"; do
        [ -e "$link" ] || exit
        sleep 1
    done
    made="$made $link" number=$((number + 1))
done
brought=${LD_LIBRARY_PATH-}

# Usage: start NUMBER SECONDS FOLDER [NAME=VALUE]... -- COMMAND...
start() {
    test=$1 limit=$2 output=$work/results/$1.out verdict=''
    (
        mkdir -p "$3" && cd "$3" || exit
        shift 3
        while [ "$1" != -- ]; do
            case $1 in
            LD_LIBRARY_PATH=*) export "$1${brought:+:$brought}" ;;
            PATH=*) export "$1:$PATH" ;;
            *) export "${1?}" ;;
            esac
            shift
        done
        shift
        case $1 in */*) ;; *) command -v "$1" >/dev/null || { : >"$output.lacks"; exit; } ;; esac
        [ "$limit" = 0 ] || set -- timeout -s KILL "$limit" "$@"
        exec "$@"
    ) >"$output" 2>&1
    status=$?
    [ ! -e "$output.lacks" ] || verdict=lacks
}

# The patterns have this byte for the end of a line, so that they can span several.
prints() { tr '\n' '\001' <"$output" | grep -aEq -e "$1"; }

finish() {
    echo "tierone-test $test $verdict" >"$work/results/$test.verdict"
    [ "$verdict" != failed ] || printf '== %s failed with status %s\n%s\n' "$1" "$status" "$(tail -n 40 "$output")"
}

# Usage: judge NAME MUST-FAIL SKIP-STATUS PASS FAIL SKIP, of which the last three are patterns.
judge() {
    passed=false
    if [ -n "$4" ]; then prints "$4" && passed=true; elif [ "$status" = 0 ]; then passed=true; fi
    [ -z "$5" ] || ! prints "$5" || passed=false
    if [ -n "$verdict" ]; then :
    elif [ "$status" = "$3" ] || { [ -n "$6" ] && prints "$6"; }; then verdict=skipped
    elif [ "$passed" = "$2" ] || { [ "$status" -gt 128 ] && [ -n "$4" ]; } || [ "$status" = 137 ]; then verdict=failed
    else verdict=passed; fi
    finish "$1"
}

# For a command whose output names its tests.
relay() {
    judge "$1" false '' '' '' ''
    grep -aE -e "$result_lines" "$output" | sed "s/^/tierone-line $test /" >>"$work/results/$test.verdict"
}

workers=$(nproc 2>/dev/null || echo 1)
while [ $((workers -= 1)) -ge 0 ]; do
    for group in $together; do
        ! mkdir "$work/taken/$group" 2>/dev/null || "group$group"
    done &
done
wait
for group in $alone; do "group$group"; done
find "$work/results" -name '*.verdict' -exec cat {} +
