"""changes.py dir|workdir SEED ROUNDS: random edits of a random tree, made bare and in a sandbox. The
patch must turn the tree into the bare one and back, and so must --apply.
changes.py kill COUNT: SIGKILL at that many moments of an --apply."""

import glob
import io
import json
import os
import random
import shutil
import stat
import subprocess
import sys
import time

NAMES = [b"a", b"b", b"a.c", b"a b", b" lead", b"trail ", b"-n", b"tab\t", b"new\nline", b'"q"', b"back\\slash",
         "é☃".encode(), b"\x1b[31m", b"dev", b"null", b"a b b", b"*", b"#", b"cr\r", b"x" * 200]
LINES = [b"", b"}", b"-- a", b"++ b", b"@@ -1 +1 @@", b"\\ No newline at end of file", b"diff --git a/a b/a",
         b" ", b"\xff\xfe", b"same", b"same"]

EDITOR = r"""
import json, os, shutil, sys
def clear(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
for verb, path, data in json.load(sys.stdin):
    path, data = bytes.fromhex(path), bytes.fromhex(data)
    if verb in ("remove", "mkdir", "create", "link"):
        clear(path)
    if verb == "mkdir":
        os.mkdir(path)
    elif verb in ("create", "write"):
        with open(path, "wb") as file:
            file.write(data)
    elif verb == "link":
        os.symlink(data, path)
    elif verb == "rename":
        os.rename(path, data)
    elif verb == "chmod":
        os.chmod(path, os.stat(path).st_mode ^ 0o111)
"""


def snapshot(top):
    """All that git keeps of a tree."""
    found = {}
    top = os.fsencode(top)
    for parent, dirs, files in os.walk(top):
        for name in dirs + files:
            path = os.path.join(parent, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                found[os.path.relpath(path, top)] = ("link", os.readlink(path))
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, top)] = (bool(mode & 0o100), file.read())
    return found


def some_lines(rng, count):
    return [rng.choice(LINES) if rng.random() < 0.6 else b"line %d" % rng.randrange(40) for _ in range(count)]


def some_content(rng):
    kind = rng.randrange(8)
    if kind == 0:
        return b""
    if kind == 1:
        return b"\0" + rng.randbytes(rng.choice([0, 30, 51, 3000]))
    end = b"\r\n" if kind == 2 else b"\n"
    return end.join(some_lines(rng, rng.choice([1, 3, 30, 30, 2500]))) + rng.choice([end, end, b""])


def edited(rng, content):
    lines = content.split(b"\n")
    for _ in range(rng.choice([0, 1, 1, 4, len(lines)])):
        at = rng.choice([0, len(lines), rng.randrange(len(lines) + 1)])
        lines[at : at + rng.randrange(3)] = some_lines(rng, rng.randrange(3))
    return b"\n".join(lines)


def some_edit(rng, names):
    """One that is possible in the current directory."""
    dirs = sorted(parent for parent, _, _ in os.walk(b"."))
    paths = sorted(os.path.join(parent, name) for parent, a, b in os.walk(b".") for name in a + b)
    files = [path for path in paths if os.path.isfile(path) and not os.path.islink(path)]
    new = os.path.join(rng.choice(dirs), rng.choice(names))
    verb = rng.choice(["create"] * 4 + ["write"] * 4 + ["mkdir"] * 2 + ["link", "remove", "rename", "rename", "chmod"])
    if verb in ("write", "chmod") and files:
        path = rng.choice(files)
        with open(path, "rb") as file:
            return verb, path, edited(rng, file.read())
    if verb == "rename" and paths:
        path = rng.choice(paths)
        if not os.path.lexists(new) and not new.startswith(path + b"/"):
            return verb, path, new
    path = rng.choice(paths) if paths and rng.random() < 0.3 else new
    if verb == "link":
        return verb, path, b"to " + rng.choice(names)
    return verb if verb in ("mkdir", "remove") else "create", path, some_content(rng)


def edit(rng, top, names, count):
    """Returns the edits, for the same program to make elsewhere."""
    edits, editor, home = [], compile(EDITOR, "editor", "exec"), os.getcwd()
    os.chdir(top)
    for _ in range(count):
        verb, path, data = some_edit(rng, names)
        if len(path) + (len(data) if verb == "rename" else 0) < 300:
            edits.append([verb, path.hex(), data.hex()])
            sys.stdin = io.StringIO(json.dumps(edits[-1:]))
            exec(editor, {})
    os.chdir(home)
    return json.dumps(edits).encode()


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, (command[:4], done.stderr[-1500:])
    return done.stdout


def expect_tree(top, wanted, when):
    found = snapshot(top)
    assert found == wanted, (when, [path for path in {*found, *wanted} if found.get(path) != wanted.get(path)])


def round_trip(source, seed):
    rng = random.Random(seed)
    names = NAMES + [b"\xff"] * (source == "workdir")  # --dir takes only UTF-8
    for top in ("tree", "bare", "copy"):
        shutil.rmtree(top, ignore_errors=True)
    os.mkdir("tree")
    edit(rng, "tree", names, 40)
    for top in ("bare", "copy"):
        shutil.copytree("tree", top, symlinks=True)
    edits = edit(rng, "bare", NAMES + [b"\xff"], 30)
    before, after = snapshot("tree"), snapshot("bare")
    flags = ["--dir", "tree"] if source == "dir" else ["--workdir", "tree", "--apply"]
    run("sbx-exec", *flags, "--diff", "patch", "--result", "result", "--", "/usr/bin/python3", "-Ic", EDITOR, input=edits)
    expect_tree("tree", before if source == "dir" else after, "after the run")
    with open("result") as file:
        listed = [change["change"] for change in json.load(file)["changes"]]
    assert sorted(listed) == sorted(
        "added" if path not in before else "deleted" if path not in after else "modified"
        for path in {*before, *after} if before.get(path) != after.get(path))
    # No patch can say that an empty directory goes, and git replaces no directory that holds one.
    run("find", "copy", "-mindepth", "1", "-type", "d", "-empty", "-delete")
    run("git", "apply", "../patch", cwd="copy")
    expect_tree("copy", after, "git apply")
    run("git", "apply", "-R", "../patch", cwd="copy")
    expect_tree("copy", before, "git apply -R")


def journal_lines():
    try:
        with open(glob.glob(os.environ["SBX_STATE_DIR"] + "/apply/*")[0], "rb") as file:
            return file.read().count(b"\n")
    except (IndexError, FileNotFoundError):
        return 0


def kill_during_apply(count):
    """Each phase of the journal gets its share of the kills."""
    script = """for f in edit/*; do echo new >>$f; done; rm -r gone swap file; mv old new
        mkdir -p made/deep file; echo 1 >made/deep/f; echo 2 >file/f; ln -s made swap"""
    rng, outcomes = random.Random(1), set()
    for turn in range(count * 5):
        if turn >= count and outcomes - {0}:  # on a busy host, each kill so far may have been late
            break
        for top in ("tree", "bare", os.environ["SBX_STATE_DIR"] + "/changes"):
            shutil.rmtree(top, ignore_errors=True)
        for top in ("tree", "bare"):
            for path in [f"{name}/{i}" for name in ("edit", "gone", "swap") for i in range(60)] + ["old", "file"]:
                os.makedirs(os.path.dirname(f"{top}/{path}"), exist_ok=True)
                with open(f"{top}/{path}", "w") as file:
                    file.write(path + "\n")
        run("sh", "-c", script, cwd="bare")
        before, after = snapshot("tree"), snapshot("bare")
        process = subprocess.Popen(["sbx-exec", "--workdir", "tree", "--apply", "--", "sh", "-c", script],
                                   stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None and journal_lines() <= turn % 3:
            pass
        time.sleep(rng.random() * 0.002)
        process.kill()
        process.wait()
        phase, found = journal_lines(), snapshot("tree")
        assert all(found.get(path) in (before.get(path), after.get(path)) for path in {*before, *after})
        run(*(["sbx-reap"] if turn % 2 else ["sbx-exec", "--workdir", "tree", "--", "true"]))
        expect_tree("tree", before if phase in (1, 2) else after, f"killed in phase {phase}")
        assert not glob.glob(os.environ["SBX_STATE_DIR"] + "/apply/*")
        (patch,) = glob.glob(os.environ["SBX_STATE_DIR"] + "/changes/*/changes.patch")
        run("git", "apply", *([] if phase in (1, 2) else ["-R"]), patch, cwd="tree")
        expect_tree("tree", after if phase in (1, 2) else before, "the patch that was kept")
        outcomes.add(phase)
    print("killed in phases", sorted(outcomes))
    assert outcomes - {0}, "no kill came in time"


os.environ["GIT_CEILING_DIRECTORIES"] = os.getcwd()
if sys.argv[1] == "kill":
    kill_during_apply(int(sys.argv[2]))
else:
    for number in range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])):
        print("seed", number, flush=True)
        round_trip(sys.argv[1], number)
