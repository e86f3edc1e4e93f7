"""What a long audit log costs. sbx-performance(7) gives the method and the figures.

audit.py BIN [ROUNDS [RECORDS]]
"""

import datetime
import glob
import itertools
import json
import os
import subprocess
import sys
import time

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from chain import write_log

RECORDS = int(sys.argv[3]) if len(sys.argv) > 3 else 1_000_000
PER_SEGMENT = 20_000  # about 16 MiB


def output_of(*argv, **more):
    return subprocess.run(argv, stdout=subprocess.PIPE, env=ENV, check=True, **more).stdout


def contracts(count):
    return output_of(f"{BIN}/sbx-contract", input=b'{"command": ["/bin/true"]}\n' * count).splitlines()


def history(run, count):
    """Runs like that one, of 20 tenants, at even steps over the last 30 days."""
    now = time.time()
    for number in itertools.count():
        age = 30 * 86400 * max(1 - number * len(run) / count, 0)
        at = datetime.datetime.fromtimestamp(now - age, datetime.timezone.utc).isoformat(timespec="milliseconds")
        own = {"execution_id": f"exec_{number:026}", "tenant_id": f"tenant-{number % 20}",
               "contract_digest": f"sha256:{number:064}", "time": at.replace("+00:00", "Z")}
        yield from ({**record, **own} for record in run)


def make_directory(name, count):
    """With a log that repeats the records of one real run."""
    output_of(f"{BIN}/sbx-run", "--state-dir", name, input=contracts(1)[0])
    real = [json.loads(line) for line in output_of(f"{BIN}/sbx-audit", "--state-dir", name).splitlines()]
    for record in real:
        del record["hash"]
    write_log(name, itertools.islice(history(real, count), count), PER_SEGMENT)
    return name


def measure(*argv):
    """Its output, seconds, CPU seconds and peak MiB. time(1) measures, since a child of this
    interpreter would start with the interpreter's peak."""
    output = output_of("/usr/bin/time", "-o", "cost", "-f", "%e %U %S %M", *argv)
    with open("cost") as file:
        seconds, user, system, kib = map(float, file.read().split())
    return output, seconds, user + system, kib / 1024


def verify(directory, count):
    """CPU seconds for each record, and peak MiB."""
    output, _, cpu, mib = measure(f"{BIN}/sbx-audit", "--verify", "--state-dir", directory)
    if json.loads(output)["records"] != count:
        sys.exit("bench: not every record was verified")
    return cpu / count, mib


def bench_queries(long, short):
    """Against jq doing no more than read the log. Each call is a first one: there is no index."""
    _, peer, _, _ = measure("jq", "empty", *sorted(glob.glob(f"{long}/audit/*.jsonl")), f"{long}/audit.jsonl")
    met, growth = [], 0
    for *options, wanted in (("--id", f"exec_{100:026}", b'"cleanup"'), ("--active", b""),
                             ("--since", "1h", b'"seq":%d,' % RECORDS), ("--metrics", b"tenant-19")):
        runs = [measure(f"{BIN}/sbx-audit", *options, "--state-dir", long) for _ in range(3)]
        output, seconds, _, mib = sorted(runs, key=lambda run: run[1])[1]
        if wanted not in output:
            sys.exit(f"bench: sbx-audit {options[0]} gave a wrong answer")
        growth = max(growth, mib - measure(f"{BIN}/sbx-audit", *options, "--state-dir", short)[3])
        ratio = seconds / peer
        figures = f"{seconds:.2f} s, jq {peer:.2f} s"
        met.append(report(f"audit {options[0]}", figures, f"{ratio:.3f}x", "<=0.1x", ratio <= 0.1))
    return [*met, report("audit queries, memory", "more than for a tenth", f"{growth:.1f} MiB", "<1 MiB", growth < 1)]


def bench_verify(long, short):
    (cost, mib), (short_cost, _) = verify(long, RECORDS), verify(short, RECORDS // 10)
    figures = f"{cost * 1e6:.1f} us each, of a tenth {short_cost * 1e6:.1f} us"
    return [
        report("verify, time", figures, f"{cost / short_cost:.2f}x", "<=1.3x", cost / short_cost <= 1.3),
        report("verify, memory", f"{RECORDS} records", f"{mib:.1f} MiB", "<20 MiB", mib < 20),
    ]


def bench_start(long, empty):
    paths = (save(f"{i}.json", line) for i, line in enumerate(contracts(2 * ROUNDS + 2)))
    ready = list(paths)

    def run_in(directory):
        return lambda: wait(spawn([f"{BIN}/sbx-run", "--state-dir", directory, ready.pop()]))

    behind, fresh = interleave(run_in(long), run_in(empty), ROUNDS, 0.02)
    figures = f"{behind * 1000:.2f} ms, with none {fresh * 1000:.2f} ms"
    return report("start, long audit log", figures, f"{behind / fresh:.2f}x", "<=1.1x", behind / fresh <= 1.1)


def main():
    with scratch_directory():
        long = make_directory("long", RECORDS)
        short = make_directory("short", RECORDS // 10)
        met = bench_verify(long, short) + bench_queries(long, short)
        met.append(bench_start(long, make_directory("empty", 0)))
    return 0 if all(met) else 1


sys.exit(main())
