"""Bytes through `sbx-contract | sbx-run`, against base64 and then sha256sum of the same bytes.

pipe.py BIN
"""

import itertools
import os
import shutil
import sys

from harness import BIN, ENV, interleave, report, save, scratch_directory, spawn, wait

ROUNDS = 5
SLOWER_MAX = 3
STDIN_BYTES = 128 << 20
POLICY = b"{data_loss: {output: redact}, capabilities: {'data.read:bench': {mount: data}}}"


def pipeline(*arguments):
    def run():
        reader, writer = os.pipe()
        pids = [spawn([f"{BIN}/sbx-contract", *arguments], stdout=writer), spawn([f"{BIN}/sbx-run"], stdin=reader)]
        os.close(reader)
        os.close(writer)
        wait(*pids)

    return run


def compare(name, content, *arguments):
    """The content is in the file data/bytes."""
    path = save("data/bytes", content)

    def peer():
        for tool in ("base64", "sha256sum"):
            wait(spawn([shutil.which(tool), path]))

    ours, theirs = interleave(pipeline(*arguments), peer, ROUNDS, 0)
    figures = f"{ours * 1000:.0f} ms, peers {theirs * 1000:.0f} ms"
    return report(name, figures, f"{ours / theirs:.2f}x", f"<={SLOWER_MAX}x", ours / theirs <= SLOWER_MAX)


def main():
    rows = b"".join(b"%d,item %d,%d.50\n" % (n, n % 977, n % 89) for n in range(50000))
    table = b"".join(itertools.repeat(rows, STDIN_BYTES // len(rows) + 1))[:STDIN_BYTES]
    markers = b"sk-" * (10_000_000 // 3)
    count = ["--stdin", "data/bytes", "--", "sh", "-c", f"test $(wc -c) = {STDIN_BYTES}"]
    printing = ["--max-output", "64Mi"]
    mounted = ["--capability", "data.read:bench", "--"]
    os.mkdir("data")
    ENV["SBX_POLICY"] = save("policy.yaml", POLICY)
    results = [
        compare("128Mi stdin, binary", os.urandom(STDIN_BYTES), *count),
        compare("128Mi stdin, CSV", table, *count),
        compare("60 MB of NULs printed", bytes(60_000_000), *printing, "--", "head", "-c", "60000000", "/dev/zero"),
        compare("10 MB of sk- in code", b"exit\n#" + markers, "--language", "shell", "data/bytes"),
        compare("10 MB of sk-, an artifact", markers, *mounted, "cp", "/data/bench/bytes", "out/a.txt"),
        compare("10 MB of sk-, screened", markers, *printing, *mounted, "cat", "/data/bench/bytes"),
    ]
    return all(results)


with scratch_directory():
    sys.exit(0 if main() else 1)
