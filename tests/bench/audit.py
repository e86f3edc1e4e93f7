"""What a long audit log costs. sbx-performance(7) gives the method and the figures.

audit.py BIN [ROUNDS [RECORDS]]
"""

import itertools
import json
import os
import subprocess
import sys

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from chain import write_log

RECORDS = int(sys.argv[3]) if len(sys.argv) > 3 else 1_000_000
PER_SEGMENT = 20_000  # about 16 MiB


def output_of(*argv, **more):
    return subprocess.run(argv, stdout=subprocess.PIPE, env=ENV, check=True, **more).stdout


def contracts(count):
    return output_of(f"{BIN}/sbx-contract", input=b'{"command": ["/bin/true"]}\n' * count).splitlines()


def make_directory(name, count):
    """With a log that repeats the records of one real run."""
    output_of(f"{BIN}/sbx-run", "--state-dir", name, input=contracts(1)[0])
    real = [json.loads(line) for line in output_of(f"{BIN}/sbx-audit", "--state-dir", name).splitlines()]
    for record in real:
        del record["hash"]
    write_log(name, itertools.islice(itertools.cycle(real), count), PER_SEGMENT)
    return name


def verify(directory, count):
    """CPU seconds for each record, and peak MiB. time(1) measures, since a child of this
    interpreter would start with the interpreter's peak."""
    argv = "/usr/bin/time", "-o", "cost", "-f", "%U %S %M", f"{BIN}/sbx-audit", "--verify", "--state-dir", directory
    if json.loads(output_of(*argv))["records"] != count:
        sys.exit("bench: not every record was verified")
    with open("cost") as file:
        user, system, kib = map(float, file.read().split())
    return (user + system) / count, kib / 1024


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
        met = bench_verify(long, make_directory("short", RECORDS // 10))
        met.append(bench_start(long, make_directory("empty", 0)))
    return 0 if all(met) else 1


sys.exit(main())
