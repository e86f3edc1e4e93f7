# What cluster.sh, outside the node, and cluster_node.sh, inside it, both know.
# shellcheck disable=SC2034 # each of them uses some

readonly NODE=sbx-node NODE_IP=10.244.0.1
readonly CONTROLLERS=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)
state=$SBX_K8S_DIR/state
log=$SBX_K8S_DIR/log
pki=$state/pki
conda=$SBX_K8S_CACHE/conda
debs=$SBX_K8S_CACHE/debs
images=$SBX_K8S_CACHE/images
node_path=$conda/bin:$debs/usr/bin:$debs/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin

die() {
    echo "cluster.sh: $1" >&2
    exit 1
}

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "waited in vain for $1; see $log"
        sleep 0.2
    done
}

# print_kubeconfig USER PORT
print_kubeconfig() {
    cat <<YAML
apiVersion: v1
kind: Config
current-context: test
contexts:
- name: test
  context: {cluster: test, user: $1}
clusters:
- name: test
  cluster:
    server: https://127.0.0.1:$2
    certificate-authority-data: $(base64 -w0 "$pki/ca.crt")
users:
- name: $1
  user:
    client-certificate-data: $(base64 -w0 "$pki/$1.crt")
    client-key-data: $(base64 -w0 "$pki/$1.key")
YAML
}
