"""Compares the start of sbx-exec with bubblewrap's. sbx-performance(7) gives the figures.

exec.py BIN [ROUNDS]
"""

import sys

from harness import BIN, BWRAP, ROUNDS, interleave, report, scratch_directory, spawn, wait

IDLE_SECONDS = 0.05
TARGET = 1.2

with scratch_directory():
    mine, peer = interleave(
        lambda: wait(spawn([f"{BIN}/sbx-exec", "--", "/bin/true"])),
        lambda: wait(spawn(BWRAP + ["/bin/true"])),
        ROUNDS,
        IDLE_SECONDS,
    )
figures = f"{mine * 1000:.2f} ms, bubblewrap {peer * 1000:.2f} ms"
sys.exit(not report("sbx-exec, /bin/true", figures, f"{mine / peer:.2f}x", f"<={TARGET}x", mine / peer <= TARGET))
