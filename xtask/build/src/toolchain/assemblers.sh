cd -P . || exit
role=''
for word; do
    shift
    # The file after -MD is optional.
    case $word in -*) role='' ;; esac
    case $role:${0##*/}:$word in
    debug-format:*) role='' && continue ;;
    # What it writes, and the target of a rule, must keep the name that the build knows.
    output:*) role='' ;;
    :?asm:-[olZ] | :?asm:-M[DFQT]) role=output ;;
    :nasm:-F | :yasm:-g) role=debug-format && continue ;;
    :?asm:-[gF]* | :yasm:--dformat=*) continue ;;
    :?asm:/* | :?asm:-[IiPp]/*)
        flag=${word%%/*} path=/${word#*/} up='' dir=${PWD%/}
        while [ "${path#"$dir"/}" = "$path" ]; do
            dir=${dir%/*} up=../$up
        done
        word=$flag${up:-./}${path#"$dir"/}
        ;;
    esac
    set -- "$@" "$word"
done
exec "$real" "$@"
