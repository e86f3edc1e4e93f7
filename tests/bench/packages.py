"""Compares a run whose packages are in the cache with a run that has none.

packages.py BIN [ROUNDS]
"""

import contextlib
import json
import os
import pathlib
import subprocess
import sys
import time

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

SERVER = pathlib.Path(__file__).resolve().parent.parent / "testbed/mirror.py"
FILES = 4000  # 35 MB, and as many again of bytecode
IDLE_SECONDS = 0.05
TARGET = 1.5


@contextlib.contextmanager
def mirror():
    os.mkdir("mirror")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout mirror/key.pem"
    name = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(f"openssl req -x509 {key} {name} -out mirror/ca.pem".split(), capture_output=True, check=True)
    save("mirror/server.pem", b"".join(pathlib.Path(f"mirror/{part}.pem").read_bytes() for part in ("key", "ca")))
    with subprocess.Popen([sys.executable, SERVER, "mirror", "localhost", str(FILES)]) as server:
        try:
            port = pathlib.Path("mirror/port")
            while server.poll() is None and not (port.exists() and port.read_text()):
                time.sleep(0.05)
            yield f"https://localhost:{port.read_text().strip()}"
        finally:
            server.kill()


def seal(name, request, count):
    lines = (json.dumps(request) + "\n").encode() * count
    sealed = subprocess.check_output([f"{BIN}/sbx-contract"], input=lines, env=ENV)
    return [save(f"{name}-{number}.json", line) for number, line in enumerate(sealed.splitlines())]


def fill_cache(packages):
    with mirror() as origin:
        rules = {"allow": ["many"], "allow_private": True, "ca_file": "mirror/ca.pem"}
        mirrors = {"python": {"url": f"{origin}/simple", **rules}, "npm": {"url": f"{origin}/npm/", **rules}}
        ENV["SBX_POLICY"] = save("policy.json", json.dumps({"mirror": mirrors}).encode())
        request = {"command": ["/bin/true"], "install": packages, "start_timeout_ms": "2m"}
        wait(spawn([f"{BIN}/sbx-run", *seal("first", request, 1)]))


def compare(name, package, request, without=None):
    """The mirror is gone by now, so a run that asked it would fail."""
    ours = seal("with", {**request, "install": [package]}, ROUNDS + 1)
    theirs = seal("without", without or request, ROUNDS + 1)
    cached, plain = interleave(
        lambda: wait(spawn([f"{BIN}/sbx-run", ours.pop()])),
        lambda: wait(spawn([f"{BIN}/sbx-run", theirs.pop()])),
        ROUNDS,
        IDLE_SECONDS,
    )
    figures = f"{cached * 1000:.2f} ms, no packages {plain * 1000:.2f} ms"
    return report(name, figures, f"{cached / plain:.2f}x", f"<={TARGET}x", cached / plain <= TARGET)


if __name__ == "__main__":
    with scratch_directory():
        fill_cache(["python:many", "npm:many"])
        met = [
            compare("cached pip, /bin/true", "python:many", {"command": ["/bin/true"]}),
            compare("cached npm, /bin/true", "npm:many", {"command": ["/bin/true"]}),
            compare("cached pip, one import", "python:many", {"code": "import parts.p0.m0"}, {"code": "pass"}),
        ]
    sys.exit(0 if all(met) else 1)
