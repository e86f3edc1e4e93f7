# What the tests of the checker, of sbx-lint and of linted contracts share. Samples are never run,
# unless they are harmless and the test is about running them.

# shellcheck source=tests/documents.bash
source "$(dirname "${BASH_SOURCE[0]}")/documents.bash"

# put FILE LINE...
put() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# expect_findings JQ_STRING TEXT...: each finding, written as that string, is the next TEXT.
expect_findings() {
    diff <(printf '%s\n' "${@:2}" | sed '/^$/d') \
        <(jq -r "(.lint // .).findings[] | \"$1\"" <<<"$output") || show_captured "other findings"
}
