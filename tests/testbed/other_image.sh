#!/usr/bin/env bash
# other_image.sh debian | musl  ROOT
# Fills ROOT with the files of an image that is not made of this host's.
#
# debian   Debian's packages of python3, nodejs and the small tools, with all that they depend on
# musl     BusyBox and CPython, built from Debian's sources against musl, and a static bash
set -euo pipefail
shopt -s extglob

root=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# unpack DIR: all the packages that were downloaded
unpack() {
    local package
    for package in *.deb; do
        dpkg --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$1"
    done
}

make_debian() {
    apt-get -qq --option Dir::State::status=/dev/null --option "Dir::Cache::archives=$work" \
        --download-only --no-install-recommends install python3 nodejs bash dash coreutils grep \
        sed mawk findutils diffutils util-linux libc-bin tzdata netbase
    unpack "$root"
    ln -sf mawk "$root/usr/bin/awk"
    # The package ca-certificates makes this file only as it is installed.
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
}

# fetch_source PACKAGE: into a directory of that name, through lists of its own.
fetch_source() {
    local apt=(apt-get -qq --option "Dir::Etc::SourceList=$work/sources.list"
        --option Dir::Etc::SourceParts=/dev/null --option "Dir::State::Lists=$work/lists"
        --option "Dir::Cache=$work/lists")
    if [[ ! -d lists ]]; then
        mkdir lists
        # shellcheck disable=SC2016 # apt's own fields
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Component: main' |
            grep -v security | sort -u >sources.list
        "${apt[@]}" update
    fi
    "${apt[@]}" source --download-only "$1"
    mkdir "$1"
    tar --extract --strip-components 1 --directory "$1" --file "$1"_*.orig.tar.@(xz|bz2|gz)
}

make_musl_compiler() {
    local machine
    machine=$(uname -m)
    apt-get -qq download musl musl-dev
    mkdir musl headers
    unpack musl
    ln -s /usr/include/{linux,asm-generic,mtd,"$machine"-linux-gnu/asm} headers
    sed -E "s,/usr/(lib|include)/$machine-linux-musl,$work/musl&,g" \
        "musl/usr/lib/$machine-linux-musl/musl-gcc.specs" >specs
    cp --remove-destination "$(find musl -name libc.so -type f)" "$root/lib/ld-musl-$machine.so.1"
    ln -sf "$root/lib/ld-musl-$machine.so.1" "musl/usr/lib/$machine-linux-musl/libc.so"
    # A build runs what it makes, so by default the loader is named by its path here.
    cat >cc <<SH
#!/bin/sh
case \$1 in *-print-multiarch) exec echo $machine-linux-musl ;; esac
exec gcc -specs $work/specs -idirafter $work/headers "\$@" \\
    -Wl,--dynamic-linker=\${LOADER_ROOT-$root}/lib/ld-musl-$machine.so.1
SH
    chmod +x cc
    export CC=$work/cc MAKEFLAGS
    MAKEFLAGS=-j$(nproc)
}

# make_library PACKAGE [OPTION]...: a static one, for Python's modules.
make_library() {
    fetch_source "$1"
    (cd "$1" && CFLAGS=-fPIC ./configure --prefix="$work/libraries" "${@:2}" && make install)
}

make_python() {
    local python
    python=$(basename "$(realpath /usr/bin/python3)")
    make_library libffi --disable-shared --disable-docs --disable-multi-os-directory
    make_library zlib --static
    fetch_source "$python"
    (
        cd "$python"
        CPPFLAGS=-I$work/libraries/include LDFLAGS=-L$work/libraries/lib OPT='-O0 -DNDEBUG' \
            PKG_CONFIG=false ./configure --prefix /usr --without-ensurepip --disable-test-modules \
            --without-static-libpython
        make
        make DESTDIR="$root" COMPILEALL_OPTS=--help install
        rm python
        LOADER_ROOT='' make python
        cp python "$root/usr/bin/$python"
    )
    # The host's is of the same version, and quicker.
    /usr/bin/python3 -m compileall -q -f -s "$root" -p / -x lib2to3 "$root/usr/lib/$python"
}

make_musl() {
    make_musl_compiler
    make_python
    fetch_source busybox
    make -C busybox defconfig
    sed -i 's/^CONFIG_TC=y/CONFIG_TC=n/' busybox/.config
    LOADER_ROOT='' make -C busybox CC="$CC" CONFIG_PREFIX="$root" install
    rm ./*.deb
    apt-get -qq download bash-static
    unpack "$root"
    ln -s bash-static "$root/usr/bin/bash"
}

"make_$1" >&2
