#!/usr/bin/env bats
# --check tries what the policy names on the host.

load helpers

setup() {
    conformance_setup
    mkdir "$BATS_TEST_TMPDIR/named" && cd "$BATS_TEST_TMPDIR/named" || return
    use_policy <<YAML
trust: {issuers: [named/ci.pub], approvers: {alice: named/alice.pub}}
egress: {ca_file: named/company.pem}
capabilities:
  api: {hosts: [api.invalid], ca_file: named/api.pem}
  data.read:sales: {mount: named/sales, claim: sales}
mirror: {python: {url: "https://mirror.invalid/simple", allow: [a], ca_file: named/mirror.pem}}
credentials:
  filed: {from_file: named/token}
  given: {from_env: CHECKED_TOKEN}
  leased: {issue: [named/issue], revoke: [revoke-token]}
artifacts: {scanner: {command: [named/scan]}}
YAML
}

# The findings about the policy need no sandbox, and a pod's would take long.
check() {
    local options=()
    is_local || options=(--context absent)
    capture "$SBX_RUNNER" --check "${options[@]}"
}

# expect_failed FIELD...: the policy's findings are those, and no other.
expect_failed() {
    expect_status 4
    expect_all --arg wanted "$*" 'first | (.ok | not) and ([.checks[] | select(.name == "policy") |
        .status + " " + (.detail | split(": ")[0])] == ($wanted | split(" ") | map("failed " + .)))'
}

provide_all() {
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout key.pem -out api.pem 2>/dev/null
    openssl pkey -in key.pem -pubout | tee ci.pub >alice.pub
    tee company.pem <api.pem >mirror.pem
    mkdir sales
    echo "token-$mark" >token
    printf '#!/bin/sh\ntouch ran\n' | tee issue scan >revoke-token
    chmod +x issue scan revoke-token
    export CHECKED_TOKEN=token-$mark PATH=$PATH:$PWD
}

@test "each key, credential, program and file that is missing is named, and fails" {
    local mount=()
    ! is_local || mount=(capabilities.data.read:sales.mount)
    check
    expect_failed trust.issuers trust.approvers.alice credentials.{filed,given,leased.issue,leased.revoke} \
        capabilities.api.ca_file "${mount[@]}" mirror.python.ca_file egress.ca_file artifacts.scanner.command
    [[ $output == *named/ci.pub*named/token*CHECKED_TOKEN* ]]
}

@test "with all of them there it passes, runs none and shows no value; one of no use fails" {
    provide_all
    check
    ! is_local || expect_status 0
    expect '[.checks[] | select(.name == "policy") | .status] == ["ok"]'
    [[ ! -e ran && $output != *"token-$mark"* ]]

    cp key.pem ci.pub && : >token && chmod -x issue && cp alice.pub company.pem
    check
    expect_failed trust.issuers credentials.{filed,leased.issue} egress.ca_file
}
