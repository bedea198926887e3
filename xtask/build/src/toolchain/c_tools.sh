[ "$*" != -v ] || ask "$@"
action=link_program previous=''
for word; do
    shift
    case $action:$word in
    *:--version | *:-dumpmachine | *:-dumpversion | *:-print-*) action=ask ;;
    link*:-c | link*:-E | link*:-S | link*:-M | link*:-MM) action=compile ;;
    link*:-shared) action=link_library ;;
    link*:-r) action=link ;;
    # Stripping is left to packaging, which keeps the debug information.
    *:-s | *:-Wl,-s | *:-Wl,--strip-all) continue ;;
    # It needs no other CPU, but would tie the bytes to this machine. Cross compilers refuse it.
    *:-mtune=native) continue ;;
    esac
    # A Makefile that names the system's folders means the target's.
    [ -z "$root" ] || case $previous$word/ in
    -I/usr/include/* | -I/usr/local/include/* | -isystem/usr/include/* | -isystem/usr/local/include/* | \
        -L/lib/ | -L/usr/lib/ | -L/usr/lib64/ | -L/usr/local/lib/ | -L/usr/lib/*-linux-gnu/*)
        word=${word%%/*}$root/${word#*/}
        ;;
    esac
    case $word in -I | -isystem | -L) previous=$word ;; *) previous='' ;; esac
    set -- "$@" "$word"
done
$action "$@"
