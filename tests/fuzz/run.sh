#!/usr/bin/env bash
# tests/fuzz/run.sh SECONDS [LIBFUZZER_OPTION]...
# Runs each fuzzer of `make sanitized` for that long, on a scratch copy of its seeds. An input that
# breaks one is kept in $SBX_BUILD/findings; give it to that fuzzer as an argument to see it again.
set -euo pipefail
shopt -s nullglob

[[ ${1:-} =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 SECONDS [LIBFUZZER_OPTION]..." >&2; exit 2; }
top=$(cd "$(dirname "$0")/../.." && pwd)
build=${SBX_BUILD:-$top/build}
fuzzers=("$build"/sanitized/fuzzers/*)
((${#fuzzers[@]})) || { echo "no fuzzer in $build; run make sanitized" >&2; exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$build/findings"
export TMPDIR=$scratch

outcome=0
for fuzzer in "${fuzzers[@]}"; do
    name=${fuzzer##*/}
    cp -r "$top/tests/fuzz/seeds/$name" "$scratch/$name"
    if "$fuzzer" -max_total_time="$1" -timeout=30 -print_funcs=0 -close_fd_mask=1 \
        -artifact_prefix="$build/findings/$name-" "${@:2}" "$scratch/$name" >"$scratch/log" 2>&1; then
        echo "$name: $(tail -n 1 "$scratch/log")"
    else
        tail -n 60 "$scratch/log"
        echo "$name: FAILED"
        outcome=1
    fi
done
exit $outcome
