#!/bin/sh
# Profiles a mix of calls for two seconds, and prints the samples and what a walk took.
set -eu
options=start,interval=500us,features=stats,file=$TMPDIR/cost.collapsed,log=$TMPDIR/cost.log
"$TIERONE_JAVA" "-agentpath:$TIERONE_TARBALL/lib/libasyncProfiler.so=$options" -XX:+UseSerialGC \
    "-Djava.library.path=$TIERONE_FIXTURES" -cp "$TIERONE_FIXTURES/classes" Harness 2 Calls Exceptions Indirect Intrinsics
sed -n 's/.*Collected \([0-9]*\) stacks, avg time = \([0-9]*\) ns/samples=\1 walk=\2/p' "$TMPDIR/cost.log"
