"""What the benchmarks share. Each takes the arguments BIN [ROUNDS]."""

import contextlib
import os
import shutil
import statistics
import sys
import tempfile
import time

BIN = os.path.abspath(sys.argv[1])
ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 and sys.argv[2].isdigit() else 200
NOWHERE = os.open(os.devnull, os.O_RDWR)
ENV = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}

BWRAP = [shutil.which("bwrap"), "--unshare-all", "--ro-bind", "/usr", "/usr"]
for directory in ("/bin", "/lib", "/lib64"):
    if os.path.islink(directory):
        BWRAP += ["--symlink", os.readlink(directory), directory]
    elif os.path.isdir(directory):
        BWRAP += ["--ro-bind", directory, directory]
BWRAP += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


@contextlib.contextmanager
def scratch_directory():
    """It lies beside the build, so that the audit log is on a real disk."""
    with tempfile.TemporaryDirectory(dir=os.path.dirname(BIN)) as scratch:
        os.chdir(scratch)
        ENV["SBX_STATE_DIR"] = f"{scratch}/state"
        yield


def spawn(argv, stdin=None, stdout=None):
    actions = [(os.POSIX_SPAWN_DUP2, NOWHERE if stdout is None else stdout, 1)]
    actions += [(os.POSIX_SPAWN_DUP2, NOWHERE if stdin is None else stdin, 0)]
    return os.posix_spawn(argv[0], argv, ENV, file_actions=actions)


def wait(*pids, accepted=(0,)):
    for pid in pids:
        if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) not in accepted:
            sys.exit("bench: a run failed, so its time would mean nothing")


def save(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return os.path.abspath(name)


def interleave(ours, theirs, rounds, idle):
    """The median seconds of each. They take turns at going first."""
    times = {ours: [], theirs: []}
    for turn in range(-1, rounds):  # the first fills the caches
        for action in (ours, theirs) if turn % 2 else (theirs, ours):
            time.sleep(idle)
            start = time.perf_counter()
            action()
            if turn >= 0:
                times[action].append(time.perf_counter() - start)
    return statistics.median(times[ours]), statistics.median(times[theirs])


def report(name, figures, value, target, is_met):
    print(f"{name:<26}{figures:<36}{value:<9}target {target:<8}{'met' if is_met else 'MISSED'}", flush=True)
    return is_met
