"""Times one pass of sbx-reap over 2,000 dead runs. pod.py does the same for objects in a cluster."""

import pathlib
import subprocess
import sys
import time

from harness import BIN, ENV, report, scratch_directory

STALE = 2000


def time_pass(name, *options, env):
    start = time.perf_counter()
    passes = [subprocess.run([f"{BIN}/sbx-reap", *options], env=env, stdout=subprocess.PIPE, check=True).stdout]
    seconds = time.perf_counter() - start
    passes.append(subprocess.check_output([f"{BIN}/sbx-reap", *options], env=env))
    gone, left = passes[0].count(b'"outcome":"gone"'), len(passes[1].splitlines())
    return report(name, f"{gone} gone in {seconds:.2f} s", f"{left} left", "0", (gone, left) == (STALE, 0))


def make_orphans():
    """Each is a real run's record, up to where its program starts."""
    subprocess.run(f"{BIN}/sbx-contract -- true | {BIN}/sbx-run --raw", shell=True, env=ENV, check=True)
    (marker,) = pathlib.Path("state/used").iterdir()
    steps = "".join(marker.read_text().splitlines(keepends=True)[:2])
    for number in range(STALE):
        pathlib.Path(f"state/runs/{marker.name[:16]}-{number:064}").write_text(steps)


if __name__ == "__main__":
    with scratch_directory():
        make_orphans()
        is_met = time_pass("sbx-reap, dead runs", env=ENV)
    sys.exit(0 if is_met else 1)
