# Makefiles are written for GCC and GNU ld. This makes zig read their commands as those do, and
# ends the script unless the command links.
case $1 in
cc | c++) ;;
*) exec "$zig" "$@" ;;
esac

# Sets `kept` to the flags of a `-Wl,` list that zig knows. The others only ask for reports or
# warnings, help a search that zig's linker does not make, or speed up a library's own calls.
keep_linker_flags() {
    kept='' IFS=,
    set -f
    for flag in $1; do
        case $last_flag,$flag in
        -Map,* | -rpath-link,* | *,-Map | *,-Map=* | *,-rpath-link | *,-rpath-link=*) ;;
        *,--warn-common | *,--fatal-warnings | *,-Bsymbolic-functions) ;;
        *,-h) kept=$kept,-soname ;;
        *) kept=$kept,$flag ;;
        esac
        last_flag=$flag
    done
    set +f
    unset IFS
}

is_source() {
    case $previous in -o | -include | -imacros | -MF | -MT | -MQ) return 1 ;; esac
    case $1 in [!-]*.[cCsS] | [!-]*.cc | [!-]*.cpp | [!-]*.cxx | [!-]*.c++) ;; *) return 1 ;; esac
}

# Compiles only the source file whose number is the first argument.
compile_one() {
    wanted=$1 seen=0 previous=''
    shift
    for word; do
        shift
        is_source "$word" && [ $((seen += 1)) != "$wanted" ] || set -- "$@" "$word"
        previous=$word
    done
    compile "$@"
}

# Told to write nothing, zig fails or writes an object beside the source.
discarded=$ZIG_LOCAL_CACHE_DIR/discarded-$$
links=yes splits=yes sources=0 previous='' last_flag=''
for word; do
    shift
    is_source "$word" && sources=$((sources + 1))
    case $word in
    -c | -E | -S | -M | -MM) links='' ;;
    -) links='' splits='' ;;
    -o) splits='' ;;
    -fsyntax-only) links='' word=$discarded && set -- "$@" -c -o ;;
    /dev/null) [ "$previous" != -o ] || word=$discarded ;;
    -Wp,*,*) ;;
    -Wp,-[DU]*) word=${word#-Wp,} ;;
    -Wl,*)
        keep_linker_flags "${word#-Wl,}"
        [ -n "$kept" ] || continue
        word=-Wl$kept
        ;;
    esac
    [ "$word" != "$discarded" ] || mkdir -p "$ZIG_LOCAL_CACHE_DIR"
    set -- "$@" "$word"
    previous=$word
done

if [ -z "$links" ]; then
    if [ "$sources" -le 1 ] || [ -z "$splits" ]; then
        compile "$@"
        exit
    fi
    # Each source has an output of its own, and zig would merge them into one.
    number=0 status=0
    while [ $((number += 1)) -le "$sources" ]; do
        compile_one $number "$@" || status=$?
    done
    exit $status
fi
