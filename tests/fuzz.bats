#!/usr/bin/env bats
# Every fuzzer, briefly and repeatably, under ASan and UBSan. `make fuzz` runs them for longer.
# bats file_tags=ordinary

load helpers

@test "each fuzzer survives its seeds and 3000 runs from them" {
    [[ -d $SBX_BUILD/sanitized/fuzzers ]] || unavailable "the fuzzers: make sanitized"
    run "$SBX_TOP/tests/fuzz/run.sh" 120 -runs=3000 -seed=1
    echo "$output"
    [[ $status == 0 ]]
    for source in "$SBX_TOP"/tests/fuzz/*.c; do
        [[ $output == *"$(basename "$source" .c): Done "* ]]
    done
}
