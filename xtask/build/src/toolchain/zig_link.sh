# zig goes by a file's suffix, and hands a link with an object such as `a.pic` to the host's linker.
previous='' count=0
for argument; do
    shift
    case $argument in
    -* | *.o | *.a | *.rlib | *.so | *.so.* | *.c) ;;
    *)
        if [ "$previous" != -o ] && [ -f "$argument" ] && [ "$(head -c 4 "$argument" | tail -c 3)" = ELF ]; then
            object=$ZIG_LOCAL_CACHE_DIR/renamed/$$/$((count += 1)).o
            mkdir -p "${object%/*}" && cp "$argument" "$object" && argument=$object
        fi
        ;;
    esac
    set -- "$@" "$argument"
    previous=$argument
done

# On its first link for a target, zig builds a runtime whose debug information holds this
# machine's paths. So strip every new piece of runtime, and link again if there was one.
# musl's has thousands of folders, so a mark says which process last searched them, and when.
mark=$ZIG_GLOBAL_CACHE_DIR/searched

# zig makes a piece's folder well before the piece, so each folder's own time counts.
is_searched() {
    [ -e "$mark" ] && read -r searcher <"$mark" &&
        [ -z "$(find "$ZIG_GLOBAL_CACHE_DIR/o" -maxdepth 1 -newer "$mark")" ]
}

strip_runtime() {
    echo $$ >"$mark.$$"
    # File times advance in ticks, and a piece that the search misses must be newer than the mark.
    sleep 0.02
    for piece in "$ZIG_GLOBAL_CACHE_DIR"/o/*/*.a "$ZIG_GLOBAL_CACHE_DIR"/o/*/*crt*.o; do
        if [ -e "$piece" ] && [ ! -e "$piece.stripped" ]; then
            objcopy --strip-debug "$piece" "$piece.$$" && mv "$piece.$$" "$piece" || exit
            : >"$piece.stripped"
        fi
    done
    mv -f "$mark.$$" "$mark"
}

before=''
is_searched && before=$searcher
compile "$@" || exit
is_searched && [ "$searcher" = "$before" ] && exit
is_searched || strip_runtime
compile "$@"
