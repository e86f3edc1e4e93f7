#!/usr/bin/env bash
# Lets containerd's shim for runc drive gVisor, since Debian's runsc comes without gVisor's own.
#
# That shim learns of a container's end by waiting for the process in its pid file. runsc names the
# process of the whole pod there, so each container after the first gets one that ends when it does.
set -euo pipefail

# Its pods have loopback alone. On a recent kernel, this runsc takes a pod's network namespace for
# the host's, and refuses to use its interfaces.
options=(--network none)
while [[ $1 == --* ]]; do
    options+=("$1" "$2")
    shift 2
done
[[ $1 != start ]] || exec &>/dev/null # the gofer would hold the pipe that the shim reads to its end
if [[ $1 == kill ]]; then # the shim knows that a container has ended only by runc's words
    runsc "${options[@]}" "$@" 2>&1 |
        sed -E 's/sandbox is not running|cannot signal container .* in state stopped/container not running/' >&2
    exit
fi
[[ $1 == create ]] || exec runsc "${options[@]}" "$@"

bundle=$3 pid_file=$5 id=${*: -1}
runsc "${options[@]}" "$@"
grep -q '"io.kubernetes.cri.container-type":"container"' "$bundle/config.json" || exit 0

await_container() {
    local answer
    while [[ $(runsc "${options[@]}" state "$id") == *'"created"'* ]]; do sleep 0.05; done
    answer=$(runsc "${options[@]}" wait "$id") && [[ $answer =~ \"exitStatus\":\ *([0-9]+) ]] ||
        exit 137
    exit "${BASH_REMATCH[1]}"
}

await_container </dev/null &>/dev/null &
# The shim hears of the OOM killer from that process's cgroup.
memory=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' "/proc/$(<"$pid_file")/cgroup")
printf %s $! >"$pid_file"
echo $! >"$memory/cgroup.procs"
