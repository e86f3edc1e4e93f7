#!/usr/bin/env bats
# --diff: what a program changed in the files of --dir, as a patch.

load helpers

token=ghp_$(printf 'aB3dE6gH9%.0s' 1 2 3 4)

setup() {
    conformance_setup
    mkdir p
    seq 20 >p/lines
}

# diff_of SCRIPT [ARGUMENT]...: runs it on p, and writes ./patch.
diff_of() {
    seal --dir p "${@:2}" -- sh -c "$1"
    capture "$SBX_RUNNER" --diff patch "$contract"
}

@test "the patch makes the program's edits, less what git ignores, even after a failure" {
    mkdir p/dir
    echo moved >p/dir/old
    echo gone >p/gone
    echo 'true' >p/tool
    printf '*.log\nbuild/\n' >p/.gitignore
    local script='sed -i s/^7/seven/ lines; mv dir/old "new name"; rmdir dir; rm gone; chmod +x tool
        ln -s lines link; printf "\211PNG\r\n\032\n\0\0\0\rIHDR" >a.png; touch empty'
    cp -a p bare
    (cd bare && sh -c "$script")
    echo data >input
    diff_of "$script; mkdir build; touch build/o x.log out/report; mkfifo fifo; exit 3" --input input
    expect '.exit_code == 3 and .patch.complete and (.patch.location | endswith("/patch"))'
    expect '[.changes[] | "\(.change) \(.path)"] == ["added a.png", "deleted dir/old", "added empty",
        "deleted gone", "modified lines", "added link", "added new name", "modified tool"]'
    expect '[.patch.left_out[] | [.reason, .paths]] ==
        [["ignored", ["build", "x.log"]], ["special_file", ["fifo"]]]'
    expect '.artifacts[0].path == "out/report" and has("left_behind") == false'
    expect_stderr 'since git ignores them: build, x.log'
    (cd p && git apply ../patch)
    diff -r --no-dereference p bare
    [[ -x p/tool ]]
}

@test "without --diff nothing is collected, and without changes the patch is empty" {
    execute --dir p -- sh -c 'echo more >>lines'
    expect '.status == "succeeded" and has("changes") == false'
    echo stale >./patch
    diff_of 'cp lines copy; mv copy lines'
    expect '.changes == [] and .patch.location == null'
    [[ -f patch && ! -s patch ]]
}

@test "a file that gains a secret is quarantined, and one that had it already is not" {
    echo "$token" >p/fixture
    diff_of "echo more >>fixture; cp fixture leak; echo more >>leak; touch .envrc" --waive all
    expect_status 4
    expect '.status == "succeeded" and .patch.complete == false'
    expect '[.changes[] | [.path, .quarantined, .auto_run]] ==
        [[".envrc", null, true], ["fixture", null, null], ["leak", true, null]]'
    expect_stderr "leak is quarantined: it gained a GitHub token"
    expect_stderr "may run them unasked: .envrc"
    run ! grep "^+$token" patch
    grep "^+$token" "$SBX_STATE_DIR"/changes/*/quarantined.patch
}

@test "each of several contracts gets a patch, and no other file is overwritten" {
    may_start_cold "they come faster than one warm sandbox is replaced"
    local n
    for n in 1 2 3; do sbx-contract --dir p -- sh -c "echo $n >file$n"; done >"$contract"
    echo mine >patch.2
    capture "$SBX_RUNNER" -j 2 --diff patch "$contract"
    expect_status 0
    expect_all 'map(.patch.location | sub(".*/"; "")) | sort == ["patch", "patch.3", "patch.4"]'
    (cd p && git apply ../patch ../patch.[34])
    [[ $(cat p/file? patch.2 | xargs) == "1 2 3 mine" ]]
}
