"""Live sessions, beside an unsandboxed Jupyter kernel and a bare Python.

live.py BIN [ROUNDS] [ROW]...

The kernel is the system Python's ipykernel, driven by jupyter_client.
"""

import contextlib
import ctypes
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import BIN, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

PYTHON = "/usr/bin/python3"
IDLE_SECONDS = 0.02
IDLE_SESSIONS = 50
PR_SET_CHILD_SUBREAPER = 36
FIRST, STEP = "n = 0\nn", "n += 1\nn"

Document = dict[str, Any]
Interpreter = Callable[[str], str]

os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or finding the kernel prints a warning
try:
    from jupyter_client.manager import start_new_kernel
except ImportError:
    if sys.executable == PYTHON:
        sys.exit("bench: live.py needs python3-ipykernel and python3-jupyter-client: make deps bench")
    os.execv(PYTHON, [PYTHON, "-B", *sys.argv])


@contextlib.contextmanager
def mcp_server() -> Iterator[Interpreter]:
    """With no options, and opened as a client would: it lists the tools first."""
    with subprocess.Popen([f"{BIN}/sbx-mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENV) as server:

        def ask(method: str, **params: Any) -> Document:
            request = {"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": method, "params": params}
            server.stdin.write(json.dumps(request).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline() or sys.exit("bench: sbx-mcp has ended"))["result"]

        ask("initialize", protocolVersion="2025-11-25", capabilities={})
        ask("tools/list")
        try:
            yield lambda code: ask("tools/call", name="run_code", arguments={"code": code})["content"][0]["text"]
        finally:
            server.stdin.close()


@contextlib.contextmanager
def jupyter_kernel() -> Iterator[Interpreter]:
    manager, client = start_new_kernel(env=ENV, stderr=subprocess.DEVNULL)

    def run(code: str) -> str:
        messages: list[Document] = []
        client.execute_interactive(code, output_hook=messages.append, allow_stdin=False)
        return "".join(each["content"].get("data", {}).get("text/plain", "") for each in messages)

    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def require(found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"bench: a step gave {found!r}, and not {expected!r}")


def bench_step() -> bool:
    with mcp_server() as ours, jupyter_kernel() as theirs:
        require((ours(FIRST), theirs(FIRST)), ("0", "0"))
        mine, peer = interleave(lambda: ours(STEP), lambda: theirs(STEP), ROUNDS, IDLE_SECONDS)
        require((ours("n"), theirs("n")), (str(ROUNDS + 1),) * 2)
    figures = f"{mine * 1000:.2f} ms, ipykernel {peer * 1000:.2f} ms"
    return report("sbx-mcp, small step", figures, f"{mine / peer:.2f}x", "<=0.5x", mine / peer <= 0.5)


def bench_first_result() -> bool:
    """From the start of the process. Its end is not timed."""
    times: dict[Any, list[float]] = {mcp_server: [], jupyter_kernel: []}
    for _ in range(max(ROUNDS // 40, 1) + 1):  # the first fills the caches
        for start, found in times.items():
            time.sleep(0.2)
            began = time.perf_counter()
            with start() as run:
                require(run(FIRST), "0")
                found.append(time.perf_counter() - began)
    mine, peer = (statistics.median(found[1:]) for found in times.values())
    figures = f"{mine * 1000:.0f} ms, ipykernel {peer * 1000:.0f} ms"
    return report("sbx-mcp, first result", figures, f"{peer / mine:.1f}x", ">=10x", peer / mine >= 10)


def send_step(session: str, code: str, *options: str, stdout: int | None = None) -> None:
    """`sbx-contract | sbx-run`, with no shell."""
    reader, writer = os.pipe()
    sealer = spawn([f"{BIN}/sbx-contract", "--session", session, "--live", *options, "-c", code], stdout=writer)
    os.close(writer)
    runner = spawn([f"{BIN}/sbx-run"], stdin=reader, stdout=stdout)
    os.close(reader)
    wait(sealer, runner)


def result_of(session: str, code: str, *options: str) -> Document:
    with open("result.json", "w+b") as result:
        send_step(session, code, *options, stdout=result.fileno())
        result.seek(0)
        return json.load(result)


@contextlib.contextmanager
def sessions(*names: str) -> Iterator[None]:
    try:
        yield
    finally:
        for name in names:
            subprocess.run([f"{BIN}/sbx-reap", "--quiet", "--session", name], env=ENV, check=False)


def bench_commands() -> bool:
    bare = [PYTHON, save("empty.py", b"")]
    with sessions("s"):
        send_step("s", FIRST)
        mine, peer = interleave(lambda: send_step("s", STEP), lambda: wait(spawn(bare)), ROUNDS, IDLE_SECONDS)
        require(result_of("s", "n")["value"], str(ROUNDS + 1))
    figures = f"{mine * 1000:.2f} ms, bare {peer * 1000:.2f} ms"
    return report("live step, as commands", figures, f"{mine / peer:.2f}x", "<=0.5x", mine / peer <= 0.5)


def bench_stored() -> bool:
    """A copy of the files would take a hundred times as long as the step. The margin is for noise."""
    options = ("--memory", "2Gi", "--workspace", "1100Mi", "--timeout", "2m", "--artifact", "out/**")
    fill = "for i in range(1024):\n    with open(f'part-{i}', 'wb') as part: part.write(b'x' * 2**20)\n"
    with sessions("full", "empty"):
        send_step("full", fill + FIRST, *options)
        send_step("empty", FIRST, *options)
        full, empty = interleave(
            lambda: send_step("full", STEP, *options),
            lambda: send_step("empty", STEP, *options),
            max(ROUNDS // 4, 1),
            IDLE_SECONDS,
        )
        stored = result_of("full", "n", *options)["session"]
        require((stored["size"] >= 2**30, stored["variables"]), (True, "kept"))
    figures = f"{full * 1000:.2f} ms, with none {empty * 1000:.2f} ms"
    return report("live step, 1 GiB stored", figures, f"{full / empty:.2f}x", "<=1.25x", full / empty <= 1.25)


def descendants(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return [each for child in children for each in (child, *descendants(child))]


def cpu_nanoseconds(pids: list[int]) -> int:
    tasks = (task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def bench_idle() -> bool:
    """Each session has left a thread that spins. Its holder, an orphan, is a child of this process."""
    spin = "import threading\ndef spin():\n    while True: pass\nthreading.Thread(target=spin, daemon=True).start()"
    names = [f"idle-{i}" for i in range(IDLE_SESSIONS)]
    seconds = 5
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with sessions(*names):
        for name in names:
            send_step(name, spin)
        time.sleep(1)
        pids = descendants(os.getpid())
        if len(pids) < 2 * IDLE_SESSIONS:
            sys.exit(f"bench: {IDLE_SESSIONS} sessions have only {len(pids)} processes")
        before = cpu_nanoseconds(pids)
        time.sleep(seconds)
        used = (cpu_nanoseconds(pids) - before) / 1e9
        require({result_of(name, "1")["session"]["variables"] for name in names}, {"kept"})
    share = used / seconds
    figures = f"{used * 1000:.2f} ms in {seconds} s, {len(pids)} processes"
    return report(f"{IDLE_SESSIONS} idle sessions' CPU", figures, f"{share:.3%}", "<=0.1%", share <= 0.001)


ROWS = {
    "step": bench_step,
    "first": bench_first_result,
    "commands": bench_commands,
    "stored": bench_stored,
    "idle": bench_idle,
}

chosen = [word for word in sys.argv[2:] if not word.isdigit()] or [*ROWS]
if unknown := [name for name in chosen if name not in ROWS]:
    sys.exit(f"live.py: there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")
with scratch_directory():
    policy = f"{{runtimes: {{python: {{command: [{PYTHON}]}}}}, sessions: {{max_bytes: 2Gi}}}}"
    ENV.update(SBX_POLICY=save("policy.yaml", policy.encode()), HOME=os.path.abspath("home"))
    os.mkdir("home")
    outcomes = [ROWS[name]() for name in chosen]
sys.exit(0 if all(outcomes) else 1)
