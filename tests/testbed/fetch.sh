#!/usr/bin/env bash
# fetch.sh actionlint | jq | mcp | otlp | promtool | ruff
# Installs a program that the tests use, unless it is there, and prints its directory. Fails, and
# says why, where it cannot be had.
#
# SBX_BUILD   the build directory, whose testbed/ is the cache; default: build
set -euo pipefail

readonly ACTIONLINT=1.7.12 JQ=1.8.2 MCP_SDK=1.32.3 OTLP=1.44.0 RUFF=0.16.9
top=$(cd "$(dirname "$0")/../.." && pwd)
cache=$(realpath -m "${SBX_BUILD:-$top/build}/testbed")
package=$top/share/examples/mcp/package.json

from_conda() {
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2"
}

fetch_actionlint() { from_conda "$1" actionlint=$ACTIONLINT; }
fetch_jq() { from_conda "$1" jq=$JQ; }
fetch_otlp() { from_conda "$1" opentelemetry-proto=$OTLP; }
fetch_ruff() { from_conda "$1" ruff=$RUFF; }

# Before Debian 13 it comes only with the server, so the package is unpacked and not installed.
fetch_promtool() (
    mkdir "$1" && cd "$1"
    apt-get download promtool || apt-get download prometheus
    dpkg -x ./*.deb .
)

# What the example needs, and the older of the two official clients.
fetch_mcp() {
    install -D -m 644 "$package" "$1/package.json"
    npm install --prefix "$1" --ignore-scripts --no-package-lock --no-audit --no-fund \
        --save-exact @modelcontextprotocol/sdk@$MCP_SDK
}

case ${1:-} in
actionlint) directory=$cache/actionlint-$ACTIONLINT ;;
jq) directory=$cache/jq-$JQ ;;
mcp) directory=$cache/mcp-$MCP_SDK-$(sha256sum <"$package" | cut -c-12) ;;
otlp) directory=$cache/otlp-$OTLP ;;
promtool) directory=$cache/promtool ;;
ruff) directory=$cache/ruff-$RUFF ;;
*) echo "usage: fetch.sh actionlint | jq | mcp | otlp | promtool | ruff" >&2 && exit 2 ;;
esac
mkdir -p "$cache"
{
    flock 9
    if [[ ! -e $directory/complete ]]; then
        rm -rf "$directory"
        "fetch_$1" "$directory" >&2
        touch "$directory/complete"
    fi
} 9>"$directory.lock"
echo "$directory"
