"""Times sbx-exec --workdir on a large repository, and a build of sbx inside it.

workdir.py BIN [ROUNDS]

The repository has 100,000 tracked files, 2 GiB of ignored data and a .env. The search for secrets
costs one stat(2) for each directory, so the files are laid out twice: 100 to a directory, and 10.
"""

import os
import shutil
import subprocess
import sys
import time

from harness import BIN, BWRAP, ENV, ROUNDS, interleave, report, save, scratch_directory, spawn, wait

EXEC = f"{BIN}/sbx-exec"
TOP = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
IDLE_SECONDS = 0.05
FILES = 100_000
EDITS = "echo more >>d0/d0/f0; echo new >d1/d1/new; rm d2/d2/f2"


def run(*argv):
    done = subprocess.run(argv, env=ENV, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        sys.exit(f"bench: {argv} failed: {done.stderr.decode()[-2000:]}")


def make_repository(name, files, per_directory, data_bytes):
    for number in range(files):
        directory = number // per_directory
        path = f"{name}/d{directory // 100}/d{directory % 100}"
        if number % per_directory == 0:
            os.makedirs(path)
        save(f"{path}/f{number % per_directory}", b"a line\n" * 100)
    save(f"{name}/.gitignore", b"/data\n.env\n")
    save(f"{name}/.env", b"TOKEN=1\n")
    with open(f"{name}/data", "wb") as data:
        os.posix_fallocate(data.fileno(), 0, data_bytes)
    run("git", "-C", name, "init")
    run("git", "-C", name, "add", ".")
    run("git", "-C", name, "-c", "user.name=b", "-c", "user.email=b@example.com", "commit", "-m", "b")
    os.sync()
    return os.path.abspath(name)


def inside(directory, *arguments):
    return lambda: wait(spawn([EXEC, "--workdir", directory, *arguments]))


def bubblewrap():
    wait(spawn(BWRAP + ["/bin/true"]))


def compare(name, ours, peer_name, theirs, target):
    """Each run says what it hid, so stderr is put aside."""
    stderr = os.dup(2)
    with open("stderr", "wb") as file:
        os.dup2(file.fileno(), 2)
    try:
        mine, peer = interleave(ours, theirs, ROUNDS, IDLE_SECONDS)
    except SystemExit as failure:
        with open("stderr") as file:
            sys.exit(f"{failure}: {file.read()[-1000:]}")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    figures = f"{mine * 1000:.2f} ms, {peer_name} {peer * 1000:.2f} ms"
    return report(name, figures, f"{mine / peer:.2f}x", f"<={target}x", mine / peer <= target)


def bench_start(small, per_directory):
    large = make_repository("large", FILES, per_directory, 2 << 30)
    start = inside(large, "/bin/true")
    began = time.perf_counter()
    run(EXEC, "--workdir", large, "/bin/true")
    print(f"{FILES // per_directory} directories; the first start took {time.perf_counter() - began:.2f} s")
    results = [
        compare("--workdir, start", start, "bubblewrap", bubblewrap, 2),
        compare("--workdir, by size", start, "ten files", inside(small, "/bin/true"), 1.05),
        compare("--diff, three edits", inside(large, "--diff", "patch", "sh", "-c", EDITS), "bubblewrap", bubblewrap, 5),
    ]
    with open("patch") as patch:
        assert patch.read().count("diff --git") == 3
    shutil.rmtree(large)
    return all(results)


def bench_build():
    shutil.copytree(TOP, "sbx", symlinks=True, ignore=lambda at, _: ["build", ".git"] if at == TOP else [])
    save("sbx/.gitignore", b"/build\n")
    make = ["make", "-s", "-C", os.path.abspath("sbx")]
    times = []
    for prefix in [EXEC, "--workdir", "sbx", "--"], []:  # the first leaves nothing behind
        began = time.perf_counter()
        run(*prefix, *make)
        times.append(time.perf_counter() - began)
    ours, bare = times
    return report("--workdir, building sbx", f"{ours:.1f} s, bare {bare:.1f} s", f"{ours / bare:.2f}x", "<=1.1x", ours / bare <= 1.1)


if __name__ == "__main__":
    with scratch_directory():
        ten_files = make_repository("small", 10, 10, 1)
        sys.exit(not all([bench_start(ten_files, 100), bench_start(ten_files, 10), bench_build()]))
