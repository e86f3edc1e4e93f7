"""Gives each kind of input at one size and at ten times that, and compares CPU time and memory.

growth.py BIN [ROUNDS]

ONLY   a word; measures just the rows whose names have it
"""

import json
import os
import pathlib
import shutil
import sys

from harness import BIN, ENV, ROUNDS, report, save, scratch_directory, spawn

# Caches and the allocator's steps make ten times the work cost somewhat more than ten times.
MOST = 15
TIME = shutil.which("time")
MB = 10**6


def many(count, form):
    return "".join(form.replace("@", str(i)) for i in range(count))


def fill(size, form):
    return many(size // len(form.replace("@", "12345")), form)


def requests(*documents):
    text = "".join(json.dumps({"command": ["true"]} | document) + "\n" for document in documents)
    return ["sbx-contract"], save("requests", text.encode())


def through(tool, command):
    """What `command` writes is the input of `tool`."""
    measure(command, os.open("piped", os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
    return tool, "piped"


def files(count):
    return requests({"files": [{"path": f"src/{i // 100}/{i}.txt", "content": "a"} for i in range(count)]})


def payload(size):
    return requests({"inputs": [{"path": "a", "content": fill(size, '@,"text"\n')}]})


def pairs(field):
    return lambda count: requests(*[{field: {f"K{i}": "v" for i in range(count)}}] * 100)


def directory(count, rules=0):
    shutil.rmtree("project", ignore_errors=True)
    for i in range(count):
        path = pathlib.Path(f"project/{i // 100}/{i}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    save("project/.gitignore", many(rules, "*.x@\n").encode())
    return ["sbx-contract", "--dir", "project", "--", "true"], os.devnull


def policy(text):
    return ["sbx-contract", "--print-policy", "--policy", save("large.yaml", text.encode())], os.devnull


def capabilities(count):
    return "capabilities:\n" + many(count, "  http.read:c@: {hosts: [h@.example]}\n")


def layered_tenants(count):
    layer = "{trust: {issuers: [k@.pub]}, risk: {high: {approval: required}}, retain_output: 1d}"
    return policy("tenants:\n" + many(count, f"  t@: {layer}\n"))


def tenants(count):
    return policy(capabilities(count) + "tenants:\n" + many(count, "  t@: {capabilities: [http.read:c@]}\n"))


def held_capabilities(count):
    argv, given = requests({"capabilities": [f"http.read:c{i}" for i in range(count)]})
    return [*argv, "--policy", save("large.yaml", capabilities(count).encode())], given


def contexts(count):
    """It is read whole, and then refused for the name, so that no cluster is asked."""
    text = "contexts:\n" + many(count, "- {name: c@, context: {cluster: c@, user: u@}}\n")
    text += "clusters:\n" + many(count, "- {name: c@, cluster: {server: 'https://c@.invalid'}}\n")
    path = save("kubeconfig", text.encode())
    return ["sbx-pod", "--check", "--kubeconfig", path, "--context", "absent"], os.devnull, 4


def source(name, form):
    return lambda size: (["sbx-lint", "--scan", save(name, fill(size, form).encode())], os.devnull)


def modules(count):
    chain = [{"path": f"m{i}.py", "content": f"import m{i + 1}"} for i in range(count)]
    return requests({"command": None, "entrypoint": "m0.py", "files": chain})


ROWS = [
    ("request: files", 4500, files),
    ("request: bytes", 6 * MB, payload),
    ("request: labels", 25, pairs("labels")),
    ("request: env", 25, pairs("env")),
    ("request: arguments", 400, lambda count: requests(*[{"command": ["a"] * count}] * 20)),
    ("request: capabilities", 400, held_capabilities),
    ("stream: documents", 500, lambda count: requests(*[{}] * count)),
    ("contract: files", 2000, lambda count: through(["sbx-run"], files(count))),
    ("contract: bytes", 6 * MB, lambda size: through(["sbx-run"], payload(size))),
    ("--dir: files", 2000, directory),
    ("--dir: ignore rules", 500, lambda count: directory(500, count)),
    ("policy: capabilities", 1000, lambda count: policy(capabilities(count))),
    ("policy: tenants", 1000, tenants),
    ("policy: tenants with layers", 1000, layered_tenants),
    ("kubeconfig: contexts", 1000, contexts),
    ("lint: modules", 4000, modules),
    ("lint: Python", MB, source("a.py", "def f@(a):\n    with open(f'out/{a}', 'w') as o:\n        o.write(a + '@')\n")),
    ("lint: Python, dense", MB, source("a.py", "a=[b@,c.d(e)]\n")),
    ("lint: shell", MB // 2, source("a.sh", 'f@() { echo "$1" >"out/@"; }; v@=$(f@ a | sort)\n')),
    ("lint: JavaScript", MB, source("a.js", "function f@(a) { return fs.writeFileSync(`out/${a}`, a + '@') }\n")),
]


def measure(command, stdout=None):
    """CPU seconds, and the peak of memory in KiB, which Python's own would hide from wait4."""
    (tool, *arguments), given, expected = (*command, 0)[:3]
    shutil.rmtree("state", ignore_errors=True)
    argv = [TIME, "--quiet", "--format=%M", "--output=peak", "sh", "-c", 'exec "$@" 2>said', "-"]
    with open(given) as stdin:
        _, status, usage = os.wait4(spawn([*argv, f"{BIN}/{tool}", *arguments], stdin.fileno(), stdout), 0)
    if os.waitstatus_to_exitcode(status) != expected:
        sys.exit(f"bench: a run failed, so its time would mean nothing\n{pathlib.Path('said').read_text()}")
    return usage.ru_utime + usage.ru_stime, int(pathlib.Path("peak").read_text())


def best(command):
    return min(measure(command) for _ in range(min(ROUNDS, 3)))


def compare(name, size, make):
    (small_time, small_memory), (time, memory) = best(make(size)), best(make(10 * size))
    ratios = time / small_time, memory / small_memory
    figures = f"{10 * size:,}: {time * 1000:.0f} ms, {memory // 1024} MiB"
    return report(name, figures, "{:.0f}x, {:.0f}x".format(*ratios), f"<={MOST}x", max(ratios) <= MOST)


print("at ten times the size: CPU time and memory, and how each has grown")
with scratch_directory():
    ENV["SBX_POLICY"] = save("policy.yaml", b"{}")
    outcomes = [compare(*row) for row in ROWS if os.environ.get("ONLY", "") in row[0]]
sys.exit(0 if all(outcomes) else 1)
