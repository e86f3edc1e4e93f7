# testbed/mirror.py for the tests of one file, at $ORIGIN. Its files are in $MIRROR.

# shellcheck disable=SC2120 # only some test files pass one
# start_mirror [NAME]: mirror.test, or localhost.
start_mirror() {
    local name=${1:-mirror.test}
    export MIRROR=$BATS_FILE_TMPDIR/mirror
    mkdir "$MIRROR"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj /CN=mirror.test -addext "subjectAltName=DNS:$name,DNS:files.test,IP:127.0.0.1" \
        -keyout "$MIRROR/key.pem" -out "$MIRROR/ca.pem" 2>/dev/null
    cat "$MIRROR/key.pem" "$MIRROR/ca.pem" >"$MIRROR/server.pem"
    /usr/bin/python3 "$SBX_TOP/tests/testbed/mirror.py" "$MIRROR" "$name" >"$MIRROR/log" 2>&1 3>&- &
    echo $! >"$MIRROR/pid"
    eventually test -s "$MIRROR/port"
    HOST=$name:$(<"$MIRROR/port")
    export HOST ORIGIN=https://$HOST
    # What a capability or a mirror needs in order to reach it.
    export REACH="allow_private: true, ca_file: $MIRROR/ca.pem"
}

stop_mirror() {
    kill "$(<"$MIRROR/pid")"
}

# use_mirror_policy < YAML: with the server's name mapped, so that nothing is looked up.
use_mirror_policy() {
    : >"$MIRROR/requests"
    export SBX_POLICY=$BATS_TEST_TMPDIR/policy.yaml
    { echo "egress: {addresses: {mirror.test: 127.0.0.1, files.test: 127.0.0.1}}" && cat; } >"$SBX_POLICY"
}

server_saw() { grep -qF -- "$1" "$MIRROR/requests"; }

need_npm() { PATH=/usr/local/bin:/usr/bin command -v npm || unavailable "npm is not installed"; }
