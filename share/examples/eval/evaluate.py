#!/usr/bin/env python3
"""evaluate.py [SBX_CONTRACT_OPTION]... < TASKS

Grades a model's completions, one for each CPU at a time. TASKS is JSON Lines, each with a task_id,
prompt, completion, entry_point, and a test that defines check(candidate), as in HumanEval.
Exits with 0 if every task was graded, right or wrong, 1 if not, and 2 for bad input.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO, Any, Literal

Document = dict[str, Any]
Grade = Literal["passed", "failed", "not_graded"]

# CPU time ends a loop, so that a busy host does not make a right answer late.
LIMITS = {"cpu_time_ms": "5s", "wall_clock_ms": "1m", "start_timeout_ms": "1m"}
# An answer is graded by what it does. Of lint, only a syntax error counts against it.
WAIVED = ["dynamic-code", "dynamic-import", "shell-escape", "native-code", "file-write", "network"]
# Printed after the tests, since an answer can exit with 0 before them.
END_MARK = secrets.token_hex(8)


def request_for(task: Document) -> Document:
    code = "{prompt}{completion}\n{test}\ncheck({entry_point})\n".format_map(task)
    return {
        **LIMITS,
        "code": f"{code}print('{END_MARK}')\n",
        "waive": WAIVED,
        "labels": {"task": str(task["task_id"])},
    }


def run_all(requests: IO[str], options: list[str]) -> Iterator[Document]:
    jobs = len(os.sched_getaffinity(0))
    # With --warm each program is a fork of one Python, which saves most of its start.
    runner = f"sbx-run -j {jobs} --warm {min(jobs, 64)}"
    command = ["sh", "-c", f'sbx-contract "$@" | {runner}', "sh", *options]
    with subprocess.Popen(command, stdin=requests, stdout=subprocess.PIPE) as pipeline:
        assert pipeline.stdout
        yield from map(json.loads, pipeline.stdout)


def grade(result: Document) -> tuple[Grade, str]:
    status, reason = result["status"], result["reason"]
    if status == "succeeded":
        if END_MARK in result["stdout"]:
            return "passed", reason
        return "failed", "exited_early"
    if status == "killed" and (not result["started_at"] or "host ran out" in result["message"]):
        return "not_graded", reason  # the host was short of time or memory
    if status in ("failed", "killed") or reason == "lint":
        return "failed", reason
    return "not_graded", reason  # so is any status or reason that a later version adds


def summarize(total: int, results: Iterator[Document]) -> Document:
    counts: dict[Grade, Counter[str]] = defaultdict(Counter)
    for result in results:
        verdict, reason = grade(result)
        counts[verdict][reason] += 1
        if verdict != "passed":
            task = (result.get("labels") or {}).get("task")
            print(f"{task!r} {verdict} ({reason}): {result['message']!r}", file=sys.stderr)
    passed, failed = counts["passed"].total(), counts["failed"].total()
    if missing := total - passed - failed - counts["not_graded"].total():
        counts["not_graded"]["no_result"] = missing
    return {
        "tasks": total,
        "passed": passed,
        "pass_rate": round(passed / (passed + failed), 4) if passed + failed else None,
        "failed": counts["failed"],
        "not_graded": counts["not_graded"],
    }


def main() -> int:
    total = 0
    with tempfile.TemporaryFile("w+") as requests:
        for number, line in enumerate(sys.stdin.buffer, 1):
            try:
                if line.strip():
                    print(json.dumps(request_for(json.loads(line))), file=requests)
                    total += 1
            except (ValueError, KeyError, TypeError) as error:
                print(f"evaluate.py: line {number} is not a task: {error!r}", file=sys.stderr)
                return 2
        if not total:
            print(__doc__, file=sys.stderr)
            return 2
        requests.seek(0)
        summary = summarize(total, run_all(requests, sys.argv[1:]))
    print(json.dumps(summary, sort_keys=True))
    return 1 if summary["not_graded"] else 0


if __name__ == "__main__":
    sys.exit(main())
