"""properties.py PROPERTY SEED

Holds the library, on random cases, against an oracle that shares no code with it.
"""

import ipaddress
import json
import os
import pathlib
import random
import subprocess
import sys
import urllib.parse
from fractions import Fraction

CASES = 4000
UNIT_TESTS = pathlib.Path(os.environ["SBX_BUILD"], "unit")


def lines_from(*argv, given=()):
    text = "".join(json.dumps(item) + "\n" for item in given).encode()
    return subprocess.run(argv, input=text, stdout=subprocess.PIPE, check=True).stdout.splitlines()


def ask(kind, cases):
    answers = lines_from(UNIT_TESTS / "answers", given=([kind, *case] for case in cases))
    return [json.loads(answer) for answer in answers]


def compare(cases, ours, theirs):
    for case, our, their in zip(cases, ours, theirs, strict=True):
        assert our == their, f"{case!r}: sbx says {our!r}, and the oracle {their!r}"


def expect_both(outcomes):
    """Cases that all go one way would prove little."""
    assert 0.05 < sum(map(bool, outcomes)) / len(outcomes) < 0.95


def some(pieces, least, most):
    return random.choices(pieces, k=random.randint(least, most))


def random_value(depth):
    def text(nul):
        return "".join(some(nul + 'aB"\\/\b\t\n\f\r\x1f\x7f\x80é\u2028\ud7ff\ue000\uffff😀\U0010ffff10', 0, 4))

    kind = random.randrange(6 if depth else 4)
    if kind == 0:
        return random.choice([None, True, False, 0, 2**53 - 1, 1 - 2**53])
    if kind == 1:
        return random.randint(-(2**52), 2**52) >> random.randrange(52)
    if kind < 4:
        return text("\0")
    members = [random_value(depth - 1) for _ in range(random.randrange(6))]
    return members if kind == 4 else {text(""): member for member in members}


def canonical_form():
    """RFC 8785 is defined by ECMAScript's JSON.stringify and its order of strings."""
    script = """
    const form = value => value === null || typeof value != "object" ? JSON.stringify(value)
        : Array.isArray(value) ? `[${value.map(form)}]`
        : `{${Object.keys(value).sort().map(key => form(key) + ":" + form(value[key]))}}`;
    for (const line of require("fs").readFileSync(0, "utf8").trim().split("\\n"))
        console.log(form(JSON.parse(line)));"""
    values = [random_value(4) for _ in range(CASES)]
    theirs = [line.decode() for line in lines_from("node", "-e", script, given=values)]
    compare(values, ask("canonical", [[value] for value in values]), theirs)
    assert ask("canonical", [[0.5], [[2**53]], [{"a": -(2**53)}]]) == [None] * 3


def units():
    """Exact fractions, and the meanings that the manual gives."""
    sizes = {"": 1, "B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "k": 10**3, "M": 10**6, "G": 10**9}
    sizes |= {f"{letter}i{b}": 1024**power for power, letter in enumerate("KMG", 1) for b in ("", "B")}
    durations = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
    cases, expected = [], []
    for _ in range(CASES):
        unit, scales = random.choice([(0, {"": 1}), (1, sizes), (2, durations), (3, {"": 1, "m": 1})])
        text, total, is_valid = "", 0, True
        for _ in range(random.randint(1, 3) if scales is durations else 1):
            number = str(random.getrandbits(random.choice([4, 10, 20, 30, 53, 54, 70])))
            number += random.choice(["", "", ".0", ".5", f".{random.randrange(10**6):06}"])
            suffix = random.choice([*scales] * 4 + ["x", "Mix"])
            text += number + random.choice(["", " "]) + suffix
            scale = scales.get(suffix, 0)
            is_valid &= scale > 1 or (scale == 1 and Fraction(number).denominator == 1)
            total += int(Fraction(number) * scale)
        cases.append([text, unit])
        expected.append(total if is_valid and total < 2**53 else None)
    answers = ask("quantity", cases)
    compare(cases, [answer and answer[0] for answer in answers], expected)
    expect_both(answers)
    written = [[answer[1], unit] for answer, (_, unit) in zip(answers, cases) if answer]
    compare(written, ask("quantity", written), [answer for answer in answers if answer])


def file_patterns():
    """git itself, with each few patterns in a directory of their own."""
    globs = ["a", "b", "ab", "*", "**", "?", "a*", "*b", "[ab]", "[!a]*", "[a-b]?", "\\a", "[[:alpha:]]"]
    git = ["git", "-c", "core.excludesFile=", "-C", "tree"]
    paths = set()
    for directory in range(CASES // 10):
        top = pathlib.Path("tree", str(directory))
        for _ in range(8):
            path = top.joinpath(*some(["a", "b", "ab"], 0, 3), random.choice(["aa", "ba", "bb", "c"]))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            paths.add(str(path.relative_to("tree")).encode())
        starts, ends = ["", "", "", "/", "!", "!/"], ["", "", "/", " "]
        patterns = [random.choice(starts) + "/".join(some(globs, 1, 3)) + random.choice(ends) for _ in range(3)]
        (top / ".gitignore").write_text("\n".join(patterns))
    lines_from(*git, "init", "--quiet")
    theirs = set(lines_from(*git, "ls-files", "--others", "--exclude-standard"))
    for path in sorted(set(lines_from(UNIT_TESTS / "tree_list", "tree")) ^ theirs):
        rules = pathlib.Path("tree", path.decode().split("/")[0], ".gitignore").read_text()
        sys.exit(f"git {'lists' if path in theirs else 'ignores'} {path}, and sbx does not, with:\n{rules}")
    expect_both([path in theirs for path in paths])


def url_paths():
    """What the proxy matches against a grant is where Python's resolver would arrive."""
    segments = ["a", "b", ".", "..", "%2e", ".%2E", "%61", "...", "a.", "%7e", "%20", "%c3%a9"]
    paths = ["/" + "/".join(some(segments, 1, 6)) + random.choice(["", "/"]) for _ in range(CASES)]
    resolved = [urllib.parse.urljoin("http://host", urllib.parse.unquote(path)) for path in paths]
    theirs = [urllib.parse.quote(url.removeprefix("http://host")) for url in resolved]
    compare(paths, ask("url_path", [[path] for path in paths]), theirs)


def spell_host(host):
    if isinstance(host, list):
        name = "".join(random.choice([c, c.upper()]) for c in ".".join(host))
        return name + random.choice(["", "."])
    if host.version == 6:
        return f"[{random.choice([host.compressed, host.exploded.upper()])}]"
    return random.choice([str(host), str(int(host)), hex(int(host)), f"[::ffff:{host}]"])


def hosts():
    """Hosts are chosen as lists of labels or as numbers, and only then spelled. Lint must agree."""
    addresses = [ipaddress.ip_address(text) for text in ("192.0.2.1", "192.0.2.10", "2001:db8::1", "2001:db8::1:0")]

    def random_host():
        return some(["a", "b", "ab", "a-b"], 1, 3) if random.random() < 0.7 else random.choice(addresses)

    cases, expected = [], []
    for _ in range(CASES):
        granted, granted_port, port = random_host(), random.choice([0, 443, 8443]), random.choice([443, 8443])
        is_suffix = isinstance(granted, list) and random.random() < 0.5
        near = some(["a", "b"], 0, 2) + granted if isinstance(granted, list) else granted
        host = random.choice([near, random_host()])
        if is_suffix:
            matches = isinstance(host, list) and len(host) > len(granted) and host[-len(granted) :] == granted
        else:
            matches = host == granted
        pattern = "*." * is_suffix + spell_host(granted) + f":{granted_port}" * bool(granted_port)
        cases.append([pattern, f"{spell_host(host)}:{port}"])
        expected.append(matches and port == (granted_port or 443))
    answers = ask("host", cases)
    compare(cases, [proxy for proxy, _ in answers], expected)
    compare(cases, [lint for _, lint in answers], expected)
    expect_both(expected)


random.seed(int(sys.argv[2]))
globals()[sys.argv[1]]()
