#!/usr/bin/env python3
"""Stands in for a model that is asked for 1 + 2 + ... + 100, and errs in three ways first."""

import json
import sys

ATTEMPTS = (
    "print(eval('+'.join(map(str, range(101)))))",
    "print(total(range(101)))",
    "n = 0\nwhile n != 101:\n    n += 2\n    print(n)",
    "print(sum(range(101)))",
)

results = [turn["result"] for turn in json.load(sys.stdin)["messages"] if turn["role"] == "tool"]
if results:
    print("{status} ({reason}): {message}".format(**results[-1]), file=sys.stderr)
if results and results[-1]["status"] == "succeeded":
    json.dump({"text": f"The sum is {results[-1]['stdout'].strip()}."}, sys.stdout)
else:
    json.dump({"arguments": {"code": ATTEMPTS[len(results)]}}, sys.stdout)
