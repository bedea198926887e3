#!/bin/sh
# Fills $TIERONE_FIXTURES with what the profiler's checks run. Needs JAVA_HOME, and CC for the target.
set -eu
here=$(dirname "$0")
out=$TIERONE_FIXTURES

mkdir -p "$out/classes"
"$JAVA_HOME/bin/javac" -Xlint:-options --release 8 -d "$out/classes" "$here"/java/*.java
"$JAVA_HOME/bin/javap" -c -l -p "$out"/classes/*.class > "$out/bytecode.txt"

$CC -O2 -shared -fPIC -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" \
    -o "$out/libcallbacks.so" "$here/c/callbacks.c"
$CC -O2 -shared -fPIC -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" \
    -o "$out/libpoints.so" "$here/c/points.c" -ldl -lpthread
# Without -dynamic, zig links musl statically, and a static program cannot load a library.
case ${TIERONE_TARGET:-} in *-musl) link=-dynamic ;; *) link= ;; esac
$CC -O1 -fno-inline -fasynchronous-unwind-tables $link -o "$out/load" "$here/c/load.c" -ldl
