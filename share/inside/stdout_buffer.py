"""Buffers stdout during a flood of writes, where the runner finds the text after a kill.

Python runs unbuffered, at two system calls a print. After every FLOOD_WRITES of them, text goes
to the extension's buffer instead, for FLOOD_SECONDS at most. Whatever else could write to the same
place flushes it first.
"""

import _thread
import atexit
import os
import stat
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from time import sleep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

FLOOD_WRITES = 1024
FLOOD_SECONDS = 0.1
RUNNERS_PIPE = stat.S_IFIFO | 0o666
STARTS_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}


def load_extension() -> "Any":
    if sys.implementation.name != "cpython" or "t" in sys.abiflags or sys.maxsize < 1 << 32:
        raise ImportError("not the stable ABI")
    path = f"{os.path.dirname(__file__)}/stdout_buffer.{os.uname().machine}.so"
    loader = ExtensionFileLoader("stdout_buffer", path)
    return loader.create_module(ModuleSpec("stdout_buffer", loader, origin=path))


def precede(stream: "Any", name: str, action: "Callable[[], object]") -> None:
    method = getattr(stream, name)

    def replacement(*arguments: object) -> object:
        action()
        return method(*arguments)

    setattr(stream, name, replacement)


class Timer:
    """Calls `action` after FLOOD_SECONDS, in a thread that the threading module does not list."""

    def __init__(self, action: "Callable[[], object]") -> None:
        self.is_due = False
        self.task = ""
        self.alarm = _thread.allocate_lock()
        self.alarm.acquire()
        _thread.start_new_thread(self.run, (action,))

    def run(self, action: "Callable[[], object]") -> None:
        self.task = f"/proc/self/task/{_thread.get_native_id()}"
        self.alarm.acquire(timeout=FLOOD_SECONDS)
        self.is_due = True
        try:
            action()
        except OSError:  # the program hears of it at its next write
            pass

    def join(self) -> None:
        """Until the kernel counts it no more, or Python would warn of a fork among threads."""
        self.alarm.release()
        for _ in range(1000):
            if self.task and not os.path.exists(self.task):
                break
            sleep(0.0001)


class Buffer:
    def __init__(self, unbuffered: "Any", line_ends: "list[object]") -> None:
        self.unbuffered = unbuffered
        self.line_ends = line_ends
        self.extension = load_extension()
        self.writes = 0
        self.timer: "Timer | None" = None

    def write_unbuffered(self, text: str) -> int:
        try:
            count: int = self.unbuffered(text)
        except BaseException as error:
            error.__traceback__ = None
            raise
        if self.writes % FLOOD_WRITES == 0 and self.is_plain_utf8():
            self.open()
        self.writes += 1
        return count

    def is_plain_utf8(self) -> bool:
        stream = self.unbuffered.__self__
        return stream.encoding == "utf-8" and self.line_ends[-1] in (None, "", "\n")

    def open(self) -> None:
        try:
            pipe = os.fstat(1)
            if pipe.st_mode == RUNNERS_PIPE and self.extension.open(pipe.st_ino):
                if self.timer is None or self.timer.is_due:
                    self.timer = Timer(self.extension.close)
        except (OSError, RuntimeError):
            self.extension.close()

    def prepare_fork(self) -> None:
        self.extension.close()
        timer, self.timer = self.timer, None
        if timer:
            timer.join()

    def audit(self, event: str, arguments: object) -> None:
        if event in STARTS_PROGRAM:
            self.extension.flush()


def install(unbuffered: "Any", line_ends: "list[object]") -> "Callable[[str], int]":
    """Returns what takes the place of `unbuffered`, a text stream's write method."""
    stream = unbuffered.__self__
    buffer = Buffer(unbuffered, line_ends)
    sys.addaudithook(buffer.audit)
    os.register_at_fork(before=buffer.prepare_fork, after_in_child=buffer.extension.close)
    atexit.register(buffer.extension.close)
    precede(stream.buffer, "write", buffer.extension.flush)
    precede(stream.buffer, "flush", buffer.extension.close)  # as close and reconfigure do
    if sys.__stderr__:
        precede(sys.__stderr__.buffer, "write", buffer.extension.flush)
    write: "Callable[[str], int]" = buffer.extension.make_write(buffer.write_unbuffered)
    return write
