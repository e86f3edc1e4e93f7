#!/usr/bin/env bats
# changes, --diff and --apply of sbx-exec, and the policy's rules on a patch. See also
# conformance/diff.bats.
# shellcheck disable=SC2016 # the scripts are expanded inside

load helpers

token=ghp_$(printf 'aB3dE6gH9%.0s' 1 2 3 4)

setup() {
    common_setup
    export GIT_CEILING_DIRECTORIES=$PWD
    git init -qb main repo
    git -C repo config user.name test
    git -C repo config user.email test@example.com
    mkdir repo/src
    seq 20 >repo/src/a
    echo b >repo/b
    printf '*.log\nbuild/\n' >repo/.gitignore
    commit repo
}

commit() { git -C "$1" add -A && git -C "$1" -c user.name=t -c user.email=t@example.com commit -qm first; }

# inside SCRIPT [OPTION]...: sets $status and $stderr, and $output to the result.
inside() {
    run --separate-stderr sbx-exec --workdir repo --result result "${@:2}" -- bash -ec "$1" </dev/null
    output=$(<result)
    keep_documents <result
}

expect_changes() { expect --arg all "$*" '[.changes[] | "\(.change):\(.path)"] | join(" ") == $all'; }
expect_left_out() { expect --arg all "${*:2}" ".patch.left_out[] | select(.reason == \"$1\").paths | join(\" \") == \$all"; }
expect_clean() { [[ -z $(git -C repo status --porcelain) ]] || show_captured "expected a clean tree"; }
# Runs the command that a note gives.
follow_note() { eval "$(sed -n "/$1/s/.*, run: //p" <<<"$stderr")"; }

use_policy() {
    export SBX_POLICY=$PWD/policy.yaml
    echo "$1" >policy.yaml
}

# meanwhile COMMAND SCRIPT [OPTION]...: as inside, with COMMAND on the host after SCRIPT has run.
meanwhile() {
    local pid
    rm -f to from && mkfifo to from
    sbx-exec --workdir repo --result result "${@:3}" -- bash -ec "$2; echo; read" <to >from 2>stderr 3>&- &
    pid=$!
    # Open for reading too, since COMMAND may have ended the other reader.
    { read -r && eval "$1" && echo && cat >/dev/null; } 1<>to <from
    status=0
    wait "$pid" || status=$?
    output=$(<result) stderr=$(<stderr)
}

@test "random edits round-trip through git apply, for --dir" {
    use_policy 'artifacts: {accept: [misleading_extension, active_content, opaque]}'
    /usr/bin/python3 "$SBX_TOP/tests/changes.py" dir 1 6
}

@test "random edits round-trip through git apply and --apply, for --workdir" {
    /usr/bin/python3 "$SBX_TOP/tests/changes.py" workdir 101 8
}

@test "with neither flag the patch is kept until it expires, and reads as git's own" {
    use_policy 'artifacts: {ttl: 1h}'
    inside 'sed -i "s/^2$/two/; /^9/d; s/^18/x/" src/a; touch b; chmod g+w .gitignore; exit 7'
    expect_status 7
    expect_changes modified:src/a
    expect_clean
    follow_note 'in a patch'
    diff <(git -C repo diff --full-index) "$(jq -r .patch.location result)"
    sbx-reap
    mv "$SBX_STATE_DIR"/changes/* "$SBX_STATE_DIR/changes/1-$(basename "$SBX_STATE_DIR"/changes/* | cut -d- -f2-)"
    capture sbx-reap
    expect '.thing == "changes" and .outcome == "gone"'
    [[ -z $(ls "$SBX_STATE_DIR/changes") ]]
}

@test "a program that is killed leaves a patch, which is not applied" {
    inside 'echo half >b; kill -KILL $$' --apply
    expect_changes modified:b
    expect_stderr 'nothing was applied: the program did not end by itself'
    meanwhile 'kill -HUP $pid' 'echo half >b; echo; exec sleep 60' --diff patch --apply
    expect_clean
    grep -x +half patch
}

@test "what git ignores is named and left alone, unless it is tracked" {
    mkdir repo/build
    touch repo/{mine.log,tracked.log,build/{mine,tracked}}
    git -C repo add -f tracked.log build/tracked
    inside 'echo 1 | tee new.log tracked.log build/{new,tracked}; mkdir .venv; echo "*" >.venv/.gitignore
        touch .venv/x' --apply
    expect_changes modified:build/tracked modified:tracked.log
    expect_left_out ignored .venv/.gitignore .venv/x build/new new.log
    inside 'rm -r build ./*.log .gitignore' --apply
    expect_changes deleted:.gitignore deleted:build/tracked deleted:tracked.log
    [[ -f repo/mine.log && -f repo/build/mine ]]
}

@test "hidden files are not read, deleted or overwritten" {
    mkdir repo/{one,two}
    echo KEY=private | tee repo/{,one/,two/}.env >repo/one/seen
    inside 'echo theirs >.env; rm -r one two; echo file >two' --apply --diff patch
    expect_changes deleted:one/seen
    expect_left_out hidden .env two
    [[ $(cat repo/{,one/,two/}.env | uniq -c | xargs) == '3 KEY=private' ]]
    run ! grep env patch
}

@test "nothing reaches .git, goes through a link or becomes setuid" {
    mkdir outside
    echo mine >outside/file
    ln -s ../outside repo/out
    git init -q --bare repo/fixture
    inside 'echo evil | tee .git/hooks/pre-commit fixture/config; rm out; mkdir out; echo 1 >out/file
        for name in .GIT src/.git git~1 ".git. " "a\\.git" $(printf ".g\342\200\214it"); do
            mkdir "$name"; touch "$name/config"; done
        ln -s b .gitmodules; rm -r src/a; ln -s ../../outside/file src/a; chmod 6755 b
        mkfifo fifo; ln b hard; mkdir empty; mkdir -p shut/in; echo 1 >shut/in/f; chmod 0 shut/in/f shut/in shut .' --apply
    expect_status 0
    expect_changes modified:b added:hard deleted:out added:out/file added:shut/in/f modified:src/a
    expect '.patch.left_out | map([.reason, .count]) == [["empty_directory", 1], ["special_file", 1], ["git", 8]]'
    expect_stderr 'may lead out of the directory, or into .git: src/a'
    [[ $(cat outside/*) == mine && ! -e repo/.git/hooks/pre-commit && ! -L repo/out ]]
    [[ $(stat -c %a repo/b) == 755 && -z $(find repo -perm /6000 -type f) ]]
    run ! grep evil repo/fixture/config
    follow_note 'to undo'
    [[ -z $(git -C repo diff) && -L repo/out ]]
}

@test "what is too large or too deep is named, and then nothing is applied" {
    inside 'echo new >b; truncate -s 1T a-sparse; mkdir -p $(printf "d/%.0s" {1..70})' --apply
    expect_status 125
    expect_changes modified:b
    expect_left_out size a-sparse
    expect '.patch | .complete == false and .applied == false and any(.left_out[]; .reason == "depth")'
    expect_clean
}

@test "files that tools run unasked are named, safely for a terminal" {
    mkdir repo/tools
    echo true >repo/tools/check
    ln -s ../../tools/check repo/.git/hooks/pre-push
    inside 'mkdir .vscode; touch .vscode/{tasks.json,$(printf "\033c")} src/.ENVRC tools/{check,other}
        echo x >>tools/check' --diff patch
    expect_stderr 'unasked: ".vscode/\x1bc", .vscode/tasks.json, src/.ENVRC, tools/check'
    git -C repo config core.hooksPath tools
    inside 'touch tools/other src/other'
    expect '[.changes[] | select(.auto_run).path] == ["tools/other"]'
}

@test "a file that git takes its settings from is named too, even before it exists" {
    mkdir repo/conf
    touch repo/conf/{team,user}
    git -C repo config include.path ../conf/team
    git config -f repo/conf/team include.path missing
    git -C repo config includeIf.onbranch:release.path ../conf/release
    ln -sf "$PWD/repo/conf/user" "$HOME/.gitconfig"
    inside 'for name in team user missing release other; do echo "# x" >>conf/$name; done'
    expect '[.changes[] | select(.auto_run | not).path] == ["conf/other"]'
    expect_stderr 'unasked: conf/missing, conf/release, conf/team, conf/user'
}

@test "a file that a tool reaches through one of the host's links is named too" {
    mkdir repo/{shared,ci,env,docs}
    ln -s shared repo/.vscode
    ln -s ../settings repo/shared/settings.json
    ln -s ci repo/.github
    ln -s env/missing repo/.envrc
    ln -s docs repo/manual
    ln -s "$PWD/repo/check" repo/.git/hooks/pre-push
    ln -s AGENTS.md/x repo/AGENTS.md
    inside 'mkdir ci/workflows
        touch shared/tasks.json settings ci/{workflows/a,notes} env/{missing,other} docs/a check'
    expect '[.changes[] | select(.auto_run | not).path] == ["ci/notes", "docs/a", "env/other"]'
    expect_stderr 'unasked: check, ci/workflows/a, env/missing, settings, shared/tasks.json'
}

@test "credentials that the program did not see are in no patch" {
    mkdir repo/other
    touch repo/other/HEAD
    ln -s missing repo/other/commondir
    echo 'url = https://user:hunter2@example.com/a' >repo/other/config
    inside 'rm other/config b' --diff patch
    expect_changes deleted:b
    expect_left_out git other
    run ! grep hunter2 patch
}

@test "a file that changed meanwhile stops all of --apply, and another one does not" {
    meanwhile 'echo mine >repo/b' 'echo theirs | tee b src/a new >/dev/null' --apply
    expect_status 125
    expect_stderr 'nothing was applied: b changed on the host during the run'
    [[ $(git -C repo status --porcelain) == ' M b' && $(<repo/b) == mine ]]
    grep -x +theirs "$(jq -r .patch.location result)"
    meanwhile 'echo mine >repo/new' 'echo theirs >new' --apply
    [[ $status == 125 && $(<repo/new) == mine ]]
    meanwhile 'echo again >repo/b' 'echo theirs >src/a' --apply
    [[ $status == 0 && $(cat repo/b repo/src/a | xargs) == 'again theirs' ]]
}

@test "a directory that holds an ignored file is not replaced" {
    touch repo/src/mine.log
    inside 'rm -r src; echo file >src' --apply
    expect_stderr 'nothing was applied: src/mine.log is in the way'
    expect_clean
}

@test "permissions and owners are kept" {
    chmod 640 repo/b
    chmod 600 repo/src/a
    ((EUID != 0)) || chown -R 4321:4322 repo
    inside 'rm b; echo new >b; chmod +x src/a; mkdir -p new/sub; umask 77; echo 1 >new/sub/key' --apply
    [[ $(stat -c %a repo/{b,src/a,new/sub/key} | xargs) == '640 700 600' ]]
    [[ $(find repo -printf '%U:%G\n' | sort -u | wc -l) == 1 ]]
}

@test "a full disk loses neither the files nor the patch" {
    mkdir small
    unshare "-m$( ((EUID == 0)) || echo c)" --keep-caps bash -ec '
        mount -t tmpfs -o size=256k none small
        exec setpriv --inh-caps -all --ambient-caps -all bash -exc "$0"' '
        cp -r repo/{b,src} small
        edit="echo new >b; rm src/a; seq 100000 >large"
        sbx-exec --workdir small --apply -- sh -c "$edit" 2>stderr || test $? = 125
        grep "nothing was applied: cannot write large: No space" stderr
        test "$(find small -type f | sort | xargs cat)" = "$(cat repo/{b,src/a})"
        git -C repo apply --check "$SBX_STATE_DIR"/changes/*/changes.patch

        sbx-exec --workdir repo --diff small/patch -- sh -c "$edit" 2>stderr || test $? = 125
        grep -e "--diff: cannot write to .*: No space" stderr
        eval "$(sed -n "s/.*, run: //p" stderr) --check"

        TMPDIR=$PWD sbx-exec --state-dir small/state --workdir repo -- sh -c "$edit"
        git -C repo apply --check "$PWD"/sbx-*.patch' </dev/null
}

@test "SIGKILL during --apply loses neither the files nor the patch" {
    /usr/bin/python3 "$SBX_TOP/tests/changes.py" kill 6
}

@test "a file that was edited after an interrupted --apply is not undone" {
    echo edited >repo/b
    echo original >repo/.sbx-ID-0
    make_state_directory
    mkdir "$SBX_STATE_DIR/apply"
    printf '%s\n' "{\"root\": \"$PWD/repo\", \"patch\": \"/p\", \"steps\": [{\"path\": \"b\"}]}" \
        '{"steps": [{"before": 1, "after": 3}]}' >"$SBX_STATE_DIR/apply/ID"
    inside true
    expect_stderr 'with the originals beside them: ./.sbx-ID-0'
    [[ $(cat repo/b repo/.sbx-ID-0 | xargs) == 'edited original' ]]
}

@test "root empties no directory that the owner of its parent could not" {
    needs_root "to apply in another user's directory"
    mkdir -p repo/.sbx-ID-0/private
    echo precious >repo/.sbx-ID-0/private/file
    chown -R 4321 repo
    chown 0 repo/.sbx-ID-0/private
    make_state_directory
    mkdir "$SBX_STATE_DIR/apply"
    echo "{\"root\": \"$PWD/repo\", \"patch\": \"/p\", \"steps\": [{\"path\": \"b\"}]}" >"$SBX_STATE_DIR/apply/ID"
    capture sbx-reap
    [[ $output$stderr == *"cannot clean up beside $PWD/repo/b"* && $(<repo/.sbx-ID-0/private/file) == precious ]]
    chown 4321 repo/.sbx-ID-0/private
    sbx-reap
    [[ ! -e repo/.sbx-ID-0 ]]

    chown 0 repo/src
    inside 'rm -r src; echo file >src' --apply
    expect_stderr 'nothing was applied: src is in the way, and belongs to another user'
    chown 0 repo && chown 4321 repo/src && chmod g+w repo
    inside 'rm -r src; echo file >src' --apply
    expect_stderr 'src is in the way'
    chmod g-w repo
    inside 'rm -r src; echo file >src' --apply
    [[ $(<repo/src) == file ]]
}

@test "--diff and --apply are checked before the run, and an earlier patch outlasts a refusal" {
    capture sbx-exec --workdir repo --diff missing/patch -- echo ran
    [[ $status == 125 && -z $output ]]
    expect_stderr '--diff: cannot write to missing/patch'
    capture sbx-exec --dir repo --apply -- echo ran
    expect_stderr '--apply needs --workdir'
    sbx-contract -- true >contract
    capture sbx-run --diff contract contract
    expect_stderr 'is also the input'
    echo earlier >repo/patch
    capture sbx-exec --workdir repo --diff repo/patch --memory 1000Gi -- true
    [[ $status == 125 && $(<repo/patch) == earlier ]]
    inside 'rm patch; ln -s ../contract patch; echo new >b' --diff repo/patch --apply
    expect_changes modified:b
    grep -x +new repo/patch
}

@test "a link that an earlier run made is not written through by --diff or --result" {
    echo mine >outside
    inside 'ln -s ../outside fix.patch' --apply
    for option in --diff --result; do
        capture sbx-exec --workdir repo $option repo/fix.patch -- touch new
        [[ $status == 125 && $(<outside) == mine ]]
        expect_stderr "$option: repo/fix.patch is a link"
    done
    ln -s outside own
    inside 'touch new' --diff own
    grep 'new file' outside
}

@test "a patch of a subdirectory applies there, and one of a SHA-256 repository too" {
    rm -rf repo/.git
    git init -q --object-format=sha256 repo
    sbx-exec --workdir repo/src --diff patch -- sh -c 'printf "\0" >a'
    git -C repo/src apply ../../patch
    cmp repo/src/a <(printf '\0')
}

@test "commits, branches and stashes can be fetched, also from a submodule and a worktree" {
    git init -qb main library && touch library/f && commit library
    git -C repo -c protocol.file.allow=always submodule -q add ../library deps/lib
    commit repo
    inside 'git checkout -qb side; echo 1 >b; git commit -qam on-side; git checkout -q main
        for n in 1 2; do echo $n >b; git stash -q; done; git gc -q
        git config core.fsmonitor "touch $HOME/ran"
        cd deps/lib; git checkout -q --detach; echo 1 >f
        git -c user.name=t -c user.email=t@example.com commit -qam in-library'
    expect_changes modified:deps/lib/f
    follow_note 'commits were made'
    [[ $(git -C repo for-each-ref --format='%(refname:lstrip=3)' refs/sbx | xargs) == 'heads/side stash stash-1' ]]
    git -C repo log --all --oneline | grep on-side
    git -C repo/deps/lib log --all --oneline | grep in-library
    run ! grep -r fsmonitor "$SBX_STATE_DIR/changes" repo/.git/config

    git -C repo worktree add -q ../linked
    run --separate-stderr sbx-exec --workdir linked -- git commit --allow-empty -m in-worktree
    follow_note 'commits were made'
    git -C repo log --all --oneline | grep in-worktree
    inside 'git status; git log'
    expect '.changes == [] and .patch.notes == []'
}

@test "in a working directory a secret is named, and quarantined if data_loss says so" {
    inside "echo ${token:0:9}''${token:9} >key" --apply
    expect_stderr 'key needs a look: it gained a GitHub token'
    [[ $(<repo/key) == "$token" ]]
    use_policy 'data_loss: {output: block}'
    inside 'echo more | tee -a key b; cp key copy' --apply
    expect_status 125
    expect '[.changes[] | select(.quarantined).path] == ["copy"] and .patch.applied == false'
}

@test "a credential of the run is masked in a patch, which is then not applied" {
    export API_KEY=a-value-of-the-hosts
    echo "$API_KEY" >repo/had-it
    inside 'echo more >>had-it' --secret API_KEY@api.example --apply
    [[ $status == 0 && $(head -1 repo/had-it) == "$API_KEY" ]]
    inside 'cp had-it copy; touch $(head -1 had-it)' --secret API_KEY@api.example --apply
    expect_status 125
    expect_stderr "copy is quarantined: it held one of the run's credentials, which is masked"
    run ! grep "$API_KEY" result "$(jq -r .patch.quarantine result)"
    [[ ! -e repo/copy ]]
}

@test "the policy's ceilings, scanner and hazards hold for a patch" {
    quarantined() {
        sbx-contract --dir repo -- sh -c 'echo clean >b; echo virus >text; cp /bin/true program' |
            sbx-run --diff patch | jq -r '[.changes[] | select(.quarantined).path] | join(" ")'
    }
    [[ $(quarantined) == program ]]
    printf '#!/bin/sh\n! grep -q virus "$@"\n' >scanner && chmod +x scanner
    use_policy "artifacts: {accept: [active_content], scanner: {command: [$PWD/scanner]}}"
    [[ $(quarantined) == text ]]
    use_policy 'artifacts: {accept: [active_content], defaults: {types: [text]}, ceilings: {types: [text]}}'
    [[ $(quarantined) == program ]]
    use_policy 'artifacts: {defaults: {types: []}, ceilings: {types: []}}'
    [[ $(quarantined) == 'b program text' && ! -s patch ]]
}
