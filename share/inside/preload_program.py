"""Notes what the start-up and the imports depended on, and tells whether a run would give them
the same. If so, it makes the interpreter that run's. lib/sandbox/jail/preload calls it.
"""

import io
import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

# The library defines these.
HOOKS_PATH: str = globals()["HOOKS_PATH"]
WORKSPACE: str = globals()["WORKSPACE"]
WRITABLE_PLACES: "tuple[str, ...]" = globals()["WRITABLE_PLACES"]

# Read without getenv: by the loader, by libc, and by the fc-list that matplotlib starts.
ALWAYS_READ = (
    *(b"LD_", b"LC_", b"LANG", b"TZ", b"MALLOC_", b"GLIBC_", b"LOCPATH", b"NLSPATH", b"GCONV_"),
    *(b"MUSL_", b"PYTHON", b"FONTCONFIG_"),
)
SCRIPT_BYTES_MAX = 16 << 20
SEARCHED_FILES_MAX = 2000
NOT_IN_NAMES = bytes(c if c < 128 and (chr(c).isalnum() or c == 95) else 32 for c in range(256))
importers: "Any" = sys.modules["_frozen_importlib_external"]
environ: "Any" = os.environ


class RecordingVariables:
    """Stands in for the dict behind os.environ."""

    def __init__(self, data: "dict[bytes, bytes]") -> None:
        self.data = data
        self.names: "set[bytes]" = set()
        self.has_read_all = False

    def __getitem__(self, name: bytes) -> bytes:
        self.names.add(name)
        return self.data[name]

    def __setitem__(self, name: bytes, value: bytes) -> None:
        self.names.add(name)
        self.data[name] = value

    def __delitem__(self, name: bytes) -> None:
        self.names.add(name)
        del self.data[name]

    def __iter__(self) -> "Iterator[bytes]":
        self.has_read_all = True
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __getattr__(self, name: str) -> object:
        self.has_read_all = True
        return getattr(self.data, name)


class RecordingFinder:
    """Stands in for the script's directory, and finds nothing."""

    def __init__(self) -> None:
        self.names: "set[str]" = set()

    def find_spec(self, name: str, target: object = None) -> None:
        self.names.add(name)


class Start:
    """What this interpreter was started with, and what it has made of that."""

    command: "list[bytes]"
    directory: str
    env: "list[bytes]"
    values: "dict[bytes, bytes]"
    modules: "set[str]"
    streams: "list[tuple[Any, int]]"
    has_script_directory: bool
    hooks_finder: "Any"
    finder = RecordingFinder()
    variables = RecordingVariables(environ._data)
    read_before_imports: "set[bytes]"
    read_by_imports: "set[bytes]"
    changed_variables: "dict[bytes, bytes | None]"
    seen_by_python: "set[bytes]"
    absent_paths: "list[str]"
    # The entries of sys.path that a run can fill, and what they could shadow.
    writable_path: "list[str]"
    all_names: "set[str]"
    reads_metadata: bool


def parse(env: "list[bytes]") -> "dict[bytes, bytes]":
    values: "dict[bytes, bytes]" = {}
    for entry in env:
        name, equals, value = entry.partition(b"=")
        if equals:
            values.setdefault(name, value)
    return values


def read(path: "str | bytes") -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def is_writable_place(path: str) -> bool:
    """The runtime's own directories can be mounted inside one."""
    if os.path.exists(path) and os.statvfs(path).f_flag & os.ST_RDONLY:
        return False
    return any((os.path.abspath(path) + "/").startswith(place + "/") for place in WRITABLE_PLACES)


def note_getenv(names: "bytes | None") -> "set[bytes]":
    Start.variables.has_read_all |= names is None
    return set((names or b"").split(b"\0"))


def words_of_site_code() -> "set[bytes]":
    """What site ran came before any recording, so each word of it counts as a variable it read."""
    library = os.path.dirname(os.__file__)
    paths = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
    paths = [
        path
        for path in paths
        if not path.startswith(library) or "-packages/" in path or "customize" in path
    ]
    for directory in filter(os.path.isdir, sys.path):
        paths += [f"{directory}/{name}" for name in os.listdir(directory) if name.endswith(".pth")]
    texts = [read(path) for path in paths if path.endswith((".py", ".pth")) and os.access(path, 4)]
    source = b" ".join(text for text in texts if b"environ" in text or b"getenv" in text)
    return {b"HOME", *source.translate(NOT_IN_NAMES).split()}


def before_imports(env: "list[bytes]", getenv_names: "bytes | None") -> "list[str]":
    """Returns the modules to import."""
    if sys.flags.inspect:
        raise SystemExit("cannot preload in a Python that is started with -i")
    del sys.modules["_sbx_preload"]
    for name in ("_sbx_preload", "__cached__"):
        vars(sys.modules["__main__"]).pop(name, None)
    built_in = tuple(name for name in sys.builtin_module_names if name != "_sbx_preload")
    sys.builtin_module_names = built_in
    sys.path_importer_cache.pop(sys.argv[0], None)

    Start.command = read("/proc/self/cmdline").split(b"\0")[: -1 - len(sys.argv)]
    Start.directory = os.getcwd()
    Start.env, Start.values = env, parse(env)
    Start.modules = set(sys.modules)
    Start.read_before_imports = note_getenv(getenv_names) | words_of_site_code()
    streams = (sys.__stdin__, sys.__stdout__, sys.__stderr__)
    Start.streams = [(each, stat.S_IFMT(os.fstat(fd).st_mode)) for fd, each in enumerate(streams)]
    Start.has_script_directory = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    Start.hooks_finder = sys.path_importer_cache.get(HOOKS_PATH)

    sys.path_importer_cache[HOOKS_PATH] = Start.finder  # type: ignore[assignment]
    environ._data = os.environb._data = Start.variables  # type: ignore[attr-defined]
    names = sys.argv[1:]
    del sys.argv[1:]
    return names


def paths_that_would_be_read() -> "list[str]":
    """Those that a run can bring with it."""
    paths = []
    site = sys.modules.get("site")
    if site and site.ENABLE_USER_SITE and site.USER_SITE and is_writable_place(site.USER_SITE):
        paths.append(site.USER_SITE)
    if "matplotlib" in sys.modules:
        configuration = sys.modules["matplotlib"].get_configdir()
        paths += ["matplotlibrc", f"{configuration}/matplotlibrc", f"{configuration}/stylelib"]
        paths += map(os.path.expanduser, ("~/.fonts", "~/.local/share/fonts"))
    if "numba" in sys.modules:
        paths.append(".numba_config.yaml")
    if "dotenv" in sys.modules and "dotenv" not in Start.modules:
        paths.append(".env")
    return paths


def after_imports(env: "list[bytes]", getenv_names: "bytes | None", has_imports: int) -> None:
    environ._data = os.environb._data = Start.variables.data  # type: ignore[attr-defined]
    sys.path_importer_cache.pop(HOOKS_PATH, None)
    if Start.hooks_finder:
        sys.path_importer_cache[HOOKS_PATH] = Start.hooks_finder
    if os.getcwd() != Start.directory:
        raise SystemExit(f"cannot preload: an import changed the directory to {os.getcwd()}")

    values = parse(env)
    Start.changed_variables = {
        name: values.get(name)
        for name in [*values, *Start.values]
        if values.get(name) != Start.values.get(name)
    }
    Start.seen_by_python = set(environ._data)
    read_in_c = note_getenv(getenv_names) - Start.read_before_imports
    Start.read_by_imports = Start.variables.names | read_in_c
    Start.variables.names = {
        *Start.read_before_imports,
        *Start.read_by_imports,
        *Start.changed_variables,
    }
    for name in set(sys.modules) - Start.modules:  # in case that an import dropped the finder
        if getattr(getattr(sys.modules[name], "__spec__", None), "has_location", False):
            Start.finder.names.add(name.partition(".")[0])
    Start.absent_paths = paths_that_would_be_read()
    search_path = [str(path) for path in sys.path if path != HOOKS_PATH]
    Start.writable_path = list(filter(is_writable_place, search_path))
    Start.all_names = Start.finder.names | Start.modules | {"sitecustomize", "usercustomize"}
    for path in Start.writable_path:
        sys.path_importer_cache.pop(path, None)
    readers = {"importlib.metadata", "importlib_metadata", "pkg_resources"}
    Start.reads_metadata = bool(has_imports and readers & set(sys.modules))
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream and not getattr(stream, "closed", False):
            stream.flush()


def has_same_variables(env: "list[bytes]") -> bool:
    if env == Start.env:
        return True
    recorded = Start.variables
    return not any(
        recorded.has_read_all or name in recorded.names or name.startswith(ALWAYS_READ)
        for name, _ in parse(env).items() ^ Start.values.items()
    )


def sets_variable_for_import(source: bytes) -> bool:
    """As in os.environ["MPLBACKEND"] = "pdf", which would come too late."""
    if b"environ" not in source and b"putenv" not in source:
        return False
    text = source.translate(None, b" \t\r\n").replace(b"'", b'"').replace(b"==", b"")
    forms = (b'["%s"]=', b'setdefault("%s"', b'putenv("%s"', b'"%s":', b"(%s=", b",%s=")
    words = set(source.translate(NOT_IN_NAMES).split())
    return any(form % name in text for name in words & Start.read_by_imports for form in forms)


def source_of(path: bytes) -> "bytes | None":
    """None for what Python runs in another way: a directory, a zip archive or bytecode."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode) or status.st_size > SCRIPT_BYTES_MAX:
        return None
    source = read(path)
    is_compiled = path.endswith(b".pyc") or source[:2] == importers.MAGIC_NUMBER[:2]
    return None if is_compiled or b"PK\5\6" in source else source


def shadows(directory: str, entry: str, names: "set[str]") -> bool:
    name, dot, suffix = entry.partition(".")
    if Start.reads_metadata and entry.endswith((".dist-info", ".egg-info")):
        return True
    if name not in names:
        return False
    suffixes = (".py", ".pyc", *importers.EXTENSION_SUFFIXES)
    if dot:
        return dot + suffix in suffixes
    path = f"{directory}/{entry}"
    if not getattr(sys.modules.get(name), "__file__", None):  # a namespace package would do
        return os.path.isdir(path)
    return any(os.path.exists(f"{path}/__init__{each}") for each in suffixes)


def has_shadow(directory: str, names: "set[str]") -> bool:
    return any(shadows(directory, entry, names) for entry in os.listdir(directory))


def may_shadow_anywhere() -> bool:
    """For a script that changes sys.path."""
    count = 0
    for directory, directories, files in os.walk(WORKSPACE):
        count += len(directories) + len(files)
        if count > SEARCHED_FILES_MAX or has_shadow(directory, Start.finder.names):
            return True
    return False


def directory_of(script: bytes) -> str:
    if b"/" in script or os.path.islink(script):
        return os.path.dirname(os.path.realpath(os.fsdecode(script)))
    return os.getcwd()


def can_run(argv: "list[bytes]", env: "list[bytes]") -> bool:
    """An exception means no."""
    count = len(Start.command)
    if argv[:count] != Start.command or b"-x" in Start.command or len(argv) == count:
        return False
    script = argv[count]
    if script.startswith(b"-") or not has_same_variables(env):
        return False
    source = source_of(script)
    if source is None or sets_variable_for_import(source):
        return False
    if any(map(os.isatty, range(3))) or any(os.access(path, 0) for path in Start.absent_paths):
        return False
    directories = [path or "." for path in Start.writable_path if os.path.exists(path or ".")]
    if any(has_shadow(directory, Start.all_names) for directory in directories):
        return False
    if not Start.finder.names:
        return True
    if b"sys.path" in source and may_shadow_anywhere():
        return False
    return not has_shadow(directory_of(script), Start.finder.names)


def reopen(stream: "Any", fd: int) -> None:
    """In place, since the imports may hold it. Each layer has noted whether its file can seek."""
    buffer = stream.buffer
    raw: "Any" = io.FileIO(fd, buffer.mode, closefd=False)
    raw.name = buffer.name
    if isinstance(buffer, io.FileIO):
        buffer = raw
    else:
        at_least = io.DEFAULT_BUFFER_SIZE if sys.version_info >= (3, 14) else 0
        buffer.__init__(raw, max(raw._blksize, at_least))
    settings = (stream.encoding, stream.errors, "\n", stream.line_buffering, stream.write_through)
    stream.__init__(buffer, *settings)


def install_variables(env: "list[bytes]") -> None:
    """The C library has the run's variables by now."""
    if env != Start.env:
        environ._data.clear()
        environ._data.update(parse(env))
    for name, value in Start.changed_variables.items():
        if value is None:
            os.unsetenv(name)
            environ._data.pop(name, None)
        else:
            os.putenv(name, value)
            if name in Start.seen_by_python:
                environ._data[name] = value


def become_program(argv: "list[bytes]", env: "list[bytes]") -> bytes:
    """Returns the name under which the script is run."""
    count = len(Start.command)
    arguments = list(map(os.fsdecode, argv))
    sys.argv[:] = arguments[count:]
    if sys.version_info >= (3, 10):
        sys.orig_argv[:] = arguments
    install_variables(env)
    for fd, (stream, file_type) in enumerate(Start.streams):
        if stat.S_IFMT(os.fstat(fd).st_mode) != file_type and not stream.closed:
            reopen(stream, fd)

    path = arguments[count]
    if sys.version_info >= (3, 9) and not path.startswith("/"):
        path = f"{os.getcwd()}/{path}"
    if Start.has_script_directory and HOOKS_PATH in sys.path:
        sys.path[sys.path.index(HOOKS_PATH)] = directory_of(argv[count])
    sys.path_importer_cache[path] = None
    loader = importers.SourceFileLoader("__main__", path)
    vars(sys.modules["__main__"]).update(__file__=path, __cached__=None, __loader__=loader)

    logging: "Any" = sys.modules.get("logging")
    if hasattr(logging, "_startTime"):
        logging._startTime = time.time_ns() if isinstance(logging._startTime, int) else time.time()
    process: "Any" = sys.modules.get("multiprocessing.process")
    if process:
        process.ORIGINAL_DIR = os.getcwd()
    return os.fsencode(path)


def rehearse() -> None:
    """Goes the way of a run, and changes nothing."""
    script = os.fsencode(os.path.dirname(os.__file__) + "/struct.py")  # any small file
    try:
        can_run([*Start.command, b"-"], Start.env)
        sets_variable_for_import(source_of(script) or b"")
        has_shadow(WORKSPACE, Start.finder.names)
    except OSError:
        pass
    importers.SourceFileLoader("__main__", os.fsdecode(script))
