#!/usr/bin/env python3
"""agent.py TASK MODEL_COMMAND...

Lets a model run code until it answers. For each turn, the command reads {"tools", "messages"}
and writes {"arguments": ...} to call the tool, or {"text": ...} to answer.
"""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, CalledProcessError, Popen, check_output
from typing import Any

Document = dict[str, Any]
Model = Callable[[Document], Document]

TOOL: Document = json.loads(Path(__file__).with_name("tool.json").read_text())
# The application sets the authority. The model's words go into "proposal", which cannot change it.
AUTHORITY = {"language": "python", "wall_clock_ms": "10s", "output_bytes": "16Ki"}
SHOWN_TO_MODEL = ("status", "reason", "message", "stdout", "stderr", "denials", "lint")
MAX_TURNS = 10


class AgentError(Exception):
    """An error that the model cannot fix."""


class Sandbox:
    """`sbx-contract | sbx-run`, kept open for all calls: a line in, a line out."""

    def __init__(self, cleanup: ExitStack) -> None:
        # With no shell between, the end of either tool is the end of the results.
        sealer = Popen(["sbx-contract"], stdin=PIPE, stdout=PIPE)
        runner = Popen(["sbx-run"], stdin=sealer.stdout, stdout=PIPE)
        assert sealer.stdin and sealer.stdout and runner.stdout
        sealer.stdout.close()
        self.requests, self.results = sealer.stdin, runner.stdout
        cleanup.enter_context(runner)
        cleanup.enter_context(sealer)

    def run(self, proposal: object) -> Document:
        self.requests.write(json.dumps({**AUTHORITY, "proposal": proposal}).encode() + b"\n")
        self.requests.flush()
        line = self.results.readline()
        if not line:
            raise AgentError("the pipeline has ended")
        result: Document = json.loads(line)
        if result["status"] not in ("succeeded", "failed", "killed", "rejected"):
            raise AgentError(f"{result['reason']}: {result['message']}")
        return result


def solve(task: str, model: Model) -> str:
    messages: list[Document] = [{"role": "user", "text": task}]
    sandbox: Sandbox | None = None
    with ExitStack() as cleanup:
        for _ in range(MAX_TURNS):
            reply = model({"tools": [TOOL], "messages": messages})
            if "arguments" not in reply:
                return str(reply["text"])
            sandbox = sandbox or Sandbox(cleanup)
            result = sandbox.run(reply["arguments"])
            shown = {field: result[field] for field in SHOWN_TO_MODEL if result.get(field)}
            messages += [{**reply, "role": "assistant"}, {"role": "tool", "result": shown}]
    raise AgentError(f"no answer after {MAX_TURNS} turns")


def command_model(command: list[str]) -> Model:
    def ask(turn: Document) -> Any:
        return json.loads(check_output(command, input=json.dumps(turn).encode()))

    return ask


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        print(solve(sys.argv[1], command_model(sys.argv[2:])))
    except (AgentError, OSError, ValueError, KeyError, CalledProcessError) as error:
        sys.exit(f"agent.py: {error!r}")
