# awk -f tests/includes.awk lib/README.md lib/FILE...
# Prints each include that does not lead upwards in the map's table, and fails if there is one.

function complain(text) {
    printf "%s:%d: %s\n", FILENAME, FNR, text
    has_failed = 1
}

# The directory of the table that holds a path from lib, or else the path's own.
function layer_of(path,    parent) {
    sub(/\/[^\/]*$/, "", path)
    for (parent = path; !(parent in row);)
        if (!sub(/\/[^\/]*$/, "", parent))
            return path
    return parent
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
    layer = layer_of(substr(FILENAME, length("lib/") + 1))
    if (!(layer in row))
        complain(layer " is not in the table of " map)
}

# A name in angle brackets is found in lib too.
/^[ \t]*#[ \t]*include[ \t]*["<].*\// && layer in row {
    split($0, words, /["<>]/)
    target = layer_of(words[2])
    if ($0 ~ /\.\.\//)
        complain("an include names its file from lib, without ..")
    else if (target in row && target != layer && row[target] >= row[layer])
        complain(layer " may not include " target ", which is not above it in " map)
    else if (!(target in row) && $0 ~ /include[ \t]*"/)
        complain(target " is not in the table of " map)
}

END { exit has_failed }
