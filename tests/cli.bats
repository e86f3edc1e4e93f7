#!/usr/bin/env bats
# What all tools have in common, and that the manual, the completions and the README keep step.

load helpers

tools() {
    basename -s .c "$SBX_TOP"/cmd/*.c | grep -vx -e sbx-agent -e sbx-egress
}

options_of() {
    "$1" --help | sed -En 's/^  (-., |    )(--[a-z-]+).*/\2/p' | sort
}

@test "every tool has --help with examples, and --version" {
    for tool in $(tools); do
        run -0 "$tool" --help
        [[ $output == "Usage: $tool "*Examples:* ]]
        run -0 "$tool" --version
        [[ $output =~ ^$tool\ .*[0-9]+\.[0-9]+\.[0-9]+$ ]]
    done
}

@test "an unknown option is a usage error that suggests the nearest" {
    for tool in $(tools); do
        capture "$tool" --formt x </dev/null
        expect_status 2
        expect_stderr --format
        [[ -z $output ]]
    done
}

@test "output that cannot be written is an error" {
    for tool in $(tools); do
        run ! sh -c '"$0" --help >/dev/full' "$tool"
    done
    run -4 sh -c 'sbx-contract -- true >/dev/full'
    run -4 sh -c 'sbx-contract -- true | sbx-run >/dev/full'
}

@test "each man page names exactly its tool's options" {
    for tool in $(tools); do
        diff <(options_of "$tool") \
            <(grep -Eo 'Fl -[a-z][a-z-]*' "$SBX_TOP/man/$tool.1" | sed 's/Fl /-/' | sort -u)
    done
}

@test "sbx(7) explains every reason" {
    reasons=$(sed -En 's/^ *\[REASON_[A-Z_]+\] = \{"([a-z_]+)".*/\1/p' "$SBX_TOP/lib/base/reason.c")
    [[ $reasons == *wall_clock* ]]
    for reason in $reasons; do
        [[ $reason == none ]] || grep -q "^\.It [a-z]* Ta $reason Ta" "$SBX_TOP/man/sbx.7"
    done
}

@test "the example in sbx-policy(5) is a valid policy" {
    sed -n '/^\.Sh EXAMPLES/,/^\.Ed/{/^\./!p}' "$SBX_TOP/man/sbx-policy.5" >policy.yaml
    capture sbx-contract --policy policy.yaml --tenant analytics -c pass
    expect '.policy.version == "2026-12"'
}

@test "the example in sbx-network(7) is a valid policy" {
    sed -n '/^\.Sh EXAMPLES/,/^\.Ed/{/^\./!p}' "$SBX_TOP/man/sbx-network.7" >policy.yaml
    capture sbx-contract --policy policy.yaml --capability tcp:reports --install numpy -c pass
    expect '.tier == "pod" and .effect == "read" and .install == ["numpy"]'
}

@test "bash completes options and their choices" {
    # shellcheck source=completions/sbx.bash
    source "$SBX_TOP/completions/sbx.bash"
    for tool in $(tools); do
        complete -p "$tool"
        COMP_CWORD=1 _sbx "$tool" -- "$tool"
        diff <(options_of "$tool") <(printf '%s\n' "${COMPREPLY[@]}" | sort)
    done
    COMP_CWORD=2 _sbx sbx-run j --format
    [[ ${COMPREPLY[*]} == json ]]
}

@test "fish completes options and their choices" {
    command -v fish || unavailable "fish is not installed"
    completions() {
        fish --no-config -c 'source $argv[1]; complete -C $argv[2]' \
            "$SBX_TOP/completions/sbx.fish" "$1" | cut -f1 | sort
    }
    for tool in $(tools); do
        diff <(options_of "$tool") <(completions "$tool --")
    done
    [[ $(completions "sbx-run --format j") == json ]]
}

@test "zsh completes options and their choices" {
    command -v zsh || unavailable "zsh is not installed"
    cat >type.zsh <<'EOF'
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; bindkey -e"
zpty -w shell "$2 --form"$'\tj\t\C-a'"print -r -- >typed "$'\C-e'"; exit"
zpty -r shell >/dev/null
exit 0
EOF
    for tool in $(tools); do
        timeout 20 zsh type.zsh "$SBX_TOP/completions" "$tool"
        [[ $(<typed) == "$tool --format=json" ]]
    done
}

@test "the README's first example prints what it shows" {
    sed -n '/^```console/,/^```$/{/^```/!p;/^```$/q}' "$SBX_TOP/README.md" >example
    sed -n 's/^\$ //p' example >example.sh
    diff <(grep -v '^\$ ' example) <(bash example.sh 2>&1)
}

@test "the demo ends as it says" {
    run -0 "$SBX_TOP/share/examples/demo.sh"
    [[ $output == *"succeeded (exited)"*"killed (wall_clock)"*"No space"*"killed (memory)"* ]]
}
