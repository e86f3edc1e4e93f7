"""A client for a live session of sbx: variables and files last from one step to the next."""

import base64
import contextlib
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, Popen, run
from typing import Any, Literal

Document = dict[str, Any]


class SandboxError(Exception):
    """The host failed, or a file could not be had. A program's own failure is a Result."""


@dataclass(frozen=True)
class Result:
    status: Literal["succeeded", "failed", "killed", "rejected"]
    message: str
    stdout: str
    stderr: str
    value: str | None  # of the last expression
    exception: dict[str, str] | None  # its name, message and traceback
    files: dict[str, bytes]  # new and changed ones that passed the inspection, up to 8 MiB
    document: Document  # the whole result; see sbx-contract(5)


class Sandbox:
    """Keeps `sbx-contract | sbx-run` open. Unless the session has a name, closing deletes it."""

    def __init__(
        self,
        *options: str,
        session: str | None = None,
        tenant: str = "default",
        runner: Sequence[str] = ("sbx-run",),
    ) -> None:
        self._whose = ["--tenant", tenant, "--session", session or f"client_{secrets.token_hex(16)}"]
        self._is_temporary = session is None
        # With no shell between, the end of either tool is the end of the results.
        self._sealer = Popen(["sbx-contract", "--live", *self._whose, *options], stdin=PIPE, stdout=PIPE)
        assert self._sealer.stdout
        with self._sealer.stdout as contracts:
            self._runner = Popen([*runner, "--inline-artifacts"], stdin=contracts, stdout=PIPE)

    def request(self, request: Document) -> Result:
        """Put what a model wrote under "proposal", where it cannot change any limit or permission."""
        assert self._sealer.stdin and self._runner.stdout
        with contextlib.suppress(BrokenPipeError):
            self._sealer.stdin.write(json.dumps(request).encode() + b"\n")
            self._sealer.stdin.flush()
        line = self._runner.stdout.readline()
        if not line:
            raise SandboxError("the pipeline has ended")
        doc: Document = json.loads(line)
        if doc["status"] not in ("succeeded", "failed", "killed", "rejected"):
            raise SandboxError(f"{doc['reason']}: {doc['message']}")
        inlined = (each for each in doc["artifacts"] if "content_base64" in each)
        files = {each["path"]: base64.b64decode(each["content_base64"]) for each in inlined}
        return Result(
            doc["status"], doc["message"], doc["stdout"], doc["stderr"], doc["value"], doc["exception"], files, doc
        )

    def run_code(self, code: str, language: Literal["python", "javascript", "shell"] = "python") -> Result:
        return self.request({"language": language, "proposal": {"code": code}})

    def run_command(self, *command: str) -> Result:
        return self.request({"command": command})

    def write_file(self, path: str, content: bytes) -> None:
        file = {"path": path, "content_base64": base64.b64encode(content).decode()}
        self._transfer({"files": [file], "artifacts": {"paths": []}})

    def read_file(self, path: str) -> bytes:
        """`path` is relative to the workspace, as it is in a result."""
        result = self._transfer({"artifacts": {"paths": [re.sub(r"[*?[\\]", r"\\\g<0>", path)], "select": "all"}})
        if path in result.files:
            return result.files[path]
        causes = [each.get("detail") or "too large" for each in result.document["artifacts"] if each["path"] == path]
        raise SandboxError(f"{path}: {causes[0] if causes else 'no such file'}")

    def _transfer(self, fields: Document) -> Result:
        result = self.request({"language": "python", "code": "pass", **fields})
        if result.status != "succeeded":
            raise SandboxError(result.message)
        return result

    def close(self) -> None:
        self._runner.terminate()  # which interrupts a step that is still running
        self._sealer.terminate()
        with contextlib.suppress(BrokenPipeError), self._sealer, self._runner:
            pass  # leaving the block closes their pipes, and waits for them
        if self._is_temporary:  # the session does not exist if no step ran
            run(["sbx-reap", "--quiet", *self._whose], stderr=DEVNULL, check=False)

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
