# awk -f tests/includes.awk lib/README.md lib/FILE...
# Prints each include that does not lead upwards in the map's table, and fails if there is one.

function complain(text) {
    printf "%s:%d: %s\n", FILENAME, FNR, text
    has_failed = 1
}

FNR == NR {
    split($0, cells, "|")
    if (cells[2] ~ /^ `/)
        for (n = split(cells[2], names, /[`, ]+/); n; n--)
            if (names[n] != "")
                row[names[n]] = FNR
    map = FILENAME
    next
}

FNR == 1 {
    split(FILENAME, path, "/")
    folder = path[2]
    if (!(folder in row))
        complain(folder " is not in the table of " map)
}

# A name in angle brackets is found in lib too.
/^[ \t]*#[ \t]*include[ \t]*["<].*\// && folder in row {
    split($0, words, /["<\/]/)
    target = words[2]
    if ($0 ~ /\.\.\//)
        complain("an include names its file from lib, without ..")
    else if (target in row && target != folder && row[target] >= row[folder])
        complain(folder " may not include " target ", which is not above it in " map)
    else if (!(target in row) && $0 ~ /include[ \t]*"/)
        complain(target " is not in the table of " map)
}

END { exit has_failed }
