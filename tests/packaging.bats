#!/usr/bin/env bats
# make dist, install, uninstall and deb, from a tarball with no git. It is given the objects that
# are already compiled; `make distcheck` compiles them too.
# bats file_tags=ordinary

load helpers

setup_file() {
    unset MAKEFLAGS MAKELEVEL DESTDIR PREFIX
    export SOURCE=$BATS_FILE_TMPDIR/source TARBALL
    TARBALL=$(make --silent -C "$SBX_TOP" BUILD="$BATS_FILE_TMPDIR" dist)
    mkdir -p "$SOURCE/build"
    tar -xf "$TARBALL" -C "$SOURCE" --strip-components 1
    cp -r "$SBX_BUILD"/{gen,obj,static,libsbx.a,bin,libexec} "$SOURCE/build"
    find "$SOURCE/build" -name '*.d' -delete
    find "$SOURCE/build" -exec touch --reference "$SOURCE/build" {} +
}

in_source() { make -C "$SOURCE" "$@"; }

# own_source: a copy for this test alone.
own_source() {
    cp -a "$SOURCE" source
    SOURCE=$PWD/source
}

# finds_helpers BINDIR: the proxy answers a program, and the inspector names what that wrote. The
# request is one that the proxy refuses, so nothing goes out.
finds_helpers() {
    echo 'capabilities: {web: {hosts: [granted.test]}}' >policy.yaml
    "$1/sbx-contract" --policy policy.yaml --capability web --artifact 'out/*' -- \
        /usr/bin/curl --silent --output out/answer.txt http://other.test/ >contract.json
    capture "$1/sbx-run" --policy policy.yaml contract.json
    expect '.status == "succeeded" and .egress[0].decision == "deny" and
        .artifacts[0].media_type == "text/plain"'
}

@test "the tarball holds the whole source, and makes itself again without git" {
    run -0 in_source --dry-run --always-make all
    run -0 in_source --silent BUILD="$PWD" dist
    cmp "$TARBALL" "$output"
    [[ ! -e $SOURCE/.git ]]
}

@test "installed tools work with the source gone, through links, and after a move" {
    own_source
    (umask 077 && in_source install DESTDIR="$PWD/stage" PREFIX="/opt/Zoë's & co")
    rm -r source
    mv "stage/opt/Zoë's & co" moved
    [[ -z $(find stage -type f) && -z $(find moved ! -perm -o=r) ]]
    mkdir links
    ln -s "$PWD"/moved/bin/* links
    finds_helpers links

    diff <(ls "$SBX_BUILD/bin") <(ls moved/bin)
    diff <(ls "$SBX_BUILD/libexec") <(ls moved/libexec/sbx)
    diff <(ls "$SBX_TOP/man") <(find moved/share/man -type f -printf '%f\n' | sort)
    diff -r "$SBX_TOP/share/schemas" moved/share/sbx/schemas
    cd moved/share
    ls bash-completion/completions/sbx-run fish/vendor_completions.d/sbx-pod.fish \
        zsh/site-functions/_sbx sbx/kubernetes/setup.yaml systemd/user/sbx-reap.timer
    grep -Fx "ExecStart=\"/opt/Zoë's & co/bin/sbx-reap\" --quiet" systemd/user/sbx-reap.service
    PATH=$PWD/../bin:/usr/bin:/bin sbx/examples/demo.sh

    cd ../..
    rm moved/libexec/sbx/sbx-egress
    run ! finds_helpers links
    [[ $output == *"cannot find sbx-egress"* ]]
}

@test "directories can be named one by one, and uninstall removes only what was installed" {
    own_source
    places=(PREFIX="$PWD/p" bindir="$PWD/p/deep/tools" libexecdir="$PWD/p/lib" mandir="$PWD/p/man")
    in_source install "${places[@]}" STATIC= LDFLAGS=-Wl,-rpath,/from-ldflags
    finds_helpers p/deep/tools
    ls p/lib/sbx/sbx-egress p/man/man1/sbx-run.1
    run -0 readelf --dynamic p/deep/tools/sbx-run
    [[ $output == *libyaml*/from-ldflags* ]]

    touch p/deep/tools/other p/share/sbx/examples/mine
    rm -r source/build
    in_source uninstall "${places[@]}"
    diff <(find p ! -type d | sort) <(printf '%s\n' p/deep/tools/other p/share/sbx/examples/mine)
    [[ ! -e p/lib/sbx && ! -e p/share/sbx/schemas && ! -e source/build ]]

    run -2 in_source uninstall PREFIX=relative
    [[ $output == *"must begin with /"* ]]
}

# maintainer_script NAME ACTION: the package's, on the root in ./root.
maintainer_script() { DPKG_ROOT=$PWD/root "control/$1" "$2"; }

@test "the package passes lintian, works, and enables its profile only for AppArmor 4" {
    command -v dh lintian || unavailable "debhelper and lintian"
    unset DEBFULLNAME DEBEMAIL
    GIT_CONFIG_NOSYSTEM=1 run -2 in_source deb
    [[ $output == *"set DEBFULLNAME and DEBEMAIL"* ]]
    DEBEMAIL='Test Builder <builder@sbx.test>' in_source deb
    package=$(echo "$SOURCE"/build/sbx_*.deb)

    run -0 --separate-stderr lintian --fail-on error "$package"
    [[ $output == "W: sbx: copyright-without-copyright-notice" ]] # the source has none
    [[ $(dpkg-deb --field "$package" Maintainer) == 'Test Builder <builder@sbx.test>' ]]
    [[ $(dpkg-deb --field "$package" Depends) == *libcurl4*libjansson4*libssl3*libyaml* ]]
    dpkg-deb --extract "$package" root
    finds_helpers root/usr/bin

    dpkg-deb --control "$package" control
    link=root/etc/apparmor.d/sbx-run
    mkdir -p root/etc/apparmor.d/abi
    maintainer_script postinst configure
    [[ ! -L $link ]]
    touch root/etc/apparmor.d/abi/4.0
    maintainer_script postinst triggered
    grep -q '^profile sbx-run /usr/bin/sbx-run ' "root$(readlink $link)"
    maintainer_script prerm remove
    [[ ! -L $link ]]
    echo own >$link
    maintainer_script postinst configure
    maintainer_script prerm remove
    [[ $(<$link) == own ]]
}

@test "AppArmor parses the profile" {
    PATH=$PATH:/usr/sbin:/sbin
    command -v apparmor_parser || unavailable apparmor_parser
    cp "$SBX_TOP/share/host/sbx-run.apparmor" profile
    # An older parser can judge only the rest of it.
    [[ -e /etc/apparmor.d/abi/4.0 ]] || sed -i -e 's,abi/4.0,abi/3.0,' -e '/^ *userns,$/d' profile
    apparmor_parser --skip-kernel-load --skip-cache profile
    sed -i 's/^}/nonsense, }/' profile
    run ! apparmor_parser --skip-kernel-load --skip-cache profile
}
