#!/bin/sh
# deps.sh [GOAL]...
# Installs the Debian or Ubuntu packages that those make goals need; with none, that all need.
set -eu

build='make gcc libc6-dev libjansson-dev libyaml-dev libseccomp-dev libssl-dev libpcre2-dev
    libcurl4-openssl-dev libwslay-dev libmagic-dev libarchive-dev zlib1g-dev'

packages_for() {
    case $1 in
    demo) echo python3 ;;
    deb) echo debhelper && other_compiler ;;
    distcheck)
        packages_for deb
        echo clang lintian apparmor bats procps jq git curl python3-jsonschema
        ;;
    test | check)
        packages_for fuzz
        packages_for distcheck
        echo util-linux iproute2 gawk sqlite3 tzdata zsh fish tmux vim less mandoc \
            python3-yaml python3-venv python3-numpy python3-pandas \
            python3-sklearn python3-matplotlib qemu-system-x86 busybox-static cpio
        echo python3-boto3 python3-aiohttp wget default-jdk-headless golang-go brotli zstd \
            python3-brotli
        echo bubblewrap qemu-user python3-pip python3-requests python3-httpx clamav
        echo openssl libyajl2 nftables # for the test cluster
        echo python3-psutil python3-openpyxl python3-docx python3-pytest strace
        echo systemd dbus-daemon # for the virtual machine
        node_packages
        ;;
    lint) echo clang-format clang-tidy shellcheck mandoc mypy ;;
    bench)
        echo bubblewrap python3 python3-pandas python3-matplotlib curl openssl time \
            python3-ipykernel python3-jupyter-client
        ;;
    fuzz | sanitized) echo clang libclang-rt-dev ;;
    compat)
        echo python3 iproute2 util-linux procps "libpython$(python_version)-testsuite" \
            python3-venv python3-pytest python3-pandas python3-matplotlib python3-openpyxl \
            python3-docx python3-sklearn python3-sympy python3-pil python3-psutil \
            python3-requests python3-yaml python3-lxml python3-cryptography fonts-dejavu-core
        echo git jq sqlite3 g++ gfortran cmake default-jdk-headless maven golang-go r-base-core \
            libmaven-resources-plugin-java ruby php-cli graphviz imagemagick chromium
        node_packages
        ;;
    esac
}

# Debian's package conflicts with the one from Node's own makers.
node_packages() {
    [ -x /usr/bin/node ] || [ -x /usr/local/bin/node ] || echo nodejs npm
}

# For the other architecture's sbx-agent.
other_compiler() {
    case $(uname -m) in
    aarch64) echo gcc-x86-64-linux-gnu libc6-dev-amd64-cross ;;
    *) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
    esac
}

python_version() {
    apt-cache show python3 | sed -n 's/^Version: \(3\.[0-9]*\).*/\1/p' | head -n 1
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

missing() {
    for package in $build $(for goal in "$@"; do packages_for "$goal"; done); do
        is_installed "$package" || echo "$package"
    done
}

if ! command -v apt-get >/dev/null; then
    echo "make deps knows only apt. Install this system's packages for: $build" >&2
    exit 2
fi
[ $# -gt 0 ] || set -- demo test lint bench fuzz compat
[ -n "$(missing "$@")" ] || exit 0
as_root apt-get update -q
# shellcheck disable=SC2046 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends $(missing "$@")
