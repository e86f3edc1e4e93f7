# Runs a pull request's tests in a sandbox. Save it in .github/workflows/.
name: tests
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: [self-hosted, linux] # where sbx is installed, and `sbx-run --check` passes
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Run the tests in a sandbox
        shell: bash
        run: |
          # GitHub obeys commands in a step's output. The program never sees this token.
          token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
          # With one stream, none of the output can arrive outside the two marks.
          exec 2>&1
          echo "::stop-commands::$token"
          code=0
          sbx-contract --timeout 10m --memory 2Gi --dir . -- make test | sbx-run --raw || code=$?
          # Not in a trap, which a signal would set off while the program still writes. The
          # program may have left a line open.
          printf '\n::%s::\n' "$token"
          case $code in
          124) echo "::error::The tests reached a limit." ;;
          125) echo "::error::sbx refused the tests, or could not run them." ;;
          esac
          exit "$code"
