# An emulated test cannot start its package's programs, but it can start a script. So each program
# moves aside for one that starts the emulator. Cargo puts the program back in its next build.
mkdir -p "$programs/emulated"
for program in "$programs"/*; do
    case $program in *.so) continue ;; esac
    if [ -f "$program" ] && [ -x "$program" ] && [ "$(head -c 2 "$program")" != '#!' ]; then
        ln -f "$program" "$programs/emulated/" 2>/dev/null
        printf '%s "${0%%/*}/emulated/${0##*/}" "$@"\n' "$start" >"$program.$$"
        chmod +x "$program.$$" && mv -f "$program.$$" "$program" || exit
    fi
done
