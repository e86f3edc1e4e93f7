"""Runs each of programs/ bare and in a sandbox with no policy, and compares stdout, exit code and
files.

compare.py BIN [WAY]... [NAME]...

The ways to start a program inside are cold, warm (with --warm, which forks Python) and preloaded
(for Python, with numpy, pandas and matplotlib). Root also has cold-as-user, and so on. The default
is all of them.

A program is a file, which is run by its extension, or a directory, whose `command` file is run in
it. NAME.stdin is its input, NAME.exit the exit code that it should have instead of 0, and
NAME.options holds options for sbx-contract. A program must also work and print something when it
is bare, since two failures can be alike.
"""

import base64
import concurrent.futures
import dataclasses
import difflib
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node"}
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
NOBODY = 65534
SECONDS = 180
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
RUNNER_OPTIONS = {
    "cold": [],
    "warm": ["--warm=1"],
    "preloaded": ["--preload=numpy", "--preload=pandas", "--preload=matplotlib.pyplot"],
}
AS_USER = "-as-user"


@dataclasses.dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    stdout: str
    files: dict[str, str]
    explanation: str
    start: str | None = None


def companion(program: Path, suffix: str) -> str:
    path = program.with_suffix(suffix)
    return path.read_text() if path.exists() else ""


def command_of(program: Path) -> list[str]:
    if program.is_dir():
        return shlex.split((program / "command").read_text())
    return [INTERPRETERS[program.suffix], program.name]


def copy(program: Path, work: Path) -> None:
    if program.is_dir():
        shutil.copytree(program, work, symlinks=True)
    else:
        work.mkdir(parents=True)
        shutil.copy2(program, work)


def hashes(top: Path) -> dict[str, str]:
    return {
        str(path.relative_to(top)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in top.rglob("*")
        if path.is_file()
    }


def is_exported(program: Path, name: str) -> bool:
    """The default selection of sbx-artifacts(7)."""
    if program.is_dir():
        return name.startswith("out/")
    return not any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))


def unprivileged() -> list[str]:
    """An ordinary user with only loopback, whose processes all end with the command."""
    enter = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() == 0:
        become = AS_NOBODY
    else:
        enter.append("--map-root-user")
        become = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    return [*enter, "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && "$@"', "sh", *become]


def give_to_nobody(top: Path) -> None:
    for path in [top, *top.rglob("*")]:
        os.lchown(path, NOBODY, NOBODY)


def run_bare(program: Path, scratch: Path) -> Outcome:
    work, home, stdin = scratch / "work", scratch / "home", scratch / "stdin"
    copy(program, work)
    home.mkdir()
    (work / "out").mkdir()
    stdin.write_text(companion(program, ".stdin"))
    if os.geteuid() == 0:
        give_to_nobody(scratch)
    before = hashes(work)
    login = {"USER": "me", "LOGNAME": "me", "SHELL": "/bin/sh", "TERM": "dumb", "LANG": "C.UTF-8"}
    with stdin.open() as source:
        ended = subprocess.run(
            unprivileged() + command_of(program),
            cwd=work,
            env={**login, "PATH": SYSTEM_PATH, "HOME": str(home), "TMPDIR": str(home)},
            stdin=source,
            capture_output=True,
            timeout=SECONDS,
            check=False,
        )
    made = {
        name: digest
        for name, digest in hashes(work).items()
        if before.get(name) != digest and is_exported(program, name)
    }
    stdout = ended.stdout.decode(errors="backslashreplace")
    return Outcome(ended.returncode, stdout, made, ended.stderr.decode(errors="replace"))


def run_inside(program: Path, scratch: Path, tools: Path, way: str) -> Outcome:
    work = scratch / "work"
    copy(program, work)
    options = shlex.split(companion(program, ".options"))
    if companion(program, ".stdin"):
        options += ["--stdin", shutil.copy(program.with_suffix(".stdin"), scratch)]
    become = AS_NOBODY if way.endswith(AS_USER) else []
    if become:
        give_to_nobody(scratch)
    what = ["--dir", ".", "--", *command_of(program)] if program.is_dir() else [program.name]
    env = {"PATH": SYSTEM_PATH, "HOME": str(scratch), "SBX_STATE_DIR": str(scratch / "state")}

    def call(command: list[str], given: bytes) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            become + command, cwd=work, env=env, input=given, capture_output=True, check=False
        )

    # Only time is raised, so that a busy machine fails nothing.
    sealed = call([str(tools / "sbx-contract"), f"--timeout={SECONDS}s", *options, *what], b"")
    if sealed.returncode != 0:
        return Outcome(None, "", {}, sealed.stderr.decode())
    ran = call([str(tools / "sbx-run"), *RUNNER_OPTIONS[way.removesuffix(AS_USER)]], sealed.stdout)
    if not ran.stdout:
        return Outcome(None, "", {}, ran.stderr.decode())
    result = json.loads(ran.stdout)
    stdout = result["stdout"]
    if "stdout_base64" in result:
        stdout = base64.b64decode(result["stdout_base64"]).decode(errors="backslashreplace")
    files = {
        artifact["path"]: hashlib.sha256(Path(artifact["location"]).read_bytes()).hexdigest()
        if artifact["status"] == "exported"
        else f"{artifact['status']}, {artifact.get('reason')}"
        for artifact in result["artifacts"]
    }
    explanation = f"{result['stderr']}{result['message']}; denials: {result['denials']}"
    return Outcome(result["exit_code"], stdout, files, explanation, result["start"])


def expected_start(program: Path, way: str) -> str:
    if way.startswith("cold"):
        return "cold"
    return "forked" if program.suffix == ".py" else "warm"


def differences(bare: Outcome, inside: Outcome, start: str) -> list[str]:
    lines = bare.stdout.splitlines(keepends=True), inside.stdout.splitlines(keepends=True)
    found = [line.rstrip("\n") for line in difflib.unified_diff(*lines, "bare", "inside", n=0)][:20]
    if bare.exit_code != inside.exit_code:
        found.append(f"exit code: {bare.exit_code} bare, {inside.exit_code} inside")
    if inside.start != start:
        found.append(f"the start is {inside.start}, and should be {start}")
    found += [
        f"{name}: {bare.files.get(name, 'absent')} bare, {inside.files.get(name, 'absent')} inside"
        for name in sorted(bare.files.keys() | inside.files.keys())
        if bare.files.get(name) != inside.files.get(name)
    ]
    return [*found, inside.explanation] if found else []


def compare(program: Path, tools: Path, ways: list[str]) -> bool:
    ways = [way for way in ways if program.suffix == ".py" or not way.startswith("preloaded")]
    found = []
    with tempfile.TemporaryDirectory(prefix="sbx-compat.") as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        bare = run_bare(program, scratch / "bare")
        if bare.exit_code != int(companion(program, ".exit") or 0) or not bare.stdout:
            found = [f"does not work bare: exit code {bare.exit_code}", bare.stdout, bare.explanation]
            ways = []
        for way in ways:
            inside = run_inside(program, scratch / way, tools, way)
            start = expected_start(program, way)
            found += [f"{way}: {line[-1500:]}" for line in differences(bare, inside, start)]
    verdict = "DIFFERS" if found else f"same in {len(ways)} ways, with {len(bare.files)} files"
    lines = [f"{program.stem}: {verdict}", *(line[-1600:] for line in found)]
    print("\n    ".join(lines), flush=True)
    return not found


def copy_tools(tools: Path, to: Path) -> Path:
    """The checkout may lie where the ordinary user cannot look."""
    shutil.copytree(tools, to / "bin")
    shutil.copytree(tools.parent / "libexec", to / "libexec")
    subprocess.run(["chmod", "-R", "a+rX", to], check=True)
    return to / "bin"


def main() -> int:
    tools, words = Path(sys.argv[1]).resolve(), set(sys.argv[2:])
    users = ["", AS_USER] if os.geteuid() == 0 else [""]
    all_ways = [way + user for user in users for way in RUNNER_OPTIONS]
    ways = [way for way in all_ways if way in words] or all_ways
    names = words - set(all_ways)
    programs = {
        path.stem: path
        for path in sorted(PROGRAMS.iterdir())
        if path.suffix in INTERPRETERS or (path / "command").exists()
    }
    if names - programs.keys():
        sys.exit(f"compare.py: there is no way or program {min(names - programs.keys())}")
    chosen = [path for name, path in programs.items() if not names or name in names]
    with tempfile.TemporaryDirectory(prefix="sbx-compat.") as name:
        if os.geteuid() == 0:
            tools = copy_tools(tools, Path(name))
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            same = sum(pool.map(lambda program: compare(program, tools, ways), chosen))
    print(f"{same} of {len(chosen)} programs give the same stdout, exit code and files: {', '.join(ways)}")
    return 0 if same == len(chosen) else 1


sys.exit(main())
