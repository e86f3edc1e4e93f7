"""Compares the time to a program's first output: sbx-pod, cold and warm, and kubectl run --rm -i.
Then compares a step of a live session with kubectl exec, and times sbx-reap there.

pod.py BIN [ROUNDS]

SBX_TEST_KUBECONFIG   an administrator's, for a cluster that may be changed; default: start one
"""

import contextlib
import json
import os
import pathlib
import random
import statistics
import subprocess
import sys
import time

from harness import BIN, ROUNDS, interleave, report, save, scratch_directory
from reap import STALE, time_pass

CLUSTER = pathlib.Path(__file__).resolve().parents[1] / "testbed/cluster.sh"
NO_CLUSTER = 77
IMAGE = "python:3.12-slim"
CODE = "print('first')"
OURS, THEIRS = (f"sbx-bench-{os.getpid()}-{side}" for side in ("sbx", "kubectl"))
TARGET, WARM_TARGET, LIVE_TARGET = 0.35, 0.02, 0.5


@contextlib.contextmanager
def cluster():
    if os.environ.get("SBX_TEST_KUBECONFIG"):
        yield os.environ["SBX_TEST_KUBECONFIG"]
        return
    home = os.environ.setdefault("SBX_K8S_DIR", f"{os.path.dirname(BIN)}/testbed/bench")
    status = subprocess.run([CLUSTER, "up"], stdout=subprocess.DEVNULL).returncode
    if status:
        print("bench: no cluster, so sbx-pod was not measured", file=sys.stderr)
        sys.exit(0 if status == NO_CLUSTER and not os.environ.get("CI") else 1)
    os.environ["PATH"] = f"{home}/bin:{os.environ['PATH']}"
    try:
        yield f"{home}/kubeconfig"
    finally:
        subprocess.run([CLUSTER, "down"], check=True, cwd=BIN)  # the scratch directory is gone


def run(*argv, given=b""):
    return subprocess.run(argv, input=given, stdout=subprocess.PIPE, check=True).stdout


@contextlib.contextmanager
def namespaces():
    """kubectl gets a plain one, with no admission rule or quota to slow it."""
    manifests = run(f"{BIN}/sbx-pod", "--namespace", OURS, "--manifests")
    manifests += f"\n---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {THEIRS}}}}}".encode()
    run("kubectl", "create", "--filename", "-", given=manifests)
    try:
        run("kubectl", "wait", "--namespace", THEIRS, "--for=create", "serviceaccount/default")
        yield
    finally:
        run("kubectl", "delete", "--wait=false", "--filename", "-", given=manifests)


def measure(command, tries=1):
    """Seconds to the first output, and to the end."""
    time.sleep(1 + random.random())  # the kubelet looks at its containers once a second
    start = time.perf_counter()
    with subprocess.Popen(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        line = process.stdout.readline()
        first = time.perf_counter() - start
        complaint = process.communicate()[1]
    if line != b"first\n" or process.returncode:
        print(f"{command}: exit code {process.returncode}, output {line}: {complaint.decode()}")
        return measure(command, tries - 1) if tries > 1 else sys.exit("bench: a run failed")
    return first, time.perf_counter() - start


def measure_warm():
    """The same from the sealing of a contract, for a runner whose pod is waiting."""
    argv = [f"{BIN}/sbx-pod", "--namespace", OURS, "--raw", "--warm", "1"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
        deadline = time.monotonic() + 60
        time.sleep(2 + random.random())
        while b'"state":"idle"' not in run(f"{BIN}/sbx-audit", "--active") and time.monotonic() < deadline:
            time.sleep(0.5)
        start = time.perf_counter()
        subprocess.run([f"{BIN}/sbx-contract", "-c", CODE], stdout=runner.stdin, check=True)
        runner.stdin.close()
        line = runner.stdout.readline()
        first = time.perf_counter() - start
        runner.stdout.read()  # closing it would cancel the run
    return first if line == b"first\n" and not runner.returncode else sys.exit("bench: a warm run failed")


def judge(name, first, their_first, target):
    ratio = first / their_first
    figures = f"{first:.3f} s, kubectl {their_first:.2f} s"
    return report(name, figures, f"{ratio:.3f}x", f"{target}x", ratio <= target)


def compare(rounds):
    ours = f'{BIN}/sbx-contract -c "{CODE}" | {BIN}/sbx-pod --namespace {OURS} --raw'
    theirs = (
        f"kubectl run bench-$$ --namespace {THEIRS} --rm -i --quiet --restart=Never"
        f' --image {IMAGE} --image-pull-policy IfNotPresent --command -- python3 -c "{CODE}"'
    )
    times = {ours: [], theirs: []}
    warm_times = []
    for turn in range(rounds + 1):
        warm_times.append(measure_warm())
        for command in (ours, theirs) if turn % 2 else (theirs, ours):
            times[command].append(measure(command, 3 if command == theirs else 1))  # it can miss output
    # The first round fills the caches.
    (first, whole), (their_first, their_whole) = (
        map(statistics.median, zip(*times[command][1:])) for command in (ours, theirs)
    )
    print(f"to the end: sbx-pod {whole:.2f} s, kubectl {their_whole:.2f} s; {rounds} rounds")
    is_met = judge("sbx-pod, first output", first, their_first, TARGET)
    return judge("sbx-pod, warm", statistics.median(warm_times[1:]), their_first, WARM_TARGET) and is_met


def compare_live(rounds):
    """Each side runs the same code in a pod that is already there, from new processes, to its end."""
    ours = f'{BIN}/sbx-contract --session bench --live -c "{CODE}" | {BIN}/sbx-pod --namespace {OURS} --raw'
    theirs = f'kubectl exec --namespace {THEIRS} live -- python3 -c "{CODE}"'

    def step(command):
        if run("sh", "-c", command) != b"first\n":
            sys.exit(f"bench: {command} printed something else")

    image = ("--image", IMAGE, "--image-pull-policy", "IfNotPresent")
    run("kubectl", "run", "live", "--namespace", THEIRS, *image, "--command", "--", "sleep", "600")
    try:
        run("kubectl", "wait", "--namespace", THEIRS, "--for=condition=Ready", "--timeout=2m", "pod/live")
        step(ours)
        mine, peer = interleave(lambda: step(ours), lambda: step(theirs), rounds, 0.05)
    finally:
        run("kubectl", "delete", "--namespace", THEIRS, "--now", "pod/live")
        run(f"{BIN}/sbx-reap", "--session", "bench")
    figures = f"{mine * 1000:.1f} ms, kubectl exec {peer * 1000:.0f} ms"
    return report("sbx-pod, live step", figures, f"{mine / peer:.2f}x", f"{LIVE_TARGET}x", mine / peer <= LIVE_TARGET)


def reap_stale():
    config = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "--output", "json"))
    token = run("kubectl", "create", "token", "--namespace", OURS, "sbx-runner").decode().strip()
    config["users"][0]["user"] = {"token": token}
    preview = run("sh", "-c", f"{BIN}/sbx-contract -- true | {BIN}/sbx-pod --namespace {OURS} --dry-run")
    (policy,) = (item for item in json.loads(preview)["items"] if item["kind"] == "NetworkPolicy")
    policy["metadata"]["annotations"]["sbx/expires-after-seconds"] = "0"
    copier = [sys.executable, CLUSTER.with_name("copy_network_policy.py")]
    run(*copier, save("runner.json", json.dumps(config).encode()), str(STALE), given=json.dumps(policy).encode())
    time.sleep(2)  # the server's clock is read in whole seconds
    return time_pass("sbx-reap, in a cluster", "--pods", "--namespace", OURS, env=os.environ)


if __name__ == "__main__":
    with cluster() as kubeconfig:
        os.environ["KUBECONFIG"] = os.path.abspath(kubeconfig)
        with scratch_directory():
            os.environ.update(SBX_STATE_DIR=os.path.abspath("state"), SBX_POLICY=save("policy.yaml", b"{}"))
            with namespaces():
                is_met = compare(ROUNDS if len(sys.argv) > 2 else 11)
                is_met &= compare_live(ROUNDS if len(sys.argv) > 2 else 31)
                is_met &= reap_stale()
    sys.exit(0 if is_met else 1)
