#!/bin/sh
# Prints the time that a tarball or a package gives its files, so that the same source makes the same
# bytes: that of the last commit, which in a tarball is that of every file.
set -eu

if [ -n "${SOURCE_DATE_EPOCH:-}" ]; then
    echo "$SOURCE_DATE_EPOCH"
elif [ -e .git ]; then
    git log -1 --format=%ct
else
    date --reference=Makefile +%s
fi
