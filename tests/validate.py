"""validate.py [SCHEMA] < JSON_LINES: checks each document against SCHEMA, or against its kind's."""

import functools
import json
import pathlib
import sys

import jsonschema

SCHEMAS = pathlib.Path(__file__).resolve().parent.parent / "share" / "schemas"


@functools.cache
def validator(name):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft7Validator)
    kind.check_schema(schema)
    return kind(schema)


def errors_in(name, document):
    yield from validator(name).iter_errors(document)
    if len(sys.argv) == 1 and name != "policy" and "lint" in document:
        yield from errors_in("report", {"kind": "report", "version": 1, "path": "", **document["lint"]})


def main():
    count = failures = 0
    for line in filter(bytes.strip, sys.stdin.buffer):
        count += 1
        document = json.loads(line)
        name = sys.argv[1] if len(sys.argv) > 1 else document["kind"]
        for error in errors_in(name, document):
            failures += 1
            place = "/".join(map(str, error.absolute_path))
            print(f"{name} at /{place}: {error.message[:200]}\n  in {line[:300]}")
    if count == 0:
        print("there was no document to validate")
    return 1 if failures or count == 0 else 0


sys.exit(main())
