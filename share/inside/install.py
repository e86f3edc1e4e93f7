"""Runs in the install sandbox: installs the order with pip, and writes the tree to stdout.

lib/run/install/bundle.h describes what is written. The last line on stderr says why it failed.

pip learns what a source package needs by running its build hooks, so it cannot resolve first and
build later. Each package is therefore checked as pip is about to fetch it, and what the check and
the list of packages rest on stays in this process's memory, which is closed to the hooks.
"""

from __future__ import annotations

import contextlib
import fnmatch
import importlib
import importlib.util
import io
import json
import os
import py_compile
import re
import runpy
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from typing import Any, NamedTuple, NoReturn

TARGET = os.path.abspath("packages")
PR_SET_DUMPABLE = 4
COMPILED_BYTES_MAX = 1 << 20  # the compiler needs some hundred times a file's size in memory
# For the pip that pip starts to install build requirements. A hook could rewrite this file.
NESTED = "import json, sys; exec(json.loads(sys.argv[1])[0], {'__name__': 'nested'})"


class Rules(NamedTuple):
    """What this pip and every nested one is held to."""

    source: str  # of this script
    allow: list[str]
    module_path: list[str]
    refusal_fd: int  # a file without a name, where a nested pip says what it refused


class Fetched(NamedTuple):
    requirement: Any  # pip's InstallRequirement
    name: str
    version: str


def normal_form(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def refuse_processes(event: str, _arguments: tuple[object, ...]) -> None:
    # --only-binary does not cover a dependency that is given by URL, and every build is a process.
    if event == "subprocess.Popen":
        raise PermissionError("a package needs building, and the policy allows no build hooks")


def close_to_hooks(rules: Rules) -> None:
    """Hooks have this user's id. They must not reach our memory, descriptors or imports."""
    sys.path[:] = rules.module_path
    sys.pycache_prefix = None
    libc = importlib.import_module("ctypes").CDLL(None)
    if libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        sys.exit("the installer cannot be protected from build hooks")


def refuse(rules: Rules, name: str) -> NoReturn:
    need = "the packages depend on" if __name__ == "__main__" else "building the packages needs"
    why = f"{need} {name}, which is not in the policy's mirror.python.allow"
    os.write(rules.refusal_fd, why.encode())
    raise PermissionError(why)


def check_before_fetching(rules: Rules, fetched: list[Fetched]) -> None:
    try:
        preparer = importlib.import_module("pip._internal.operations.prepare").RequirementPreparer
        prepare = preparer.prepare_linked_requirement
    except (ImportError, AttributeError) as error:
        sys.exit(f"the runtime has no working pip for build hooks: {error}")

    def checked(self: object, requirement: Any, *args: object, **options: object) -> Any:
        # A dependency that is given by URL can call any archive by an allowed name.
        link = requirement.link
        is_direct = not link.comes_from and not link.is_wheel
        archive = re.fullmatch(r"(.+)-\d[^-]*", link.filename) if is_direct else None
        for name in [str(requirement.name), *(archive.groups() if archive else ())]:
            if not any(fnmatch.fnmatchcase(normal_form(name), normal_form(p)) for p in rules.allow):
                refuse(rules, name)
        found = prepare(self, requirement, *args, **options)
        fetched.append(Fetched(requirement, requirement.name, str(found.version)))
        return found

    preparer.prepare_linked_requirement = checked


def check_nested_pips(rules: Rules) -> None:
    start = subprocess.Popen.__init__

    def checked(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        if args[0] == sys.executable and args[2:3] == ["install"]:
            args = [sys.executable, "-I", "-c", NESTED, json.dumps(rules), *args[3:]]
            options["pass_fds"] = [rules.refusal_fd]
        start(self, args, *rest, **options)

    subprocess.Popen.__init__ = checked  # type: ignore[assignment]


def run_pip(arguments: list[str]) -> bool:
    sys.argv = ["pip", "install", *arguments]
    try:
        runpy.run_module("pip", run_name="__main__")
    except ImportError as error:
        sys.exit(f"the runtime has no working pip: {error}")
    except SystemExit as end:
        return not end.code
    return True


def run_pip_with_hooks(rules: Rules, arguments: list[str], fetched: list[Fetched]) -> bool:
    close_to_hooks(rules)
    check_before_fetching(rules, fetched)
    check_nested_pips(rules)
    # Without this, setuptools would fetch a package's setup_requires by itself.
    succeeded = run_pip(["--use-pep517", *arguments])
    refusal = os.pread(rules.refusal_fd, 1024, 0)
    if refusal:
        sys.exit(refusal.decode(errors="replace"))
    return succeeded


def describe(entry: dict[str, Any], fetched: list[Fetched] | None) -> dict[str, str | None]:
    origin = entry["download_info"]
    name, version = entry["metadata"]["name"], entry["metadata"]["version"]
    if fetched is not None:  # pip read those two from files, after hooks had run
        name, version = next(
            (package.name, package.version)
            for package in fetched
            if package.requirement.download_info
            and package.requirement.download_info.to_dict()["url"] == origin["url"]
        )
    digest = origin.get("archive_info", {}).get("hash", "")
    return {"name": name, "version": version, "hash": digest.replace("=", ":", 1) or None}


def pip_arguments(order: dict[str, Any]) -> list[str]:
    arguments = ["--quiet", "--no-input", "--no-color", "--no-cache-dir", "--no-compile"]
    arguments += ["--disable-pip-version-check", "--retries=1", "--report=-"]
    arguments += ["--target", TARGET, "--index-url", order["url"]]
    if order["url"].startswith("http:"):
        arguments += ["--trusted-host", order["url"].split("/")[2]]
    return [*arguments, "--", *(p["name"] + p["extras"] + p["version"] for p in order["packages"])]


def install(order: dict[str, Any]) -> list[dict[str, str | None]]:
    fetched: list[Fetched] | None = None
    with contextlib.redirect_stdout(io.StringIO()) as report:
        if order["build_hooks"]:
            fetched = []
            read_only = [p for p in sys.path if os.path.exists(p) and not os.access(p, os.W_OK)]
            with open(__file__, encoding="utf-8") as source, tempfile.TemporaryFile() as refusal:
                rules = Rules(source.read(), order["allow"], read_only, refusal.fileno())
                succeeded = run_pip_with_hooks(rules, pip_arguments(order), fetched)
        else:
            sys.addaudithook(refuse_processes)
            succeeded = run_pip(["--only-binary=:all:", *pip_arguments(order)])
    if not succeeded:
        sys.exit(1)
    return [describe(entry, fetched) for entry in json.loads(report.getvalue())["install"]]


def list_files() -> list[str]:
    return sorted(os.path.join(top, name) for top, _, names in os.walk(".") for name in names)


def compile_within(paths: list[str], room_bytes: int, room_files: int) -> None:
    """What is most likely to be imported comes first."""
    sys.pycache_prefix = None
    sources = [path for path in paths if path.endswith(".py") and "/tests/" not in path]
    for source in sorted(sources, key=lambda path: path.count("/"))[:room_files]:
        if os.path.getsize(source) > COMPILED_BYTES_MAX:
            continue
        target = importlib.util.cache_from_source(source)
        with contextlib.suppress(py_compile.PyCompileError):
            # By its hash, since the file will have another time.
            mode = py_compile.PycInvalidationMode.CHECKED_HASH
            py_compile.compile(source, "../bytecode", doraise=True, invalidation_mode=mode)
            room_bytes -= os.path.getsize("../bytecode")
            if room_bytes < 0:
                return
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.rename("../bytecode", target)


def add_bytecode(bounds: dict[str, int], began: float) -> None:
    """Bytecode only saves time, so it takes just the room that is left and a part of the time, and
    nothing that happens to the compiler fails the installation."""
    seconds = (bounds["time_left_ms"] / 1000 - (time.monotonic() - began)) / 3
    paths = list_files()
    room_bytes = bounds["max_bytes"] - sum(map(os.path.getsize, paths))
    room_files = bounds["max_files"] - len(paths)
    if min(seconds, room_bytes, room_files) <= 0:
        return
    if compiler := os.fork():
        os.waitpid(compiler, 0)
        return
    try:
        warnings.simplefilter("ignore")  # they would count as output
        signal.setitimer(signal.ITIMER_REAL, seconds)
        compile_within(paths, room_bytes, room_files)
    finally:
        os._exit(0)


def main() -> None:
    began = time.monotonic()
    bundle = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    order = json.load(sys.stdin)
    packages = install(order)

    os.chdir(TARGET)
    if "bytecode" in order:
        add_bytecode(order["bytecode"], began)
    paths = list_files()
    files = [
        {"path": path, "size": os.path.getsize(path), "executable": os.access(path, os.X_OK)}
        for path in paths
    ]
    with bundle:
        bundle.write(json.dumps({"packages": packages, "files": files}).encode() + b"\n")
        for path in paths:
            with open(path, "rb") as file:
                while piece := file.read(1 << 20):
                    bundle.write(piece)


if __name__ == "__main__":
    main()
elif __name__ == "nested":
    sys.exit(0 if run_pip_with_hooks(Rules(*json.loads(sys.argv[1])), sys.argv[2:], []) else 1)
