#!/usr/bin/env bats
# Ordinary work must simply work.

load helpers

use_debian_python() {
    use_policy <<<'runtimes: {python: {command: [/usr/bin/python3]}}'
}

@test "the workspace holds the files, the inputs and an empty out/" {
    mkdir pkg
    echo 'NAME = "helper"' >pkg/helper.py
    echo a,b >data.csv
    execute_python pkg/helper.py --input data.csv <<'EOF'
import os, pkg.helper
print(os.getcwd(), *sorted(os.listdir()), os.listdir("out"))
print(pkg.helper.NAME, open("data.csv").read().strip())
EOF
    expect_lines "/workspace data.csv main.py out pkg []" "helper a,b"
}

@test "files can be changed and inputs cannot" {
    not_under_gvisor "an input has only its mode to protect it"
    echo file >file.txt
    echo input >input.txt
    execute_shell file.txt --input input.txt <<'EOF'
exec 2>/dev/null
for name in file.txt input.txt; do
    chmod u+w $name
    echo more >>$name && echo "wrote $name"
    mv $name moved && mv moved $name && echo "moved $name"
    rm -f $name && echo "removed $name"
done
cat input.txt
EOF
    expect_lines "wrote file.txt" "moved file.txt" "removed file.txt" input
}

@test "the workspace, HOME, /tmp and /dev/shm are writable, and new in each run" {
    for _ in 1 2; do
        execute_shell --env "MARK=$mark" <<'EOF'
for place in out ~ /tmp /dev/shm; do
    test -e "$place/$MARK" || { touch "$place/$MARK" && echo new; }
done
EOF
        expect_lines new new new new
    done
}

@test "/var/tmp is /tmp under another name" {
    execute_shell <<<'echo kept >/var/tmp/note && cat /tmp/note'
    expect_lines kept
}

@test "arguments and variables arrive unchanged" {
    execute_python --env 'GREETING=a b=ü' --env EMPTY= -- '' 'two words' --flag '*' <<'EOF'
import os, sys
print(sys.argv[1:], os.environ["GREETING"], repr(os.environ["EMPTY"]))
EOF
    expect_lines "['', 'two words', '--flag', '*'] a b=ü ''"
}

@test "a large binary stdin arrives whole" {
    head -c 1000000 /dev/urandom >input
    execute --stdin input -- sha256sum
    expect_lines "$(sha256sum <input)"
}

@test "a program need not read its stdin" {
    head -c 1000000 /dev/zero >input
    execute_shell --stdin input <<<'exec <&-; sleep 0.1; echo done'
    expect_lines "done"
}

@test "a shell script has pipes, substitutions and /dev/stdout" {
    execute_shell -- one <<'EOF'
printf 'b\na\n' | sort | head -1
cat <(echo "$1") >/dev/stdout
cat /dev/stdin <<<here
yes | head -1
head -c 3 /dev/urandom | wc -c
EOF
    expect_lines a one here y 3
}

@test "a command runs as it is, with no shell" {
    execute -- echo '~' '*' 'a;b'
    expect_lines '~ * a;b'
}

@test "a command that does not exist is an error, not the program's failure" {
    execute -- no-such-command
    expect_status 4
    expect '.status == "error" and .reason == "runtime_missing" and .exit_code == null
        and .started_at == null and (.message | contains("no-such-command"))'
}

@test "an entrypoint may be named like an option" {
    capture seal_and_run <<<'{"entrypoint": "-V", "files": [{"path": "-V", "content": "print(1)"}]}'
    expect_lines 1
}

@test "make test builds and runs a project" {
    local_only "the test image has no compiler"
    printf '#include <stdio.h>\nint main(void) { puts("built"); }\n' >hello.c
    printf '#!/bin/sh\nexec ./hello\n' >check
    chmod +x check
    printf '.SILENT:\ntest: hello\n\t./check\n' >Makefile
    execute --dir . -- make test
    expect_lines built
}

@test "the user has a name and a home, and is not root" {
    execute_python <<'EOF'
import getpass, grp, os, pathlib, pwd
me = pwd.getpwuid(os.getuid())
print(os.getuid() != 0, os.getgid() != 0, getpass.getuser() == me.pw_name)
print(pathlib.Path.home().is_dir(), str(pathlib.Path.home()) == me.pw_dir)
print(bool(grp.getgrgid(os.getgid()).gr_name))
EOF
    expect_lines "True True True" "True True" True
}

@test "awk, sqlite3, time zones, TLS roots and UTF-8 work" {
    not_on_musl "sqlite3 or ssl"
    execute_python <<'EOF'
import datetime, locale, sqlite3, ssl, subprocess, zoneinfo
subprocess.run(["awk", "BEGIN { print 6 * 7 }"], check=True)
database = sqlite3.connect("test.db")
database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (7)")
print(*database.execute("select x from t").fetchone())
print(datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).utcoffset())
print(len(ssl.create_default_context().get_ca_certs()) > 0)
print(locale.getpreferredencoding(), "é")
EOF
    expect_lines 42 7 2:00:00 True "UTF-8 é"
}

@test "multiprocessing works with each start method" {
    not_under_gvisor "a semaphore that is opened by name wakes no other process"
    execute_python <<'EOF'
import multiprocessing
from multiprocessing import shared_memory
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool() as pool:
            print(sum(pool.map(abs, range(-4, 0))))
    shared_memory.SharedMemory(create=True, size=4096).unlink()
EOF
    expect_lines 10 10 10
}

@test "POSIX message queues work" {
    not_under_gvisor "there are no message queues"
    execute_python <<'EOF'
import ctypes, os
libc, message = ctypes.CDLL(None), ctypes.create_string_buffer(8192)
queue = libc.mq_open(b"/queue", os.O_RDWR | os.O_CREAT, 0o600, None)
print(libc.mq_send(queue, b"hello", 5, 0), libc.mq_receive(queue, message, 8192, None), message.value)
print(libc.mq_unlink(b"/queue"))
EOF
    expect_lines "0 5 b'hello'" 0
}

@test "asyncio serves itself on localhost and starts a subprocess" {
    not_under_gvisor "a pod has no IP sockets"
    execute_python <<'EOF'
import asyncio, socket

async def greet(reader, writer):
    writer.write(b"hello")
    writer.close()

async def main():
    server = await asyncio.start_server(greet, "127.0.0.1", 0)
    reader, _ = await asyncio.open_connection("localhost", server.sockets[0].getsockname()[1])
    print((await reader.read()).decode())
    await (await asyncio.create_subprocess_exec("echo", "child")).wait()

asyncio.run(main())
print(bool(socket.gethostbyname(socket.gethostname())))
EOF
    expect_lines hello child True
}

@test "a program can make a terminal of its own" {
    not_under_gvisor "there is no /dev/tty"
    execute_python <<'EOF'
import os, pty
child, terminal = pty.fork()
if child == 0:
    os.execlp("sh", "sh", "-c", "echo own >/dev/tty; read -r _")
print(os.read(terminal, 3).decode())
EOF
    expect_lines own
}

@test "numpy, pandas and scikit-learn fit in 64 pids, whatever the CPUs" {
    local_only "the test image lacks them"
    use_debian_python
    printf 'x,y\n1,2\n2,4\n3,6\n' >points.csv
    execute_python --cpu 64 --timeout 2m --input points.csv <<'EOF'
import numpy, pandas
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression
points = pandas.read_csv("points.csv")
print(round(LinearRegression().fit(points[["x"]], points.y).coef_[0]))
print(len(set(KMeans(2, n_init=1).fit_predict(points))))
print(int((numpy.ones((300, 300)) @ numpy.ones((300, 300)))[0, 0]))
EOF
    expect_lines 2 2 300
    expect '.denials == []'
}

@test "thread pools are sized by the contract, not by the host" {
    for limits in "--cpu 500m" "--cpu 64 --pids 4"; do
        # shellcheck disable=SC2086 # several words
        execute_python $limits <<'EOF'
import os
print(os.environ["OMP_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"])
EOF
        expect_lines "1 1"
    done
}

@test "matplotlib saves a figure with an empty stderr" {
    local_only "the test image lacks it"
    use_debian_python
    execute_python --timeout 2m <<'EOF'
import matplotlib.pyplot as plt
plt.plot([1, 4, 9])
plt.title("squares")
plt.savefig("out/plot.png")
print(open("out/plot.png", "rb").read(4)[1:].decode())
EOF
    expect_lines PNG
}

@test "Node runs WebAssembly under 512Mi" {
    execute_javascript --memory 512Mi <<'EOF'
const adder = Buffer.from(
    "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b", "hex");
const memory = new WebAssembly.Memory({initial: 1, maximum: 65536});
const {add} = new WebAssembly.Instance(new WebAssembly.Module(adder)).exports;
console.log(add(40, 2), memory.buffer.byteLength);
EOF
    expect_lines "42 65536"
}

@test "Node copies files" {
    execute_javascript <<'EOF'
const fs = require("fs");
fs.copyFileSync("/usr/bin/env", "copy");
console.log(fs.readFileSync("copy").equals(fs.readFileSync("/usr/bin/env")));
EOF
    expect_lines true
}

@test "Node has child processes, workers and asynchronous files" {
    execute_javascript -- word <<'EOF'
const {execSync, fork} = require("child_process");
const {Worker} = require("worker_threads");
const {once} = require("events");
const fs = require("fs/promises");
(async () => {
    console.log(execSync("echo " + process.argv[2]).toString().trim());
    await fs.writeFile("child.js", "process.send('child', () => process.disconnect())");
    console.log(...(await once(fork("child.js"), "message")).slice(0, 1));
    const code = "require('worker_threads').parentPort.postMessage('worker')";
    console.log(...await once(new Worker(code, {eval: true}), "message"));
    console.log(require("os").userInfo().uid > 0);
})();
EOF
    expect_lines word child worker true
}

@test "uncommon harmless system calls work, and an unknown one only fails" {
    execute_attempts <<'EOF'
import os, time
fd = os.open("file", os.O_RDWR | os.O_CREAT)
attempt("fallocate", os.posix_fallocate, fd, 0, 4096)
attempt("fadvise", os.posix_fadvise, fd, 0, 0, os.POSIX_FADV_DONTNEED)
attempt("mkfifo", os.mkfifo, "fifo")
attempt("nice", os.nice, 1)
attempt("affinity", os.sched_setaffinity, 0, os.sched_getaffinity(0))
attempt("clock", time.clock_getres, time.CLOCK_THREAD_CPUTIME_ID)
attempt("unknown", call, "syscall", 9999)
EOF
    expect_lines {fallocate,fadvise,mkfifo,nice,affinity,clock}" ok" "unknown ENOSYS"
}
