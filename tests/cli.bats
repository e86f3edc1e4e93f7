#!/usr/bin/env bats
# What all tools have in common, and that the manual and the README keep step with them.

load helpers
load manual

options_in_pages() {
    grep -hEo '\bFl (-[a-z][a-z0-9-]*|[a-zA-Z]\b)' "$@" | sed 's/Fl /-/' | sort -u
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
        capture "$tool" --versoin </dev/null
        # These leave the low codes to a program.
        if [[ $tool == sbx-@(exec|attach) ]]; then expect_status 125; else expect_status 2; fi
        expect_stderr --version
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

@test "each tool's man page names exactly its options, and no other page names an unknown one" {
    diff <(tools) <(basename -s .1 "$SBX_TOP"/man/*.1)
    for tool in $(tools); do
        diff <(options_of "$tool" | tee -a known) <(options_in_pages "$SBX_TOP/man/$tool.1")
    done
    echo --unshare-all >>known # bubblewrap's
    run -1 grep -vxFf known <(options_in_pages "$SBX_TOP"/man/*.[57])
}

@test "the README lists exactly the man pages" {
    diff <(ls "$SBX_TOP/man") \
        <(sed -En 's/^\| \[.*\]\(man\/([^)]+)\).*/\1/p' "$SBX_TOP/README.md" | sort)
}

@test "sbx(7) has a cure for each reason, under its status, and for no other" {
    sed -En 's/^ *\[REASON_[A-Z_]+\] = \{"([a-z_]+)", STATUS_([A-Z]+).*/\L\2 \1/p' \
        "$SBX_TOP/lib/core/base/reason.c" | grep -vx 'lost none' | sort >reasons
    grep -qx 'killed wall_clock' reasons
    sed -En 's/^\.It ([a-z]+) Ta ([a-z_]+) Ta [1-4] Ta .+/\1 \2/p' "$SBX_TOP/man/sbx.7" |
        sort | diff reasons -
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

@test "the README's examples run, and print what it shows" {
    furnish
    expect_transcript "$SBX_TOP/README.md"
    try_examples < <(fenced sh "$SBX_TOP/README.md")
}

@test "the examples in --help and in each tool's man page run" {
    furnish
    for tool in $(tools); do
        try_examples < <("$tool" --help | sed -n '/^Examples:$/,/^$/{/^ /p}')
        try_examples < <(sed -n '/^\.Sh EXAMPLES/,/^\.Sh/{/^\.Bd/,/^\.Ed/{/^\./!p}}' \
            "$SBX_TOP/man/$tool.1" | sed 's/\\e/\\/g; s/\\&//g')
    done
}

@test "an example that cannot run here still fails by an unknown tool or option" {
    check_options_in 'sbx-pod --manifests | kubectl apply -f -'
    run ! check_options_in 'sbx-pod --manifesto | kubectl apply -f -'
    run ! check_options_in 'sbx-pods --manifests | kubectl apply -f -'
}
