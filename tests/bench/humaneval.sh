#!/usr/bin/env bash
# humaneval.sh FILE
# Sends every program of a HumanEval.jsonl.gz, with its tests, through one pipeline. The one
# that calls eval has a waiver, and lint must pass the others.
#
# SBX_BUILD   the build directory; default: build
set -euo pipefail

if [[ $# != 1 || ! -r $1 ]]; then
    echo "usage: humaneval.sh HumanEval.jsonl.gz" >&2
    exit 2
fi
PATH=$(realpath "${SBX_BUILD:-$(dirname "$0")/../../build}")/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export SBX_STATE_DIR=$scratch/state

gzip -dc <"$1" | jq -c '{
    code: "\(.prompt)\(.canonical_solution)\n\(.test)\ncheck(\(.entry_point))\n",
    waive: [select(.canonical_solution | test("\\beval\\(")) | "dynamic-code"],
    labels: {task: .task_id}}' >"$scratch/requests"
total=$(wc -l <"$scratch/requests")

began=$(date +%s%3N)
sbx-contract <"$scratch/requests" | sbx-run -j "$(nproc)" >"$scratch/results" || true
took=$(($(date +%s%3N) - began))

jq -r 'select(.status != "succeeded") | "\(.labels.task): \(.message)\n\(.stderr)"' "$scratch/results"
succeeded=$(jq -s 'map(select(.status == "succeeded")) | length' "$scratch/results")
echo "$succeeded of $total succeeded in $took ms, $(nproc) at a time"
((total > 0 && succeeded == total))
