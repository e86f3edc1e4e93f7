"""Warm and forked starts, beside bubblewrap and a bare Python. sbx-performance(7) gives the figures.

warm.py BIN [ROUNDS] [ROW]...

A time runs from writing a request into an open `sbx-contract | sbx-run` to reading its result.
ROUNDS is for the quick rows, and the slow ones take fewer.

SBX_HUMANEVAL  a HumanEval.jsonl.gz; default: ../shared/corpora/ from the checkout.
               Without that file, its row is left out.
"""

import collections
import contextlib
import gzip
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import BIN, BWRAP, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

PYTHON = "/usr/bin/python3"
CORPUS = Path(__file__).resolve().parents[3] / "shared/corpora/HumanEval.jsonl.gz"
HUMANEVAL = Path(os.environ.get("SBX_HUMANEVAL", CORPUS)).resolve()
IDLE_SECONDS = 0.05
STREAM_LENGTH = 400
SOAK_LENGTH = 10_000

Document = dict[str, Any]
TRUE: Document = {"command": ["/bin/true"]}
EMPTY: Document = {"code": "", "language": "python"}
GROUP_BY = """
import pandas as pd
sales = pd.DataFrame({"region": list("abcd") * 250, "amount": range(1000)})
print(sales.groupby("region")["amount"].sum())
"""
CHART = """
import matplotlib.pyplot as plt
plt.plot(range(100), [x * x for x in range(100)])
plt.title("Squares")
plt.savefig("out/chart.png")
"""


class Pipeline:
    """An open `sbx-contract | sbx-run`. Results are parsed later, outside what is timed."""

    def __init__(self, *options: str) -> None:
        pipe = subprocess.PIPE
        self.sealer = subprocess.Popen([f"{BIN}/sbx-contract"], stdin=pipe, stdout=pipe, env=ENV)
        self.runner = subprocess.Popen(
            [f"{BIN}/sbx-run", *options], stdin=self.sealer.stdout, stdout=pipe, env=ENV
        )
        self.sealer.stdout.close()
        self.lines: list[bytes] = []

    def send(self, requests: list[Document]) -> None:
        self.sealer.stdin.write("".join(json.dumps(each) + "\n" for each in requests).encode())
        self.sealer.stdin.flush()

    def receive(self, count: int) -> None:
        for _ in range(count):
            self.lines.append(self.runner.stdout.readline() or sys.exit("bench: sbx-run has ended"))

    def run(self, request: Document) -> None:
        self.send([request])
        self.receive(1)

    def stream(self, requests: list[Document]) -> None:
        sender = threading.Thread(target=self.send, args=(requests,), daemon=True)
        sender.start()
        self.receive(len(requests))
        sender.join()

    def results(self, *starts: str) -> list[Document]:
        """Those since the last call. Each must have succeeded, and started in one of those ways."""
        results = [json.loads(line) for line in self.lines]
        self.lines.clear()
        for result in results:
            if result["status"] != "succeeded":
                sys.exit(f"bench: a run failed: {result['message']}\n{result['stderr']}")
        found = collections.Counter(result["start"] for result in results)
        if found.keys() - starts:
            sys.exit(f"bench: every start should be {' or '.join(starts)}, but they are {dict(found)}")
        return results


@contextlib.contextmanager
def pipeline(*options: str) -> Iterator[Pipeline]:
    opened = Pipeline(*options)
    try:
        yield opened
    except BaseException:
        opened.runner.terminate()
        opened.sealer.terminate()
        raise
    finally:
        with contextlib.suppress(BrokenPipeError):
            opened.sealer.stdin.close()
        opened.runner.stdout.read()
        codes = opened.sealer.wait(), opened.runner.wait()
    if any(codes):
        sys.exit(f"bench: the pipeline ended with {codes}")


def set_up_bare_python() -> None:
    """It gets a HOME, for matplotlib's font cache, and the thread counts of a sandbox."""
    with pipeline() as cold:
        cold.run({"command": ["env"]})
        (result,) = cold.results("cold")
    ENV.update(re.findall(r"^(\w+_NUM_THREADS)=(.*)$", result["stdout"], re.MULTILINE))
    ENV["HOME"] = os.path.abspath("home")
    os.mkdir("home")
    os.mkdir("out")


def two_at_a_time(commands: list[list[str]]) -> None:
    running = 0
    for command in commands:
        if running == 2:
            wait(-1)
            running -= 1
        spawn(command)
        running += 1
    wait(*[-1] * running)


def time_single(
    request: Document, peer: list[str], start: str, rounds: int, *options: str
) -> tuple[float, float, list[Document]]:
    with pipeline("--warm", "2", *options) as warm:
        mine, theirs = interleave(
            lambda: warm.run(request), lambda: wait(spawn(peer)), rounds, IDLE_SECONDS
        )
        return mine, theirs, warm.results(start)


def bench_true() -> bool:
    mine, peer, _ = time_single(TRUE, [*BWRAP, "/bin/true"], "warm", max(ROUNDS // 4, 1))
    figures = f"{mine * 1000:.2f} ms, bubblewrap {peer * 1000:.2f} ms"
    return report("warm, /bin/true", figures, f"{mine / peer:.2f}x", "<=0.6x", mine / peer <= 0.6)


def bench_python() -> bool:
    mine, peer, _ = time_single(EMPTY, [PYTHON, save("empty.py", b"")], "forked", max(ROUNDS // 4, 1))
    figures = f"{mine * 1000:.2f} ms, bare {peer * 1000:.2f} ms"
    return report("forked, empty Python", figures, f"{mine / peer:.2f}x", "<=0.5x", mine / peer <= 0.5)


def bench_library(name: str, code: str, module: str, target: int, files: list[str]) -> bool:
    bare = [PYTHON, save("main.py", code.encode())]
    rounds = max(ROUNDS // 25, 1)
    mine, peer, results = time_single({"code": code}, bare, "forked", rounds, "--preload", module)
    printed = subprocess.run(bare, env=ENV, stdout=subprocess.PIPE, text=True, check=True).stdout
    for result in results:
        exported = [each["path"] for each in result["artifacts"] if each["status"] == "exported"]
        if (result["stdout"], exported) != (printed, files):
            sys.exit(f"bench: {name} printed {result['stdout']!r}, and exported {exported}")
    figures = f"{mine * 1000:.1f} ms, bare {peer * 1000:.1f} ms"
    return report(name, figures, f"{peer / mine:.1f}x", f">={target}x", peer / mine >= target)


def bench_pandas() -> bool:
    return bench_library("forked, pandas group-by", GROUP_BY, "pandas", 20, [])


def bench_chart() -> bool:
    return bench_library("forked, matplotlib chart", CHART, "matplotlib.pyplot", 4, ["out/chart.png"])


def bench_stream(
    name: str, request: Document, peer: list[str], starts: list[str], rounds: int, target: float
) -> bool:
    with pipeline("--warm", "2", "-j", "2") as warm:
        ours_lengths, peer_lengths = ([STREAM_LENGTH] * rounds + [10] for _ in range(2))
        mine, theirs = interleave(  # the short ones come first, and only fill the caches
            lambda: warm.stream([request] * ours_lengths.pop()),
            lambda: two_at_a_time([peer] * peer_lengths.pop()),
            rounds,
            0.3,
        )
        found = [result["start"] for result in warm.results(*starts)]
    if starts[0] not in found:
        sys.exit(f"bench: no start was {starts[0]}")
    share = f"{found.count(starts[0]) / len(found):.0%} {starts[0]}"
    figures = f"{STREAM_LENGTH / mine:.0f}/s, {share}, bwrap {STREAM_LENGTH / theirs:.0f}/s"
    return report(name, figures, f"{theirs / mine:.2f}x", f">={target}x", theirs / mine >= target)


def bench_python_stream() -> bool:
    peer = [*BWRAP, "--ro-bind", save("empty.py", b""), "/empty.py", PYTHON, "/empty.py"]
    return bench_stream("stream of Python, -j 2", EMPTY, peer, ["forked"], max(ROUNDS // 100, 1), 1.5)


def bench_true_stream() -> bool:
    """A sandbox that is made from the template on demand counts as cold."""
    peer, starts = [*BWRAP, "/bin/true"], ["warm", "cold"]
    return bench_stream("stream of /bin/true, -j 2", TRUE, peer, starts, max(ROUNDS // 60, 1), 1.4)


def kibibytes(pid: int, file: str, *fields: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(fields))


def children(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def descendants(pid: int) -> list[int]:
    return [each for child in children(pid) for each in (child, *descendants(child))]


def namespace_depth(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return re.search(r"^NSpid:(.*)$", status, re.MULTILINE)[1].count("\t")


def templates_and_sandboxes(runner: int) -> tuple[list[int], list[list[int]]]:
    """The processes of all templates, and of each sandbox, whose pid namespace lies in a template's."""
    time.sleep(1)  # for the pool to fill
    templates, sandboxes = [], collections.defaultdict(list)
    for pid in descendants(runner):
        depth = namespace_depth(pid) - namespace_depth(runner)
        if depth == 1:
            templates.append(pid)
        elif depth == 2:
            sandboxes[os.readlink(f"/proc/{pid}/ns/pid")].append(pid)
    return templates, list(sandboxes.values())


def own_kibibytes(pid: int) -> int:
    return kibibytes(pid, "smaps_rollup", "Private_") + kibibytes(pid, "status", "VmPTE")


def bench_idle_memory() -> bool:
    with pipeline("--warm", "4", "--preload", "pandas") as warm:
        warm.run({"code": GROUP_BY})
        warm.results("forked")
        templates, sandboxes = templates_and_sandboxes(warm.runner.pid)
        if len(sandboxes) != 4:
            sys.exit(f"bench: 4 sandboxes should be idle, but {len(sandboxes)} are")
        own = max(sum(map(own_kibibytes, sandbox)) for sandbox in sandboxes) / 1024
        shared = sum(kibibytes(pid, "status", "VmRSS") for pid in templates) / 1024
    figures = f"its template has {shared:.0f} MiB"
    return report("idle sandbox with pandas", figures, f"{own:.1f} MiB", "<=5 MiB", own <= 5)


def bench_soak() -> bool:
    """One run in five is Python. The templates must last, or their growth would not show."""
    tenth = ([EMPTY] * 50 + [TRUE] * 200) * (SOAK_LENGTH // 2500)
    samples = []
    with pipeline("--warm", "4", "-j", "2") as warm:
        for done in range(1, 11):
            warm.stream(tenth)
            found = collections.Counter(each["start"] for each in warm.results("forked", "warm", "cold"))
            if done > 1 and (found["forked"] < tenth.count(EMPTY) or not found["warm"]):
                sys.exit(f"bench: with both templates ready, the starts are {dict(found)}")
            if done in (2, 10):
                templates, _ = templates_and_sandboxes(warm.runner.pid)
                processes = [warm.runner.pid, *templates]
                samples.append({pid: kibibytes(pid, "status", "VmRSS") for pid in processes})
    early, late = samples
    if early.keys() != late.keys() or len(late) == 1:
        sys.exit(f"bench: the templates' processes were {[*early][1:]}, and then {[*late][1:]}")

    def is_flat(name: str, before: int, after: int) -> bool:
        figures = f"{before} KiB at 2,000, {after} at 10,000"
        return report(name, figures, f"{after / before:.2f}x", "<=1.1x", after <= before * 1.1)

    runner = is_flat("warm runner's memory", early.pop(warm.runner.pid), late.pop(warm.runner.pid))
    return is_flat("templates' memory", sum(early.values()), sum(late.values())) and runner


def humaneval_request(task: Document) -> Document:
    """The one program that calls eval has a waiver, and lint must pass the others."""
    solution = task["canonical_solution"]
    code = f"{task['prompt']}{solution}\n{task['test']}\ncheck({task['entry_point']})\n"
    return {"code": code, "waive": ["dynamic-code"] if re.search(r"\beval\(", solution) else []}


def bench_humaneval() -> bool:
    """Each time is of the whole job, with the start of the pipeline and of its template."""
    if not HUMANEVAL.exists():
        print(f"HumanEval is left out: there is no {HUMANEVAL}")
        return True
    with gzip.open(HUMANEVAL) as lines:
        requests = [humaneval_request(json.loads(line)) for line in lines]
    scripts = [save(f"task-{i}.py", each["code"].encode()) for i, each in enumerate(requests)]

    def seconds_inside(start: str, *options: str) -> float:
        began = time.perf_counter()
        with pipeline("-j", "2", *options) as opened:
            opened.stream(requests)
        seconds = time.perf_counter() - began
        opened.results(start)
        return seconds

    cold, forked = seconds_inside("cold"), seconds_inside("forked", "--warm", "2")
    began = time.perf_counter()
    two_at_a_time([[PYTHON, script] for script in scripts])
    bare = time.perf_counter() - began
    figures = f"{forked:.2f} s, cold {cold:.2f}, bare {bare:.2f}"
    name = f"HumanEval, {len(requests)} forked"
    return report(name, figures, f"{bare / forked:.2f}x", ">=1x", forked <= bare)


ROWS = {
    "true": bench_true,
    "python": bench_python,
    "pandas": bench_pandas,
    "chart": bench_chart,
    "python-stream": bench_python_stream,
    "true-stream": bench_true_stream,
    "idle-memory": bench_idle_memory,
    "soak": bench_soak,
    "humaneval": bench_humaneval,
}

chosen = [word for word in sys.argv[2:] if not word.isdigit()] or [*ROWS]
if unknown := [name for name in chosen if name not in ROWS]:
    sys.exit(f"warm.py: there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")
with scratch_directory():
    ENV["SBX_POLICY"] = save("policy.yaml", f"runtimes: {{python: {{command: [{PYTHON}]}}}}".encode())
    set_up_bare_python()
    outcomes = [ROWS[name]() for name in chosen]
sys.exit(0 if all(outcomes) else 1)
