"""A download through the proxy, beside the same one without a sandbox, and the cost of starting."""

import json
import os
import subprocess
import sys
import time

from harness import BIN, BWRAP, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

WEB = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "testbed", "web.py")
DOWNLOAD_BYTES = 200_000_000
DOWNLOADS = 5


def contracts(count, *command):
    """Each in a file of its own, since a contract runs once."""
    request = json.dumps({"command": command, "capabilities": ["web"]}) + "\n"
    sealed = subprocess.run([f"{BIN}/sbx-contract"], input=request.encode() * count, env=ENV,
                            stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return iter([save(f"contract{i}", line) for i, line in enumerate(sealed)])


def run(contract):
    return spawn([f"{BIN}/sbx-run", contract])


def start():
    unused = contracts(ROUNDS + 1, "true")
    true = [*BWRAP, "/bin/true"]
    ours, theirs = interleave(lambda: wait(run(next(unused))), lambda: wait(spawn(true)), ROUNDS, 0)
    return report("start with a capability", f"{ours * 1e3:.1f} ms, bubblewrap {theirs * 1e3:.1f} ms",
                  f"{ours / theirs:.2f}x", "<= 4x", ours <= 4 * theirs)


def download(curl, port):
    unused = contracts(DOWNLOADS + 1, *curl)
    direct = [*curl, "--cacert", "ca.pem", "--resolve", f"api.test:{port}:127.0.0.1"]
    ours, theirs = interleave(lambda: wait(run(next(unused))), lambda: wait(spawn(direct)), DOWNLOADS, 0)
    figures = f"{DOWNLOAD_BYTES / ours / 1e6:.0f} MB/s, direct {DOWNLOAD_BYTES / theirs / 1e6:.0f} MB/s"
    return report("200 MB over HTTPS", figures, f"{theirs / ours:.2f}x", ">= 0.5x", theirs >= ours / 2)


def proxy_peak_kib(runner):
    status = ""
    if pid := subprocess.run(["pgrep", "-P", str(runner), "-x", "sbx-egress"], capture_output=True).stdout:
        status = subprocess.run(["cat", f"/proc/{int(pid)}/status"], capture_output=True, text=True).stdout
    return max((int(line.split()[1]) for line in status.splitlines() if "VmHWM" in line), default=0)


def memory(curl):
    """The program lingers, so that the last look at the proxy comes after the download."""
    runner = run(next(contracts(1, "sh", "-c", '"$@" && sleep 0.5', "sh", *curl)))
    peak = 0
    while not os.waitid(os.P_PID, runner, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, proxy_peak_kib(runner) / 1024)
        time.sleep(0.05)
    wait(runner)
    return report("the proxy's memory", "peak resident, in that download", f"{peak:.1f}Mi", "< 30Mi",
                  0 < peak < 30)


def measure(server):
    while not os.path.exists("ports"):
        if server.poll() is not None:
            sys.exit("bench: the server did not start")
        time.sleep(0.05)
    with open("ports") as ports:
        port = ports.read().split()[0]
    ENV["SBX_POLICY"] = save("policy.json", json.dumps({
        "capabilities": {"web": {"hosts": [f"api.test:{port}"], "allow_private": True}},
        "egress": {"ca_file": "ca.pem", "addresses": {"api.test": "127.0.0.1"}},
    }).encode())
    curl = ["/usr/bin/curl", "-fsS", "-o", "/dev/null", f"https://api.test:{port}/bytes?count={DOWNLOAD_BYTES}"]
    return all([start(), download(curl, port), memory(curl)])


with scratch_directory(), subprocess.Popen([sys.executable, "-B", WEB, "."]) as web:
    try:
        sys.exit(0 if measure(web) else 1)
    finally:
        web.terminate()
