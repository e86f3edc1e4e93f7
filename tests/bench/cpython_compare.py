"""Compares the reports that cpython.sh gathered, case by case.

cpython_compare.py DIFFERENCES REPORTS START MODULE...
"""

import collections
import fnmatch
import pathlib
import sys
import xml.etree.ElementTree as ElementTree

OUTCOMES = {"skipped": "skipped", "failure": "failed", "error": "failed"}


def read_known(path):
    """Each paragraph is a reason in comments, and then lines of `OUTCOME_INSIDE PATTERN`."""
    known = []
    for paragraph in path.read_text().split("\n\n"):
        lines = paragraph.splitlines()
        reason = " ".join(line[2:] for line in lines if line.startswith("#"))
        known += [(*line.split(), reason) for line in lines if not line.startswith("#")]
    return known


def read_cases(report):
    """Maps each case to its outcome and the last line of its explanation."""
    try:
        cases = list(ElementTree.parse(report).iter("testcase"))
    except ElementTree.ParseError:
        cases = []
    if not cases:
        log = report.with_suffix(".log").read_text(errors="replace")
        sys.exit(f"{report.stem} ran no case {report.parent.name}:\n{log[-2000:]}")
    outcomes = {}
    for case in cases:
        name = case.get("name")
        if name is None:  # how the report has a case whose subtests failed; it counts as absent
            continue
        verdict = next((child for child in case if child.tag in OUTCOMES), None)
        if verdict is None:
            outcomes.setdefault(name, ("passed", ""))
        else:
            said = (verdict.text or "").strip().rpartition("\n")[2]
            outcomes[name] = (OUTCOMES[verdict.tag], said)
    return outcomes


def main():
    known = read_known(pathlib.Path(sys.argv[1]))
    reports, start, modules = pathlib.Path(sys.argv[2]), sys.argv[3], sys.argv[4:]
    same, explained, unexplained = collections.Counter(), collections.Counter(), 0
    for module in modules:
        outside = read_cases(reports / "outside" / f"{module}.xml")
        inside = read_cases(reports / start / f"{module}.xml")
        for case in sorted(outside.keys() | inside.keys()):
            before, _ = outside.get(case, ("absent", ""))
            after, said = inside.get(case, ("absent", ""))
            reasons = [
                reason
                for outcome, pattern, reason in known
                if outcome == after and fnmatch.fnmatchcase(case, pattern)
            ]
            if before == after:
                same[after] += 1
            elif reasons:
                explained[reasons[0]] += 1
            else:
                unexplained += 1
                print(f"unexplained: {case}: {before} outside, {after} {start}: {said}")

    for reason, count in explained.items():
        print(f"{count:4} differ: {reason}")
    alike = ", ".join(f"{count} {outcome}" for outcome, count in same.most_common())
    print(
        f"{len(modules)} modules, {start}: {sum(same.values())} cases alike ({alike}), "
        f"{sum(explained.values())} explained, {unexplained} unexplained"
    )
    return 1 if unexplained else 0


sys.exit(main())
