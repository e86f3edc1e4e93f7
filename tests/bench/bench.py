"""Compares sbx with bubblewrap in one run. sbx-performance(7) gives the method and the figures.

bench.py BIN [ROUNDS]
"""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time

BIN = os.path.abspath(sys.argv[1])
ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 200
CONTRACT, RUN = f"{BIN}/sbx-contract", f"{BIN}/sbx-run"
PYTHON = "/usr/bin/python3"
IDLE_SECONDS = 0.05  # long enough for the kernel's deferred work, and its fast paths, to lapse
STREAM_LENGTH = 500
SOAK_LENGTH = 10_000

BWRAP = [shutil.which("bwrap"), "--unshare-all", "--ro-bind", "/usr", "/usr"]
for folder in ("/bin", "/lib", "/lib64"):
    if os.path.islink(folder):
        BWRAP += ["--symlink", os.readlink(folder), folder]
    elif os.path.isdir(folder):
        BWRAP += ["--ro-bind", folder, folder]
BWRAP += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


def spawn(argv, stdin=None, stdout=None):
    actions = [(os.POSIX_SPAWN_DUP2, NOWHERE if stdout is None else stdout, 1)]
    actions += [(os.POSIX_SPAWN_DUP2, NOWHERE if stdin is None else stdin, 0)]
    return os.posix_spawn(argv[0], argv, ENV, file_actions=actions)


def wait(*pids):
    for pid in pids:
        if os.waitpid(pid, 0)[1] != 0:
            sys.exit("bench: a run failed, so its time would mean nothing")


def pipe(first, second):
    read_end, write_end = os.pipe()
    pids = spawn(first, stdout=write_end), spawn(second, stdin=read_end)
    os.close(read_end)
    os.close(write_end)
    wait(*pids)


def contracts_for_true(count):
    requests = b'{"command": ["/bin/true"]}\n' * count
    return subprocess.run([CONTRACT], input=requests, stdout=subprocess.PIPE, env=ENV, check=True).stdout


def save(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return os.path.abspath(name)


def interleave(ours, theirs, rounds, idle):
    """The median seconds of each. They take turns at going first."""
    times = {ours: [], theirs: []}
    for turn in range(-1, rounds):  # the first fills the caches
        for action in (ours, theirs) if turn % 2 else (theirs, ours):
            time.sleep(idle)
            start = time.perf_counter()
            action()
            if turn >= 0:
                times[action].append(time.perf_counter() - start)
    return statistics.median(times[ours]), statistics.median(times[theirs])


def report(name, figures, value, target, is_met):
    print(f"{name:<26}{figures:<36}{value:<9}target {target:<8}{'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def compare_start(name, ours, theirs, target):
    mine, peer = interleave(ours, theirs, ROUNDS, IDLE_SECONDS)
    figures = f"{mine * 1000:.2f} ms, bubblewrap {peer * 1000:.2f} ms"
    return report(name, figures, f"{mine / peer:.2f}x", f"<={target}x", mine / peer <= target)


def bench_true():
    lines = contracts_for_true(ROUNDS + 1).splitlines()
    files = [save(f"true-{i}.json", line) for i, line in enumerate(lines)]
    return compare_start(
        "sbx-run, /bin/true",
        lambda: wait(spawn([RUN, files.pop()])),
        lambda: wait(spawn(BWRAP + ["/bin/true"])),
        0.9,
    )


def bench_python():
    script = save("empty.py", b"")
    return compare_start(
        "whole pipe, empty Python",
        lambda: pipe([CONTRACT, "empty.py"], [RUN]),
        lambda: wait(spawn(BWRAP + ["--ro-bind", script, "/empty.py", PYTHON, "/empty.py"])),
        1.05,
    )


def two_bubblewraps_at_a_time():
    running = 0
    for _ in range(STREAM_LENGTH):
        if running == 2:
            wait(-1)
            running -= 1
        spawn(BWRAP + ["/bin/true"])
        running += 1
    wait(*[-1] * running)


def bench_stream():
    rounds = 5
    files = [save(f"stream-{i}.jsonl", contracts_for_true(STREAM_LENGTH)) for i in range(rounds + 1)]
    mine, peer = interleave(
        lambda: wait(spawn([RUN, "-j", "2", files.pop()])), two_bubblewraps_at_a_time, rounds, 1
    )
    figures = f"{STREAM_LENGTH / mine:.0f}/s, bubblewrap {STREAM_LENGTH / peer:.0f}/s"
    return report("stream, -j 2", figures, f"{peer / mine:.2f}x", ">=1.4x", peer / mine >= 1.4)


def kibibytes(pid, field):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field))


def bench_memory():
    contracts = contracts_for_true(SOAK_LENGTH)
    with subprocess.Popen([RUN, "-j", "2"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENV, bufsize=0) as runner:
        feeder = threading.Thread(target=runner.stdin.write, args=(contracts,))
        feeder.start()
        results = open(runner.stdout.fileno(), "rb", closefd=False)
        for done in range(1, SOAK_LENGTH + 1):
            if json.loads(results.readline())["status"] != "succeeded":
                sys.exit("bench: a run failed")
            if done == SOAK_LENGTH // 10:
                early = kibibytes(runner.pid, "VmRSS")
        late, peak = kibibytes(runner.pid, "VmRSS"), kibibytes(runner.pid, "VmHWM")
        feeder.join()
    figures = f"{early} KiB at 1,000, {late} at 10,000"
    is_met = peak < 5 * 1024 and late <= early * 1.1
    return report("supervisor's memory", figures, f"{peak / 1024:.1f} MiB", "<5 MiB", is_met)


# The state folder lies beside the build, so that the audit log is on a real disk.
with tempfile.TemporaryDirectory(dir=os.path.dirname(BIN)) as scratch:
    os.chdir(scratch)
    NOWHERE = os.open(os.devnull, os.O_RDWR)
    ENV = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "SBX_STATE_DIR": f"{scratch}/state"}
    ENV["SBX_POLICY"] = save("policy.yaml", f"runtimes: {{python: {{command: [{PYTHON}]}}}}".encode())
    sample = subprocess.run([RUN], input=contracts_for_true(1), stdout=subprocess.PIPE, env=ENV, check=True)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, uid {os.getuid()}, medians of {ROUNDS}")
    print("enforcement:", ", ".join(f"{k} {v}" for k, v in json.loads(sample.stdout)["enforcement"].items()))
    outcomes = [bench() for bench in (bench_true, bench_python, bench_stream, bench_memory)]
sys.exit(0 if all(outcomes) else 1)
