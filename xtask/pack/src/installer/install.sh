#!/bin/sh
# Installs this release's programs for this machine. `--help` lists the options.
set -eu

# Each line of `tarballs` is: product, name, CPU, libc, oldest glibc, SHA-256, file. That of a build for
# a profile goes on with the profile and its words in /proc/cpuinfo, and follows those of older CPUs.
# FACTS

usage() {
    cat <<END
Installs $release.

Usage: install.sh [OPTIONS] [PRODUCT...]     (default: every product)

  --prefix DIR    install under DIR (default: /usr/local for root, else ~/.local)
  --from PLACE    the URL or folder that holds the tarballs
  --arch CPU      such as x64, arm64 or riscv64 (default: this machine's)
  --profile NAME  the build for this CPU, such as rva23, or none (default: the best that runs here)
  --libc LIBC     gnu or musl (default: gnu if this machine's glibc is new enough)
END
}

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit "${2:-1}"
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# Whether this machine has glibc of version $1 or later.
has_glibc() {
    found=$(getconf GNU_LIBC_VERSION 2>/dev/null || ldd --version 2>&1 | grep -i 'glibc\|gnu libc') || return 1
    echo "${found##* } $1" | awk '{
        split($1, have, "."); split($2, need, ".")
        exit !(have[1] * 1000 + have[2] >= need[1] * 1000 + need[2])
    }'
}

# Prints the best line of product $1 for libc $2.
line_for() {
    echo "$tarballs" | awk -v product="$1" -v arch="$arch" -v libc="$2" -v profile="$profile" -v has=" $features " '
        function runs(words, list, at) {
            for (at = split(words, list, ","); at > 0; at--) if (!index(has, " " list[at] " ")) return 0
            return 1
        }
        $1 == product && $3 == arch && $4 == libc && (profile == "" ? runs($9) : profile == ($8 == "" ? "none" : $8)) { best = $0 }
        END { if (best != "") print best }'
}

# RISC-V writes its first extensions as single letters in one word, as in rv64imafdcv_zba.
own_features() {
    awk -F': *' '/^(isa|Features|flags)[ \t]*:/ {
        if (!sub(/^rv64/, "", $2)) { print $2; exit }
        letters = $2; sub(/_.*/, "", letters); gsub(/./, "& ", letters); gsub(/_/, " ", $2)
        print letters $2; exit
    }' /proc/cpuinfo 2>/dev/null || true
}

choose() {
    if [ -n "$libc" ]; then
        line_for "$1" "$libc"
        return
    fi
    gnu=$(line_for "$1" gnu)
    if [ -n "$gnu" ] && has_glibc "$(echo "$gnu" | cut -d' ' -f5)"; then
        echo "$gnu"
    else
        line_for "$1" musl
    fi
}

fetch() {
    case $from in
    http://* | https://* | file://*)
        if has curl; then
            curl -fsSL --retry 3 -o "$work/$1" "$from/$1"
        elif has wget; then
            wget -q -O "$work/$1" "$from/$1"
        else
            fail "downloading needs curl or wget; install one"
        fi
        ;;
    *) cp -- "$from/$1" "$work/$1" ;;
    esac
}

sha256() {
    if has sha256sum; then
        sha256sum
    elif has shasum; then
        shasum -a 256
    elif has openssl; then
        openssl dgst -sha256 -r
    else
        fail "checking a download needs sha256sum, shasum or openssl; install one"
    fi
}

# Takes the words of a line of `tarballs`.
unpack() {
    fetch "$7" || fail "cannot fetch $from/$7"
    sum=$(sha256 <"$work/$7")
    [ "${sum%% *}" = "$6" ] || fail "$7 has the wrong checksum, so nothing was installed; try again, or tell the publisher"
    tar -xzof "$work/$7" -C "$work"
}

# Says where the release can be fetched again, and holds every value that this script was made from.
write_receipt() {
    case $from in
    # Neither a login nor an address that moves on to the next release is worth keeping.
    *@* | */latest | */latest/*) address=$release_url ;;
    http://* | https://*) address=$from ;;
    *) address=$release_url ;;
    esac
    printf '%s\n' "$address" "$template" "$release" "$release_url" "$machines" "$tarballs" >"$work/receipt"
    mkdir -p "$1"
    mv -f "$work/receipt" "$1/install-receipt"
}

# Takes the same words as `unpack`. Files appear by rename, so that a running program can be replaced.
install() {
    (
        cd "$work/${7%.tar.gz}"
        find . ! -type d | while IFS= read -r file; do
            file=${file#./}
            case $file in
            */*) place=$prefix/$file ;;
            *) if [ -x "$file" ]; then place=$prefix/bin/$file; else place=$prefix/share/doc/$2/$file; fi ;;
            esac
            mkdir -p "${place%/*}"
            mv -f "./$file" "$place"
        done
    )
    write_receipt "$prefix/share/doc/$2"
    echo "Installed ${7%.tar.gz} in $prefix"
}

parse_arguments() {
    prefix='' from='' arch='' libc='' wanted='' profile='' features=''
    while [ $# -gt 0 ]; do
        case $1 in
        -h | --help) usage && exit ;;
        --*=*) option=${1%%=*} value=${1#*=} ;;
        -*)
            [ $# -gt 1 ] || fail "$1 is unknown or needs a value; see --help" 2
            option=$1 value=$2
            shift
            ;;
        *) option=product value=$1 ;;
        esac
        case $option in
        --prefix) prefix=$value ;;
        --from) from=${value%/} ;;
        --arch) arch=$value ;;
        --profile) profile=$(echo "$value" | tr '[:upper:]' '[:lower:]') ;;
        --libc) libc=$(echo "$value" | tr '[:upper:]' '[:lower:]' | sed 's/^glibc$/gnu/') ;;
        product)
            key=$(echo "$tarballs" | awk -v name="$value" '$1 == name || $2 == name { print $1; exit }')
            [ -n "$key" ] || fail "$release has no product '$value'" 2
            wanted="$wanted $key"
            ;;
        *) fail "$option is unknown; see --help" 2 ;;
        esac
        shift
    done
}

choose_defaults() {
    if [ -z "$arch" ]; then
        [ "$(uname -s)" = Linux ] || fail "$release is for Linux, and this is $(uname -s)"
        arch=$(uname -m) features=$(own_features)
    fi
    arch=$(echo "$arch" | tr '[:upper:]' '[:lower:]')
    for pair in $machines; do
        if [ "${pair%=*}" = "$arch" ]; then arch=${pair#*=}; fi
    done
    if [ -z "$prefix" ]; then
        if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=$HOME/.local; fi
    fi
    case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
    if [ -z "$wanted" ]; then
        wanted=$(echo "$tarballs" | awk -v arch="$arch" '$3 == arch && !seen[$1]++ { print $1 }')
        [ -n "$wanted" ] || fail "$release has no build for $arch"
    fi
}

main() {
    parse_arguments "$@"
    choose_defaults
    chosen=''
    for product in $wanted; do
        line=$(choose "$product")
        [ -n "$line" ] || fail "$release has no build of $product for $arch${profile:+ ($profile)} and ${libc:-the C library of this machine}"
        chosen="$chosen$line
"
    done
    if [ -z "$from" ] && [ -f "$0" ] && [ -f "$(dirname -- "$0")/$(echo "$line" | cut -d' ' -f7)" ]; then
        from=$(dirname -- "$0")
    fi
    from=${from:-$release_url}
    [ -n "$from" ] || fail "say where the tarballs are with --from URL" 2

    umask 022
    work=$(mkdir -p "$prefix" && mktemp -d "$prefix/.install.XXXXXX") ||
        fail "cannot write to $prefix; choose another folder with --prefix"
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    # Every download is checked before anything is installed.
    for action in unpack install; do
        printf '%s' "$chosen" | sort -u | while read -r line; do
            # shellcheck disable=SC2086
            "$action" $line
        done
    done
    case :$PATH: in
    *":$prefix/bin:"*) ;;
    *) echo "Add $prefix/bin to PATH to run it by name." >&2 ;;
    esac
}

# Nothing runs unless the whole script has arrived.
main "$@"
