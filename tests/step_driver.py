"""step_driver.py CLIENT AGENT [PYTHON | SHELL]... < SCRIPT

Runs the script, which is Python, against a step server under bubblewrap. Each of py, js, sh and cmd
runs one step. Its keywords are those of tests/unit/step_client.c: one that names a field of the
outcome is what that must be, or a pattern from has() that it must match. A field that is not named
must be as in QUIET. Given interpreters, it runs the script once for each.
"""

import json
import os
import re
import shutil
import subprocess
import sys

QUIET = {
    "stage": "done",
    "code": 0,
    "signal": 0,
    "interrupted": False,
    "lost": False,
    "ended": False,
    "stdout": "",
    "stderr": "",
    "value": None,
    "name": None,
}
FIELDS = {*QUIET, "message", "traceback", "reason", "failure"}
ENV = ["PATH=/usr/bin", "HOME=/home/sandbox", "LANG=C.UTF-8", "PYTHONUNBUFFERED=1"]
DISK_BYTES = 48 << 20


def has(pattern):
    return re.compile(pattern, re.DOTALL)


class Session:
    def __init__(self, client, agent, interpreter):
        node = os.path.realpath(shutil.which("node") or "/usr/bin/node")
        self.interpreters = {"python": "/usr/bin/python3", "javascript": node, "shell": "bash"}
        if interpreter:
            self.interpreters["python" if "python" in interpreter else "shell"] = interpreter
        words = """bwrap --unshare-all --die-with-parent --uid 1234 --cap-drop ALL --tmpfs /tmp
            --ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib
            --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /home/sandbox""".split()
        for program in self.interpreters.values():
            prefix = os.path.dirname(os.path.dirname(program))
            words += ["--ro-bind", prefix, prefix] if prefix else []
        words += ["--size", str(DISK_BYTES), "--tmpfs", "/workspace", "--chdir", "/workspace"]
        words += ["--ro-bind", agent, "/agent", "/agent", "steps"]
        pipe = subprocess.PIPE
        self.client = subprocess.Popen([client, *words], stdin=pipe, stdout=pipe, text=True)

    def step(self, language, source=None, env=(), **keywords):
        step = {"language": language, "interpreter": [self.interpreters.get(language, "")]}
        step.update({key: value for key, value in keywords.items() if key not in FIELDS})
        step.update(env=[*ENV, *env], code=source)
        print(json.dumps(step), file=self.client.stdin, flush=True)
        outcome = json.loads(self.client.stdout.readline())
        wanted = {**QUIET, **{key: value for key, value in keywords.items() if key in FIELDS}}
        for key, value in wanted.items():
            got = outcome.get(key)
            is_pattern = isinstance(value, re.Pattern)
            if not (value is ... or (value.search(got or "") if is_pattern else got == value)):
                sys.exit(f"{step!s:.600}\n{key} is not {value!r:.600}, in\n{outcome!s:.2000}")
        return outcome

    def names(self):
        return {
            "has": has,
            "py": lambda *source, **keywords: self.step("python", *source, **keywords),
            "js": lambda *source, **keywords: self.step("javascript", *source, **keywords),
            "sh": lambda *source, **keywords: self.step("shell", *source, **keywords),
            "cmd": lambda *args, **keywords: self.step("command", args=args, **keywords),
            "raised": lambda name: {"code": 1, "name": name, "stderr": has(name)},
            "INTERRUPT": {"interrupt_on": "go\n", "stdout": "go\n", "interrupted": True},
            "DISK_BYTES": DISK_BYTES,
        }


def main():
    client, agent, *interpreters = sys.argv[1:]
    script = compile(sys.stdin.read(), "script", "exec")
    for interpreter in interpreters or [None]:
        session = Session(client, agent, interpreter)
        exec(script, session.names())
        session.client.stdin.close()
        session.client.wait()


main()
