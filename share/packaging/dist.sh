#!/usr/bin/env bash
# dist.sh DIRECTORY/NAME.tar.gz
# Packs the source under NAME/: the files that git tracks, as they now are. Without git, those of an
# unpacked tarball.
set -euo pipefail

list_sources() {
    if [[ -e .git ]]; then
        git ls-files -z
    else
        find .ci .clang-* .gitignore Makefile README.md cmd completions lib man share tests \
            -name __pycache__ -prune -o ! -type d -print0
    fi
}

tarball=$1
date=$(share/packaging/source_date.sh)
mkdir -p "$(dirname "$tarball")"
trap 'rm -f "$tarball.part"' EXIT
list_sources | LC_ALL=C sort -z |
    tar --create --null --files-from - --transform "s,^,$(basename "$tarball" .tar.gz)/,S" \
        --format gnu --owner 0 --group 0 --numeric-owner --mode a+rX,u+w,go-w --mtime "@$date" |
    gzip --no-name --best >"$tarball.part"
mv "$tarball.part" "$tarball"
echo "$tarball"
