#!/usr/bin/env bats
# What any login has, and runtimes that know the run's size.

load helpers

needs() {
    local_only "the test image lacks $1"
    PATH=/usr/local/bin:/usr/bin:/bin command -v "$1" >/dev/null || unavailable "there is no $1"
}

@test "the variables of a login are set, and agree with the system" {
    execute_python <<'EOF'
import os, pwd, socket
me = pwd.getpwuid(os.getuid())
known = {"USER": me.pw_name, "LOGNAME": me.pw_name, "HOME": me.pw_dir, "SHELL": me.pw_shell,
         "PWD": os.getcwd(), "HOSTNAME": socket.gethostname()}
print([name for name in known if os.environ[name] != known[name]], os.environ["TERM"])
print(open("/etc/hostname").read().strip())
EOF
    expect_lines "[] dumb" sandbox
}

@test "lscpu and getconf describe the host's CPU, and count the run's" {
    needs lscpu
    execute_shell --cpu 1 <<'EOF'
set -eo pipefail
lscpu | grep -E '^(Architecture|Model name)' | tr -s ' '
getconf _NPROCESSORS_ONLN
nproc
EOF
    expect_lines "$(LC_ALL=C lscpu | grep -E '^(Architecture|Model name)' | tr -s ' ')" 1 1
}

@test "looking up the host's own names asks no resolver" {
    local_only "a pod has no IP sockets"
    execute_python <<'EOF'
import socket
print(bool(socket.getfqdn()), *(socket.gethostbyaddr(own)[0] for own in ("127.0.0.1", "::1")))
EOF
    expect_lines "True localhost localhost"
    expect '.denials == []'
}

@test "the time zone and the system's release are the host's" {
    local_only "a pod has its image's"
    execute -- sh -c 'date -d @0 +%z; cat /etc/os-release'
    expect_lines "$(env -u TZ date -d @0 +%z)" "$(cat /etc/os-release)"
}

@test "Python counts the run's CPUs" {
    execute --cpu 1 -c 'import multiprocessing as mp, os; print(os.cpu_count(), mp.cpu_count())'
    expect_lines "1 1"
}

@test "Node collects its garbage before it reaches the limit" {
    execute --timeout 2m --memory 512Mi "$SBX_TOP/tests/compat/programs/node_garbage.js"
    expect_lines "20 199.5"
}

@test "Node knows the run's memory and CPUs" {
    not_under_gvisor "no cgroup shows the limit on memory"
    execute_javascript --cpu 1 --memory 300Mi <<'EOF'
const os = require("os");
const heap = require("v8").getHeapStatistics().heap_size_limit >> 20;
console.log(os.availableParallelism(), os.cpus().length, Math.floor(os.totalmem() / 2 ** 20 / 10));
console.log(heap >= 200 && heap < 300);
EOF
    expect_lines "1 1 30" true
}

@test "a program's own heap size wins over the default" {
    execute_javascript --env NODE_OPTIONS=--max-old-space-size=2000 <<'EOF'
console.log(require("v8").getHeapStatistics().heap_size_limit >= 2000 * 2 ** 20);
EOF
    expect_lines true
}

@test "Java knows the run's memory and CPUs, however it is started, and says nothing of it" {
    needs javac
    cat >Size.java <<'EOF'
public class Size {
    public static void main(String[] args) {
        Runtime runtime = Runtime.getRuntime();
        System.out.println(runtime.availableProcessors() + " " + (runtime.maxMemory() >> 20) / 100
            + " " + System.getenv("with.dots"));
    }
}
EOF
    execute_shell --timeout 2m --cpu 1 --memory 512Mi Size.java <<'EOF'
javac Size.java && java Size
home=$(dirname "$(dirname "$(readlink -f "$(command -v javac)")")")
env with.dots=kept "$home/bin/java" Size
java -Xmx150m Size
EOF
    expect_lines "1 3 null" "1 3 kept" "1 1 null"
}

@test "Go is told the run's memory and CPUs" {
    execute --cpu 1 --memory 300Mi -- printenv GOMAXPROCS GOMEMLIMIT
    expect_lines 1 200MiB
}

@test "a Go program heeds them" {
    needs go
    cat >size.go <<'EOF'
package main

import ("runtime"; "runtime/debug"; "fmt")

func main() { fmt.Println(runtime.GOMAXPROCS(0), debug.SetMemoryLimit(-1) >> 20) }
EOF
    go build size.go
    execute --cpu 1 --memory 300Mi --dir . -- ./size
    expect_lines "1 200"
}
