#!/bin/sh
# Turns a Debian 13 or Ubuntu 24.04 riscv64 board into an ephemeral GitHub Actions runner.
# Running it again replaces the settings and the runner.
set -eu

usage="usage: sudo $0 (--repo OWNER/REPO | --org ORG) --token-file FILE
    [--labels self-hosted,riscv64] [--name NAME] [--api URL] [--runner FILE|URL --sha256 DIGEST]"

kit=$(cd "$(dirname "$0")" && pwd)
scope='' token_file='' labels=self-hosted,linux,riscv64 name=$(uname -n) api=https://api.github.com
# GitHub builds no runner for riscv64. This is its runner, rebuilt, as RISE's machines use it.
version=2.337.0
runner=https://github.com/Cloud-V-10xE/github-runner-riscv/releases/download/v$version-riscv64-net8/actions-runner-linux-riscv64-$version.tar.gz
sha256=ffbd21a732a96883033f855a6f9de3808a46a4077609ae3c808d76407369fc15

refuse() {
    printf 'error: %s\n' "$1" >&2
    exit 2
}

# The settings are read by a shell and go into a URL, so they hold only plain characters.
expect() {
    case $2 in *[!A-Za-z0-9._,:/-]*) ;; *) printf '%s\n' "$2" | grep -Eqx "$3" && return ;; esac
    refuse "$1"
}

while [ $# -gt 0 ]; do
    case $1 in -h | --help) echo "$usage" && exit ;; esac
    [ $# -ge 2 ] || refuse "$1 needs a value
$usage"
    case $1 in
    --repo) scope=repos/$2 ;;
    --org) scope=orgs/$2 ;;
    --token-file) token_file=$2 ;;
    --labels) labels=$2 ;;
    --name) name=$2 ;;
    --api) api=${2%/} ;;
    --runner) runner=$2 ;;
    --sha256) sha256=$2 ;;
    *) refuse "unknown option $1
$usage" ;;
    esac
    shift 2
done

word='[A-Za-z0-9._-]+'
expect 'give --repo OWNER/REPO or --org ORG' "$scope" "repos/$word/$word|orgs/$word"
expect 'write --labels like self-hosted,riscv64' "$labels" "$word(,$word)*"
expect 'a --name has up to 48 letters, digits, dots and dashes' "$name" '[A-Za-z0-9._-]{1,48}'
expect '--api must be HTTPS, or HTTP on loopback' "$api" 'https://.+|http://(127\.0\.0\.1|localhost)(:[0-9]+)?(/.*)?'
expect '--sha256 takes 64 hexadecimal digits' "$sha256" '[0-9A-Fa-f]{64}'
[ -r "$token_file" ] || refuse 'give --token-file, with a token that may administer runners'
token=$(LC_ALL=C tr -cd '[:graph:]' <"$token_file")
expect "$token_file does not hold a token" "$token" "$word"
[ "$(id -u)" = 0 ] || refuse 'run this with sudo'
[ "$(uname -m)" = riscv64 ] || refuse "this machine is $(uname -m), and the kit is for riscv64"

apt-get -q update
DEBIAN_FRONTEND=noninteractive apt-get -q install --yes --no-install-recommends \
    ca-certificates curl git jq '^libicu[0-9]+$' libkrb5-3 musl openjdk-21-jdk-headless zstd

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
case $runner in
https://*) curl --fail --location --retry 5 --silent --show-error --output "$scratch/runner.tar.gz" "$runner" ;;
*) cp -- "$runner" "$scratch/runner.tar.gz" ;;
esac
echo "$sha256  $scratch/runner.tar.gz" | sha256sum --check --status ||
    refuse "$runner does not have the SHA-256 $sha256"
mkdir "$scratch/runner"
tar -xzf "$scratch/runner.tar.gz" -C "$scratch/runner" --no-same-owner
[ -x "$scratch/runner/run.sh" ] || refuse "$runner is not an Actions runner: it has no run.sh"

install -D -m 755 "$kit/lifecycle.sh" /opt/tierone-runner/lifecycle.sh
rm -rf /opt/tierone-runner/runner
mv "$scratch/runner" /opt/tierone-runner/runner
install -d -m 755 /var/lib/tierone-runner
install -d -m 700 /etc/tierone-runner
(
    umask 077
    # A header in a file keeps the token out of every process's arguments.
    printf 'Authorization: Bearer %s\n' "$token" >/etc/tierone-runner/authorization
    printf 'api=%s\nscope=%s\nlabels=%s\nname=%s\n' "$api" "$scope" "$labels" "$name" >/etc/tierone-runner/settings
)
install -D -m 644 "$kit/sysusers.conf" /etc/sysusers.d/tierone-runner.conf
install -D -m 644 "$kit/sysctl.conf" /etc/sysctl.d/90-tierone-runner.conf
install -D -m 644 "$kit/tierone-runner.service" /etc/systemd/system/tierone-runner.service

systemd-sysusers /etc/sysusers.d/tierone-runner.conf
sysctl --ignore --load /etc/sysctl.d/90-tierone-runner.conf
systemctl daemon-reload
systemctl enable tierone-runner.service
systemctl restart tierone-runner.service ||
    refuse 'the runner did not start; journalctl -u tierone-runner says why'
echo "The runner has started; systemctl status tierone-runner shows whether GitHub accepts it."
echo "Set the repository variable TIERONE_RISCV64_RUNNER to $labels"
