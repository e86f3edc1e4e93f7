#!/usr/bin/env python3
"""agent.py URL FILE: has the model at URL rewrite FILE until the tests here pass.

It knows nothing of sbx, and sends MODEL_KEY as any client would.
"""

import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

ATTEMPTS = 3


def ask(url: str, prompt: str) -> Iterator[str]:
    """Yields the answer as it streams in."""
    body = {"model": "any", "stream": True, "messages": [{"role": "user", "content": prompt}]}
    headers = {
        "Authorization": f"Bearer {os.environ['MODEL_KEY']}",
        "Content-Type": "application/json",
    }
    request = urllib.request.Request(f"{url}/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        for line in response:
            if line.startswith(b"data: {"):
                for choice in json.loads(line.removeprefix(b"data: "))["choices"]:
                    yield choice["delta"].get("content") or ""


def failures() -> str:
    command = [sys.executable, "-B", "-m", "unittest"]
    tests = subprocess.run(command, capture_output=True, text=True, check=False)
    print("the tests", "fail" if tests.returncode else "pass", flush=True)
    return tests.stderr if tests.returncode else ""


def main(url: str, path: Path) -> int:
    print("my key starts with", os.environ["MODEL_KEY"][:15])
    for _ in range(ATTEMPTS):
        if not (report := failures()):
            return 0
        prompt = f"Fix {path}. Answer with only the whole file.\n\n{path.read_text()}\n{report}"
        path.write_text("".join(ask(url, prompt)))
    return 1 if failures() else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
