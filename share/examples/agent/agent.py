#!/usr/bin/env python3
"""agent.py TASK MODEL_COMMAND...

Lets a model run code until it answers. For each turn, the command reads {"tools", "messages"}
and writes {"arguments": ...} to call the tool, or {"text": ...} to answer.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import CalledProcessError, check_output
from typing import Any

from sandbox import Document, Result, Sandbox, SandboxError

Model = Callable[[Document], Document]

TOOL: Document = json.loads(Path(__file__).with_name("tool.json").read_text())
# The application sets the authority. The model's words go into "proposal", which cannot change it.
AUTHORITY = ("--timeout", "10s", "--max-output", "16Ki")
SHOWN_TO_MODEL = ("status", "reason", "message", "stdout", "stderr", "value", "exception", "denials", "lint")
MAX_TURNS = 10


def shown_to_model(result: Result) -> Document:
    shown = {field: result.document[field] for field in SHOWN_TO_MODEL if result.document.get(field)}
    return {**shown, "files": sorted(result.files)}


def solve(task: str, model: Model) -> str:
    messages: list[Document] = [{"role": "user", "text": task}]
    with Sandbox(*AUTHORITY) as sandbox:
        for _ in range(MAX_TURNS):
            reply = model({"tools": [TOOL], "messages": messages})
            if "arguments" not in reply:
                return str(reply["text"])
            result = sandbox.request({"language": "python", "proposal": reply["arguments"]})
            messages += [{**reply, "role": "assistant"}, {"role": "tool", "result": shown_to_model(result)}]
    raise TimeoutError(f"no answer after {MAX_TURNS} turns")


def command_model(command: list[str]) -> Model:
    def ask(turn: Document) -> Any:
        return json.loads(check_output(command, input=json.dumps(turn).encode()))

    return ask


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        print(solve(sys.argv[1], command_model(sys.argv[2:])))
    except (SandboxError, OSError, ValueError, KeyError, CalledProcessError) as error:
        sys.exit(f"agent.py: {error!r}")
