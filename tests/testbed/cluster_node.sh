#!/usr/bin/env bash
# The first process of the node that cluster.sh starts. Descriptor 9 is the host's network.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/testbed/cluster_common.bash
source "$here/cluster_common.bash"
(($$ == 1)) || die "$0 changes mounts, so only cluster.sh may run it"
readonly API_PORT=6443 CLAIMED_CPUS=32

# cover PATH TEXT
cover() {
    echo "$2" >"$state/cover${1//\//-}"
    mount --bind "$state/cover${1//\//-}" "$1"
}

# Only the cluster's own part of each hierarchy shows.
mount_cgroups() {
    local controller
    mount -t sysfs sysfs /sys
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    for controller in "${CONTROLLERS[@]}"; do
        mkdir "/sys/fs/cgroup/$controller"
        mount -t cgroup -o "${controller/systemd/none,name=systemd}" cgroup \
            "/sys/fs/cgroup/$controller"
    done
}

# The kubelet is shown the values that it would otherwise write, for the whole machine.
protect_sysctls() {
    local name
    for name in vm kernel fs; do mount --bind -o ro /proc/sys/$name /proc/sys/$name; done
    for name in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        cover "/proc/sys/${name%=*}" "${name#*=}"
    done
}

# Test pods ask for a CPU each and mostly wait, so the kubelet is shown each CPU in several NUMA
# nodes, and counts it that often. It weighs the pods by the count, so the daemons get as much.
claim_cpus() {
    local node nodes=/sys/devices/system/node cpus=(/sys/devices/system/cpu/cpu[0-9]*)
    [[ -d $nodes ]] || return 0
    mount -t tmpfs tmpfs $nodes
    for ((node = 0; node * ${#cpus[@]} < CLAIMED_CPUS; node++)); do
        mkdir $nodes/node$node
        ln -s "${cpus[@]}" /proc/meminfo $nodes/node$node
    done
    mkdir /sys/fs/cgroup/{cpu,memory}/daemons
    echo $((CLAIMED_CPUS * 1024)) >/sys/fs/cgroup/cpu/daemons/cpu.shares
    echo $$ | tee /sys/fs/cgroup/{cpu,memory}/daemons/cgroup.procs >/dev/null
}

mount_directories() {
    cover /etc/resolv.conf ""
    cover /etc/hosts "127.0.0.1 localhost $NODE"
    mkdir -p "$state"/var/{lib,log}
    mount -t tmpfs tmpfs /run
    mount --bind "$state/var/lib" /var/lib
    mount --bind "$state/var/log" /var/log
    mount --make-rshared / # in new peer groups, since unshare made everything private
}

make_network() {
    hostname "$NODE"
    ip link set lo up
    ip link add cni0 address 02:00:00:00:00:01 type bridge
    ip address add "$NODE_IP/24" dev cni0
    ip link set cni0 up
    nsenter --net=/proc/self/fd/9 /usr/bin/python3 "$here/relay.py" $API_PORT /proc/1/ns/net \
        >"$state/port" &
    exec 9<&-
}

# daemon COMMAND...
daemon() { GOGC=200 "$@" >"$log/$1.log" 2>&1 & }

start_api_server() {
    daemon etcd --data-dir /run/etcd --election-timeout 500 \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
        --listen-peer-urls http://127.0.0.1:2380
    daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --bind-address 127.0.0.1 --secure-port $API_PORT --advertise-address "$NODE_IP" \
        --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
        --client-ca-file "$pki/ca.crt" --authorization-mode Node,RBAC \
        --feature-gates SizeBasedListCostEstimate=false \
        --service-cluster-ip-range 10.96.0.0/24 --endpoint-reconciler-type none \
        --service-account-issuer https://sbx.invalid \
        --service-account-key-file "$pki/accounts.key" \
        --service-account-signing-key-file "$pki/accounts.key" \
        --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key" \
        --kubelet-certificate-authority "$pki/ca.crt" --kubelet-preferred-address-types InternalIP
}

start_containerd() {
    mkdir "$state/cni"
    cat >"$state/cni/10-sbx.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "sbx", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true, "ipMasq": false,
   "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24", "gateway": "$NODE_IP"}]]}}
]}
JSON
    cat >"$state/containerd.toml" <<TOML
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.zfs", "io.containerd.snapshotter.v1.devmapper",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "sbx.invalid/pause:1"
restrict_oom_score_adj = true # a negative one needs CAP_SYS_RESOURCE
disable_apparmor = true
cni = {bin_dir = "$debs/usr/lib/cni", conf_dir = "$state/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd]
default_runtime_name = "$SBX_K8S_RUNTIME"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {runtime_type = "io.containerd.runc.v2"}
crun = {runtime_type = "io.containerd.runc.v2", options = {BinaryName = "$debs/usr/bin/crun"}}
runsc = {runtime_type = "io.containerd.runc.v2", options = {BinaryName = "$here/runsc_as_runc.sh"}}
TOML
    daemon containerd --config "$state/containerd.toml"
    await containerd test -S /run/containerd/containerd.sock
    local image
    for image in "$images"/*.tar ${SBX_K8S_IMAGE:+"$images/other/$SBX_K8S_IMAGE.tar"}; do
        ctr --namespace k8s.io images import "$image"
    done
}

# Only those that the tests need, since each costs CPU while idle.
start_controllers() {
    local common=(--kubeconfig "$state/admin.kubeconfig" --leader-elect=false --secure-port 0)
    local controllers=({serviceaccount,namespace,resourcequota,node-lifecycle}-controller
        {garbage-collector,root-ca-certificate-publisher}-controller
        persistentvolume-binder {pv,pvc}-protection)
    daemon kube-controller-manager "${common[@]}" --root-ca-file "$pki/ca.crt" \
        --controllers "$(IFS=, && echo "${controllers[*]}")" --kube-api-qps 200 \
        --kube-api-burst 400 --flex-volume-plugin-dir /run/flex
    daemon kube-scheduler "${common[@]}"
}

start_kubelet() {
    cat >"$state/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: false}, x509: {clientCAFile: $pki/ca.crt}}
tlsCertFile: $pki/node.crt
tlsPrivateKeyFile: $pki/node.key
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
protectKernelDefaults: true
makeIPTablesUtilChains: false
resolvConf: ""
podPidsLimit: 4096
volumePluginDir: /var/lib/kubelet/volumeplugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi, nodefs.available: 100Mi, imagefs.available: 100Mi}
YAML
    daemon kubelet --config "$state/kubelet.yaml" --kubeconfig "$state/node.kubeconfig" \
        --node-ip "$NODE_IP"
}

mount_cgroups
protect_sysctls
claim_cpus
mount_directories
make_network
for user in admin node; do
    (umask 077 && print_kubeconfig $user $API_PORT >"$state/$user.kubeconfig")
done
start_api_server
start_containerd
await "the API server" kubectl --kubeconfig "$state/admin.kubeconfig" get --raw /readyz
start_controllers
start_kubelet
wait
