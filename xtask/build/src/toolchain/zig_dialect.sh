# Makefiles are written for GCC and GNU ld. This makes zig read their commands as those do, and
# ends the script unless the command links.
case $1 in
cc | c++) ;;
# zig's linker cannot read a thin archive, which Meson makes for each library that it does not install.
ar)
    shift
    has_operation=''
    for word; do
        shift
        case $has_operation,$word in
        ,--thin | ,-T | yes,--thin | yes,-T) continue ;;
        ,--* | ,@* | yes,*) ;;
        *) has_operation=yes word=$(printf %s "$word" | tr -d T) ;;
        esac
        set -- "$@" "$word"
    done
    exec "$zig" ar "$@"
    ;;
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
        # A program exports nothing anyway.
        --exclude-libs,* | *,--exclude-libs | *,--exclude-libs=*) [ -z "$is_library" ] || kept=$kept,$flag ;;
        *,--version-script*) kept=$kept,--undefined-version,$flag ;;
        *,-h) kept=$kept,-soname ;;
        *) kept=$kept,$flag ;;
        esac
        last_flag=$flag
    done
    set +f
    unset IFS
}

# zig knows only its own names of CPUs, which it spells as a model and features.
respell_march() {
    case $1 in
    rv64*) echo "$1" | sed 's/^rv64g/rv64imafd/; s/^rv64i//; h; s/_.*//; s/./+&/g; x; s/^[^_]*//; y/_/+/; H; x; s/\n//; s/^/generic_rv64/' ;;
    *) echo "$1" | sed 's/^arm\(v[0-9.]*\)-a/generic+\1a/; y/./_/; s/+simd/+neon/; s/+fp16/+fullfp16/; s/+no/-/g' ;;
    esac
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
case " $* " in *' -shared '*) is_library=yes ;; *) is_library='' ;; esac
for word; do
    shift
    # zig would look for includes in its cache, and could not read the input a second time.
    if [ "$word" = - ] && [ "$previous" != -o ]; then
        mkdir -p "$ZIG_LOCAL_CACHE_DIR" && cat >"$discarded" || exit
        word=$ZIG_LOCAL_CACHE_DIR/stdin-$(cksum <"$discarded" | tr ' ' -).c
        mv "$discarded" "$word"
        set -- "$@" -iquote .
    fi
    is_source "$word" && sources=$((sources + 1))
    case $word in
    -c | -E | -S | -M | -MM) links='' ;;
    -march=rv64* | -march=armv*) word=-mcpu=$(respell_march "${word#*=}") ;;
    -march=x86-64*) word=-mcpu=$(echo "${word#*=}" | tr - _) ;;
    -mtune=*) continue ;;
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
