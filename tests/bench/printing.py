"""Compares 500,000 prints in the sandbox with bare Python, whose output goes to a pipe too.

printing.py BIN [ROUNDS]
"""

import os
import sys

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

PYTHON = "/usr/bin/python3"
TARGET = 1.5


def pipeline(*commands):
    pids, source = [], None
    for command in commands:
        read_end, write_end = os.pipe()
        pids.append(spawn(command, stdin=source, stdout=write_end))
        os.close(write_end)
        if source is not None:
            os.close(source)
        source = read_end
    with open(source, "rb") as output:
        size = len(output.read())
    wait(*pids)
    if size < 3_000_000:
        sys.exit("bench: output is missing")


def compare(call):
    save("prints.py", f"for i in range(500_000):\n    {call}\n".encode())
    mine, peer = interleave(
        lambda: pipeline([f"{BIN}/sbx-contract", "--max-output", "8Mi", "prints.py"], [f"{BIN}/sbx-run"]),
        lambda: pipeline([PYTHON, "prints.py"]),
        max(ROUNDS // 20, 3),
        0.05,
    )
    figures = f"{mine * 1000:.0f} ms, bare {peer * 1000:.0f} ms"
    return report(call, figures, f"{mine / peer:.2f}x", f"<={TARGET}x", mine / peer <= TARGET)


with scratch_directory():
    ENV["SBX_POLICY"] = save("policy.yaml", f"runtimes: {{python: {{command: [{PYTHON}]}}}}".encode())
    outcomes = [compare(call) for call in ("print(i)", "print('line', i)")]
sys.exit(0 if all(outcomes) else 1)
