#!/bin/bash
# Lets an agent fix a copy of project/ with a key that it never sees, and prints its patch.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

export MODEL_KEY=example-key-$RANDOM$RANDOM
coproc model { exec "$here/model.py"; }
repository=$(mktemp -d)
trap 'kill "$!"; rm -rf "$repository"' EXIT
read -r port <&"${model[0]}"

cd "$repository"
cp "$here"/project/*.py .
git init -q && git add .

sbx-exec --workdir . --diff fix.patch --secret "MODEL_KEY@localhost:$port" --read "$here/agent.py" \
    -- python3 "$here/agent.py" "http://localhost:$port/v1" prices.py

git diff --exit-code # the repository is as it was
git apply fix.patch
git diff | grep '^[-+] '
