#!/usr/bin/env bash
# run.sh [pandas | stdlib] [RUNNER [OPTION]...]
# Three steps in one session. Each is a new contract and a fresh sandbox; only the workspace stays.
set -euo pipefail

steps=$(dirname "$0")/${1:-pandas}
runner=("${@:2}")
((${#runner[@]})) || runner=(sbx-run)

step() {
    (cd "$steps" && sbx-contract --session analysis --timeout 2m "$@") | "${runner[@]}" | jq -r '
        (.stdout | rtrimstr("\n")),
        (.artifacts[] | "\(.status) \(.path), \(.media_type)"),
        (select(.status != "succeeded") | .stderr + .message)'
}

step load.py --input ../sales.csv
step derive.py
step plot.py
