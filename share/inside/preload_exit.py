"""Tells whether freeing every object, as Python does at its exit, could have an effect that is seen
outside. lib/sandbox/jail/preload/exit.c calls it.
"""

import gc
import io
import sys
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

IS_COLLECTED = 1 << 14  # Py_TPFLAGS_HAVE_GC
FRAMES = {"generator": "gi_frame", "coroutine": "cr_frame", "async_generator": "ag_frame"}
SETUP_OPCODES = {121, 122, 143, 154}  # SETUP_EXCEPT, _FINALLY, _WITH and _ASYNC_WITH
IN_MEMORY = (io.BytesIO, io.StringIO)
FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper)
get_objects = gc.get_objects


class Frozen:
    has_finalizer = False
    # Their weak references have callbacks only to keep their own tables.
    packages: "set[str]"
    standard_streams: "dict[int, object]" = {}
    atexit: "Any"
    # Younger than the freeze. The collector stops listing it if the program freezes too.
    marker: "list[object]"


def shows_resource_warnings() -> bool:
    filters = (sys.modules.get("warnings") or sys.modules["_warnings"]).filters
    for action, message, category, module, line in filters:
        if issubclass(ResourceWarning, category):
            if action != "ignore":
                return True
            if not (message or module or line):
                return False
    return True


def has_handler(code: "Any") -> bool:
    """Whether a generator has a `try` or a `with`, which closing it could run."""
    if sys.version_info < (3, 11):
        return not SETUP_OPCODES.isdisjoint(code.co_code[::2])
    numbers = [0]  # four to an entry, in six bits a byte
    for byte in code.co_exceptiontable:
        numbers[-1] = numbers[-1] << 6 | byte & 63
        if not byte & 64:
            numbers.append(0)
    implicit_handlers = 1 if sys.version_info >= (3, 12) else 0
    return len(set(numbers[2::4])) > implicit_handlers


def has_effect(each: "Any") -> bool:
    kind = type(each)
    if kind in FILES:
        if id(each) in Frozen.standard_streams or each.closed:
            return False
        if kind is io.FileIO and not each.closefd:
            return False
        return each.writable() or shows_resource_warnings()
    if kind.__module__ == "builtins" and kind.__name__ in FRAMES:
        if getattr(each, FRAMES[kind.__name__]) is None:
            return False
        is_plain = kind.__name__ == "generator" and each.gi_yieldfrom is None
        return not is_plain or has_handler(each.gi_code)
    if hasattr(kind, "__del__"):
        return kind not in IN_MEMORY
    if isinstance(each, type):  # the collector would not list its instances
        return hasattr(each, "__del__") and not each.__flags__ & IS_COLLECTED
    callback = each.__callback__
    if callback is None or getattr(callback, "__name__", "") == "_destroy":  # of abc's caches
        return False
    return (getattr(callback, "__module__", "") or "").partition(".")[0] not in Frozen.packages


def any_has_effect(objects: "list[Any]") -> bool:
    kinds = {
        kind
        for kind in set(map(type, objects))
        if hasattr(kind, "__del__") or issubclass(kind, (ref, type))
    }
    return any(has_effect(each) for each in objects if type(each) in kinds)


def freeze() -> "Callable[[], None]":
    """Returns what undoes it."""
    for stream in (sys.__stdin__, sys.__stdout__, sys.__stderr__):
        buffer = getattr(stream, "buffer", None)
        Frozen.standard_streams.update({id(stream): stream, id(buffer): buffer})
    packages = {name.partition(".")[0] for name in sys.modules} - {"__main__", "builtins"}
    Frozen.packages = packages | {"weakref", "_weakrefset", "importlib", "logging"}
    was_loaded = "atexit" in sys.modules
    Frozen.atexit = __import__("atexit")
    if not was_loaded:
        del sys.modules["atexit"]
    gc.unfreeze()
    gc.collect()
    try:
        Frozen.has_finalizer = any_has_effect([o for o in get_objects() if type(o) is not type])
    except Exception:
        Frozen.has_finalizer = True
    gc.freeze()
    Frozen.marker = []
    return gc.unfreeze


def status_of(request: SystemExit) -> "int | None":
    """None where only Python's own handling can tell."""
    if type(request) is not SystemExit:
        return None
    return request.code if isinstance(request.code, int) else int(request.code is not None)


def keep_until_exit(capsule: object) -> None:
    """Before 3.10, only the latest import of atexit counts."""
    sys.modules.get("atexit", Frozen.atexit).register(type, capsule)


def is_unbuffered(stream: "Any") -> bool:
    """Another is left to Python, which reports a flush that fails."""
    if id(stream) not in Frozen.standard_streams or not stream.write_through:
        return False
    stream.flush()  # for stdout_buffer.py
    return type(stream.buffer) is io.FileIO


def can_skip_teardown() -> bool:
    """An exception means no."""
    if Frozen.has_finalizer:
        return False
    objects = get_objects()
    if id(Frozen.marker) not in map(id, objects) or any_has_effect(objects):
        return False
    return all(map(is_unbuffered, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)))
