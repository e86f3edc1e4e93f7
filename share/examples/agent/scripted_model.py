#!/usr/bin/env python3
"""Stands in for a model that is asked for 1 + 2 + ... + 100, and errs in three ways first."""

import json
import sys

ATTEMPTS = (
    "print(eval('+'.join(map(str, range(101)))))",
    "len(b'x' * 2**30)",
    "numbers = range(101)\ntotal(numbers)",
    "sum(numbers)",
)

results = [turn["result"] for turn in json.load(sys.stdin)["messages"] if turn["role"] == "tool"]
if results:
    print("{status} ({reason}): {message}".format(**results[-1]), file=sys.stderr)
if results and results[-1]["status"] == "succeeded":
    json.dump({"text": f"The sum is {results[-1]['value']}."}, sys.stdout)
else:
    json.dump({"arguments": {"code": ATTEMPTS[len(results)]}}, sys.stdout)
