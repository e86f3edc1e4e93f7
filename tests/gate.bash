# Keys, and a policy that trusts them. Load it after documents.

# ci and both may issue; alice and both may approve; stranger may do neither.
make_keys() {
    local name
    export KEYS=$BATS_FILE_TMPDIR
    for name in ci alice both stranger; do
        openssl genpkey -algorithm ed25519 -out "$KEYS/$name.pem"
        openssl pkey -in "$KEYS/$name.pem" -pubout -out "$KEYS/$name.pub"
    done
}

# trust_yaml: also puts the keys into the working directory, where the test may remove them.
trust_yaml() {
    cp "$KEYS"/*.pem "$KEYS"/*.pub .
    echo "trust: {issuers: [$PWD/ci.pub, $PWD/both.pub],
        approvers: {alice: $PWD/alice.pub, both: $PWD/both.pub}}"
}

# ask_critical [ARGUMENT]...: writes asked.json, signed by $ISSUER or else ci.
ask_critical() {
    (($#)) || set -- -- echo dropped
    sbx-contract --effect irreversible --sign "${ISSUER:-ci}.pem" "$@" >asked.json
}

# approve_as NAME [OPTION]...: asked.json to approved.json, where no policy knows the keys.
approve_as() {
    SBX_POLICY=/dev/null sbx-approve --yes --key "$1.pem" "${@:2}" asked.json >approved.json
    keep_documents <approved.json
}
