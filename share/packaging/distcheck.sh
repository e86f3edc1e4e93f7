#!/usr/bin/env bash
# distcheck.sh TARBALL
# Does with the tarball what its users will, from nothing: builds it with gcc and with clang, with
# warnings as errors, and runs tests/packaging.bats on each build.
set -euo pipefail

tarball=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL SBX_BUILD

for compiler in gcc clang; do
    mkdir "$scratch/$compiler"
    cd "$scratch/$compiler"
    tar --extract --strip-components 1 --file "$tarball"
    make CC=$compiler CFLAGS='-O2 -g -Werror' dist demo
    cmp "$tarball" "build/${tarball##*/}"
    CI=true tests/run tests/packaging.bats
done
echo "$1 builds, installs and packages"
