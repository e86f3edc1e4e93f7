"""Checks that the imports left nothing that a fork would lose or share, and gives each child its
own copy of their files and descriptors. lib/sandbox/jail/preload/template.c calls it.
"""

import _thread
import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# The library defines these.
HOOKS_PATH: str = globals()["HOOKS_PATH"]
WORKSPACE: str = globals()["WORKSPACE"]
WRITABLE_PLACES: "tuple[str, ...]" = globals()["WRITABLE_PLACES"]

KEPT_BYTES_MAX = 2 << 20
KEPT_FILES_MAX = 256
STATELESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

# Path, mode and content, each directory before what it holds.
kept_files: "list[tuple[str, int, bytes]]" = []
written_paths: "list[str]" = []
# Number, path, flags and offset.
kept_descriptors: "list[tuple[int, str, int, int]]" = []


def refuse(what: str) -> "NoReturn":
    raise SystemExit(f"cannot fork after the imports, which left {what}")


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def is_read_only(path: str) -> bool:
    """The runtime's own directories can be mounted inside a writable place."""
    is_there = os.path.exists(path) and not os.path.islink(path)
    return is_there and bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def check_threads() -> None:
    if _thread._count() == 0 and len(sys._current_frames()) == 1:
        return
    threading = sys.modules.get("threading")
    names = [thread.name for thread in threading.enumerate()[1:]] if threading else []
    refuse("a thread running" + (f" ({names[0]})" if names else ""))


def check_children() -> None:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return
    refuse("a child process")


def check_timers() -> None:
    signal = sys.modules["_signal"]
    kinds = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)
    has_posix_timer = os.path.exists("/proc/self/timers") and read("/proc/self/timers")
    if has_posix_timer or any(signal.getitimer(kind)[0] for kind in kinds):
        refuse("a timer set")


def check_mappings() -> None:
    name = ""
    for line in os.fsdecode(read("/proc/self/smaps")).split("\n"):
        if line.startswith("VmFlags:") and " sh" in line:
            refuse(f"shared memory that can be written ({name})")
        if not line[:1].isupper():
            name = "".join(line.split(None, 5)[5:])


def keep_descriptor(fd: int) -> None:
    path = os.readlink(f"/proc/self/fd/{fd}")
    fields = read(f"/proc/self/fdinfo/{fd}").split()
    offset, flags = int(fields[1]), int(fields[3], 8)
    status = os.fstat(fd)
    is_file = stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR) and status.st_nlink > 0
    is_plain = is_file and path.startswith("/") and not path.startswith("/proc/")
    if path not in STATELESS_DEVICES and not is_plain:
        refuse(f"{path} open")
    if is_plain and flags & os.O_ACCMODE != os.O_RDONLY:
        refuse(f"{path} open for writing")
    kept_descriptors.append((fd, path, flags, offset if is_plain else 0))


def keep_files(directory: str) -> None:
    for name in sorted(os.listdir(directory)):
        path = f"{directory}/{name}"
        if path == HOOKS_PATH or is_read_only(path):
            continue
        status = os.lstat(path)
        if path.startswith(WORKSPACE + "/") and path != WORKSPACE + "/out":
            refuse(f"{path} in the workspace")
        size = status.st_size + sum(len(content) for _, _, content in kept_files)
        if size > KEPT_BYTES_MAX or len(kept_files) == KEPT_FILES_MAX:
            refuse(f"more than {KEPT_BYTES_MAX >> 20} MiB or {KEPT_FILES_MAX} files, with {path}")
        if stat.S_ISDIR(status.st_mode):
            kept_files.append((path, status.st_mode, b""))
            keep_files(path)
        elif stat.S_ISLNK(status.st_mode):
            kept_files.append((path, status.st_mode, os.fsencode(os.readlink(path))))
        elif stat.S_ISREG(status.st_mode):
            kept_files.append((path, status.st_mode, read(path)))
        else:
            refuse(f"the special file {path}")


def check_allocator() -> None:
    """There, any fork frees a lock with the wrong allocator as it exits, and crashes."""
    is_debugging = sys.flags.dev_mode or "debug" in os.environ.get("PYTHONMALLOC", "")
    if is_debugging and sys.version_info[:2] == (3, 8):
        raise SystemExit("cannot fork Python 3.8 with -X dev or a debugging PYTHONMALLOC")


def prepare_template(socket: int) -> None:
    check_allocator()
    check_threads()
    check_children()
    check_timers()
    check_mappings()
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd > 2 and fd != socket and os.path.lexists(f"/proc/self/fd/{fd}"):
            keep_descriptor(fd)
    for place in filter(os.path.isdir, WRITABLE_PLACES):
        keep_files(place)


def write_file(path: str, mode: int, content: bytes) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(content, path)
    elif stat.S_ISDIR(mode):
        os.mkdir(path, stat.S_IMODE(mode) | stat.S_IRWXU)
    else:
        with open(path, "xb") as file:
            file.write(content)
            os.fchmod(file.fileno(), stat.S_IMODE(mode))


def reopen(fd: int, path: str, flags: int, offset: int) -> None:
    if os.path.lexists(f"/proc/self/fd/{fd}") and os.readlink(f"/proc/self/fd/{fd}") != path:
        raise SystemExit(f"cannot open {path} again, since descriptor {fd} is in use")
    opened = os.open(path, flags)
    if opened != fd:
        os.dup2(opened, fd)
        os.close(opened)
    os.set_inheritable(fd, not flags & os.O_CLOEXEC)
    if offset:
        os.lseek(fd, offset, os.SEEK_SET)


def prepare_child() -> None:
    for file in kept_files:
        try:
            write_file(*file)
            written_paths.append(file[0])
        except FileExistsError:  # the runner's, which every sandbox has
            pass
    for descriptor in kept_descriptors:
        reopen(*descriptor)
    threading: "Any" = sys.modules.get("threading")
    if hasattr(threading, "get_native_id"):
        threading.main_thread()._native_id = threading.get_native_id()


def remove_files() -> None:
    """A new interpreter must not find them."""
    for path in reversed(written_paths):
        try:
            (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
        except OSError:  # the run has files of its own in it
            pass


def of_installation(paths: "list[str]") -> "list[bytes]":
    writable = tuple(place + "/" for place in WRITABLE_PLACES)
    return [
        os.fsencode(path)
        for path in set(paths)
        if path.startswith("/") and not path.startswith((HOOKS_PATH, "/dev/", "/proc/"))
        if not (path + "/").startswith(writable) or is_read_only(path)
    ]


def search_path() -> "list[bytes]":
    return of_installation([path for path in sys.path if isinstance(path, str)])


def loaded_files() -> "list[bytes]":
    """Not through getattr, which would wake a module that loads itself lazily."""
    modules = [module for module in list(sys.modules.values()) if isinstance(module, type(sys))]
    names = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    paths = [name for name in names if isinstance(name, str)]
    paths += [os.path.realpath(path) for path in paths if os.path.islink(path)]
    for line in os.fsdecode(read("/proc/self/maps")).split("\n"):
        paths += line.split(None, 5)[5:]
    return of_installation(paths + [path for _, path, _, _ in kept_descriptors])


def loaded_directories() -> "list[bytes]":
    return list({os.path.dirname(path) for path in loaded_files()})


def has_changed_since(start_ns: int) -> bool:
    """A time in the future tells nothing, and would have every template replaced."""
    for path in search_path() + loaded_files():
        try:
            changed_ns = os.stat(path).st_ctime_ns
        except OSError:  # gone, or never a file, as in a zip archive
            changed_ns = 0
            if os.path.isdir(os.path.dirname(path)):
                changed_ns = os.stat(os.path.dirname(path)).st_ctime_ns
        if start_ns <= changed_ns <= time.time_ns():
            return True
    return False
