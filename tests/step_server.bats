#!/usr/bin/env bats
# The step server of a live sandbox, its interpreters and a runner's connection, under bubblewrap.

load helpers

setup() {
    common_setup
    command -v bwrap >/dev/null || unavailable "bubblewrap is not installed"
}

# steps [INTERPRETER]... < SCRIPT: as step_driver.py describes.
steps() {
    local arch=amd64
    [[ $(uname -m) == x86_64 ]] || arch=arm64
    /usr/bin/python3 -B "$SBX_TOP/tests/step_driver.py" "$SBX_BUILD/unit/step_client" \
        "$SBX_BUILD/libexec/sbx-agent-$arch" "$@" 3>&-
}

# The system's Python, and those that SBX_TEST_PYTHONS names.
python_steps() {
    local others
    read -ra others <<<"${SBX_TEST_PYTHONS:-}"
    steps /usr/bin/python3 "${others[@]}"
}

needs_node() { command -v node >/dev/null || unavailable "node is not installed"; }

@test "a command gets its arguments, environment and stdin, and ends as a process does" {
    steps <<'EOF'
cmd("sh", "-c", 'echo "$1 $A $PWD"; echo e >/dev/stderr; exit 7', "-", "a b", env=["A=1"],
    stdout="a b 1 /workspace\n", stderr="e\n", code=7)
cmd("cat", "/dev/stdin", stdin="x" * 300000, stdout="x" * 300000)
cmd("cat")
cmd("ls", "/proc/self/fd", stdout="0\n1\n2\n3\n")
cmd("grep", "SigBlk", "/proc/self/status", stdout=has(r"\t0+\n"))
cmd("sh", "-c", "kill 0", code=-1, signal=15)
cmd("sh", "-c", "kill $PPID; cat /proc/$PPID/environ", code=1, stderr=has("denied"))
cmd("nope", stage="failed", reason="runtime_missing", failure=has("cannot execute nope .*sees only"))
py("1", interpreter=["nope"], stage="failed", reason="runtime_missing")
cmd("./f", files=[{"path": "f", "text": ""}], stage="failed", failure=has("an executable file"))
cmd("echo", "x" * 300000, stage="failed", reason="bad_input")
cmd("seq", "400000", stdout="".join(f"{n + 1}\n" for n in range(400000)))
EOF
}

@test "a background process outlasts its step, and its output shows in a later one" {
    steps <<'EOF'
cmd("sh", "-c", "mkfifo a b; (cat a; echo late; echo >b; exec sleep 60) & echo $! >pid")
cmd("sh", "-c", ": >a; cat b >/dev/null", stdout="late\n")
cmd("sh", "-c", "kill $(cat pid); while test -e /proc/$(cat pid); do sleep 0.01; done")
cmd("sh", "-c", "yes & echo $! >pid", stdout=...)
cmd("sh", "-c", "kill $(cat pid)", stdout=...)
EOF
}

@test "files keep modes and times, and replace what is in the way without following a link" {
    steps <<'EOF'
stat = "stat", "-c", "%n %F %a %Y"
cmd(*stat, "d", "d/f", "l", stdout="d directory 500 7\nd/f regular file 400 8\nl symbolic link 777 9\n",
    restore=[{"path": "l", "link": "d/f", "time": 9}, {"path": "d", "dir": 1, "mode": 0o500, "time": 7},
             {"path": "d/f", "text": "old", "mode": 0o400, "time": 8}])
cmd("sh", "-c", "cat d/f; stat -c %a d d/f in ~/.h/f", stdout="new500\n644\n444\n644\n",
    files=[{"path": "d/f", "text": "new"}], inputs=[{"path": "in", "text": "i"}],
    home_files=[{"path": ".h/f", "text": "h"}])
cmd("sh", "-c", "echo kept >/tmp/t; ln -s /tmp a; ln -s /tmp/t b; ln -s /tmp r; mkdir -p c/x/y; chmod 0 c/x c")
cmd("cat", "a/t", "b", "c", "in/f", "/tmp/t", stdout="1234kept\n", removals=["r/t", "absent/x"],
    files=[{"path": path, "text": str(n)} for n, path in enumerate(["a/t", "b", "c", "in/f"], 1)])
cmd("ls", ".", "/tmp", removals=["a", "b", "c", "d", "in", "l", "r"], stdout=".:\nout\n\n/tmp:\nt\n")
cmd("true", files=[{"path": "../tmp/x", "text": ""}], stage="failed", failure=has("cannot write"))
EOF
}

@test "a full disk fails one step, and the next can make room" {
    steps <<'EOF'
py("x = 1")
py("x = 2", files=[{"path": "big", "zeros": DISK_BYTES + 1}, {"path": "after", "text": "a"}],
   stage="failed", reason="workspace", failure=has("cannot write big: .*full"))
cmd("ls", stdout="out\n")
py("x", files=[{"path": "big", "zeros": DISK_BYTES}], value="1")
sh("rm big")
server_kib = cmd("sh", "-c", "grep VmHWM /proc/$PPID/status", stdout=...)["stdout"].split()[1]
assert int(server_kib) < 4096, server_kib
EOF
}

@test "an interrupt ends a command, and spares what earlier steps started" {
    steps <<'EOF'
cmd("sh", "-c", "sleep 60 & echo $! >pid")
# Here and below, the cue comes from the process that the signal is for, once that has started.
cmd("sh", "-c", "echo go >/tmp/go; exec tail -f /tmp/go", **INTERRUPT, code=-1, signal=2)
cmd("sh", "-c", "trap '' INT; echo go; sleep 60", **INTERRUPT, code=-1, signal=9)
cmd("sh", "-c", "kill -0 $(cat pid)")
cmd("yes", is_unread=True, interrupt_on="", interrupt_ms=200, interrupted=True, code=-1, signal=2, stdout=...)
cmd("touch", "ran", files=[{"path": "big", "zeros": 1 << 24}], interrupt_on="", stage="failed",
    interrupted=True, reason="cancelled")
cmd("ls", stdout="out\npid\n")
EOF
}

@test "an interrupt that crosses the end of a step harms nothing" {
    needs_node
    steps <<'EOF'
anyhow = dict(interrupt_on="go", stdout=..., stderr=..., code=..., name=..., interrupted=...)
for run, keep, race, show in [(py, "x = 5", "print('go')", "print(x)"), (sh, "x=5", "echo go", "echo $x"),
                              (sh, "x=5", "echo go; exit", "echo $x"),
                              (py, "import asyncio", "print('go'); await asyncio.sleep(0)", "print(await asyncio.sleep(0, x))"),
                              (js, "let x = 5", "console.log('go')", "console.log(x)")]:
    run(keep)
    for _ in range(50):
        run(race, **anyhow)
        run(show, stdout="5\n")
EOF
}

@test "a step that kills the server breaks the connection" {
    steps <<'EOF'
cmd("sh", "-c", "kill -KILL $PPID", stage="broken", reason="session_lost")
EOF
}

@test "what a contract put in the environment ends with it, and what a step set stays" {
    needs_node
    steps <<'EOF'
show = "echo ${GIVEN-no} ${CHANGED-no} ${OWN-no}"
for run, change, source in [
    (py, "import os; os.environ.update(CHANGED='c', OWN='o')", f"os.system('{show}');"),
    (js, "void Object.assign(process.env, {CHANGED: 'c', OWN: 'o'})",
     f"void require('child_process').execSync('{show}', {{stdio: 'inherit'}})"),
    (sh, "export CHANGED=c OWN=o", f"sh -c '{show}'"),
]:
    run(change, env=["GIVEN=1", "CHANGED=1"])
    run(source, env=["GIVEN=it's\n2", "CHANGED=1", "odd-name=1"], stdout="it's 2 c o\n")
    run(source, stdout="no c o\n")
py("import m", env=["PYTHONPATH=/workspace/p"], files=[{"path": "p/m.py", "text": ""}])
EOF
}

@test "an interpreter that dies or is changed is replaced, and the step says so" {
    steps <<'EOF'
py("import os; x = 1; print('last'); os._exit(3)", code=3, stdout="last\n", ended=True)
py("'x' in dir()", value="False", lost=True)
py("import ctypes; ctypes.string_at(0)", code=-1, signal=11, ended=True)
pid = py("import os; os.getpid()", value=..., lost=True)["value"]
cmd("sh", "-c", f"kill -KILL {pid}")
py("x = 2", lost=True)
py("x", interpreter=["nope"], stage="failed")
py("x", value="2")
py("__debug__", interpreter=["python3", "-O"], value="False", lost=True)
sh("x=1; exec echo replaced", stdout="replaced\n", ended=True)
pid = sh("echo ${x-gone} $$", stdout=has("^gone"), lost=True)["stdout"].split()[1]
cmd("sh", "-c", f"kill {pid}; while test -e /proc/{pid}; do sleep 0.01; done")
sh("echo once", stdout="once\n", lost=True)
EOF
}

@test "Python keeps its variables, and gives a last expression as a notebook does" {
    python_steps <<'EOF'
py("from __future__ import annotations\nx = 20\nprint(__name__)\nx + 1", stdout="__main__\n", value="21")
py("def f(a: undefined): pass\n_ * 2", value="42")
py("'é'; x;  # quiet")
py("None")
py("")
py("[n for n in dir() if n[0] != '_']", value="['annotations', 'f', 'x']")
py("'a' * 10**6", value=has(r"^'a+\n\[\d+ bytes left out\]\na+'$"))
py("x = 3\n" + "#" * 300000 + "\nx", value="3")
py("import sys; sys.argv, sys.path[0]", args=["-a"], value="(['<step 9>', '-a'], '/workspace')")
py(entrypoint="d/e.py", args=["b"], stdout="['d/e.py', 'b'] /workspace/d/e.py 3 4\n",
   files=[{"path": "d/e.py", "text": "import n; print(sys.argv, __file__, x, n.y)"},
          {"path": "d/n.py", "text": "y = 4"}])
py("input()", stdin="one\ntwo\n", value="'one'")
py("input()", **raised("EOFError"))
py("sys.exit(4)", code=4)
py("sys.exit('why')", code=1, stderr="why\n")
py("exit()")
py("input(), x", stdin="again\n", value="('again', 3)")
EOF
}

@test "a Python traceback has the steps' own lines, and none of the driver's" {
    python_steps <<'EOF'
py("def f():\n    raise ValueError('bad')", files=[{"path": name, "text": "1/0"} for name in ("token.py", "traceback.py")])
outcome = py("f()", **raised("ValueError"), message="bad", traceback=has(
    r'^Traceback [^\n]*\n  File "<step 2>", line 1, in <module>\n    f\(\)\n[ ~^\n]*'
    r'  File "<step 1>", line 2, in f\n    raise ValueError\(.bad.\)\nValueError: bad\n$'))
assert outcome["stderr"] == outcome["traceback"]
py("x = (", **raised("SyntaxError"), traceback=has(r'^  File "<step 3>", line 1\n    x = \('))
py("import os; os.environ['absent']", **raised("KeyError"))
py("import inspect; print(inspect.getsource(f))", removals=["token.py"], stdout="def f():\n    raise ValueError('bad')\n\n")
py("class A:\n def __repr__(self): 1/0\nA()", **raised("ZeroDivisionError"), traceback=has("^(?!.*_sbx)"))
py("class E(Exception):\n def __str__(self): 1/0\nraise E", **raised("E"))
py("def r(): r()\nr()", **raised("RecursionError"))
py("import sys; sys.stderr = None; raise OSError('\\udc80')", **raised("OSError"), message="\\udc80")
EOF
}

@test "Python awaits at the top level, on one loop" {
    python_steps <<'EOF'
py("import asyncio\nq = asyncio.Queue() if await asyncio.sleep(0, 1) else 0\ntask = asyncio.ensure_future(asyncio.sleep(0.01, 5))")
py("asyncio.run(asyncio.sleep(0, 6))", value="6")
py("await task", value="5")
py("await asyncio.sleep(0)\n1/0", **raised("ZeroDivisionError"), traceback=has("^(?!.*(_sbx|asyncio/)).*line 2"))
py("try:\n print('go'); await asyncio.sleep(60)\nfinally:\n y = 7", **INTERRUPT, interrupt_ms=50,
   **raised("KeyboardInterrupt"), traceback=has("<step 5>"))
py("await asyncio.sleep(0); raise SystemExit(3)", code=3)
py("await asyncio.sleep(0, y)", value="7")
EOF
}

@test "an interrupt keeps Python's variables, and its earlier children" {
    python_steps <<'EOF'
py("import os, signal, subprocess, time; old = subprocess.Popen(['sleep', '60']); signal.signal(2, signal.SIG_DFL);")
for source in "while True: pass", "time.sleep(60)", "subprocess.run(['sleep', '60'])":
    py("print('go')\n" + source, **INTERRUPT, interrupt_ms=30, **raised("KeyboardInterrupt"),
       traceback=has("^(?!.*_sbx)"))
py("os.system('echo go >/tmp/go; exec tail -f /tmp/go')", **INTERRUPT, value="2")
py("old.poll() is None", value="True")
EOF
}

@test "Python's forks and changes to its streams do not disturb later steps" {
    python_steps <<'EOF'
py("import io, multiprocessing, os, pickle, sys\nclass P: pass\ndef square(n): return n * n")
py("type(pickle.loads(pickle.dumps(P()))) is P", value="True")
py("with multiprocessing.Pool(2) as pool: r = pool.map(square, [2, 3])\nr", value="[4, 9]")
py("pid = os.fork()\nos.waitpid(pid, 0)[1] if pid else 'child'", value="0")
py("pid = os.fork()\nos.waitpid(pid, 0)[1] >> 8 if pid else sys.exit(6)", value="6")
for source in ("sys.stdout.close()", "sys.stdout = io.StringIO()", "del sys.stdout", "sys.stdin.close()",
               "sys.stdout = io.TextIOWrapper(sys.stdout.detach())", "os.closerange(0, 256)",
               "os.dup2(os.open('/dev/null', os.O_WRONLY), 1);"):
    py(source)
    py("print(input())", stdin="works\n", stdout="works\n")
py("sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print('buffered')", stdout="buffered\n")
py("os.closerange(3, 2048); print('end')", stdout="end\n", ended=True)
py("1", value="1", lost=True)
EOF
}

@test "Python saves rich values and open figures once, and a table is only text" {
    /usr/bin/python3 -c 'import importlib.util as u; assert all(map(u.find_spec, ["matplotlib", "pandas", "PIL"]))' ||
        unavailable "pandas, matplotlib and Pillow"
    steps <<'EOF'
def saves(source, *names, **keywords):
    py(source, removals=["out"], **{"value": ..., **keywords})
    cmd("ls", "out", stdout="".join(name + "\n" for name in names))

saves("import pandas; df = pandas.DataFrame({'a': [1]}); df.head()", value="   a\n0  1")
saves("display(df, 'text')", "display-1.html", stdout="   a\n0  1\ntext\n")
saves("class H:\n def __init__(self, t): self.t = t\n def _repr_html_(self): return self.t\nH('<b>')", "display-1.html")
saves("H('<script>')")
saves("H")
saves("class S:\n def _repr_svg_(self): return '<svg/>'\ndisplay(S()); S()", "figure-1.svg", "figure-2.svg")
saves("import PIL.Image; PIL.Image.new('CMYK', (2, 2))", "figure-1.png")
saves("import matplotlib.pyplot as plt; plt.rc('figure', dpi=20); plt.plot([1])", "figure-1.png", stderr=...)
saves("plt.get_fignums()", value="[]")
saves("plt.plot([1]); plt.savefig('out/own.png')", "own.png")
saves("figure, axes = plt.subplots(); figure", "figure-1.png")
saves("plt.figure(); 0")
EOF
}

@test "the shell keeps its state, whatever ends a step" {
    steps bash dash <<'EOF'
sh("mkdir d; cd d; plain='a\nb'; export shared=2; sleep 60 & pid=$!")
for source, code in ("exit 3", 3), ("set -e; false; echo no", 1), ("f() { exit 4; }; f >/dev/null", 4), ("kill $$; echo no", 143):
    sh(source, code=code)
for source in "if", "set -u; echo $unset", ": ${unset:?}":
    assert sh(source, code=..., stderr=has("."))["code"] > 0
sh("false; echo $unset \"$plain\" $PWD; sh -c 'echo $plain $shared'; kill $pid", stdout="a\nb /workspace/d\n2\n")
sh("trap 'echo bye $?' EXIT; (exit 5)", stdout="bye 5\n", code=5)
sh("trap 'echo bye' EXIT; exit 6", stdout="bye\n", code=6)
sh("exec >/dev/null 2>&1 3>&- 4>&-")
sh('read -r line; echo "$line" $# "$1"', args=["a'b"], stdin="in\n", stdout="in 1 a'b\n")
sh(entrypoint="e.sh", files=[{"path": "e.sh", "text": "echo $shared $#; exit 2"}], stdout="2 0\n", code=2)
sh("sleep 60 & pid=$!")
sh("echo go >/tmp/go; tail -f /tmp/go; echo no", **INTERRUPT, code=130)
sh("echo go; while :; do :; done", **INTERRUPT, code=130)
sh("sh -c 'trap \"\" INT; echo go; sleep 60'", **INTERRUPT, code=130, stderr=...)
sh("kill $pid; echo $shared", stdout="2\n")
EOF
}

@test "bash keeps functions, arrays and jobs, and names a step's lines" {
    steps <<'EOF'
sh("shopt -s extglob\nf() { case $1 in +(a)) echo $1; esac; }")
sh("declare -A map=([k]=v); list=(1 '2 3'); readonly fixed=1; IFS=:; (exit 3) &")
sh("wait $!", code=3)
sh("g() { local inner=1; exit; }; g")
sh('f aa; echo ${map[k]} "${list[1]}" $fixed "$IFS"', stdout="aa\nv 2 3 1 :\n")
sh("true\nnope", code=127, stderr="<step 6>: line 2: nope: command not found\n")
sh("set -x; trap : USR1; true", stderr=has(r"^\++ trap : USR1\n\++ true\n$"))
sh("set -o pipefail; trap 'echo error' ERR")
sh("false | true")
sh("false; echo no", interpreter=["bash", "-e"], code=1, lost=True)
sh("x=1; trap 'echo bye' EXIT; exit 2", interpreter=["bash", "--posix"], stdout="bye\n", code=2, lost=True)
sh("echo $x", interpreter=["bash", "--posix"], stdout="1\n")
EOF
}

@test "JavaScript keeps its declarations, which can be made again" {
    needs_node
    steps <<'EOF'
js("const a = 1; let b = 2\nclass C { x = a }\nconsole.log(f())\nfunction f() { return a }\nnew C", stdout="1\n", value="C { x: 1 }")
js("let a = 5, b\nconst {c, d: [e = 2]} = {c: 1, d: []}\nclass C {};\n[f(), b, c, e]", value="[ 5, undefined, 1, 2 ]")
js("for (var i = 0; i < 3; i++) await i\n{ let inner }\nfor await (const n of [1]) i += await n")
js("const crypto = require('crypto'); [i, typeof inner, typeof crypto.createHash]", value="[ 4, 'undefined', 'function' ]")
js("import v, {w as x} from './m.mjs'\nimport * as p from 'path'\nv + x + p.sep + (await import('./m.mjs')).w",
   files=[{"path": "m.mjs", "text": "export default 1; export const w = 2"}], value="'3/2'")
js("import {nope} from 'fs'", **raised("SyntaxError"))
js(entrypoint="d/e.js", args=["x"], stdout="true [ '/workspace/d/e.js', 'x' ] 3 5\n", files=[
    {"path": "d/e.js", "text": "#!/bin/node\nconsole.log(require.main === module, process.argv.slice(1), require('./n'), a)"},
    {"path": "d/n.js", "text": "module.exports = 3"}])
for text in "one", "two":
    js("let t = ''; for await (const piece of process.stdin) t += piece; t", stdin=text, value=repr(text))
js("void process.stdout.end()")
js("console.log('x'.repeat(1e6))", stdout="x" * 10**6 + "\n")
EOF
}

@test "a JavaScript error or exit ends only its step" {
    needs_node
    steps <<'EOF'
js("function f() {\n  throw new RangeError('bad')\n}")
js("await 0\nf()", **raised("RangeError"), message="bad",
   traceback="RangeError: bad\n    at f (<step 1>:2:9)\n    at <step 2>:2:1\n")
js("let x = ;", **raised("SyntaxError"), traceback="<step 3>:1\nlet x = ;\n        ^\n\nSyntaxError: Unexpected token\n")
js("throw new Error('a', {cause: new Error('b')})", **raised("Error"), traceback=has("^(?!.*(_sbx|node:)).*Error: b"))
js("throw 5", **raised("Uncaught"), message="5")
js("void setTimeout(f)", **raised("RangeError"))
js("void Promise.reject(new TypeError)", **raised("TypeError"))
js("try { process.exit(3) } catch { console.log('no') }", code=3)
js("(async () => { await 0; process.exit(4) })().catch(console.error)", code=4)
js("void (process.exitCode = 5)", code=5)
js("process.on('SIGINT', () => {}); var turns = 0")
for source in ("for (;;);", "await 0; for (;;);", "for (;;) await 0", "require('child_process').execSync('sleep 60')",
               "for (;;) { await require('timers/promises').setTimeout(5); turns++ }"):
    js("console.log('go');" + source, **INTERRUPT, interrupt_ms=30, **raised("Error"))
js("for (;;) console.log('go')", **{**INTERRUPT, "stdout": ...}, **raised("Error"))
js("console.log('heard')", stdout="heard\n")
js("const before = turns; await new Promise((go) => setTimeout(go, 30)); turns - before", value="0")
EOF
}

@test "a JavaScript step waits for work that it did not await, but not for a server or an interval" {
    needs_node
    steps <<'EOF'
js("setTimeout(() => require('fs').readFile('/dev/null', () => console.log('late')), 20); 1", stdout="late\n", value="1")
js("async function main() { await new Promise((go) => setTimeout(go, 20)); return 2 }\nmain()", value="2")
js("var ticks = 0; setInterval(() => ticks++, 1); setTimeout(console.log, 60000, 'never');"
   "void require('http').createServer((_, reply) => reply.end('hi')).listen(8000, '127.0.0.1')")
py("import urllib.request as r; r.urlopen('http://127.0.0.1:8000').read()", value="b'hi'")
js("let n = 0; const again = () => ++n < 20 ? setTimeout(again, 1) : console.log(ticks > 0); void again()", stdout="true\n")
EOF
}
