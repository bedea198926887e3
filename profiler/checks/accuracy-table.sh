#!/bin/sh
# Prints a row of the accuracy table for one JVM: accuracy-table.sh SECONDS JAVA [dense|ebpf]
# Needs TIERONE_TARBALL, the unpacked release, and TIERONE_FIXTURES, which fixtures.sh fills.
set -eu
seconds=$1
export TIERONE_JAVA="$2"

status=0
for flags in "" -Xint -XX:TieredStopAtLevel=1 -XX:-TieredCompilation -XX:+PreserveFramePointer \
    -XX:+UseG1GC "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC"; do
    # shellcheck disable=SC2086 # The flags are meant to be split.
    if "$TIERONE_JAVA" $flags -version 2> /dev/null; then
        report=$(cargo run --quiet -p tierone-profiler-checks -- "${3:-accuracy}" "$seconds" $flags) || status=1
        printf '| %s ' "$(echo "$report" | sed -n 's/% of \([0-9]*\) stacks right.*/ (\1)/p')"
    else
        printf '| '
    fi
done
echo '|'
exit $status
