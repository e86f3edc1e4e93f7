"""workspace_store.py CHECK SEED: the change tracker and the session store, against the tree itself.

The workspace is on a tmpfs, as in a sandbox, where a write through a mapping may change no time.
"""

import hashlib
import json
import mmap
import os
import random
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NAMES = ["a", "a.b", "b", "c", "out"]


def scan(directory=""):
    """Each entry's kind, mode, time and hash."""
    tree = {}
    for entry in os.scandir(directory or "."):
        path = os.path.join(directory, entry.name)
        info = entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            kind, content = "link", os.readlink(path).encode()
        elif entry.is_dir():
            kind, content = "directory", b""
            tree.update(scan(path))
        else:
            kind, content = "file", Path(path).read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        tree[path] = [kind, stat.S_IMODE(info.st_mode), info.st_mtime_ns, digest]
    return tree


class Session:
    def __init__(self, state):
        program = Path(os.environ["SBX_BUILD"], "unit/workspace_store")
        self.state = state
        self.process = subprocess.Popen(
            [program, ".", state], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.tree = {}

    def report(self):
        print(file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def step(self):
        """All is stored, and the files that were exported are just those with new content."""
        report = self.report()
        before, self.tree = self.tree, scan()
        assert report["stored"] == self.tree, (report["stored"], self.tree)
        changed = {
            path
            for path, (kind, _, _, digest) in self.tree.items()
            if kind == "file" and before.get(path, [None] * 4)[::3] != [kind, digest]
        }
        assert set(report["copied"]) == set(report["artifacts"]) == changed, (report, changed)
        # The scan opened every file, which must not put the tracker on its guard for the next step.
        assert not self.report()["has_changes"]
        return report

    def file(self):
        [path] = Path(self.state, "sessions").glob("*.stored")
        return path

    def bytes_read(self):
        return int(Path(f"/proc/{self.process.pid}/io").read_text().split()[1])


def mapped(path):
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def increment(mapping):
    mapping[0] = (mapping[0] + 1) % 256


class Program:
    """Each method is one thing that a program may do. It may fail, as on a path that is taken."""

    def __init__(self, generator):
        self.random = generator
        self.mappings = []
        self.descriptors = []

    def existing(self, kind):
        paths = []
        for directory, directories, files in os.walk("."):
            paths += [os.path.join(directory, name) for name in sorted(directories + files)]
            directories.sort()
        return self.random.choice([path for path in paths if kind(os.lstat(path).st_mode)] or ["-"])

    def file(self):
        return self.existing(stat.S_ISREG)

    def new_path(self):
        parent = self.random.choice([".", self.existing(stat.S_ISDIR)])
        return os.path.join(parent, self.random.choice(NAMES))

    def content(self):
        return self.random.randbytes(self.random.choice([0, 1, 1, 8, 8, 5000, 300_000]))

    def create(self):
        Path(self.new_path()).write_bytes(self.content())

    def replace(self):
        path = self.file()
        Path("new").write_bytes(self.random.choice([Path(path).read_bytes(), self.content()]))
        os.rename("new", path)

    def rewrite_and_restore_time(self):
        path = self.file()
        info = os.stat(path)
        with open(path, "r+b") as file:
            file.write(self.random.randbytes(min(info.st_size, 1)))
        os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))

    def truncate(self):
        os.truncate(self.file(), self.random.choice([0, 1, 8, 5000]))

    def copy(self):
        shutil.copyfile(self.file(), self.new_path())

    def make_directory(self):
        os.mkdir(self.new_path())

    def rename(self):
        os.rename(self.existing(lambda mode: True), self.new_path())

    def swap_directories(self):
        first, second = self.existing(stat.S_ISDIR), self.existing(stat.S_ISDIR)
        if not (first + "/").startswith(second + "/") and not second.startswith(first + "/"):
            for source, target in (first, "swap"), (second, first), ("swap", second):
                os.rename(source, target)

    def remove(self):
        path = self.existing(lambda mode: True)
        (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.remove)(path)

    def hard_link(self):
        os.link(self.file(), self.new_path())

    def symbolic_link(self):
        os.symlink(self.random.choice(NAMES), self.new_path())

    def change_mode(self):
        os.chmod(self.existing(lambda mode: not stat.S_ISLNK(mode)), self.random.choice([0o700, 0o755]))

    def map_once(self):
        with mapped(self.file()) as mapping:
            increment(mapping)

    def map_through_passing_link(self):
        os.link(self.file(), "passing")
        try:
            with mapped("passing") as mapping:
                increment(mapping)
        finally:
            os.remove("passing")

    def map_and_keep(self):
        self.mappings.append(mapped(self.file()))
        increment(self.mappings[-1])

    def write_to_mapping(self):
        for mapping in self.mappings:
            if mapping.size() > 0 and self.random.random() < 0.5:
                increment(mapping)

    def open_and_keep(self):
        self.descriptors.append(os.open(self.file(), os.O_RDWR))

    def map_descriptor(self):
        for descriptor in self.descriptors[-1:]:
            with mmap.mmap(descriptor, 0) as mapping:
                increment(mapping)

    def close_one(self):
        if self.mappings:
            self.mappings.pop(0).close()
        if self.descriptors:
            os.close(self.descriptors.pop(0))

    def act(self):
        actions = [self.create] * 4 + [self.write_to_mapping, self.close_one, self.make_directory] * 2
        actions += [self.replace, self.rewrite_and_restore_time, self.truncate, self.copy]
        actions += [self.rename, self.swap_directories, self.remove, self.hard_link]
        actions += [self.symbolic_link, self.change_mode, self.map_once, self.map_and_keep]
        actions += [self.map_through_passing_link, self.open_and_keep, self.map_descriptor]
        try:
            self.random.choice(actions)()
        except (OSError, ValueError):  # the second for a mapping of an empty file
            pass


def random_steps(session, generator):
    program = Program(generator)
    for _ in range(400):
        for _ in range(generator.choice([0, 1, 1, 1, 2, 6])):
            program.act()
        session.step()


def reading_is_free(session, generator):
    Path("large").write_bytes(generator.randbytes(8 << 20))
    session.step()
    size, before = session.file().stat().st_size, session.bytes_read()
    for _ in range(3):
        assert not session.step()["has_changes"]  # each reads the file, to check the store
    assert session.bytes_read() - before < 1 << 20
    with open("large", "r+b"):
        assert not session.step()["has_changes"]
    assert not session.step()["has_changes"]
    assert session.file().stat().st_size == size

    before = session.bytes_read()
    for name in "passing", "staying":
        Path(name).write_text("new")
        session.step()
        Path(name).write_text("NEW")
    os.remove("passing")
    session.step()
    assert session.bytes_read() - before < 1 << 20

    size = session.file().stat().st_size
    os.rename("large", "moved")
    Path("small").write_text("new")
    session.step()
    assert session.file().stat().st_size < size + 4096


def lost_events(session, generator):
    for name in NAMES:
        Path(name).write_bytes(generator.randbytes(8))
    session.step()
    queued_max = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    for number in range(min(queued_max, 1 << 20) + 1):
        os.close(os.open(NAMES[number % 2], os.O_RDONLY))
    with mapped("c") as mapping:
        increment(mapping)
    assert session.step()["copied"] == ["c"]


def removed_name(session, generator):
    Path("a").write_bytes(generator.randbytes(8))
    os.link("a", "b")
    descriptor = os.open("b", os.O_PATH)
    os.remove("b")
    for _ in range(2):  # until its time is no longer recent
        Path("other").write_bytes(generator.randbytes(8))
        session.step()
        time.sleep(0.02)
    with mapped(f"/proc/self/fd/{descriptor}") as mapping:
        for _ in range(2):
            increment(mapping)
            assert session.step()["copied"] == ["a"]


def hidden_by_modes(session, generator):
    os.mkdir("directory")
    Path("directory/file").write_bytes(generator.randbytes(8))
    with mapped("directory/file") as mapping:
        os.chmod("directory/file", 0)
        os.chmod("directory", 0)
        for _ in range(2):
            increment(mapping)
            report = session.report()
            assert report["copied"] == ["directory/file"]
            assert report["stored"]["directory/file"][1::2] == [0, hashlib.sha256(mapping).hexdigest()]
        assert session.report()["copied"] == []
    assert stat.S_IMODE(os.stat("directory").st_mode) == 0
    os.chmod("directory", 0o700)


def compaction(session, generator):
    Path("constant").write_bytes(generator.randbytes(1 << 20))
    sizes = []
    for _ in range(12):
        Path("changing").write_bytes(generator.randbytes(1 << 20))
        session.step()
        sizes.append(session.file().stat().st_size >> 20)
    assert min(sizes[1:]) == 2 and max(sizes) <= 4, sizes


def main(check, seed):
    state = os.path.abspath("state")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as workspace:
        os.chdir(workspace)
        session = Session(state)
        globals()[check](session, random.Random(seed))
        session.process.stdin.close()
        assert session.process.wait() == 0


main(*sys.argv[1:])
