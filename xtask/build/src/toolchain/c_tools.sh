[ "$*" != -v ] || ask "$@"
action=link_program
for word; do
    shift
    case $action:$word in
    *:--version | *:-dumpmachine | *:-dumpversion | *:-print-*) action=ask ;;
    link*:-c | link*:-E | link*:-S | link*:-M | link*:-MM) action=compile ;;
    link*:-shared | link*:-r) action=link ;;
    # Stripping is left to packaging, which keeps the debug information.
    *:-s | *:-Wl,-s | *:-Wl,--strip-all) continue ;;
    esac
    set -- "$@" "$word"
done
$action "$@"
