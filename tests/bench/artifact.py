"""What artifacts cost: the start of a run that has none, against the last release without them, and
the runners' memory while a large one moves.

artifact.py BIN [ROUNDS]

SBX_TEST_KUBECONFIG   as for pod.py
"""

import json
import os
import pathlib
import subprocess
import sys
import time

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait
from pod import OURS, cluster, namespaces, run

TOP = pathlib.Path(__file__).resolve().parents[2]
RELEASE = "0ac29cf"
IDLE_SECONDS = 0.05
SLOWER_MAX = 1.05  # for noise
SIZE = 50 << 20
RESIDENT_MIB_MAX = 20


def build_release():
    """Its bin directory, or None without the history."""
    home = pathlib.Path(BIN).parent / f"release-{RELEASE}"
    if not (home / "Makefile").exists():
        archive = subprocess.run(f"git archive {RELEASE}", shell=True, cwd=TOP, capture_output=True)
        if archive.returncode:
            return None
        home.mkdir(exist_ok=True)
        run("tar", "-x", "-C", home, given=archive.stdout)
    run("env", "-u", "MAKEFLAGS", "make", "-C", home, "BUILD=build", "build/bin/sbx-run", "build/bin/sbx-contract")
    return home / "build/bin"


def starter(directory, name):
    lines = run(f"{directory}/sbx-contract", given=b'{"command": ["/bin/true"]}\n' * (ROUNDS + 1))
    files = [save(f"{name}-{i}.json", line) for i, line in enumerate(lines.splitlines())]
    return lambda: wait(spawn([f"{directory}/sbx-run", "--state-dir", name, files.pop()]))


def compare_start():
    release = build_release()
    if not release:
        print(f"bench: commit {RELEASE} is not here, so the start was not compared", file=sys.stderr)
        return True
    now, before = interleave(starter(BIN, "now"), starter(release, "before"), ROUNDS, IDLE_SECONDS)
    figures = f"{now * 1000:.2f} ms, {RELEASE} {before * 1000:.2f} ms"
    return report("start, no artifacts", figures, f"{now / before:.2f}x", f"<={SLOWER_MAX}x", now / before <= SLOWER_MAX)


def move_large(runner, *options):
    """The peak is the highest of the runner's and those of its children, sbx-inspect among them."""
    contract = run(f"{BIN}/sbx-contract", "--", "sh", "-c", f"seq 10000000 | head -c {SIZE} >out/large.txt")
    start = time.perf_counter()
    result = run("/usr/bin/time", "-o", "peak", "-f", "%M", f"{BIN}/{runner}", *options, given=contract)
    seconds = time.perf_counter() - start
    (artifact,) = json.loads(result)["artifacts"]
    if artifact["status"] != "exported" or os.path.getsize(artifact["location"]) != SIZE:
        sys.exit(f"bench: the artifact did not arrive: {artifact}")
    peak = int(pathlib.Path("peak").read_text()) / 1024
    return report(f"{runner}, 50Mi artifact", f"peak resident, in a run of {seconds:.1f} s", f"{peak:.1f}Mi",
                  f"< {RESIDENT_MIB_MAX}Mi", peak < RESIDENT_MIB_MAX)


with scratch_directory():
    os.environ.update(SBX_STATE_DIR=ENV["SBX_STATE_DIR"], SBX_POLICY=save("policy.yaml", b"{}"))
    is_met = compare_start() & move_large("sbx-run")
    try:
        with cluster() as kubeconfig:
            os.environ["KUBECONFIG"] = os.path.abspath(kubeconfig)
            with namespaces():
                # A namespace's first run sends the agent, which takes more memory than any artifact.
                run(f"{BIN}/sbx-pod", "--namespace", OURS, given=run(f"{BIN}/sbx-contract", "--", "true"))
                is_met &= move_large("sbx-pod", "--namespace", OURS)
    except SystemExit as ending:  # with 0 where there can be no cluster
        if ending.code:
            raise
sys.exit(0 if is_met else 1)
