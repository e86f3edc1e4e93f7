#!/usr/bin/env bats
# A Python program that is forked from a template behaves as in a new interpreter, or else gets one.
#
# SBX_TEST_PYTHON  the interpreter, except where numpy is needed; default: /usr/bin/python3

load helpers

setup() {
    common_setup
    modules=$BATS_TEST_TMPDIR/modules
    mkdir "$modules"
    use_python "${SBX_TEST_PYTHON:-/usr/bin/python3}"
}

teardown() {
    if [[ -n ${runner:-} ]]; then
        exec {requests}>&-
        wait "$runner"
    fi
    common_teardown
}

# use_python COMMAND: as the items of a YAML list.
use_python() {
    export SBX_POLICY=$BATS_TEST_TMPDIR/policy.yaml
    cat >"$SBX_POLICY" <<EOF
version: test
runtimes:
  python: {command: [$1], paths: [$modules], env: {PYTHONPATH: $modules}}
$LINT_ONLY_WARNS
EOF
}

needs_modules() {
    use_python /usr/bin/python3
    /usr/bin/python3 -c 'import importlib.util as u, sys
sys.exit(not all(map(u.find_spec, sys.argv[1:])))' "$@" || unavailable "the Python modules $*"
}

# module NAME < SOURCE
module() { cat >"$modules/$1.py"; }

# seal < TABLE: each program follows a line "## NAME", which may end with more of its request.
seal() {
    jq -cRs 'split("\n## ")[] | ltrimstr("## ")
        | capture("(?<name>[^{\n]*)(?<more>.*)\n?(?<code>(.|\n)*)")
        | (if .more == "" then {} else .more | fromjson end) as $more
        | ($more.entrypoint // "main.py") as $path
        | {labels: {name: (.name | rtrimstr(" "))}, entrypoint: $path,
            files: {($path): (.code + "\n")}} * $more
        | .files |= [to_entries[] | {path: .key, content: .value}]' | sbx-contract >contracts
}

# compare OPTION... < TABLE: runs it cold, and then with those options, which is captured. A program
# must be forked unless its name begins with "cold", and must succeed unless it has "fails" in it.
compare() {
    local seen='{name: .labels.name, reason, exit_code, signal, stdout, stderr,
        artifacts: [.artifacts[] | {path, sha256}]}'
    seal
    sbx-contract --retry <contracts | sbx-run | jq "$seen" >cold
    capture sbx-run "$@" <contracts
    jq "$seen" <<<"$output" | diff -u cold -
    expect_all --argjson count "$(wc -l <contracts)" 'length == $count'
    jq -c 'select(.start != (if .labels.name | startswith("cold") then "cold" else "forked" end)
        or (.exit_code == 0) == (.labels.name | contains("fails")))
        | {name: .labels.name, start, message, stderr}' <<<"$output" | diff /dev/null -
}

# refused SOURCE SENTENCE: a module of that source cannot be preloaded.
refused() {
    module bad <<<"$1"
    capture sbx-run --preload bad </dev/null
    ((status != 0)) || show_captured "expected a refusal of: $1"
    expect_stderr "$2"
}

@test "a forked program sees the interpreter that a new one would be" {
    compare --warm 1 <<'EOF'
## main
print(list(globals()), __file__, __name__, __cached__, __spec__, __package__, __doc__)
print(type(__loader__), vars(__loader__), __builtins__)
## sys {"args": ["a b", "", "é", "-c"]}
import sys
print(sys.argv, getattr(sys, "orig_argv", 0), sys.path, sys.flags, sys.executable)
print(list(sys.modules), sys.builtin_module_names, sorted(vars(sys)), sys.exc_info())
print(len(sys.meta_path), sorted(sys.path_importer_cache), sys.excepthook, sys._getframe().f_back)
## a script in a directory {"entrypoint": "src/run.py", "files": {"src/near.py": "X = 1"}}
import sys, near
print(__file__, sys.argv, sys.path[0], near.X)
## variables {"env": {"MODE": "test", "EMPTY": ""}}
import os, subprocess
print(os.environ, os.environb[b"MODE"], type(os.environ._data))
subprocess.run("env")
## proc {"args": ["x"], "env": {"MODE": "test"}}
import os
for name in "cmdline", "environ", "comm":
    print(open("/proc/self/" + name, "rb").read())
print(os.listdir("/proc/self/fd"), sorted(os.listdir()), os.listdir("/tmp"), os.umask(0))
## recursion
def depth(n):
    try:
        return depth(n + 1)
    except RecursionError:
        return n
print(depth(0))
## signals
import signal
print([signal.getsignal(n) for n in range(1, 32)], signal.pthread_sigmask(signal.SIG_BLOCK, []))
print([line for line in open("/proc/self/status") if line.startswith(("SigIgn", "SigBlk"))])
signal.signal(signal.SIGALRM, lambda *_: exit(print("alarm")))
signal.setitimer(signal.ITIMER_REAL, 0.01)
while True:
    pass
## stdin {"stdin": "one\r\ntwo\né\n"}
import sys
print(repr(input()), sys.stdin.seekable(), sys.stdin.seek(0), list(sys.stdin), sys.stdin.tell())
for s in sys.stdin, sys.stdout, sys.stderr:
    print(s, s.buffer, s.errors, s.seekable(), s.line_buffering, s.write_through, s.isatty())
## no stdin fails
input()
## a flood of output
for i in range(10000):
    print(i)
## a coding cookie
# coding: latin-1
print(ascii("é"))
## a byte order mark {"files": {"main.py": "\ufeffprint('é')"}}
## warnings
import warnings
warnings.warn("old", DeprecationWarning)
## threads
import threading, time
print(threading.current_thread().name, threading.active_count())
threading.Thread(target=lambda: (time.sleep(0.05), print("late"))).start()
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
## fork
import os, sys
if os.fork() == 0:
    sys.exit(7)
print(os.wait()[1])
## multiprocessing
import multiprocessing
def square(x):
    return x * x
if __name__ == "__main__":
    for method in "fork", "spawn":
        pool = multiprocessing.get_context(method).Pool(1)
        print(pool.map(square, [2, 3]))
        pool.close()
        pool.join()
EOF
}

endings() {
    cat <<'EOF'
## an exception fails
import atexit, sys
atexit.register(lambda: print("__file__" in globals(), repr(sys.last_value)))
def f():
    raise ValueError("x") from KeyError(1)
f()
## a syntax error fails
print(1)
return
## exit with nothing
import atexit
atexit.register(lambda: print(__file__))
raise SystemExit
## exit with a number fails
exit(259)
## exit with True fails
exit(True)
## exit with a huge number fails
exit(1 << 70)
## exit with text fails
exit("no")
## exit with a tuple fails
raise SystemExit(1, 2)
## exit with a subclass fails
class Done(SystemExit):
    code = 5
raise Done
## an interrupt fails
import atexit, os, time
atexit.register(print, "atexit")
os.kill(os.getpid(), 2) or time.sleep(5)
## an excepthook that exits fails
import sys
sys.excepthook = lambda *_: sys.exit(9)
1 / 0
## a broken excepthook fails
import sys
sys.excepthook = lambda *_: [][0]
1 / 0
## a flush that fails
import os, sys
sys.stdout.reconfigure(write_through=False)
print("lost")
os.close(1)
import atexit
atexit.register(print, "lost too")
## a closed stdout
import sys
sys.stdout.close()
## a replaced stdout
import atexit, io, sys
sys.stdout = io.TextIOWrapper(open(1, "wb", closefd=False))
atexit.register(print, "buffered")
## a buffered stdout
import atexit, sys
sys.stdout.reconfigure(write_through=False)
atexit.register(print, "buffered")
## atexit
import atexit
atexit.register(print, "second")
atexit.register(print, "first")
## cleared atexit
import atexit
atexit.register(print, "never")
atexit._clear()
## unclosed files
import json, os
text = open("out/text.txt", "w")
text.write("text")
json.kept = open("out/kept.txt", "w")
json.kept.write("kept")
def cycle():
    pass
## a warning of an unclosed file
import warnings
warnings.simplefilter("always")
file = open(__file__)
## an unclosed database
import sqlite3
db = sqlite3.connect("out/db.sqlite")
db.execute("pragma journal_mode=wal")
db.execute("create table t(x)")
## finalizers
import os
class Noisy:
    def __init__(self, name):
        self.name = name
    def __del__(self, write=os.write):
        write(1, self.name)
a, b = Noisy(b"a"), Noisy(b"b")
## a finalizer that a module holds
import os
class Noisy:
    def __del__(self, write=os.write):
        write(1, b"freed")
os.kept = Noisy()
## a finalizer after exit fails
class Noisy:
    __slots__ = ()
    def __del__(self):
        print("freed")
a = Noisy()
exit(3)
## a finalizer that is frozen
import gc
class Noisy:
    __del__ = print
a = Noisy()
gc.freeze()
## a suspended generator
def numbers():
    try:
        yield 1
    finally:
        print("finally")
it = numbers()
next(it)
## a generator in a with
import contextlib
def numbers():
    with contextlib.ExitStack() as stack:
        stack.callback(print, "left")
        yield 1
it = numbers()
next(it)
## a weak reference
import functools, os, weakref
target = {1}
os.kept = weakref.ref(target, functools.partial(lambda _, write=os.write: write(1, b"gone")))
weakref.finalize(target, print, "finalize")
## a tracer
import sys
sys.settrace(lambda frame, *_: "sbx" in frame.f_code.co_filename and print(frame) or None)
## C's stdio
import ctypes
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
libc.fputs(b"from C", ctypes.c_void_p(libc.fopen(b"out/c.txt", b"w")))
libc.puts(b"from C")
## replaced builtins
import builtins
builtins.set = builtins.any = builtins.map = print
EOF
}

@test "a forked program ends as in a new interpreter" {
    compare --warm 1 < <(endings)
}

@test "it ends the same among preloaded modules" {
    compare --preload json --preload logging --preload multiprocessing \
        < <(endings | sed '/^## /a import json, logging, multiprocessing')
}

@test "a preloaded module has its exit functions, finalizers, streams and signal handlers" {
    module kept <<'EOF'
import atexit, os, signal, sys
from sys import stdin
class Noisy:
    def __del__(self, write=os.write):
        write(1, b"freed")
noisy = Noisy()
atexit.register(print, "atexit")
signal.signal(signal.SIGUSR1, lambda *_: print("signal"))
os.environ["SET_BY_IMPORT"] = "1"
del os.environ["SHELL"]
sys.path.append("/appended")
EOF
    compare --preload kept --preload threading <<'EOF'
## uses it {"stdin": "line\n", "env": {"MODE": "test"}}
import kept, os, signal, sys, threading
os.kill(os.getpid(), signal.SIGUSR1)
print(kept.stdin.read(), kept.stdin.seekable(), os.environ, sys.path)
print(getattr(threading.main_thread(), "native_id", os.getpid()) == os.getpid())
os.system("env")
EOF
    expect '.stdout | startswith("signal\nline") and endswith("atexit\nfreed")'
}

@test "each run has its own copy of the files and descriptors that an import left" {
    module kept <<'EOF'
import os
source = open(__file__, "rb", buffering=0)
source.read(3)
null = open("/dev/null", "rb")
os.makedirs(os.path.expanduser("~/.cache/kept"))
for path in os.path.expanduser("~/.cache/kept/a"), "/tmp/b", "/dev/shm/c":
    with open(path, "w") as file:
        file.write("imported")
os.symlink("b", "/tmp/link")
EOF
    local program='import kept, os
print(kept.source.read(6).decode(), kept.null.read(), os.get_inheritable(kept.source.fileno()))
for path in os.path.expanduser("~/.cache/kept/a"), "/tmp/link", "/dev/shm/c":
    with open(path, "r+") as file:
        print(file.read(), file.write("changed"))'
    compare --preload kept < <(printf '## run\n%s\n' "$program" "$program")
    expect '.stdout | startswith("ort os") and (contains("changed") | not)'
    compare --preload kept <<<$'## cold without them {"env": {"TZ": "UTC"}}\n'"$program"
}

@test "a variable that the start-up or an import read makes a start cold" {
    module reader <<'EOF'
import ctypes, os
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
VALUES = os.environ.get("IN_PYTHON"), os.getenvb(b"AS_BYTES"), getenv(b"IN_C")
EOF
    compare --preload reader <<'EOF'
## another variable {"env": {"MODE": "test"}}
import os, reader; print(reader.VALUES, os.environ["MODE"])
## another memory limit {"memory_bytes": "128Mi"}
import os; print(os.environ["GOMEMLIMIT"])
## cold in Python {"env": {"IN_PYTHON": "1"}}
import reader; print(reader.VALUES)
## cold as bytes {"env": {"AS_BYTES": "1"}}
import reader; print(reader.VALUES)
## cold in C {"env": {"IN_C": "1"}}
import reader; print(reader.VALUES)
## cold by the interpreter {"env": {"PYTHONHASHSEED": "1"}}
print(hash("a"))
## cold by libc {"env": {"TZ": "EST5"}}
import time; print(time.tzname)
## cold when set by the script
import os
os.environ['IN_PYTHON'] = "1"
import reader; print(reader.VALUES)
## read by the script
import os, reader
os.environ["MODE"] = "1"
print(os.environ.get("IN_PYTHON"), reader.VALUES)
EOF
    module copier <<<'import os; ALL = dict(os.environ)'
    compare --preload copier <<'EOF'
## the same variables
import copier; print(copier.ALL)
## cold when all were read {"env": {"MODE": "test"}}
import copier; print(copier.ALL)
EOF
    module sitecustomize <<<'import os, sys; sys.early = os.environ.get("EARLY")'
    compare --warm 1 <<'EOF'
## another variable {"env": {"MODE": "test"}}
import sys; print(sys.early)
## cold by site {"env": {"EARLY": "1"}}
import sys; print(sys.early)
EOF
}

@test "a file that an import would have found makes a start cold" {
    module seeker <<'EOF'
import colorsys
try:
    import optional
except ImportError:
    optional = None
EOF
    compare --preload seeker <<'EOF'
## another file {"files": {"other.py": "", "colorsys.txt": "", "sub/colorsys.py": ""}}
import seeker; print(seeker.colorsys)
## cold for a module {"files": {"colorsys.py": ""}}
import seeker; print(seeker.colorsys)
## cold for a package {"files": {"colorsys/__init__.py": ""}}
import seeker; print(seeker.colorsys)
## a directory that is no package {"files": {"colorsys/data.py": ""}}
import seeker; print(seeker.colorsys)
## cold for one that was not found {"files": {"optional.py": ""}}
import seeker; print(seeker.optional)
## cold for a namespace package that was not found {"files": {"optional/data.py": ""}}
import seeker; print(seeker.optional.__name__)
## a module that is loaded before any script {"files": {"os.py": "", "sys.py": ""}}
import os; print(os.sep)
## cold for the script itself {"entrypoint": "colorsys.py"}
print(__name__)
if __name__ == "__main__":
    import seeker
## cold in a directory that the script adds {"files": {"sub/colorsys.py": ""}}
import sys
sys.path.insert(0, "sub")
import seeker; print(seeker.colorsys)
## a directory that the script adds {"files": {"sub/other.py": ""}}
import sys
sys.path.insert(0, "sub")
import other, seeker; print(seeker.colorsys)
EOF
    sed -i 's|PYTHONPATH: |&/workspace/lib:|' "$SBX_POLICY"
    compare --preload seeker <<'EOF'
## another file on the search path {"files": {"lib/other.py": ""}}
import other, seeker; print(other, seeker.colorsys)
## cold for a module there {"files": {"lib/colorsys.py": ""}}
import seeker; print(seeker.colorsys)
## cold for what site imports {"files": {"lib/sitecustomize.py": "print('site')"}}
EOF
}

@test "options in a shebang, and a zip archive, make a start cold" {
    compare --warm 1 <<'EOF'
## no options
#!/usr/bin/python3
print(__debug__)
## cold for an option
#!/usr/bin/python3 -O
print(__debug__)
EOF
    echo 'print(__loader__)' >__main__.py
    /usr/bin/python3 -m zipfile -c archive.py __main__.py
    capture sbx-run --warm 1 < <(sbx-contract --waive syntax archive.py)
    expect '.start == "cold" and (.stdout | contains("zipimporter"))'
}

@test "the runtime's own options are kept" {
    local options
    for options in -I -S '-O, -W, always'; do
        use_python "${SBX_TEST_PYTHON:-/usr/bin/python3}, $options"
        compare --warm 1 <<'EOF'
## flags
import sys
print(sys.flags, sys.path, getattr(sys, "orig_argv", 0), __debug__)
file = open(__file__)
EOF
    done
}

@test "random numbers differ between the runs of one template, unless an import seeded them" {
    needs_modules numpy ssl
    module dice <<'EOF'
import multiprocessing, os, random, ssl, tempfile, uuid
import numpy.random as npr
TEMPLATE = os.urandom(8).hex()
own, fixed = random.Random(), random.Random(1)
from_kernel = random.Random(os.urandom(16))
generator, fixed_generator = npr.default_rng(), npr.default_rng(1)
legacy, fixed_legacy = npr.RandomState(), npr.RandomState(1)
sequence = npr.SeedSequence()
legacy.normal(), npr.random(), own.gauss(0, 1), ssl.RAND_bytes(1), tempfile.mktemp()
def fresh():
    return [random.random(), own.gauss(0, 1), from_kernel.random(), npr.random(),
        generator.random(), legacy.normal(), npr.default_rng(sequence.spawn(1)[0]).random(),
        ssl.RAND_bytes(8), os.urandom(8), uuid.uuid4(), tempfile.mktemp(),
        bytes(multiprocessing.current_process().authkey)]
def constant():
    return [fixed.random(), fixed_generator.random(), fixed_legacy.random()]
EOF
    local code='import dice, json
print(json.dumps([dice.TEMPLATE, dice.constant(), list(map(str, dice.fresh()))]))'
    capture sbx-run --preload dice < <(for _ in 1 2 3; do sbx-contract -c "$code"; done)
    expect '.start == "forked" and .exit_code == 0'
    expect_all 'map(.stdout | fromjson) | length == 3 and (map(.[:2]) | unique | length == 1)
        and (map(.[2]) | transpose | length == 12 and all(unique | length == 3))'

    module seeds <<<'import random, numpy; random.seed(1); numpy.random.seed(1)'
    module unseeds <<<'import seeds, random, numpy; random.seed(); numpy.random.seed()'
    code='import seeds, random, numpy; print([random.random(), numpy.random.random()])'
    compare --preload seeds <<<"## seeded"$'\n'"$code"
    capture sbx-run --preload unseeds < <(for _ in 1 2; do sbx-contract -c "$code"; done)
    expect_all 'all(.start == "forked")
        and (map(.stdout | fromjson) | transpose | map(unique | length) == [2, 2])'
}

@test "pandas and matplotlib give the same output, and a matplotlibrc makes a start cold" {
    needs_modules pandas matplotlib
    compare --preload pandas --preload matplotlib.pyplot <<'EOF'
## a chart {"env": {"MODE": "test"}}
import matplotlib.pyplot as plt, pandas
sums = pandas.DataFrame({"a": [1, 2, 1], "b": [1.0, 2, 3]}).groupby("a").b.sum()
print(sums)
sums.plot()
plt.show()
## cold for settings {"files": {"matplotlibrc": "lines.linewidth: 7"}}
import matplotlib
print(matplotlib.rcParams["lines.linewidth"])
EOF
    expect_all '.[0].artifacts[0].path == "out/figure-1.png" and .[1].stdout == "7.0\n"'
}

@test "an import that leaves what a fork would lose or share is refused" {
    refused 'import threading, time
threading.Thread(target=time.sleep, args=(60,), name="poller", daemon=True).start()' \
        'left a thread running (poller)'
    refused 'import subprocess; child = subprocess.Popen(["sleep", "60"])' 'left a child process'
    refused 'import signal; signal.alarm(60)' 'left a timer set'
    refused 'import mmap; memory = mmap.mmap(-1, 4096)' 'left shared memory that can be written'
    refused 'log = open("/tmp/log", "w")' 'left /tmp/log open for writing'
    refused 'import os; os.pipe()' 'left pipe:['
    refused 'import socket; s = socket.socket()' 'left socket:['
    refused 'open("/tmp/big", "w").write("x" * 3000000)' 'left more than 2 MiB'
    refused 'open("/workspace/made", "w").close()' 'left /workspace/made in the workspace'
    refused 'import os; os.chdir("/tmp")' 'changed the directory to /tmp'

    module tidy <<'EOF'
import mmap, signal, subprocess, threading
thread = threading.Thread()
thread.start()
thread.join()
subprocess.run("true")
signal.alarm(60)
signal.alarm(0)
memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE)
open("/tmp/log", "w").close()
EOF
    compare --preload tidy <<<$'## tidy\nimport tidy'
}

@test "a module that cannot be imported, or a command that is not Python, is one clear sentence" {
    refused 'import absent' "cannot import bad: ModuleNotFoundError: No module named 'absent'"
    refused 'raise ValueError("two\nlines")' 'cannot import bad: ValueError: two lines'
    refused 'exit(0)' 'cannot import bad: SystemExit: 0'
    use_python /bin/sh
    refused '' "the runtime's command is not CPython itself"
}

# start_runner SOURCE: it preloads that as package.part.
start_runner() {
    mkdir "$modules/package"
    module package/__init__ </dev/null
    module package/part <<<"$1"
    mkfifo pipe
    : >results
    sbx-run --preload package.part <pipe >results 3>&- &
    runner=$!
    exec {requests}>pipe
}

has_answered() { (($(wc -l <results) >= $1)); }

# forks_with VERSION: the next run is forked, and sees that.
forks_with() {
    local count=$(($(wc -l <results) + 1))
    sbx-contract -c 'import package.part; print(package.part.VERSION)' >&"$requests"
    eventually has_answered "$count"
    tail -n1 results | jq -e --arg seen "$1" '.start == "forked" and .stdout == $seen + "\n"'
}

@test "a template is replaced when a file that it loaded changes, and not for a new __pycache__" {
    start_runner 'import os; VERSION = os.urandom(8).hex()'
    local first
    forks_with none || true
    first=$(jq -r .stdout results)
    mkdir "$modules/package/__pycache__"
    touch "$modules/package/__pycache__/part.pyc"
    forks_with "$first"
    forks_with "$first"
    module package/part <<<'VERSION = "second"'
    eventually forks_with second
}

@test "a template is replaced when a file changed while it was importing" {
    mkdir "$modules/flags"
    start_runner "import os; VERSION = 'first'
os.system('for _ in \$(seq 400); do [ -e $modules/flags/go ] || sleep 0.05; done')"
    eventually pgrep -f "$modules/flags/go"
    module package/part <<<'VERSION = "second"'
    touch "$modules/flags/go"
    eventually forks_with second
    run ! grep -q '"stdout":"first' results
}
