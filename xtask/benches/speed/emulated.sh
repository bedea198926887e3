#!/bin/sh
# In new user and mount namespaces, as a container engine would: ROOT QEMU PROJECT SCRIPT [WORD...]
root=$1 qemu=$2 project=$3
shift 3
mkdir -p "$root/dev" "$root/proc" "$root/tmp" "$root/project" "$root/binfmt"
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
mount -t tmpfs tmp "$root/tmp"
mount --bind "$project" "$root/project"
mount -t binfmt_misc none "$root/binfmt"
printf '%s' ":riscv64:M:18:\\xf3\\x00::$qemu:F" >"$root/binfmt/register"
exec env -i PATH=/usr/sbin:/usr/bin HOME=/tmp QEMU_CPU=sifive-u54 JOBS="$(nproc)" \
    chroot "$root" env -C /project sh -c "$@"
