#!/usr/bin/env bats
# What a sandbox sees of the host's /etc. The host here is a mount namespace in which /etc and
# dpkg's records are overlays, so that a test can install a package and edit its files.

load conformance/helpers

setup() {
    conformance_setup
    needs_root "to install a package"
    command -v dpkg-deb >/dev/null || unavailable "dpkg is not installed"
    mkdir -p "$BATS_TEST_TMPDIR/layers"
    install -dm 700 /tmp/sbx-cache-0
    # shellcheck disable=SC2016 # the inner shell's
    background unshare --mount sh -ec '
        mount -t tmpfs layers "$0"
        for top in /etc /var/lib/dpkg; do
            mkdir -p "$0/upper$top" "$0/work$top"
            mount -t overlay -o "lowerdir=$top,upperdir=$0/upper$top,workdir=$0/work$top" etc $top
        done
        mount -t tmpfs -o mode=700 cache /tmp/sbx-cache-0
        echo ready
        exec sleep 120' "$BATS_TEST_TMPDIR/layers" >"$BATS_TEST_TMPDIR/host"
    host=$pid
    eventually has_text "$BATS_TEST_TMPDIR/host" ready
    export SBX_RUNNER=$BATS_TEST_TMPDIR/sbx-run
    printf '#!/bin/sh\nexec nsenter -t %s -m --wd=. sbx-run "$@"\n' "$host" >"$SBX_RUNNER"
    chmod +x "$SBX_RUNNER"
}

on_host() { nsenter -t "$host" -m --wd=. bash -ec "$1"; }

# install_package VERSION FILE...: each is in /etc/widget, and holds its name and the version.
install_package() {
    local name
    mkdir -p package/{DEBIAN,etc/widget}
    printf '%s\n' "Package: sbx-test-widget" "Version: $1" "Architecture: all" \
        "Maintainer: none" "Description: a test's" >package/DEBIAN/control
    for name in "${@:2}"; do
        [[ -s package/etc/widget/$name && $1 == 1 ]] || echo "$name $1" >"package/etc/widget/$name"
        echo "/etc/widget/$name"
    done >package/DEBIAN/conffiles
    dpkg-deb -Znone --build package widget.deb
    on_host 'dpkg --log=/dev/null --no-triggers --force-confold --install widget.deb'
}

# expect_widget LINE...: all that can be read in /etc/widget.
expect_widget() {
    execute -- sh -c 'cat /etc/widget/*'
    expect_lines "$@"
}

trees() { on_host 'ls /tmp/sbx-cache-0' | grep -c ^tree-; }

@test "a package's files are shown as it shipped them, and no others, though all can read them" {
    mkdir -p package/etc/widget
    echo "token: ghp_$(openssl rand -hex 18)" >package/etc/widget/credential
    install -m 640 <(echo "$mark") package/etc/widget/private
    install_package 1 shipped 'with space' edited credential private
    on_host "cd /etc/widget; echo $mark | tee added ../$mark ../ssl/$mark >>edited
        ln -s shipped link; ln -s added link-to-added; ln -s ../shadow link-to-shadow"
    expect_widget "shipped 1" "shipped 1" "with space 1"
    execute -- sh -c "grep -rl $mark /etc; find /etc -name $mark; ls /etc/widget"
    expect_lines link shipped "with space"
}

@test "an installation and an upgrade show in the next run, and an edit never does" {
    execute -- test ! -e /etc/widget
    expect '.status == "succeeded"'
    install_package 1 edited plain
    expect_widget "edited 1" "plain 1"
    on_host "echo $mark >>/etc/widget/edited"
    expect_widget "edited 1" "plain 1"
    install_package 2 edited plain
    expect_widget "edited 2" "plain 2"
}

@test "a listed file is shown as it is now, unless it holds a private key" {
    for text in one two; do
        on_host "echo $text >/etc/papersize"
        execute -- cat /etc/papersize
        expect_lines $text
    done
    on_host 'cd /etc/ssl/certs; echo public >own.crt; openssl genrsa 2048 >own.pem; chmod 644 own.*'
    execute -- sh -c 'ls /etc/ssl/certs/own.*'
    expect_lines /etc/ssl/certs/own.crt
}

@test "a file has the host's time, against which its bytecode is checked" {
    on_host 'touch -d @1000000000 /etc/papersize'
    execute -- stat -c %Y /etc/papersize
    expect_lines 1000000000
}

@test "a listed file that is new, and a CA that was appended to the bundle, show in the next run" {
    on_host 'rm -f /etc/papersize; touch /etc/ssl/certs/ca-certificates.crt'
    execute -- test ! -e /etc/papersize
    expect '.status == "succeeded"'
    on_host 'echo a4 >/etc/papersize'
    execute -- cat /etc/papersize
    expect_lines a4
    on_host 'echo "# own" >>/etc/ssl/certs/ca-certificates.crt'
    execute -- tail -1 /etc/ssl/certs/ca-certificates.crt
    expect_lines "# own"
}

@test "a policy can show a file or a directory that is left out" {
    install_package 1 edited plain
    on_host 'echo more >>/etc/widget/edited; mkdir /etc/own; echo own >/etc/own/file'
    use_policy <<<'runtimes: {command: {paths: [/etc/widget/edited, /etc/own]}}'
    execute -- cat /etc/widget/{edited,plain} /etc/own/file
    expect_lines "edited 1" more "plain 1" own
    use_policy </dev/null
    expect_widget "plain 1"
}

@test "the proxy's CA covers the host's trust store, also one that the policy shows" {
    on_host 'rm -rf /etc/ssl/certs/java'
    for paths in '' /etc/ssl/certs /etc/ssl/certs/ca-certificates.crt; do
        use_policy <<EOF
runtimes: {shell: {paths: [$paths]}}
capabilities: {api: {hosts: [api.example], methods: [GET]}}
EOF
        execute_shell --capability api <<<'cmp "$SSL_CERT_FILE" /etc/ssl/certs/ca-certificates.crt'
        expect '.status == "succeeded" and (has("warnings") | not)'
    done
}

@test "runs share one cached tree, and an old one goes only when no run uses it" {
    seal_shell <<<'echo started; sleep 60'
    start_runner --raw
    eventually has_text stdout started
    execute -- true
    [[ $(trees) == 1 ]]
    outdate() { on_host 'touch -d yesterday /tmp/sbx-cache-0/*; date +%N >/etc/papersize'; }
    outdate
    execute -- true
    [[ $(trees) == 2 ]]
    kill -TERM "$pid"
    finish
    outdate
    execute -- true
    [[ $(trees) == 1 ]]
}

@test "another user's cache is not used; with none, /etc is the same and the result says so" {
    install_package 1 plain
    on_host 'chown nobody /tmp/sbx-cache-0; mount -t tmpfs -o noexec shm /dev/shm'
    XDG_CACHE_HOME=$HOME/cache expect_widget "plain 1"
    expect 'has("warnings") | not'
    [[ -d $HOME/cache/sbx && -z $(on_host 'ls /tmp/sbx-cache-0') ]]
    XDG_CACHE_HOME=/dev/null expect_widget "plain 1"
    expect '.warnings[0] | contains("could not be cached")'
}
