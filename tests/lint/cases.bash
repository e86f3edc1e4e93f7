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

# syntax_blocked PATH...: those with a blocking syntax finding. All of them must get a report.
syntax_blocked() {
    scan "$@" | jq -rs --argjson count $# 'if length != $count then error("too few") else . end |
        .[] | select(any(.findings[]; .class == "syntax" and .severity == "block")).path'
}

# refused_by COMMAND... < PATHS
refused_by() {
    local path
    while IFS= read -r path; do
        "$@" "$path" </dev/null &>/dev/null || echo "$path"
    done
}

# agree_on_syntax EXTENSION COMMAND...: the cases that are blocked are those that COMMAND refuses.
agree_on_syntax() {
    syntax_blocked ./*."$1" >blocked
    printf '%s\n' ./*."$1" | refused_by "${@:2}" | diff blocked -
}

# no_false_syntax_block COMMAND... < PATHS: of up to 2000, COMMAND refuses each that is blocked.
no_false_syntax_block() {
    local paths
    mapfile -t -n 2000 paths
    ((${#paths[@]} >= 20))
    syntax_blocked "${paths[@]}" >blocked
    refused_by "$@" <blocked >refused
    diff blocked refused
}

# copes FILE FINDINGS: as `finds`, with a small stack and bounded memory.
copes() {
    (ulimit -s 2048 -v $((1024 * 1024)) && finds "$@")
}

# places FILE PLACE...: each finding is at the next LINE:COLUMN.
places() {
    diff <(printf '%s\n' "${@:2}") <(scan "$1" | jq -r '.findings[] | "\(.line):\(.column)"')
}

# forbids FILE NAME...: a policy that forbids `calls` and `modules` finds these names in the file.
forbids() {
    diff <(printf '%s\n' "${@:2}") <(sbx-lint --policy forbidding.yaml --scan "$1" |
        jq -r '.findings[] | select(.rule | startswith("policy.")).message | split(" ")[0]')
}
