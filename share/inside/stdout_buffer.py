"""Decides when the buffer of lib/sandbox/jail/python/stdout_buffer.c is open, and when it is flushed.

Each flood of writes opens it, for FLOOD_SECONDS at most. Whatever else could write to the same
place flushes it first.
"""

import _thread
import atexit
import os
import sys
from time import sleep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

FLOOD_SECONDS = 0.1
STARTS_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}

# The extension replaces these.
open_buffer = flush_buffer = close_buffer = bool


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


class FloodHandler:
    def __init__(self, stream: "Any") -> None:
        self.stream = stream
        self.timer: "Timer | None" = None

    def __call__(self) -> None:
        if self.stream.encoding != "utf-8" or not open_buffer():
            return
        try:
            if self.timer is None or self.timer.is_due:
                self.timer = Timer(close_buffer)
        except RuntimeError:  # no thread to spare
            close_buffer()

    def prepare_fork(self) -> None:
        close_buffer()
        timer, self.timer = self.timer, None
        if timer:
            timer.join()


def audit(event: str, arguments: object) -> None:
    if event in STARTS_PROGRAM:
        flush_buffer()


def install(unbuffered: "Any") -> "Callable[[], None]":
    """Returns what to call at each flood. `unbuffered` is the text stream's own write method."""
    stream = unbuffered.__self__
    if sys.version_info < (3, 8) or "t" in sys.abiflags or not stream.buffer:
        return lambda: None  # no audit hooks, no global lock, or a detached stream
    handler = FloodHandler(stream)
    sys.addaudithook(audit)
    os.register_at_fork(before=handler.prepare_fork, after_in_child=close_buffer)
    atexit.register(close_buffer)
    precede(stream.buffer, "write", flush_buffer)
    precede(stream.buffer, "flush", close_buffer)  # as close and reconfigure do
    if getattr(sys.__stderr__, "buffer", None):
        precede(sys.__stderr__.buffer, "write", flush_buffer)
    return handler
