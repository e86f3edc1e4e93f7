"""Contract digests and the audit log's chain, computed from the manual with no code of sbx's.

seals.py digest < CONTRACT    prints the contract's digest
seals.py reseal < CONTRACT    prints the contract with that digest
seals.py chain FILE...        prints the number of records, and fails where the chain breaks
"""

import hashlib
import json
import sys


def canonical(value):
    """RFC 8785, for documents without floats."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    assert not isinstance(value, float), value
    return json.dumps(value, ensure_ascii=False)


def sha256(value):
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def without(document, *keys):
    return {key: value for key, value in document.items() if key not in keys}


def digest(contract):
    covered = without(contract, "digest", "signatures", "approvals")
    for key in "files", "inputs":
        covered[key] = [without(file, "content", "content_base64") for file in covered[key]]
    return "sha256:" + sha256(covered)


def chain(paths):
    count, previous = 0, "0" * 64
    for path in paths:
        with open(path, "rb") as lines:
            for record in map(json.loads, lines):
                count += 1
                expected = count, previous, sha256(without(record, "hash"))
                if (record["seq"], record["prev"], record["hash"]) != expected:
                    sys.exit(f"{path}: the chain breaks at record {count}")
                previous = record["hash"]
    return count


def main(action, *paths):
    if action == "chain":
        return chain(paths)
    contract = json.load(sys.stdin.buffer)
    contract["digest"] = digest(contract)
    return contract["digest"] if action == "digest" else json.dumps(contract)


print(main(*sys.argv[1:]))
