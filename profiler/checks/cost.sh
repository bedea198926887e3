#!/bin/sh
# Samples a mix of calls for four seconds, and prints the samples and what a walk took.
# Where samples land is chance, so it takes many, and names none: few names would decide the count.
set -eu
options=start,interval=100us,features=stats,log=$TMPDIR/cost.log
"$TIERONE_JAVA" "-agentpath:$TIERONE_TARBALL/lib/libasyncProfiler.so=$options" -XX:+UseSerialGC -Xbatch \
    "-Djava.library.path=$TIERONE_FIXTURES" -cp "$TIERONE_FIXTURES/classes" Harness 4 Calls Exceptions Indirect Intrinsics
sed -n 's/.*Collected \([0-9]*\) stacks, avg time = \([0-9]*\) ns/samples=\1 walk=\2/p' "$TMPDIR/cost.log"
