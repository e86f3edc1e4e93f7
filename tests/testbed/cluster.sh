#!/usr/bin/env bash
# A real Kubernetes cluster of one node, in namespaces of its own. Its network has no way out, and
# its one way in is a port on this host's loopback that leads to the API server. It enforces no
# NetworkPolicy. It needs root and cgroup v1, and installs nothing on the host.
#
# cluster.sh up             starts it, empty, and writes $SBX_K8S_DIR/kubeconfig and bin/kubectl.
#                           Exits with 77, and says why, where no cluster can be had.
# cluster.sh enter WORD...  runs a command on the node
# cluster.sh down           leaves only $SBX_K8S_DIR/log
#
# SBX_K8S_DIR     where this cluster lives; default: $SBX_BUILD/testbed/cluster
# SBX_K8S_CACHE   downloads and images, for every cluster; default: sbx/testbed in the XDG cache
# SBX_K8S_RUNTIME runsc, for pods without a RuntimeClass to run under gVisor; default: runc
# SBX_K8S_IMAGE   debian, musl or runsc: an image of cluster_images.sh, in place of the stock ones
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
SBX_K8S_DIR=$(realpath -m "${SBX_K8S_DIR:-${SBX_BUILD:-$here/../../build}/testbed/cluster}")
SBX_K8S_CACHE=$(realpath -m "${SBX_K8S_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sbx/testbed}")
# shellcheck source=tests/testbed/cluster_common.bash
source "$here/cluster_common.bash"
readonly KUBERNETES=1.34.3 ETCD=3.4.16

unavailable() {
    echo "$1" >&2
    exit 77
}

fetch_kubernetes() {
    [[ ! -e $conda/complete ]] || return 0
    command -v micromamba >/dev/null ||
        unavailable "micromamba, to fetch Kubernetes from conda-forge"
    rm -rf "$conda"
    micromamba create --yes --quiet --prefix "$conda" --override-channels --channel conda-forge \
        kubernetes-{server,node,client}=$KUBERNETES etcd=$ETCD >&2 ||
        unavailable "Kubernetes $KUBERNETES from conda-forge"
    touch "$conda/complete"
}

# Unpacked and not installed, which would start containerd as a service.
fetch_runtimes() {
    [[ ! -e $debs/complete || ! -e $debs/usr/bin/runsc ]] || return 0
    mkdir -p "$debs"
    (cd "$debs" && apt-get -qq download containerd runc crun runsc containernetworking-plugins) \
        &>"$log/apt.log" || unavailable "containerd from apt: $(tail -n 1 "$log/apt.log")"
    local package
    for package in "$debs"/*.deb; do
        dpkg --extract "$package" "$debs"
        rm "$package"
    done
    touch "$debs/complete"
}

fill_cache() {
    mkdir -p "$SBX_K8S_CACHE"
    {
        flock 9
        fetch_kubernetes
        fetch_runtimes
        "$here/cluster_images.sh" "$images"
        [[ -z ${SBX_K8S_IMAGE:-} ]] ||
            "$here/cluster_images.sh" "$images" "$SBX_K8S_IMAGE" &>"$log/image.log" ||
            die "cannot build the image; see $log/image.log"
    } 9>"$SBX_K8S_CACHE/lock"
}

# issue NAME SUBJECT [OPTION]...
issue() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 7 -subj "$2" \
        -keyout "$pki/$1.key" -out "$pki/$1.crt" "${@:3}" 2>>"$log/openssl.log"
}

make_keys() {
    local leaf=(-CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext basicConstraints=CA:FALSE
        -addext "extendedKeyUsage=serverAuth,clientAuth")
    mkdir -m 700 "$pki"
    issue ca /CN=sbx-test-ca
    issue admin /O=system:masters/CN=admin "${leaf[@]}"
    issue apiserver /CN=kube-apiserver "${leaf[@]}" \
        -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,DNS:localhost,DNS:kubernetes"
    issue node "/O=system:nodes/CN=system:node:$NODE" "${leaf[@]}" \
        -addext "subjectAltName=IP:$NODE_IP,DNS:$NODE"
    openssl ecparam -name prime256v1 -genkey -noout -out "$pki/accounts.key"
}

# Beneath the caller's own, so that the caller's limits still hold.
make_cgroups() {
    local controller own
    for controller in "${CONTROLLERS[@]}"; do
        own=/sys/fs/cgroup/$controller$(awk -F: -v name="$controller" \
            '$2 ~ "(^|,|=)" name "(,|$)" { print $3 }' /proc/self/cgroup)
        mkdir "$own/sbx-k8s-$$" || unavailable "a cgroup v1 to write to: $own"
        echo "$own/sbx-k8s-$$" >>"$state/cgroups"
        [[ $controller != cpuset ]] || cp "$own"/cpuset.{cpus,mems} "$own/sbx-k8s-$$"
    done
}

start_time_of() { cut -d' ' -f22 "/proc/$1/stat" 2>/dev/null; }

start_node() {
    (
        while read -r cgroup; do echo $BASHPID >"$cgroup/cgroup.procs"; done <"$state/cgroups"
        exec setsid env -i HOME="$state" SBX_K8S_DIR="$SBX_K8S_DIR" SBX_K8S_CACHE="$SBX_K8S_CACHE" \
            SBX_K8S_RUNTIME="${SBX_K8S_RUNTIME:-runc}" SBX_K8S_IMAGE="${SBX_K8S_IMAGE:-}" \
            PATH="$node_path" unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child \
            --mount-proc "$here/cluster_node.sh"
    ) </dev/null >"$log/node.log" 2>&1 3>&- 9</proc/self/ns/net &
    local parent=$! pid
    await "the node's first process" pgrep -P "$parent"
    pid=$(pgrep -P "$parent")
    echo "$pid $(start_time_of "$pid")" >"$state/pid"
}

# Only while it is still that very process.
node_pid() {
    local pid start_time
    read -r pid start_time 2>/dev/null <"$state/pid" &&
        [[ $(start_time_of "$pid") == "$start_time" ]] && echo "$pid"
}

admin() {
    "$conda/bin/kubectl" --kubeconfig "$SBX_K8S_DIR/kubeconfig" --cache-dir "$state/kubectl" "$@"
}

is_node_ready() {
    [[ $(admin get node "$NODE" --output \
        'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]
}

# add_runtime_class NAME HANDLER
add_runtime_class() {
    printf '%s\n' "apiVersion: node.k8s.io/v1" "kind: RuntimeClass" "metadata: {name: $1}" \
        "handler: $2" | admin create --filename - >/dev/null
}

up() {
    ((EUID == 0)) || unavailable "root, to start a cluster"
    [[ -d /sys/fs/cgroup/memory ]] || unavailable "cgroup v1, to start a cluster"
    ! node_pid >/dev/null || die "already up in $SBX_K8S_DIR"
    down
    trap down EXIT
    mkdir -p "$state" "$log" "$SBX_K8S_DIR/bin"
    fill_cache
    make_keys
    make_cgroups
    start_node
    await "the way in" test -s "$state/port"
    (umask 077 && print_kubeconfig admin "$(<"$state/port")" >"$SBX_K8S_DIR/kubeconfig")
    ln -s "$conda/bin/kubectl" "$SBX_K8S_DIR/bin"
    await "the kubelet" test -d "$state/var/lib/kubelet"
    await "a ready node" is_node_ready
    add_runtime_class crun crun
    add_runtime_class gvisor runsc
    await "the controllers" admin get serviceaccount default
    trap - EXIT
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

down() {
    local pid cgroup
    if pid=$(node_pid); then
        kill -KILL "$pid"
        await "the node's end" test ! -e "/proc/$pid/ns/net"
    fi
    if [[ -f $state/cgroups ]]; then
        while read -r cgroup; do
            await "the removal of $cgroup" remove_cgroup "$cgroup"
        done <"$state/cgroups"
    fi
    rm -rf --one-file-system "$state" "$SBX_K8S_DIR"/{kubeconfig,bin/kubectl}
}

enter() {
    local pid
    pid=$(node_pid) || die "not up in $SBX_K8S_DIR"
    PATH=$node_path KUBECONFIG=$state/admin.kubeconfig KUBECACHEDIR=$state/kubectl \
        exec nsenter --target "$pid" --net --mount --pid --uts --ipc --cgroup "$@"
}

case ${1:-} in
up | down | enter) "$@" ;;
*) die "usage: $0 up | enter WORD... | down" ;;
esac
