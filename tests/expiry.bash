# expire_in SECONDS < CONTRACTS: each as if all but that much of its time had passed.
expire_in() {
    local contract
    jq -c --arg at "$(date -u -d "+$1 seconds" +%FT%T.%3NZ)" '.expires_at = $at' |
        while IFS= read -r contract; do
            /usr/bin/python3 -S "$SBX_TOP/tests/seals.py" reseal <<<"$contract"
        done
}
