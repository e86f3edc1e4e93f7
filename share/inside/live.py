"""Runs the Python steps of a live session in one __main__. See lib/helper/steps/driver.h.

It imports only what is built in until a step needs more, so that it starts quickly.
"""

import _ast
import builtins
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from asyncio import AbstractEventLoop
    from importlib.machinery import ModuleSpec
    from types import CodeType, FrameType, TracebackType
    from typing import Any, Callable, TypeVar

    T = TypeVar("T")
else:
    import _signal as signal

UNSET, SET, ARGUMENT, ENTRYPOINT, CODE, RUN, BEGUN, REPORT, ENDED = range(1, 10)
VALUE, EXCEPTION_NAME, EXCEPTION_MESSAGE, EXCEPTION_TRACEBACK = range(4)
DRIVER_FD = 9
REPORT_BYTES_MAX = 64 * 1024
WORKSPACE = "/workspace"
OUR_FILES = "_sbx_"

ALLOW_AWAIT = getattr(_ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
IS_COROUTINE = 0x80
FUTURE_FLAGS = 0x1FE0000 if sys.version_info >= (3, 8) else 0x1FE000

DISPLAY_SOURCE = os.environ.pop("_SBX_DRIVER").split("\f")[1]
if sys.path[:1] == [""]:
    del sys.path[0]
LIBRARY_PATH = [each for each in sys.path if not (each + "/").startswith(WORKSPACE + "/")]


def without_workspace(action: "Callable[[], T]") -> "T":
    """So that what the driver imports is the library's, though a step has a file of that name."""
    path, sys.path = sys.path, LIBRARY_PATH
    try:
        return action()
    finally:
        sys.path = path


def import_library(name: str) -> "Any":
    return without_workspace(lambda: __import__(name))


class ImportWatcher:
    """A finder that calls a function with a module once that has been imported."""

    def __init__(self, actions: "dict[str, Callable[[Any], None]]") -> None:
        self.actions = actions
        for name in actions.keys() & sys.modules.keys():
            actions[name](sys.modules[name])

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self.actions:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec: "ModuleSpec | None" = next(
            filter(None, (each.find_spec(name, path) for each in others)), None
        )
        loader: "Any" = spec and spec.loader
        if not hasattr(loader, "exec_module") or isinstance(loader, type):
            return spec
        execute = loader.exec_module

        def execute_and_act(module: "Any") -> None:
            execute(module)
            if module.__name__ == name:
                self.actions[name](module)

        loader.exec_module = execute_and_act
        return spec


class Descriptor:
    """A copy under a high number, which a step is unlikely to close."""

    def __init__(self, fd: int, offset: int) -> None:
        self.fd = min(os.sysconf("SC_OPEN_MAX"), 1024) - 1 - offset
        os.dup2(fd, self.fd, inheritable=False)
        self.identity = os.fstat(self.fd)

    def is_intact(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self.fd), self.identity)
        except OSError:
            return False


def frame(kind: int, channel: int = 0, text: str = "") -> bytes:
    data = text.encode("utf-8", "backslashreplace")
    if len(data) > REPORT_BYTES_MAX:
        half = REPORT_BYTES_MAX // 2 - 32
        gap = f"\n[{len(data) - 2 * half} bytes left out]\n".encode()
        data = (data[:half] + gap + data[-half:]).decode("utf-8", "ignore").encode()
    return (kind | channel << 16 | len(data) << 32).to_bytes(8, "little") + data


class Server:
    def __init__(self) -> None:
        self.socket = Descriptor(DRIVER_FD, 0)
        self.inbox = b""
        os.close(DRIVER_FD)

    def receive(self) -> "tuple[int, bytes]":
        while len(self.inbox) < 8 + int.from_bytes(self.inbox[4:8], "little"):
            more = os.read(self.socket.fd, 65536)
            if not more:
                os._exit(0)
            self.inbox += more
        end = 8 + int.from_bytes(self.inbox[4:8], "little")
        kind, payload, self.inbox = self.inbox[0], self.inbox[8:end], self.inbox[end:]
        return kind, payload

    def send(self, data: bytes) -> None:
        while data:
            data = data[os.write(self.socket.fd, data) :]


def is_open(stream: "Any") -> bool:
    try:
        return not stream.closed
    except ValueError:  # detached
        return False


class Streams:
    """Gives each step a stdin, a stdout and a stderr, whatever the last one did to them."""

    def __init__(self) -> None:
        self.copies = [Descriptor(fd, 1 + fd) for fd in range(3)]
        self.outputs: "dict[str, Any]" = {"stdout": sys.stdout, "stderr": sys.stderr}
        self.encoding, self.errors = sys.stdin.encoding, sys.stdin.errors
        self.wrappers: "list[object]" = []  # which would close our streams if they were dropped

    def renew_input(self) -> None:
        reader = io.BufferedReader(io.FileIO(0, closefd=False))
        stream = io.TextIOWrapper(reader, self.encoding, self.errors, "\n")
        vars(sys).update(stdin=stream, __stdin__=stream)

    def flush(self) -> None:
        for name, ours in self.outputs.items():
            for stream in getattr(sys, name, ours), ours:
                try:
                    stream.flush()
                except Exception:
                    pass

    def restore(self) -> None:
        self.flush()
        for fd, copy in enumerate(self.copies):
            if copy.is_intact():
                os.dup2(copy.fd, fd)
        for fd, name in enumerate(self.outputs, 1):
            current = getattr(sys, name, None)
            if current is not self.outputs[name] and hasattr(current, "buffer"):
                self.wrappers.append(current)
            if not is_open(self.outputs[name]):
                errors = self.errors if fd == 1 else "backslashreplace"
                file: "Any" = io.FileIO(fd, "w", closefd=False)
                stream = io.TextIOWrapper(file, self.encoding, errors, write_through=True)
                self.outputs[name] = stream
            vars(sys).update({name: self.outputs[name], f"__{name}__": self.outputs[name]})


def without_our_frames(first: "TracebackType | None") -> "TracebackType | None":
    kept = []
    while first:
        if not first.tb_frame.f_code.co_filename.startswith(OUR_FILES):
            kept.append(first)
        first = first.tb_next
    for entry in reversed(kept):
        entry.tb_next, first = first, entry
    return first


def format_exception(error: BaseException) -> str:
    pending: "list[Any]" = [error]
    seen = set()
    while pending:
        each = pending.pop()
        if isinstance(each, BaseException) and id(each) not in seen:
            seen.add(id(each))
            BaseException.with_traceback(each, without_our_frames(each.__traceback__))
            pending += each.__cause__, each.__context__
            if isinstance(each, getattr(builtins, "BaseExceptionGroup", ())):
                pending += vars(builtins)["BaseExceptionGroup"].exceptions.__get__(each)
    formatter: "Callable[..., list[str]]" = import_library("traceback").format_exception
    lines = without_workspace(lambda: formatter(type(error), error, error.__traceback__))
    return "".join(lines)


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def change_variable(kind: int, variable: bytes) -> None:
    name, _, value = variable.partition(b"=")
    old = os.environb.get(name, b"")
    if kind == SET:
        os.environb[name] = value
    elif old == value:
        os.environb.pop(name, None)
    if name == b"PYTHONPATH":
        before, after = (os.fsdecode(each).split(":") for each in (old, os.environb.get(name, b"")))
        added = [os.path.abspath(each) for each in after if each and each not in before]
        removed = [os.path.abspath(each) for each in before if each and each not in after]
        sys.path[1:] = added + [each for each in sys.path[1:] if each not in removed]
    elif name == b"TZ":
        import_library("time").tzset()


class Step:
    def __init__(self) -> None:
        self.name = ""
        self.entrypoint = ""
        self.code = b""
        self.args: "list[str]" = []
        self.reports: "dict[int, str]" = {}
        self.exit_code = 0

    def take(self, kind: int, payload: bytes) -> None:
        if kind == RUN:
            self.name = payload.decode()
        elif kind == CODE:
            self.code += payload
        elif kind == ARGUMENT:
            self.args.append(os.fsdecode(payload))
        elif kind == ENTRYPOINT:
            self.entrypoint = os.fsdecode(payload)
        else:
            change_variable(kind, payload)


def ends_in_semicolon(source: bytes, statement: "Any") -> bool:
    if b";" not in source or not hasattr(statement, "end_lineno"):
        return False
    line: bytes = source.splitlines()[statement.end_lineno - 1]
    return line[statement.end_col_offset :].lstrip().startswith(b";")


def is_in_event_loop(frame: "FrameType | None") -> bool:
    """Whether only the loop's own code is running, and no step's."""
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("asyncio", "selectors", "_weakrefset", __name__):
            return frame.f_back is None  # the command that loaded this file
        frame = frame.f_back
    return True


class Driver:
    def __init__(self) -> None:
        self.server = Server()
        self.streams = Streams()
        self.pid = os.getpid()
        self.namespace = vars(sys.modules["__main__"])
        self.future_flags = 0
        self.script_directory = WORKSPACE
        self.sources: "dict[str, bytes]" = {}
        self.loop: "AbstractEventLoop | None" = None
        self.rich: "Any" = None
        self.is_interruptible = False
        self.interrupt_later: "Callable[[], object] | None" = None  # while the loop runs

        signal.signal(signal.SIGINT, self.on_interrupt)
        sys.path.insert(0, WORKSPACE)
        vars(builtins)["display"] = self.display
        watcher = ImportWatcher(
            {
                "linecache": lambda module: self.publish_sources(*self.sources),
                "matplotlib.figure": self.watch_savefig,
            }
        )
        sys.meta_path.insert(0, watcher)

    def on_interrupt(self, number: int, frame: "FrameType | None") -> None:
        if not self.is_interruptible:
            return
        if not (self.interrupt_later and is_in_event_loop(frame)):
            raise KeyboardInterrupt
        self.interrupt_later()  # an exception now could make the loop lose a task

    def publish_sources(self, *names: str) -> None:
        """For tracebacks, warnings and inspect.getsource."""
        cache = getattr(sys.modules.get("linecache"), "cache", None)
        for name in names if cache is not None else ():
            text = self.sources[name].decode("utf-8-sig", "replace")
            lines = io.StringIO(text.rstrip("\n") + "\n", None).readlines()
            cache[name] = len(text), None, lines, name  # type: ignore[index]

    def load_rich(self) -> "Any":
        if self.rich is None:
            module = type(sys)("_sbx_live_display")
            exec(compile(DISPLAY_SOURCE, module.__name__, "exec"), vars(module))
            self.rich = module
        return self.rich

    def watch_savefig(self, module: object) -> None:
        self.load_rich().watch_savefig(module)

    def display(self, *values: object, **options: object) -> None:
        """Prints each value, or saves it in out/ if it is an image or HTML."""
        for value in values:
            self.load_rich().display(value)

    def enter_script(self, step: Step) -> "tuple[str, bytes]":
        """Sets what Python sets for a script, and returns the step's file name and source."""
        path = os.path.join(WORKSPACE, step.entrypoint or step.name)
        sys.argv = [step.entrypoint or step.name, *step.args]
        self.namespace["__file__"] = path
        if not step.entrypoint:  # or multiprocessing would try to run that file
            del self.namespace["__file__"]
        directory = os.path.dirname(path)
        if self.script_directory in sys.path:
            sys.path[sys.path.index(self.script_directory)] = directory
        self.script_directory = directory
        finder: "Any" = sys.path_importer_cache.get(directory)
        if finder:  # steps can follow each other within one tick of the directory's time
            finder.invalidate_caches()
        if step.entrypoint:
            with io.FileIO(path) as file:
                return path, file.readall()
        self.sources[step.name] = step.code
        self.publish_sources(step.name)
        return step.name, step.code

    def compile_step(self, name: str, source: bytes) -> "tuple[CodeType, CodeType | None]":
        """The statements, and apart from them a last expression whose value is wanted."""
        flags = self.future_flags | ALLOW_AWAIT
        tree: "Any" = compile(source, name, "exec", flags | _ast.PyCF_ONLY_AST, True)
        last = tree.body[-1] if tree.body else None
        expression: "Any" = None
        if type(last).__name__ == "Expr" and not ends_in_semicolon(source, last):
            expression = vars(_ast)["Expression"](tree.body.pop().value)
        statements = compile(tree, name, "exec", flags, True)
        self.future_flags |= statements.co_flags & FUTURE_FLAGS
        flags |= self.future_flags
        return statements, expression and compile(expression, name, "eval", flags, True)

    def await_on_loop(self, coroutine: "Any") -> object:
        asyncio = import_library("asyncio")
        if self.loop is None or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        loop: "Any" = self.loop
        asyncio.set_event_loop(loop)

        async def settle() -> "tuple[object, BaseException | None]":
            try:
                return await coroutine, None
            except BaseException as error:
                return None, error

        def interrupt() -> None:
            if not task.done():
                raise KeyboardInterrupt

        self.interrupt_later = lambda: loop.call_soon_threadsafe(interrupt)
        task = loop.create_task(settle())
        task.add_done_callback(lambda _: loop.stop())
        stop = None
        while not task.done():
            try:
                loop.run_forever()
            except BaseException as error:  # an interrupt, or sys.exit in another task
                if loop.is_running() or loop.is_closed():
                    raise
                stop = error
                task.cancel()
        self.interrupt_later = None
        coroutine.close()  # in case it never began
        value, failure = (None, None) if task.cancelled() else task.result()
        if stop:  # shown where the step was waiting, and not in the loop
            failure = stop.with_traceback(failure.__traceback__ if failure else None)
        if failure is not None:
            raise failure
        return value

    def evaluate(self, code: "CodeType") -> object:
        value = eval(code, self.namespace)
        return self.await_on_loop(value) if code.co_flags & IS_COROUTINE else value

    def execute(self, step: Step) -> None:
        statements, expression = self.compile_step(*self.enter_script(step))
        self.evaluate(statements)
        value = self.evaluate(expression) if expression else None
        if value is None or os.getpid() != self.pid:
            return
        vars(builtins)["_"] = value
        step.reports[VALUE] = repr(value)
        if type(value).__module__ != "builtins":
            self.load_rich().save_last_value(value, step.reports[VALUE])

    def attempt(self, action: "Callable[[], object]") -> "BaseException | None":
        try:
            try:
                self.is_interruptible = True
                action()
            finally:
                self.is_interruptible = False
        except BaseException as error:
            self.is_interruptible = False
            return error
        return None

    def report(self, step: Step, error: BaseException) -> None:
        if isinstance(error, SystemExit):
            if error.code is None or isinstance(error.code, int):
                step.exit_code = (error.code or 0) & 0xFF
            else:
                step.exit_code = 1
                print(error.code, file=sys.stderr)
            return
        step.exit_code = 1
        step.reports[EXCEPTION_NAME] = type(error).__name__
        step.reports[EXCEPTION_MESSAGE] = message_of(error)
        self.publish_sources(*self.sources.keys() - import_library("linecache").cache.keys())
        step.reports[EXCEPTION_TRACEBACK] = format_exception(error)
        sys.stderr.write(step.reports[EXCEPTION_TRACEBACK])

    def run(self, step: Step) -> None:
        def begin_and_execute() -> None:
            self.server.send(frame(BEGUN))
            self.execute(step)

        self.streams.renew_input()
        self.interrupt_later = None
        error = self.attempt(begin_and_execute)
        is_driver = os.getpid() == self.pid
        signal.signal(signal.SIGINT, self.on_interrupt)
        if self.rich and is_driver:
            is_wanted = not isinstance(error, KeyboardInterrupt)
            late_error = self.attempt(lambda: self.rich.close_figures(is_wanted))
            error = late_error if error is None else error
        self.streams.restore()
        try:
            if error is not None:
                self.report(step, error)
        except Exception:  # out of memory or descriptors, or stderr is gone
            step.reports.setdefault(EXCEPTION_TRACEBACK, "")
        self.streams.flush()
        if not is_driver or not self.server.socket.is_intact():
            os._exit(step.exit_code)
        reports = [frame(REPORT, channel, text) for channel, text in step.reports.items()]
        self.server.send(b"".join(reports) + frame(ENDED, 0, str(step.exit_code)))

    def serve(self) -> None:
        while True:
            step = Step()
            while not step.name:
                try:
                    step.take(*self.server.receive())
                except BaseException as error:  # from a step's signal handler
                    if not self.server.socket.is_intact():
                        os._exit(1)
                    sys.stderr.write(format_exception(error))
            self.run(step)


Driver().serve()
