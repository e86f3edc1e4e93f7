#!/usr/bin/env bats
# The rules of lib/README.md.

load helpers

# Prints each include that does not lead upwards in the map.
misplaced_includes() {
    awk -F'|' 'FNR == NR {
            if ($2 ~ /^ `/) for (n = split($2, names, /[`, ]+/); n; n--) row[names[n]] = FNR
            next
        }
        split($0, words, /["\/]/) > 3 && words[1] == "#include " {
            split(FILENAME, path, "/")
            if (!(words[2] in row) || (words[2] != path[1] && row[words[2]] >= row[path[1]]))
                print FILENAME, words[2]
        }' README.md "$@"
}

@test "a folder includes only those on the rows above it" {
    cp -r "$SBX_TOP/lib" .
    cd lib
    mapfile -t sources < <(find -- * -name '*.[ch]')
    run -0 misplaced_includes "${sources[@]}"
    [[ -z $output ]]

    echo '#include "policy/policy.h"' >state/sideways.c
    run -0 misplaced_includes state/sideways.c
    [[ $output == "state/sideways.c policy" ]]
}
