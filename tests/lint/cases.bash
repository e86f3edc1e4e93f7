# What the tests of the shell and JavaScript front ends share. Samples are parsed and never run.
#
# A file of cases has one on each line: the findings, then the code, with ⏎ for a line break. The
# findings are "-" for none, or the ends of their rules' ids, sorted and joined by commas, each with
# a ? if it only warns. The cases are model-labelled.

scan() {
    cat >policy.yaml <<'END'
capabilities:
  "http.read:allowed": {hosts: [api.allowed.test], methods: [GET]}
END
    timeout 60 sbx-lint --policy policy.yaml --capability http.read:allowed --scan "$@"
}

# summarize < REPORTS: the path and the findings of each.
summarize() {
    jq -r '[.findings[] | (.rule | sub("^[a-z]*[.]"; "")) + {block: "", warn: "?"}[.severity]] as $all |
        "\(.path) \(if $all == [] then "-" else $all | unique | join(",") end)"'
}

# write_cases FILE EXTENSION: each into LINE.EXTENSION. Prints the path and the findings of each.
write_cases() {
    awk -v extension="$2" '/^[^#]/ {
        path = NR "." extension
        print path, $1
        sub(/^[^ ]+ +/, "")
        gsub(/⏎/, "\n")
        print >path
        close(path)
    }' "$1"
}

# cases_hold FILE EXTENSION
cases_hold() {
    write_cases "$@" >expected
    [[ -s expected ]]
    local paths
    mapfile -t paths < <(cut -d ' ' -f 1 expected)
    scan "${paths[@]}" | tee reports | summarize | diff expected -
    keep_documents <reports
}

# finds FILE FINDINGS
finds() {
    diff <(echo "$1 $2") <(scan "$1" | summarize)
}

# repeat COUNT TEXT
repeat() {
    awk -v count="$1" 'BEGIN { for (text = ARGV[1]; count > 0; count--) printf "%s", text }' "$2"
}

# agree_on_syntax FILE COMMAND...: a file that COMMAND accepts has no blocking syntax finding, and
# one that it refuses has. FILE lists the paths.
agree_on_syntax() {
    local path paths
    mapfile -t paths <"$1"
    ((${#paths[@]} > 0))
    for path in "${paths[@]}"; do
        "${@:2}" "$path" &>/dev/null || echo "$path"
    done >refused
    syntax_blocked "${paths[@]}" | diff refused -
}

syntax_blocked() {
    scan "$@" | jq -r 'select(any(.findings[]; .class == "syntax" and .severity == "block")).path'
}

# survives EXTENSION SOURCE...: each source gets a report, on a small stack and in bounded memory.
# Prints the findings.
survives() {
    (ulimit -s 2048 -v $((1024 * 1024)) && scan "$1") | summarize | cut -d ' ' -f 2
}
