#!/bin/sh
# Prints what this machine is and what it can do, as KEY=VALUE lines. It leaves nothing behind.

machine=$(uname -m)
echo "machine=$machine"
echo "kernel=$(uname -r)"
echo "uid=$(id -u)"
echo "identity=$(uname -n) $(cat /etc/machine-id 2>/dev/null)"
echo "cores=$(grep -c '^processor' /proc/cpuinfo)"
governor=/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor
[ ! -r $governor ] || echo "governor=$(cat $governor)"

# Each architecture has its own keys, and the first processor stands for all.
isa=
while IFS=': 	' read -r key value; do
    case $key in
    '') break ;;
    model) case $value in name*) echo "cpu=${value#*: }" ;; esac ;;
    uarch) echo "cpu=$value" ;;
    isa | Features) isa=$value && echo "isa=$value" ;;
    flags) echo "flags=$value" ;;
    CPU)
        case $value in
        implementer*) echo "implementer=${value#*: }" ;;
        part*) echo "part=${value#*: }" ;;
        esac
        ;;
    esac
done </proc/cpuinfo

# No file has the length of RISC-V's vectors, so a program of four instructions exits with it, in
# units of 128 bits: `csrr a0, vlenb`, `srli a0, a0, 4`, `li a7, 93`, `ecall`. Two headers come first.
case ${isa%%_*} in rv64*v*)
    program=$(mktemp) && {
        printf '\177\105\114\106\2\1\1\0\0\0\0\0\0\0\0\0\2\0\363\0\1\0\0\0\170\0\1\0\0\0\0\0'
        printf '\100\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\100\0\70\0\1\0\0\0\0\0\0\0'
        printf '\1\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\210\0\0\0\0\0\0\0\210\0\0\0\0\0\0\0\0\20\0\0\0\0\0\0'
        printf '\163\45\40\302\23\125\105\0\223\10\320\5\163\0\0\0'
    } >"$program" && chmod +x "$program" && { "$program" 2>/dev/null || units=$?; }
    case ${units-} in 1 | 2 | 4 | 8 | 16 | 32 | 64) echo "vlen=$((units * 128))" ;; esac
    rm -f "$program"
    ;;
esac

# QEMU's boards have its firmware device. qemu-user changes `uname`, but not the kernel's own word.
for device in /proc/device-tree/fw-cfg@*; do
    [ ! -e "$device" ] || echo emulated=1
done
[ ! -r /proc/sys/kernel/arch ] || [ "$(cat /proc/sys/kernel/arch)" = "$machine" ] || echo emulated=1

[ ! -r /proc/sys/kernel/perf_event_paranoid ] || echo "paranoid=$(cat /proc/sys/kernel/perf_event_paranoid)"
[ ! -e /sys/kernel/btf/vmlinux ] || echo btf=1

for loader in /lib/ld-linux* /lib64/ld-linux* /lib/ld-musl-*.so.1; do
    [ ! -e "$loader" ] || echo "loader=$loader"
done

{
    env | sed -n 's/^JAVA_HOME[A-Z0-9_]*=//p'
    printf '%s\n' /usr/lib/jvm/* /opt/java/*
} | while read -r home; do
    [ -x "$home/bin/java" ] && [ -r "$home/release" ] || continue
    version=
    libc=gnu
    while IFS='="' read -r key _ value _; do
        case $key in
        JAVA_VERSION) version=$value ;;
        LIBC) libc=$value ;;
        esac
    done <"$home/release"
    echo "jvm=$version $libc $home"
done
