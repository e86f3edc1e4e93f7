"""Holds the parser against this Python's ast: the same files parse, with the same calls on the
same lines. With --mutants, it compares damaged copies of their statements instead."""

import argparse
import ast
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import warnings

PIECES = re.compile(r"\w+|[ ]+|.", re.S)
# Before 3.12, ast misplaces what is inside an f-string of several lines. In 3.8, that is also
# one that is joined to a string on another line.
MISPLACED = re.compile(rb"""(?i)\b(f|fr|rf)["']{%d}""" % (1 if sys.version_info < (3, 9) else 3))
INSERTIONS = (
    "( ) [ ] { } , : ; . * ** = := == -> @ / - ! ' \" ''' f' rb' \\ # _ 0 1. 0x 1e 1j x if else for "
    "in not is as lambda yield await async from del match case with None é ² €"
).split() + ["\n", "\r", "\t", "\f", " ", "\\\n", "\n    "]


def callee_name(node):
    name = getattr(node, "id", None) or getattr(node, "attr", "")
    return name if name.isascii() else "?"


def reference(source):
    """The calls as sorted LINE:NAME, or the error."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        return error
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return sorted(f"{call.lineno}:{callee_name(call.func)}" for call in calls)


class Parser:
    def __init__(self, program):
        self.process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def calls(self, path):
        """As reference()."""
        print(path, file=self.process.stdin, flush=True)
        verdict, *words = self.process.stdout.readline().split()
        if verdict != "ok":
            return SyntaxError(" ".join(words))
        return sorted(word if word.isascii() else word.split(":")[0] + ":?" for word in words)


def without_lines(calls):
    return sorted(call.split(":")[1] for call in calls)


def difference(source, ours, theirs):
    if isinstance(ours, Exception):
        return None if isinstance(theirs, Exception) else f"only we refuse: {ours}"
    if isinstance(theirs, Exception):
        return f"only we accept: {theirs}"
    if sys.version_info < (3, 12) and MISPLACED.search(source):
        ours, theirs = without_lines(ours), without_lines(theirs)
    return None if ours == theirs else f"calls differ: {sorted(set(ours) ^ set(theirs))[:6]}"


def statements(paths):
    for path in paths:
        try:
            text = path.read_text("utf-8")
            tree = ast.parse(text)
        except (SyntaxError, ValueError):
            continue
        lines = text.split("\n")
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt) and node.end_lineno - node.lineno < 8:
                own = lines[node.lineno - 1 : node.end_lineno]
                yield "".join(line[node.col_offset :] + "\n" for line in own)


def mutate(text, chance):
    pieces = PIECES.findall(text)
    for _ in range(chance.choice([1, 1, 2])):
        at = chance.randrange(len(pieces) + 1)
        new = chance.choice(["", chance.choice(INSERTIONS), chance.choice(pieces)])
        pieces[at : at + chance.randrange(2)] = [new]
    return "".join(pieces).encode()


def mutants(paths, count, folder):
    chance = random.Random(0)
    originals = list(statements(paths))
    path = pathlib.Path(folder, "mutant.py")
    for _ in range(count):
        source = mutate(chance.choice(originals), chance)
        path.write_bytes(source)
        yield path, source


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("program", help="build/unit/python_calls")
    options.add_argument("paths", nargs="+", type=pathlib.Path, help="files and folders")
    options.add_argument("--every", type=int, default=1, help="take every Nth file")
    options.add_argument("--mutants", type=int, help="how many")
    options.add_argument(
        "--allow-newer", action="store_true", help="we may accept what this Python does not"
    )
    args = options.parse_args()
    warnings.simplefilter("ignore")
    paths = sorted(file for path in args.paths for file in list(path.rglob("*.py")) or [path])
    paths = paths[:: args.every]
    parser = Parser(args.program)
    total = calls = refused = differing = 0
    with tempfile.TemporaryDirectory() as folder:
        files = ((path, path.read_bytes()) for path in paths)
        for path, source in mutants(paths, args.mutants, folder) if args.mutants else files:
            theirs = reference(source)
            found = difference(source, parser.calls(path), theirs)
            total += 1
            refused += isinstance(theirs, Exception)
            calls += 0 if isinstance(theirs, Exception) else len(theirs)
            if found and not (args.allow_newer and found.startswith("only we accept")):
                differing += 1
                print(f"{source if args.mutants else path}: {found}")
    print(f"{total} sources, {refused} refused, {calls} calls, {differing} differ")
    return 1 if differing or not calls else 0


if __name__ == "__main__":
    sys.exit(main())
