#!/bin/sh
# Shows a success, a timeout and a misbehaving program, with the tools on PATH.
set -u
cd "$(dirname "$0")" || exit

# show TITLE EXIT_CODE ARGUMENT...
show() {
    title=$1 expected=$2
    shift 2
    printf '\n== %s\n$ sbx-contract %s | sbx-run\n' "$title" "$*"
    sbx-contract "$@" | sbx-run --format text
    [ $? = "$expected" ] || {
        echo "That is not how it should end; sbx-run --check may say why." >&2
        exit 1
    }
}

show "A success" 0 primes.py
show "A timeout, with the output so far" 1 --timeout 1s endless.py
show "A program that misbehaves" 1 --memory 64Mi --pids 16 --workspace 8Mi misbehave.py
