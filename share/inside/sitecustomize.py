"""Runs as each Python of a sandbox starts, so it is short, and loads the rest when it is needed."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

DIRECTORY = os.path.dirname(__file__)
LOADER: "Any" = type(sys.modules[__name__].__loader__)
stdout: "Any" = sys.stdout
line_ends: "list[object]" = [None]
writes = 0
target: "Callable[[str], int]"


def load(name: str) -> "Any":
    module = type(sys)(name)
    module.__file__ = DIRECTORY + "/" + name + ".py"
    LOADER(name, module.__file__).exec_module(module)
    return module


def write(text: str) -> int:
    global target, writes
    writes += 1
    if writes == 4096:
        try:
            target = load("stdout_buffer").install(target, line_ends)
            if stdout.write is write:
                stdout.write = target
        except Exception:  # such as no descriptor to spare: stdout stays unbuffered
            pass
    try:
        return target(text)
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise


def reconfigure(**options: object) -> None:
    type(stdout).reconfigure(stdout, **options)
    line_ends.append(options.get("newline", line_ends[-1]))


class Finder:
    @staticmethod
    def find_spec(name: str, path: "Any" = None, module: object = None) -> "Any":
        if name in ("matplotlib.pyplot", "PIL.Image"):
            return load("figures").find_spec(name, path)
        return None


if getattr(stdout, "write_through", False):
    target = stdout.write
    stdout.write, stdout.reconfigure = write, reconfigure
sys.meta_path.insert(0, Finder)

# A pod's /sys is its node's, and Python heeds this variable by itself only from 3.13 on.
cpus = os.environ.get("PYTHON_CPU_COUNT", "")
if sys.version_info < (3, 13) and cpus.isdigit() and os.cpu_count() != int(cpus):
    os.cpu_count = lambda: int(cpus)

# The installation's own module of this name. If there is none, site ignores the ImportError.
sys.path.remove(DIRECTORY)
del sys.modules[__name__]
__import__(__name__)
