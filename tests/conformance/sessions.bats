#!/usr/bin/env bats
# A workspace that is kept from one contract to the next.

load helpers

# step [ARGUMENT]... < SCRIPT
step() { execute_shell --session work "$@"; }

@test "a session keeps files, folders, links, modes and times, and nothing outside the workspace" {
    echo given >input.txt
    step --input input.txt <<'SH'
mkdir -p empty deep/er && echo one >deep/er/file && chmod 750 deep/er/file
touch -d @1000000000 deep/er/file && ln deep/er/file twin && ln -s /etc/passwd link
head -c 300000 /dev/urandom >$'odd \n\xff' && sha256sum <$'odd \n\xff' >sum
echo gone >/tmp/gone; echo gone >~/gone; mkfifo fifo; chmod 0 deep
echo shy >out/shy; chmod 200 out/shy
exit 3
SH
    expect '.status == "failed" and .exit_code == 3 and (.session | .name == "work" and .saved and
        (.resumed | not) and .steps == 1 and .size > 300000) and .denials[0].limit == "session"'
    step <<'SH'
cat input.txt twin; stat -c '%a %Y' deep/er/file; stat -c %F empty; readlink link
stat -c %a out/shy
sha256sum <$'odd \n\xff' | cmp - sum && ls -A /tmp/gone ~/gone fifo 2>/dev/null | wc -l
SH
    expect_lines given one "750 1000000000" directory /etc/passwd 200 0
    expect '.session | .resumed and .saved and .steps == 2'
    capture sbx-audit
    expect_all '[.[] | select(.event == "session") | .state] ==
        ["active", "suspended", "resumed", "active", "suspended"]'
}

@test "a killed step leaves the last good state, and a link cannot redirect the next one's files" {
    step <<<'echo good >state; rmdir out; ln -s /tmp out; ln -s /tmp data; mkdir note.txt'
    expect '.session.saved'
    step --max-output 1Ki <<<'echo bad >state; yes | head -c 100000'
    expect '.reason == "output" and (.session | (.saved | not) and .steps == 1)'

    mkdir data && echo new | tee data/input note.txt
    step --input data/input note.txt <<<'cat state data/input note.txt; ls /tmp; stat -c %F out data'
    expect_lines good new new directory directory
}

@test "three steps load a table, derive another and export a plot, which no one else sees" {
    local library=stdlib
    ! is_local || library=pandas
    run -0 "$SBX_TOP/share/examples/analysis/run.sh" $library "$SBX_RUNNER" --artifacts-dir results
    expect_output "$(printf '%s\n' "5 rows" "north 3922.50, south 1860.00" "2 bars" \
        "exported out/revenue.png, image/png")"
    [[ $(head -c 4 results/default/*/out/revenue.png) == ?PNG ]]

    local look='import os; print(*sorted(os.listdir()), *os.listdir("out"))'
    capture "$SBX_RUNNER" -j 3 --keep-order < <(
        sbx-contract -c "$look" --session analysis --tenant other
        sbx-contract -c "$look"
        sbx-contract -c "$look" --session analysis
    )
    expect_all 'map(.stdout) | .[:2] == ["main.py out\n", "main.py out\n"] and
        (.[2] | contains("sales.csv") and contains("revenue.png"))'
}
