#!/usr/bin/env bash
# tests/releases/make.sh BIN FOLDER
# Writes what the tools in BIN leave with a user, for tests/releases.bats to read in every later
# build. Run it as a user without cgroups when a stored form changes, and never change a folder
# that is there.
set -euo pipefail

PATH=$(realpath "$1"):/usr/bin:/bin
here=$(dirname "$(realpath "$0")")
mkdir "$2"
folder=$(realpath "$2")
work=/tmp/sbx-release # results name it
mkdir $work
trap 'rm -rf $work' EXIT
cd $work
export SBX_POLICY=policy.yaml SBX_STATE_DIR=state

cp "$here/policy.yaml" "$here/request.json" .
for key in ci alice; do
    openssl genpkey -algorithm ed25519 | tee $key.pem | openssl pkey -pubout >$key.pub
done
features=$(sbx-audit --help)
[[ $features != *--sessions* ]] || echo 'sessions: {ttl: 366d}' >>policy.yaml
seal() { sbx-contract --sign ci.pem --ttl 1m --tenant tenant-17 "$@"; }

seal - <request.json | tee contract.json | sbx-run >result.json
seal --effect irreversible -- true | sbx-approve --yes --key alice.pem >approved.json
seal --memory 1Ti -- true >refusal.json 2>/dev/null || true
[[ $features != *--sessions* ]] ||
    seal --id kept --session work -- sh -c 'echo kept | tee out/note.txt >note; ln -s note link' |
    sbx-run >step.json

if [[ $(sbx-contract --help) == *--artifact-count* ]]; then # one that merges sessions
    mkdir -p project/logs && echo host | tee project/edited >project/updated
    ln -s edited project/link
    seal --id merged --session merged --dir project -- sh -c 'echo step >edited; chmod 700 logs' |
        tee dir_contract.json | sbx-run >dir_step.json
    rm -r project
fi

if [[ $(sbx-contract --help) == *--live* ]]; then # one that appends to a session's file
    seal --id first --session grown -- sh -c 'echo first | tee kept replaced >removed' | sbx-run >/dev/null
    seal --id second --session grown --live -- sh -c 'echo second >replaced; rm removed' |
        tee live_contract.json | sbx-run >live_step.json
    sbx-reap --quiet --cancel "$(sbx-audit --active | jq -r .execution_id)"
fi

if [[ $features == *--prune* ]]; then # one that serves several teams, in a state directory apart
    echo '{retain_contracts: 366d, roles: {builder: [command.execute]}, tenants: {team: {
        capabilities: [command.execute], subjects: {ci: [builder]}, retain_output: 366d,
        risk: {medium: {approval: required}}, trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}},
        stopped: {suspended: true}}}' >service.yaml
    (
        export SBX_POLICY=service.yaml SBX_STATE_DIR=service
        as_team=(--sign ci.pem --tenant team --subject ci)
        sbx-contract "${as_team[@]}" --id pruned -- true | sbx-run >/dev/null
        sbx-audit --follow --cursor cursor >/dev/null &
        until [[ -s cursor ]]; do sleep 0.1; done
        kill $! && wait
        sleep 1.1
        sbx-audit --prune 1s --archive archive >/dev/null
        mkdir project && echo old >project/file
        sbx-exec "${as_team[@]}" --id edited --workdir project --result exec_result.json -- \
            sh -c 'echo new >file' 2>/dev/null
        sbx-reap --quiet --cancel-all --tenant team --reason 'a drill'
        sbx-contract --print-policy --tenant team --format json >team_policy.json
        sbx-audit --head >service.head
    )
fi

seal --id orphan -- sleep 30 >orphan.json
sbx-run orphan.json &
until grep -qs '"start".*"orphan"' state/audit.jsonl; do sleep 0.1; done
kill -KILL $!
wait $! || true

sbx-audit --head >audit.head
sbx-contract --print-policy --format json >policy.json
rm ./*.pem orphan.json
cp -r . "$folder"
