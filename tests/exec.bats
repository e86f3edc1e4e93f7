#!/usr/bin/env bats
# sbx-exec as a prefix: exit codes, streams, signals, limits, and what of the host it shows.
# exec_terminal.bats has the terminal.

load helpers

# tool PATH [LINE]...: an executable shell script.
tool() {
    mkdir -p "${1%/*}"
    printf '%s\n' '#!/bin/sh' "${@:2}" >"$1"
    chmod 755 "$1"
}

@test "it exits as its program does, and as a shell does where it cannot start one" {
    run -0 sbx-exec true
    run -7 sbx-exec -- sh -c 'exit 7'
    run -143 sbx-exec -- sh -c 'kill $$'
    run -124 sbx-exec --timeout 50ms -- sleep 20
    [[ $output == *--timeout* ]]
    run -125 sbx-exec
    run -126 sbx-exec -- /etc/passwd
    run -127 sbx-exec -- no-such-command
    [[ $output == *no-such-command* ]]
}

@test "the first word that is no option starts the command, whose words arrive as they are" {
    run -0 sbx-exec --env A=1 sh -c 'printf "[%s]" "$A" "$@"' - --env '' 'a b' --
    [[ $output == '[1][--env][][a b][--]' ]]
}

@test "a run has one contract's records, and a refusal has one too" {
    sbx-exec --id mine --result result.json -- echo hello
    capture cat result.json
    expect '.status == "succeeded" and .stdout == "hello\n" and .contract_digest'
    run -125 sbx-exec --id refused --timeout 100h -- true
    capture sbx-audit
    expect_all 'map([.execution_id, .event]) == [["mine", "start"], ["mine", "end"],
        ["mine", "cleanup"], ["refused", "refusal"]]'
}

@test "stdin and output pass whole and unchanged, past every limit on output" {
    head -c 70M /dev/urandom >data
    cmp data <(sbx-exec -- cat < <(cat data))
    sbx-exec -- sh -c 'echo out; echo err >&2' >out 2>err
    [[ $(<out) == out && $(<err) == err ]]
    run -124 sbx-exec --max-output 1Ki -- seq 100000
}

@test "input that the program does not read is left for the next command" {
    loop() { while read -r line; do sbx-exec -- echo "$line"; done; }
    seq 3 >lines
    [[ $(loop <lines) == "$(<lines)" && $(seq 3 | loop) == "$(<lines)" ]]
    first_then_rest() { sbx-exec -- sh -c 'read -r line; echo "got $line"' && cat; }
    [[ $(first_then_rest <lines | xargs) == "got 1 2 3" ]]
    [[ $(seq 3 | first_then_rest | xargs) == "got 1 2 3" ]]
}

@test "signals reach the program, which may handle them and go on" {
    cat >signals.py <<'PYTHON'
import signal, sys
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
for _ in wanted:
    print(signal.sigwait(wanted).name, flush=True)
sys.exit(9)
PYTHON
    env --default-signal sbx-exec --timeout 60s -- python3 signals.py >log 3>&- &
    local runner=$! code=0
    eventually grep -q ready log
    for name in HUP INT QUIT USR1 USR2 TERM; do
        kill -s $name $runner
        eventually grep -qx SIG$name log
    done
    wait $runner || code=$?
    ((code == 9))
}

@test "SIGTSTP suspends the whole sandbox with sbx-exec, and SIGCONT resumes it" {
    # Only a process group that has a parent outside it can be stopped so.
    cat >suspend.py <<'PYTHON'
import itertools, os, select, signal, subprocess, time
program = "(while echo $EPOCHREALTIME; do sleep 0.01; done) & wait"
runner = subprocess.Popen(["sbx-exec", "--timeout", "60s", "bash", "-c", program],
                          stdout=subprocess.PIPE, bufsize=0, preexec_fn=os.setpgrp)
runner.stdout.readline()
runner.send_signal(signal.SIGTSTP)
assert os.WIFSTOPPED(os.waitpid(runner.pid, os.WUNTRACED)[1])
while select.select([runner.stdout], [], [], 0.5)[0]:
    runner.stdout.readline()
resumed_at = time.time()
runner.send_signal(signal.SIGCONT)
earlier = itertools.takewhile(lambda at: at < resumed_at, map(float, runner.stdout))
assert sum(at > resumed_at - 0.5 for at in earlier) < 20
runner.terminate()
assert runner.wait() == 143
PYTHON
    python3 suspend.py
}

@test "its default limits fit a build, and give way to the policy's ceilings" {
    sbx-exec -- sh -c 'for i in $(seq 200); do sleep 20 & done; head -c 100M /dev/zero >/tmp/big'
    echo 'risk: {low: {ceilings: {pids: 20}}}' >policy.yaml
    capture sbx-exec --policy policy.yaml -- sh -c 'for i in $(seq 30); do sleep 20 & done'
    [[ $(grep -c 'limit of 20 processes.*--pids' <<<"$stderr") == 1 ]]
    run -125 sbx-exec --policy policy.yaml --pids 21 -- true
    [[ $output == *"ceiling of 20"* ]]
}

@test "a policy's tenants bind it, and may use what the command line adds" {
    echo 'tenants: {team: {}}' >policy.yaml
    mkdir shown && echo data >shown/file
    run -125 sbx-exec --policy policy.yaml -- true
    run -0 sbx-exec --policy policy.yaml --tenant team --read shown -- cat "$PWD/shown/file"
    [[ $output == data ]]
}

@test "the script that the command names is taken in, and no other file" {
    echo 'import os; print(sorted(os.listdir())); open("made.txt", "w").write("x")' >tool.py
    tool ./hello 'echo hello'
    echo private >notes.txt
    capture sbx-exec -- python3 -u tool.py
    [[ $output == "['out', 'tool.py']" ]]
    [[ $stderr =~ kept\ made.txt\ in\ (.*) && $(<"${BASH_REMATCH[1]}made.txt") == x ]]
    capture sbx-exec -- python3 "$PWD/tool.py"
    expect_status 0
    [[ $(sbx-exec -- ./hello) == hello ]]
    [[ $(sbx-exec --input . -- sh hello) == hello ]]
    for reader in cat sh; do
        capture sbx-exec -- $reader notes.txt
        [[ $status != 0 && $output$stderr != *private* ]]
        expect_stderr 'notes.txt is not in the sandbox; --workdir .'
    done
}

@test "--read shows a path where it is, read-only, and nothing beside it" {
    mkdir data && echo shown >data/file && echo private >beside && ln -s data link
    chmod 777 data
    capture sbx-exec -- cat "$PWD/data/file"
    expect_status 1
    expect_stderr "--read $PWD/data/file shows it"
    [[ $(sbx-exec --read "$PWD/link" --read data -- cat "$PWD"/{link,data}/file | xargs) == "shown shown" ]]
    run -1 sbx-exec --read data -- cat "$PWD/beside"
    run -1 sbx-exec --read data -- touch "$PWD/data/new"
    run -125 sbx-exec --read absent -- true
    [[ $output == *"--read: cannot find absent"* ]]
    run -125 sbx-exec --read / -- true
}

@test "the caller's variables stay out" {
    run -0 env TOKEN=private TERM=xterm TZ=Asia/Tokyo sbx-exec -- env
    [[ $output != *private* && $output == *TZ=Asia/Tokyo* && $output == *TERM=dumb* ]]
}

@test "a command on the caller's PATH runs, and the rest of HOME is not shown" {
    echo private >"$HOME/notes"
    tool "$HOME/.local/bin/mine" 'find "${0%/.local/*}" ! -type d'
    tool "$HOME/.local/bin/other"
    mkdir "$HOME/.local/lib" && echo private >"$HOME/.local/lib/data"
    run -0 env PATH="$HOME/.local/bin:$PATH" sbx-exec -- mine
    [[ $output == "$HOME/.local/bin/mine" ]]
}

@test "a virtualenv's script runs with its packages, although it is not active" {
    python3 -m venv --without-pip "$HOME/pipx/tool"
    echo 'print("packaged")' >"$(echo "$HOME"/pipx/tool/lib/python*/site-packages)/packaged.py"
    printf '#!%s\nimport packaged\n' "$HOME/pipx/tool/bin/python" >"$HOME/pipx/tool/bin/tool"
    chmod 755 "$HOME/pipx/tool/bin/tool"
    mkdir "$HOME/bin" && ln -s "$HOME/pipx/tool/bin/tool" "$HOME/bin"
    [[ $(PATH=$HOME/bin:$PATH sbx-exec -- tool) == packaged ]]
}

@test "a link or a script in the directory shows no other program, project or virtualenv" {
    python3 -m venv --without-pip "$HOME/other/.venv"
    tool "$HOME/other/bin/deploy" 'echo private'
    echo private >"$HOME/other/.venv/lib/data"
    mkdir -p "$HOME/bin" work/.venv/bin
    hides() { [[ $(sbx-exec --workdir work -- sh -c '! grep -rls private "$0" && echo ok' "$HOME") == ok ]]; }

    ln -s "$HOME/other/.venv/bin/python" work/.venv/bin
    hides
    ln -sf "$(command -v python3)" work/.venv/bin/python
    echo "home = $HOME/other/.venv/bin" >work/.venv/pyvenv.cfg
    hides
    rm -r work/.venv && ln -s "$HOME/other/.venv" work
    hides
    ln -sfn "$HOME/other" work/.venv
    VIRTUAL_ENV=$PWD/work/.venv hides
    rm work/.venv

    PATH=$HOME/bin:$PATH
    ln -s "$PWD/work/go" "$HOME/bin"
    ln -s "$HOME/other/bin/deploy" work/go
    hides
    rm work/go && tool work/go 'echo mine'
    [[ $(sbx-exec --workdir work -- go) == mine ]]
    echo "#!$HOME/other/bin/deploy" >work/go
    run ! sbx-exec --workdir work -- go
    [[ $output != private ]]
}

@test "the packages of pip install --user are shown for a script in HOME, and for no other" {
    local prefix
    for prefix in "$HOME/.local" "$PWD/download/.local"; do
        mkdir -p "$prefix"/{bin,lib}
        printf '#!/usr/bin/python3\nprint(open("%s").read())\n' "$prefix/lib/python3/data" >"$prefix/bin/tool"
        chmod 755 "$prefix/bin/tool"
    done
    mkdir "$HOME"/{.local/lib/python3,notes}
    echo installed >"$HOME/.local/lib/python3/data"
    echo private >"$HOME/notes/data"
    ln -s "$HOME/notes" download/.local/lib/python3
    [[ $(sbx-exec -- "$HOME/.local/bin/tool") == installed ]]
    run -1 sbx-exec -- "$PWD/download/.local/bin/tool"
}

@test "the layouts of pyenv, nvm, conda and npm's own prefix are followed" {
    tool "$HOME/.pyenv/shims/python" 'exit 1'
    tool "$HOME/.pyenv/shims/black" 'exit 1'
    tool "$HOME/.pyenv/versions/3.9.1/bin/black" 'cat "${0%/*}/../lib/data"'
    tool "$HOME/conda/envs/x/bin/jq2" 'cat "${0%/*}/../share/data"'
    mkdir "$HOME/.pyenv/versions/3.9.1/lib" "$HOME"/conda/envs/x/{conda-meta,share}
    echo 3.9 >"$HOME/.pyenv/version"
    echo pyenv >"$HOME/.pyenv/versions/3.9.1/lib/data"
    echo conda >"$HOME/conda/envs/x/share/data"
    [[ $(PATH=$HOME/.pyenv/shims:$PATH sbx-exec -- black) == pyenv ]]
    [[ $(PATH=$HOME/conda/envs/x/bin:$PATH sbx-exec -- jq2) == conda ]]
    for prefix in "$HOME/.nvm/versions/node/v22.0.0" "$HOME/.local"; do
        mkdir -p "$prefix/bin" "$prefix"/lib/node_modules/{agent,dependency}
        printf '#!/usr/bin/env node\nrequire("dependency")\n' >"$prefix/lib/node_modules/agent/cli.js"
        echo 'console.log("node")' >"$prefix/lib/node_modules/dependency/index.js"
        chmod 755 "$prefix/lib/node_modules/agent/cli.js"
        ln -s ../lib/node_modules/agent/cli.js "$prefix/bin/agent"
        [[ $(PATH=$prefix/bin:$PATH sbx-exec -- agent) == node ]]
    done
}

@test "rustup's toolchains are shown to a build, and cargo's credentials are not" {
    tool "$HOME/.cargo/bin/rustup" 'exec "$RUSTUP_HOME/toolchains/stable/bin/${0##*/}"'
    ln -s rustup "$HOME/.cargo/bin/cargo"
    tool "$HOME/.rustup/toolchains/stable/bin/cargo" 'echo built'
    echo private >"$HOME/.cargo/credentials.toml"
    unset RUSTUP_HOME
    run -0 env PATH="$HOME/.cargo/bin:$PATH" sbx-exec -- sh -c "cargo; ls -A $HOME/.cargo"
    [[ $output == $'built\nbin' ]]
}
