"""Compares cold starts with bubblewrap. sbx-performance(7) gives the method and the figures.

bench.py BIN [ROUNDS]
"""

import json
import os
import platform
import subprocess
import sys
import threading

from harness import BIN, BWRAP, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

CONTRACT, RUN = f"{BIN}/sbx-contract", f"{BIN}/sbx-run"
PYTHON = "/usr/bin/python3"
IDLE_SECONDS = 0.05  # long enough for the kernel's deferred work, and its fast paths, to lapse
SOAK_LENGTH = 10_000


def pipe(first, second):
    read_end, write_end = os.pipe()
    pids = spawn(first, stdout=write_end), spawn(second, stdin=read_end)
    os.close(read_end)
    os.close(write_end)
    wait(*pids)


def contracts_for_true(count):
    requests = b'{"command": ["/bin/true"]}\n' * count
    return subprocess.run([CONTRACT], input=requests, stdout=subprocess.PIPE, env=ENV, check=True).stdout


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


with scratch_directory():
    ENV["SBX_POLICY"] = save("policy.yaml", f"runtimes: {{python: {{command: [{PYTHON}]}}}}".encode())
    sample = subprocess.run([RUN], input=contracts_for_true(1), stdout=subprocess.PIPE, env=ENV, check=True)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, uid {os.getuid()}, medians of {ROUNDS}")
    print("enforcement:", ", ".join(f"{k} {v}" for k, v in json.loads(sample.stdout)["enforcement"].items()))
    outcomes = [bench() for bench in (bench_true, bench_python, bench_memory)]
sys.exit(0 if all(outcomes) else 1)
