"""Compares sbx-lint with ruff's security rules, on one core and on the same files.

lint.py BIN [ROUNDS]

RUFF   the ruff to run; default: the one on PATH
"""

import os
import pathlib
import shutil
import subprocess
import sys
import sysconfig

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

RUFF = shutil.which(os.environ.get("RUFF") or "ruff")
SCRIPT = pathlib.Path(__file__).resolve().parents[2] / "share/examples/misbehave.py"
STANDARD_LIBRARY = pathlib.Path(sysconfig.get_path("stdlib"))


def compare(name, ours, paths, rounds, target):
    theirs = [RUFF, "check", "--isolated", "--no-cache", "--select", "S"]
    mine, peer = interleave(
        lambda: wait(spawn([f"{BIN}/sbx-lint", *ours, *paths]), accepted=(0, 1)),
        lambda: wait(spawn([*theirs, *paths]), accepted=(0, 1)),
        rounds,
        0,
    )
    figures = f"{mine * 1000:.2f} ms, ruff {peer * 1000:.2f} ms"
    return report(name, figures, f"{peer / mine:.1f}x", f">={target}x", peer / mine >= target)


if not RUFF:
    print("sbx-lint NOT MEASURED: there is no ruff on PATH or in $RUFF")
    sys.exit(1 if os.environ.get("RUFF") else 0)
RUFF = os.path.abspath(RUFF)

# Both get the list, since each would leave out other directories by itself.
library = [path for path in sorted(STANDARD_LIBRARY.rglob("*.py")) if "site-packages" not in path.parts]
megabytes = sum(path.stat().st_size for path in library) / 1e6
version = subprocess.run([RUFF, "--version"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
print(f"{version}, one core; {STANDARD_LIBRARY} has {len(library)} files, {megabytes:.0f} MB")

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
with scratch_directory():
    ENV["SBX_POLICY"] = save("policy.yaml", b"{}")
    outcomes = [
        compare("sbx-lint, one script", [], [save("script.py", SCRIPT.read_bytes())], ROUNDS, 5),
        compare("sbx-lint, Python library", ["--scan"], library, 3, 2),
    ]
sys.exit(0 if all(outcomes) else 1)
