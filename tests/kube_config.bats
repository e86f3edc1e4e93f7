#!/usr/bin/env bats
# Kubeconfigs, as the tools that make clusters write them, and credentials.

load kube
load cluster

setup_file() {
    cluster_setup_file
    has_cluster || return 0
    admin create serviceaccount reader
    admin create role reader --verb get --resource serviceaccounts
    admin create rolebinding reader --role reader --serviceaccount "$NAMESPACE:reader" \
        --group readers
    kubeconfig_for reader >"$BATS_FILE_TMPDIR/reader.json"
    admin config view --minify --flatten --output json >"$BATS_FILE_TMPDIR/admin.json"
}

teardown_file() { cluster_teardown_file; }

ENTRIES='def user: .users[0].user; def cluster: .clusters[0].cluster;'

# Sets $server, $ca, $token, and the administrator's $certificate and $key.
need_credentials() {
    need_cluster
    read -r server ca token < <(jq -r "$ENTRIES"'[(cluster | .server,
        ."certificate-authority-data"), user.token] | @tsv' "$BATS_FILE_TMPDIR/reader.json")
    read -r certificate key < <(jq -r "$ENTRIES"'user | [."client-certificate-data",
        ."client-key-data"] | @tsv' "$BATS_FILE_TMPDIR/admin.json")
    export KUBECONFIG=$PWD/config
}

need_own_cluster() {
    need_credentials
    [[ $server == https://127.0.0.1:* && $certificate ]] ||
        not_applicable "only with the tests' own cluster"
}

# configure JQ_FILTER: ./config is the reader's, changed.
configure() { jq "$ENTRIES $1" "$BATS_FILE_TMPDIR/reader.json" >config; }

# expect_access [OPTION]...
expect_access() {
    kube "$@" get serviceaccounts reader
    expect '.metadata.name == "reader"'
}

expect_no_access() {
    kube get serviceaccounts reader
    expect_failure "$@"
}

# write_plugin NAME VERSION STATUS: it leaves what it was given in ./calls. STATUS is JSON.
write_plugin() {
    mkdir -p bin
    PATH=$PWD/bin:$PATH
    jq -n --argjson status "$3" '{kind: "ExecCredential", $status,
        apiVersion: "client.authentication.k8s.io/'"$2"'"}' >reply
    cat >"bin/$1" <<EOF
#!/bin/sh
jq -nc --arg words " \$*" '{\$words, env: env, stdin: [inputs]}' >>"$PWD/calls"
cat "$PWD/reply"
EOF
    chmod +x "bin/$1"
}

use_plugin() {
    configure 'user = {exec: {apiVersion: "client.authentication.k8s.io/v1", command: "bin/plugin",
        interactiveMode: "Never", installHint: "get it from the shop"}}'
}

# kube_with_mount DIR PLACE ARGUMENT...: the client alone sees DIR at PLACE.
kube_with_mount() {
    unshare --map-root-user --mount sh -c 'mount -n --rbind "$1" "$2" && shift 2 && exec "$@"' - \
        "$1" "$2" "$KUBE_CLIENT" "${@:3}"
}

expect_calls() { output=$(<calls) expect_all "$@"; }

@test "k3s: a certificate chain in the file, found in the home directory" {
    need_own_cluster
    unset KUBECONFIG
    mkdir ~/.kube
    cat >~/.kube/config <<EOF
apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: $ca
    server: $server
  name: default
contexts:
- context:
    cluster: default
    user: default
  name: default
current-context: default
kind: Config
preferences: {}
users:
- name: default
  user:
    client-certificate-data: $({ base64 -d <<<"$certificate" && base64 -d <<<"$ca"; } | base64 -w0)
    client-key-data: $key
EOF
    mkdir tmp
    TMPDIR=$PWD/tmp SSLKEYLOGFILE=$PWD/tmp/keys expect_access
    [[ -z $(ls -A tmp) ]]
}

@test "minikube: files beside the kubeconfig, and extensions" {
    need_own_cluster
    mkdir -p kube/profile
    { printf '\xef\xbb\xbf' && base64 -d <<<"$ca" | sed 's/$/\r/'; } >kube/ca.crt
    base64 -d <<<"$certificate" >kube/profile/client.crt
    base64 -d <<<"$key" >kube/profile/client.key
    cat >kube/config <<EOF
clusters:
- cluster:
    certificate-authority: $PWD/kube/ca.crt
    extensions:
    - extension:
        last-update: Mon, 02 Mar 2026 10:00:00 UTC
        version: v1.37.0
      name: cluster_info
    server: $server/
  name: minikube
contexts:
- context: {cluster: minikube, namespace: default, user: minikube}
  name: minikube
current-context: minikube
users:
- name: minikube
  user:
    client-certificate: profile/client.crt
    client-key: profile/client.key
EOF
    expect_access --kubeconfig kube/config
}

@test "EKS: a plugin with arguments and variables, run once for all threads" {
    need_credentials
    write_plugin aws v1beta1 \
        "{\"token\": \"$token\", \"expirationTimestamp\": \"2999-01-01T00:00:00Z\"}"
    cat >config <<EOF
clusters:
- cluster: {certificate-authority-data: $ca, server: "$server"}
  name: &arn arn:aws:eks:eu-west-1:111122223333:cluster/prod
contexts:
- context: {cluster: *arn, user: *arn}
  name: *arn
current-context: *arn
users:
- name: *arn
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      args: [--region, eu-west-1, eks, get-token, --cluster-name, \$(prod)]
      command: aws
      env:
      - {name: AWS_PROFILE, value: ops}
EOF
    AWS_PROFILE=other expect_access --threads 8 --repeat 3 <<<'"a contract"'
    expect_all 'length == 24'
    expect_calls 'length == 1 and (.[0] | (.words | endswith("name $(prod)")) and .stdin == [] and
        .env.AWS_PROFILE == "ops" and
        (.env.KUBERNETES_EXEC_INFO | fromjson).spec == {interactive: false})'
}

@test "GKE: a plugin that is told of the cluster, and run again when its token has expired" {
    need_credentials
    write_plugin gke-gcloud-auth-plugin v1beta1 \
        "{\"token\": \"$token\", \"expirationTimestamp\": \"2020-01-01T00:00:00.5+01:00\"}"
    configure 'user = {exec: {apiVersion: "client.authentication.k8s.io/v1beta1", args: null,
        command: "gke-gcloud-auth-plugin", env: null, installHint: "Install it",
        interactiveMode: "IfAvailable", provideClusterInfo: true}}'
    expect_access --repeat 2 </dev/null
    expect_calls --arg ca "$ca" 'length == 2 and
        (.[0].env.KUBERNETES_EXEC_INFO | fromjson).spec.cluster."certificate-authority-data" == $ca'
}

@test "a plugin may give a certificate, and is asked once more after a refusal" {
    need_own_cluster
    use_plugin
    write_plugin plugin v1 "$(jq -n --arg certificate "$certificate" --arg key "$key" \
        '{clientCertificateData: $certificate, clientKeyData: $key} | map_values(@base64d)')"
    expect_access
    rm calls
    write_plugin plugin v1 '{"token": "wrong"}'
    expect_no_access forbidden "does not accept the credentials"
    expect_calls 'length == 2'
}

@test "a plugin that is missing, fails, rambles or hangs is named" {
    need_credentials
    use_plugin
    expect_no_access forbidden "bin/plugin: cannot run it: No such file or directory; get it from"
    write_plugin plugin v1beta1 "{\"token\": \"$token\"}"
    expect_no_access forbidden "no ExecCredential of client.authentication.k8s.io/v1"
    [[ $stderr != *"$token"* ]]
    printf '#!/bin/sh\necho log in first >&2; exit 7\n' >bin/plugin
    expect_no_access forbidden "ended with code 7; log in first"
    printf '#!/bin/sh\nexec head -c 2000000 /dev/zero\n' >bin/plugin
    expect_no_access forbidden "more than 1Mi"
    printf '#!/bin/bash\nexec -a %s sleep 60\n' "$mark" >bin/plugin
    kube --timeout 500 server
    expect_failure forbidden "bin/plugin: no answer in time"
    no_process_is_left
}

@test "tokenFile beats token, a token beats a plugin, and an oidc token is taken" {
    need_credentials
    printf '%s\r\n' "$token" | iconv -t UTF-16 >token # as PowerShell saves it
    configure 'user = {token: "wrong", tokenFile: "token"}'
    expect_no_access forbidden "token: it is not UTF-8 text; save it as UTF-8"
    printf '\xef\xbb\xbf%s\r\n' "$token" >token
    expect_access
    configure 'user.exec = {apiVersion: "client.authentication.k8s.io/v1beta1", command: "false"}'
    expect_access
    configure 'user |= {"auth-provider": {name: "oidc", config: {"id-token": .token}}}'
    expect_access
    configure 'user = {token: "wrong"}'
    expect_no_access forbidden "does not accept the credentials"
}

@test "the first file with a name gives the whole entry, and flags beat the context" {
    need_credentials
    configure 'del(.users) | ."current-context" = ""'
    jq '.clusters[0].cluster.server = "wrong://" | .contexts += [.contexts[0] | .name = "other" |
        .context.namespace = "elsewhere"]' "$BATS_FILE_TMPDIR/reader.json" >second
    KUBECONFIG=missing::config:second
    capture "$KUBE_CLIENT" server
    expect '.namespace == env.NAMESPACE'
    capture "$KUBE_CLIENT" --context other server
    expect '.namespace == "elsewhere"'
    expect_access --context other
    KUBECONFIG=second:config
    expect_no_access bad_input "second: line "
}

@test "the server must have a certificate from the named authority, for the named host" {
    need_own_cluster
    configure 'del(cluster."certificate-authority-data")'
    expect_no_access cluster_unreachable certificate
    configure 'cluster |= {server, "insecure-skip-tls-verify": true}'
    expect_access
    configure 'cluster."tls-server-name" = "localhost"'
    expect_access
    configure 'cluster."tls-server-name" = "other.localhost"'
    expect_no_access cluster_unreachable other.localhost
}

@test "naming an authority ends the trust in the system's" {
    need_own_cluster
    mkdir certs
    base64 -d <<<"$ca" >certs/ca-certificates.crt
    openssl rehash certs
    configure 'del(cluster."certificate-authority-data")'
    capture kube_with_mount certs /etc/ssl/certs server
    expect_status 0
    other=$(openssl req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout other.key | base64 -w0)
    configure "cluster.\"certificate-authority-data\" = \"$other\""
    capture kube_with_mount certs /etc/ssl/certs server
    expect_failure cluster_unreachable certificate
}

@test "proxy-url carries calls and execs, and the environment's proxy is not for the loopback" {
    need_own_cluster
    start_fake '[]'
    configure .
    https_proxy=$fake ALL_PROXY=$fake expect_access
    [[ ! -e requests ]]
    configure "cluster += {\"proxy-url\": \"$fake\", \"tls-server-name\": \"localhost\"}"
    no_proxy='*' expect_access
    kube exec absent true </dev/null
    expect_stderr 'cannot get resource "pods/exec"'
    expect_requests --arg to "${server#https://}" 'length == 2 and all(.path == $to)'
}

@test "as changes who we are" {
    need_credentials
    jq '.users[0].user += {as: "someone", "as-uid": "7", "as-user-extra": {"a/b": ["c"]}}' \
        "$BATS_FILE_TMPDIR/admin.json" >stranger
    KUBECONFIG=stranger expect_no_access forbidden 'User "someone" cannot'
    jq '.users[0].user."as-groups" = ["others", "readers"]' stranger >config
    expect_access
}

@test "in a pod, its own account is used where there is no kubeconfig" {
    need_own_cluster
    mkdir -p run/secrets/kubernetes.io/serviceaccount
    (cd run/secrets/*/* && base64 -d <<<"$ca" >ca.crt && echo "$token" >token &&
        echo own >namespace)
    export KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=${server##*:}
    in_pod() { kube_with_mount run /var/run "$@"; }
    capture in_pod server
    expect '.namespace == "own"'
    capture in_pod --namespace "$NAMESPACE" get serviceaccounts reader
    expect '.metadata.name == "reader"'
    configure .
    capture in_pod server
    expect '.namespace == env.NAMESPACE'
}

@test "a faulty kubeconfig is refused, with the place and the cause" {
    use_fake '[{body: {gitVersion: "v1"}}]'
    iconv -t UTF-16 <<<'-----BEGIN CERTIFICATE-----' >wide.crt
    while IFS=';' read -r change why; do
        jq "$ENTRIES def pem: \"-----BEGIN \" | @base64; $change" fake.json >config
        kube --kubeconfig config server
        expect_failure bad_input "$why"
    done <<'EOF'
del(."current-context");no current-context
."current-context" = "x";no context named "x"
.users = [];no user named "u"
.clusters += .clusters;clusters[1]: a second cluster named "c"
cluster.server = "ftp://localhost";clusters[0].cluster.server: expected a URL
cluster."proxy-url" = "localhost";proxy-url: expected an http
cluster."certificate-authority" = "none";certificate-authority: cannot read
cluster."certificate-authority" = "wide.crt";it is not UTF-8 text
cluster."certificate-authority-data" = "?";not valid base64
cluster += {"certificate-authority": "a", "certificate-authority-data": pem};not both
cluster += {"certificate-authority-data": pem, "insecure-skip-tls-verify": true};not both
user."client-certificate-data" = pem;needs its client-key
user.token = "a\r\nImpersonate-User: b";token: must not contain a control character
user."as-groups" = ["admins"];needs a name
user."auth-provider" = {name: "gcp"};exec plugin
user.exec = {command: "x", apiVersion: "client.authentication.k8s.io/v1"};interactiveMode: this
EOF
    kube --kubeconfig missing server
    expect_failure bad_input "cannot read the kubeconfig missing"
    KUBECONFIG=missing kube server
    expect_failure cluster_unreachable "found no kubeconfig"
    kube server
    expect '.version == "v1"'
}
